"""A line of the status about one piece of work, and what memory adds to it."""

from dataclasses import dataclass
from typing import Any

from lib.github.errors import missing_permission
from lib.memory.subjects import SubjectRecord, SubjectState
from lib.repo.repo import Repo
from lib.task.agent import Agent, Work

Verdict = tuple[str, str]
"""A status, and the reason for it."""


@dataclass(frozen=True)
class QueueEntry:
    agent: str
    subject: str
    status: str
    why: str
    title: str = ""
    url: str = ""
    live: bool = True
    """True if we read this from GitHub just now, and False if it is from the agent's last turn."""


def why_it_cannot_post(agent: Agent[Any], repo: Repo) -> str:
    lacking = (each for each in agent.writes if not repo.may(each, "write"))
    return next((str(missing_permission(f"{each}: write", agent.name)) for each in lacking), "")


def held_in_memory(known: SubjectRecord | None, work: Work[Any]) -> Verdict | None:
    """A run does not decide on such work anew."""
    if known and known.state is SubjectState.PARKED and known.version_of_work == work.version:
        return "blocked", known.why_parked
    if known and known.state is SubjectState.OPEN and known.effects:
        why = f" (the last try: {known.error})" if known.error else ""
        return "waiting", f"its last step is kept, and a later run sends it to GitHub{why}"
    return None
