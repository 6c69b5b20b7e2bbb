"""Ask about a past report's inputs again, with today's prompts and model. Nothing is posted."""

from collections.abc import Callable
from functools import partial
from typing import Any

from agents.pr_reviewer.findings import anchor
from lib.base.errors import NeedsPerson
from lib.base.usage import Usage
from lib.evidence.change import read_change
from lib.evidence.packing import unpack
from lib.memory.reports import Report, Reports
from lib.repo.repo import Repo
from lib.task.agent import Agent
from lib.task.asking import Inquiry, consult
from lib.task.task import Task


def default_cases(reports: Reports, most: int, agent: str) -> list[Report]:
    """Those called wrong, and as many of each agent's that were not."""
    wrong = reports.replayable(True, most, agent)
    agents = [report.agent for report in wrong]
    return wrong + [
        report
        for name in dict.fromkeys(agents)
        for report in reports.replayable(False, agents.count(name), name)
    ]


def replay(report: Report, agent: Agent[Any], repo: Repo, task: Task) -> dict[str, Any]:
    case = repo.memory.reports.case(report.id)
    if not case:
        raise NeedsPerson(
            "its inputs are not kept: no model was asked, or they are past KEEP_DAYS. Name another."
        )
    task.admit()
    inquiry = Inquiry(**case["task"])
    unpack(case["dossier"], task.dossier, repo.remote)
    asked = consult(task, inquiry, _check(case["dossier"]["commits"], agent, repo, task))
    answer = task.secrets.scrub_data(asked.readable[0].answer) if asked.readable else None
    return {
        "old": _measures(report.answer, report.usage),
        "new": _measures(answer, task.usage),
        "notes": [*task.dossier.notes, *filter(None, [asked.failure])],
    }


def _check(
    commits: dict[str, str], agent: Agent[Any], repo: Repo, task: Task
) -> Callable[[dict[str, Any]], object]:
    """The check that the report had. A review's also needs the change, which is read again."""
    if "fork" not in commits:
        return partial(agent.check, task)
    fork, head = repo.remote.commit(commits["fork"]), repo.remote.commit(commits["tree"])
    if not fork or not head:
        raise NeedsPerson("its commits are gone, so findings could not be checked. Name another.")
    change = read_change(fork, head, task.rules, task.secrets, task.settings.max_diff_bytes)
    return partial(anchor, change=change, html_url="")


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
