"""Ask about a past report's inputs again, with today's prompts and model. Nothing is posted."""

from dataclasses import replace
from pkgutil import resolve_name
from typing import Any

from lib.base.conversion import from_plain
from lib.base.errors import NeedsPerson
from lib.base.usage import Usage
from lib.evidence.packing import unpack
from lib.memory.reports import Report, Reports
from lib.repo.repo import Repo
from lib.task.agent import Agent
from lib.task.asking import ask_as_is
from lib.task.calls import Inquiry
from lib.task.task import Task


def default_cases(reports: Reports, most: int, agent: str) -> list[Report]:
    """The reports that were called wrong and, for each agent, as many that were not."""
    wrong = reports.replayable(True, most, agent)
    agents = [report.agent for report in wrong]
    return wrong + [
        report
        for name in dict.fromkeys(agents)
        for report in reports.replayable(False, agents.count(name), name)
    ]


def replay(report: Report, agent: Agent[Any], repo: Repo, task: Task) -> dict[str, Any]:
    case = task.memory.reports.case(report.id)
    if not case:
        raise NeedsPerson(
            "its inputs are not kept: no model was asked, or they are past KEEP_DAYS. Name another."
        )
    task.admit()
    inquiry = from_plain(case["task"], Inquiry)
    if agent.replay_values:
        values = resolve_name(agent.replay_values)(report.agent, repo, task)
        inquiry = replace(inquiry, values=inquiry.values | values)
    unpack(case["dossier"], task.open_dossier(), repo.remote)
    check = task.dossier.check
    if agent.replay_check:
        check = resolve_name(agent.replay_check)(case["dossier"]["commits"], repo, task)
    asked = ask_as_is(task, inquiry, check)
    answer = task.secrets.scrub_data(asked.readable[0].answer) if asked.readable else None
    return {
        "old": _measures(report.answer, report.usage),
        "new": _measures(answer, task.usage),
        "notes": [*task.dossier.notes, *filter(None, [asked.failure])],
    }


def verdict_of(answer: dict[str, Any] | None) -> str | None:
    return next((answer[k] for k in ("verdict", "status", "risk") if answer and k in answer), None)


def _measures(answer: dict[str, Any] | None, usage: Usage) -> dict[str, Any]:
    findings = (answer or {}).get("findings")
    return {
        "model": usage.model,
        "verdict": verdict_of(answer),
        "findings": None if findings is None else len(findings),
        "quotes": usage.quotes,
        "verified": usage.verified,
        "cost_usd": usage.cost_usd,
        "answer": answer,
    }
