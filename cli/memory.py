"""`agent lessons` and `agent history`: what memory holds, with no GitHub and no model."""

import hashlib
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from typing import Any

import click

from cli.options import agent_option, dry_run_option, repo_option
from cli.runtime import guarded, json_option, settings_for, table
from lib.errors import NeedsPerson
from lib.learning.replay import verdict_of
from lib.learning.signals import LONGEST_LESSON
from lib.log import Log
from lib.memory.connect import Link
from lib.memory.lessons import Kept, Lesson, Standing
from lib.memory.reports import Report
from lib.memory.store import Memory
from lib.publishing.effects import from_data, text_of
from lib.publishing.signature import dollars
from lib.settings import repo_names
from lib.text.plain import decoded, one_line


@contextmanager
def one_memory(log: Log, repos: tuple[str, ...], read_only: bool = True) -> Iterator[Memory]:
    settings = settings_for(repos)
    name, *more = repo_names(settings.repos)
    if more or name.endswith("*"):
        raise NeedsPerson("This command takes one repository. Name it with --repo OWNER/NAME.")
    with closing(Link(settings, log, read_only, required=True)) as link:
        yield Memory(link, log.secrets, name, "")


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
    with one_memory(log, repos) as memory:
        active = [k for k in memory.lessons.active() if not agent or k.lesson.agent in ("", agent)]
    rows = [
        (k.id, k.created_at[:10], k.lesson.agent or "all", k.lesson.author, _reason(k.lesson))
        for k in active
    ]
    if as_json:
        log.data({"lessons": [*map(_lesson_data, active)]})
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
        raise NeedsPerson("No lesson is given. Write it after `add`, or pipe in one a line.")
    if long := next((text for text in texts if len(text) > LONGEST_LESSON), None):
        raise NeedsPerson(
            f"{one_line(long, 40)!r} is over {LONGEST_LESSON} characters, so nothing was added. "
            "Shorten or split it."
        )
    with one_memory(log, repos, read_only=dry_run) as memory:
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


@click.command()
@click.argument("number", required=False, type=click.IntRange(1, 2**62), metavar="[ID]")
@repo_option
@agent_option
@click.option("--limit", default=20, type=click.IntRange(1, 100_000), help="How many (20).")
@json_option
@guarded
def history(
    log: Log, number: int | None, repos: tuple[str, ...], agent: str, limit: int, as_json: bool
) -> int:
    """List the latest reports with their cost and feedback, or show report ID whole."""
    with one_memory(log, repos) as memory:
        reports = [report_by_id(memory, number)] if number else memory.reports.latest(limit, agent)
        said = memory.lessons.active()
    rows = [_report_data(r, [k for k in said if k.lesson.report_id == r.id]) for r in reports]
    if as_json:
        whole = number and {**rows[0], "answer": reports[0].answer, "effects": reports[0].effects}
        log.data(whole or {"reports": rows})
        return 0
    headers = ("id", "time", "agent", "subject", "verdict", "cost", "feedback")
    cells = [
        (
            *(row[key] for key in ("id", "created_at", "agent", "subject", "verdict")),
            dollars(row["cost_usd"]),
            "wrong" if row["feedback"] else "",
        )
        for row in rows
    ]
    log.document(table(headers, cells, "No reports."))
    if number:
        for given in rows[0]["feedback"]:
            log.document(f"\nCalled wrong by {given['author']}: {given['text'] or '(no reason)'}")
        log.document("\n" + "\n\n".join(text_of(from_data(e)) for e in reports[0].effects))
    return 0


def report_by_id(memory: Memory, number: int) -> Report:
    if report := memory.reports.get(number):
        return report
    raise NeedsPerson(f"This repository has no report {number}. `agent history` lists the ids.")


def _report_data(report: Report, feedback: list[Kept]) -> dict[str, Any]:
    return {
        **{key: getattr(report, key) for key in ("id", "created_at", "agent", "subject")},
        "verdict": verdict_of(report.answer),
        **{key: value for key, value in asdict(report.usage).items() if key != "engine"},
        "feedback": [*map(_lesson_data, feedback)],
    }


def _lesson_data(kept: Kept) -> dict[str, Any]:
    shown = ("text", "author", "about", "url", "report_id")
    return {
        "id": kept.id,
        "created_at": kept.created_at,
        "agent": kept.lesson.agent or None,
        **{key: getattr(kept.lesson, key) for key in shown},
    }


def _reason(lesson: Lesson) -> str:
    return one_line(lesson.text, LONGEST_LESSON) or f"(no reason given) {lesson.url}"


def _say(log: Log, as_json: bool, done: str, number: int, dry_run: bool) -> None:
    if as_json:
        log.data({done: number, "dry_run": dry_run})
    else:
        log.result(f"{number} {'would be ' * dry_run}{done}")
