"""Every agent. Each is imported when it is first wanted, since most runs want few."""

from collections.abc import Iterator, Mapping
from pkgutil import resolve_name
from typing import Any

from lib.task.agent import Agent

_IN_TICK = {
    "deploy-doctor": "deploy_doctor.work:AGENT",
    "pr-reviewer": "pr_reviewer.work:AGENT",
    "mentions": "mentions.work:AGENT",
    "mirror-keeper": "mirror_keeper.work:AGENT",
    "flake-annotator": "flake_annotator.work:AGENT",
    "feedback": "feedback.work:AGENT",
}
_ALL = _IN_TICK | {
    "triage": "triage.work:AGENT",
    "health-digest": "health_digest.work:AGENT",
    "issue-worker": "issue_worker.agent:AGENT",
    "loop": "issue_worker.loop:AGENT",
    "gramatico-loop": "issue_worker.loop:GRAMATICO",
}


class _Agents(Mapping[str, Agent[Any]]):
    def __getitem__(self, name: str) -> Agent[Any]:
        agent: Agent[Any] = resolve_name(f"agents.{_ALL[name]}")
        return agent

    def __iter__(self) -> Iterator[str]:
        return iter(_ALL)

    def __len__(self) -> int:
        return len(_ALL)


AGENTS = _Agents()
DEFAULT_TICK = [*_IN_TICK]
WITH_A_MODEL = [name for name in _ALL if name != "feedback"]
