"""`agent lessons`: list, add and forget, with no GitHub and no model."""

import hashlib
import sys
from typing import Any

import click

from cli.memory import lesson_data, one_memory
from cli.options import agent_option, dry_run_option, repo_option
from cli.runtime import guarded, json_option
from cli.table import table
from lib.base.errors import NeedsPerson
from lib.base.log import Log
from lib.base.text import count, decoded, one_line
from lib.memory.lessons import LONGEST_LESSON, Lesson, Standing


@click.group(invoke_without_command=True)
@repo_option
@agent_option
@json_option
@click.pass_context
def lessons(context: click.Context, /, **options: Any) -> None:
    """List, add and forget lessons."""
    given = {name: value for name, value in options.items() if value}
    if context.invoked_subcommand:  # options count on either side of the subcommand
        context.default_map = {context.invoked_subcommand: given}
    else:
        context.invoke(list_lessons, **options)


@lessons.command("list")
@repo_option
@agent_option
@json_option
@guarded
def list_lessons(log: Log, repos: tuple[str, ...], agent: str, as_json: bool) -> int:
    """List the lessons in force, the latest first."""
    with one_memory(log, repos, agent=agent) as memory:
        active = [k for k in memory.lessons.active() if not agent or k.lesson.agent in ("", agent)]
    rows = [
        (k.id, k.created_at[:10], k.lesson.agent or "all", k.lesson.author, _reason(k.lesson))
        for k in active
    ]
    if as_json:
        log.data({"lessons": [*map(lesson_data, active)]})
    else:
        log.document(table(("id", "date", "agent", "from", "lesson"), rows, "No lessons."))
    return 0


@lessons.command()
@click.argument("words", nargs=-1, metavar="[TEXT]")
@repo_option
@agent_option
@dry_run_option
@json_option
@guarded
def add(
    log: Log,
    words: tuple[str, ...],
    repos: tuple[str, ...],
    agent: str,
    dry_run: bool,
    as_json: bool,
) -> int:
    """Add TEXT as a lesson, or else each line of stdin. One that is already there is kept."""
    texts = [" ".join(words)]
    if words in ((), ("-",)):
        stdin = sys.stdin.buffer
        texts = [] if stdin.isatty() else decoded(stdin.read()).split("\n")
    texts = list(dict.fromkeys(log.secrets.scrub(text.strip()) for text in texts if text.strip()))
    if not texts:
        raise NeedsPerson("No lesson is given. Write it after `add`, or pipe in one per line.")
    if long := next((text for text in texts if len(text) > LONGEST_LESSON), None):
        raise NeedsPerson(
            f"{one_line(long, 40)!r} is over {LONGEST_LESSON} characters, so nothing was added. "
            "Shorten or split it."
        )
    with one_memory(log, repos, read_only=dry_run, agent=agent) as memory:
        known = {(kept.lesson.agent, kept.lesson.text) for kept in memory.lessons.active()}
        new = [text for text in texts if (agent, text) not in known]
        for text in new:
            key = hashlib.sha256(f"{agent} {text}".encode()).hexdigest()[:16]
            memory.lessons.learn(Lesson(f"command/{key}", agent, text))
    _say(log, as_json, "added", len(new), dry_run)
    return 0


@lessons.command()
@click.argument("ids", nargs=-1, required=True, type=click.IntRange(1, 2**62), metavar="ID...")
@repo_option
@dry_run_option
@json_option
@guarded
def forget(
    log: Log, ids: tuple[int, ...], repos: tuple[str, ...], dry_run: bool, as_json: bool
) -> int:
    """Forget lessons by id. A label or thumb that is still there does not bring one back."""
    with one_memory(log, repos, read_only=dry_run) as memory:
        sources = {kept.id: kept.lesson.source for kept in memory.lessons.active()}
        if unknown := [str(number) for number in ids if number not in sources]:
            raise NeedsPerson(
                f"There is no lesson {', '.join(unknown)}, so none was forgotten. "
                "`agent lessons` lists the ids."
            )
        for source in (sources[number] for number in ids):
            # One that was typed in can be typed in again.
            typed = source.startswith("command/")
            memory.lessons.end(source, Standing.RETIRED if typed else Standing.FORGOTTEN)
    _say(log, as_json, "forgotten", len(set(ids)), dry_run)
    return 0


def _reason(lesson: Lesson) -> str:
    return one_line(lesson.text, LONGEST_LESSON) or f"(no reason given) {lesson.url}"


def _say(log: Log, as_json: bool, done: str, number: int, dry_run: bool) -> None:
    if as_json:
        log.data({done: number, "dry_run": dry_run})
    else:
        log.result(f"{count(number, 'lesson')} {'would be ' if dry_run else ''}{done}")
