"""`agent replay`: past cases through today's prompts and model, old beside new."""

from typing import Any

import click

from agents import AGENTS
from agents.custom.agent import CUSTOM
from cli.memory import one_memory, report_by_id
from cli.options import agent_option, repo_option
from cli.runtime import guarded, json_option
from cli.settings import settings_for
from cli.table import table
from lib.base.errors import Wait, as_failure
from lib.base.log import Log
from lib.base.subject import Subject
from lib.base.text import one_line
from lib.base.usage import dollars
from lib.model.choice import Models
from lib.publishing.render import Renderer
from lib.runner.replay import default_cases
from lib.runner.replay import replay as rerun
from lib.runner.tick import Tick
from lib.task.agent import Options
from lib.task.task import TaskContext, open_task

_HEADERS = ("id", "agent", "subject", "feedback", "verdict", "findings", "quotes found", "cost")


@click.command()
@click.argument("ids", nargs=-1, type=click.IntRange(1, 2**62), metavar="[ID]...")
@repo_option
@agent_option
@click.option(
    "--limit",
    default=5,
    type=click.IntRange(1, 500),
    help="Replay at most this many of the reports that were called wrong (5).",
)
@json_option
@guarded
def replay(
    log: Log, ids: tuple[int, ...], repos: tuple[str, ...], agent: str, limit: int, as_json: bool
) -> int:
    """Check a change of prompt or model against past reports. Nothing is posted or stored.

    With no ID: the latest that were called wrong, and as many that were not.
    """
    settings, cases, code = settings_for(repos), [], 0
    with one_memory(log, repos, agent=agent) as memory:
        reports = [report_by_id(memory, number) for number in dict.fromkeys(ids)]
        reports = reports or default_cases(memory.reports, limit, agent)
        wrong = {kept.lesson.report_id for kept in memory.lessons.active()}
    if reports and settings.prompts_dir:
        if own := Renderer(log.secrets, settings.prompts_dir).overridden():
            log.info(f"from PROMPTS_DIR: {', '.join(own)}")
        else:
            log.warn("PROMPTS_DIR changes nothing: name its files as the .md files of prompts/")
    if reports:
        tick = Tick(settings, Models(settings), log, Options(dry_run=True))
        with tick.only_repo() as (repo, memory):
            for report in reports:
                case: dict[str, Any] = {"id": report.id, "agent": report.agent}
                case |= {"subject": report.subject, "wrong": report.id in wrong}
                author = AGENTS.get(report.agent, CUSTOM)
                context = TaskContext(
                    author.name, settings, log, tick.budget, repo.rules, repo.config, memory
                )
                try:
                    with open_task(context, Subject(report.subject)) as task:
                        case |= rerun(report, author, repo, task)
                except Exception as error:  # noqa: BLE001 - what is paid for is still printed
                    why = error if isinstance(error, Wait) else as_failure(error)
                    case |= {"old": None, "new": None, "notes": [f"Not replayed: {why}"]}
                    code = max(code, 1 if isinstance(why, Wait) else why.exit_code)
                cases.append(case)
    if as_json:
        log.data({"exit_code": code, "cases": cases})
        return code
    empty = "No report is marked wrong. Name some by id: `agent history` lists them."
    log.document(table(_HEADERS, [*map(_row, cases)], empty))
    for case in cases:
        said = [f"{side}: {line}" for side in ("old", "new") for line in _gist(case[side])]
        log.document("".join(f"\n{case['id']} {line}" for line in (*said, *case["notes"])))
    return code


def _gist(side: dict[str, Any] | None) -> list[str]:
    answer = (side and side["answer"]) or {}
    lines = [answer[key] for key in ("title", "why", "summary", "answer") if answer.get(key)]
    lines += ["{file} ({severity}): {problem}".format(**f) for f in answer.get("findings", ())]
    return [one_line(line, 200) for line in lines]


def _row(case: dict[str, Any]) -> tuple[object, ...]:
    def cells(side: dict[str, Any]) -> list[str]:
        found = f"{side['verified']}/{side['quotes']}"
        values = (side["verdict"], side["findings"], found, dollars(side["cost_usd"] or None))
        return ["-" if value is None else str(value) for value in values]

    pairs = zip(cells(case["old"]), cells(case["new"]), strict=True) if case["new"] else ()
    compared = ["" if old == new == "-" else f"{old} → {new}" for old, new in pairs] or [""] * 4
    return (case["id"], case["agent"], case["subject"], "wrong" if case["wrong"] else "", *compared)
