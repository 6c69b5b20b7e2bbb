"""`agent history`: past reports, with no GitHub and no model."""

from typing import Any

import click

from cli.memory import lesson_data, one_memory, report_by_id
from cli.options import agent_option, repo_option
from cli.runtime import guarded, json_option
from cli.table import table
from lib.base.log import Log
from lib.effects.kinds import read_effect
from lib.effects.preview import text_of
from lib.memory.lessons import Kept
from lib.memory.reports import STORED_USAGE, Report
from lib.runner.replay import verdict_of


@click.command()
@click.argument("number", required=False, type=click.IntRange(1, 2**62), metavar="[ID]")
@repo_option
@agent_option
@click.option("--limit", default=20, type=click.IntRange(1, 100_000), help="Rows to list (20).")
@json_option
@guarded
def history(
    log: Log, number: int | None, repos: tuple[str, ...], agent: str, limit: int, as_json: bool
) -> int:
    """List the latest reports with their cost and feedback, or show all of report ID."""
    with one_memory(log, repos, agent=agent) as memory:
        reports = [report_by_id(memory, number)] if number else memory.reports.latest(limit, agent)
        said = memory.lessons.active()
    rows = [_report_data(r, [k for k in said if k.lesson.report_id == r.id]) for r in reports]
    if as_json:
        whole = number and {**rows[0], "answer": reports[0].answer, "effects": reports[0].effects}
        log.data(whole or {"reports": rows})
        return 0
    headers = ("id", "time", "agent", "about", "verdict", "cost", "feedback")
    cells = [
        (
            *(row[key] for key in ("id", "created_at", "agent", "subject", "verdict")),
            report.usage.cost,
            "wrong" if row["feedback"] else "",
        )
        for row, report in zip(rows, reports, strict=True)
    ]
    log.document(table(headers, cells, "No reports."))
    if number:
        for given in rows[0]["feedback"]:
            log.document(f"\nCalled wrong by {given['author']}: {given['text'] or '(no reason)'}")
        log.document("\n" + "\n\n".join(text_of(read_effect(e)) for e in reports[0].effects))
    return 0


def _report_data(report: Report, feedback: list[Kept]) -> dict[str, Any]:
    return {
        **{key: getattr(report, key) for key in ("id", "created_at", "agent", "subject")},
        "verdict": verdict_of(report.answer),
        **{key: getattr(report.usage, key) for key in STORED_USAGE},
        "feedback": [*map(lesson_data, feedback)],
    }
