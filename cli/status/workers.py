"""Which of the agents that take labelled issues will take those of a repository."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from typing import Any

from lib.base.environment import words
from lib.config.policy import Policy
from lib.config.settings import Settings, repo_names
from lib.memory.runs import LastTurn
from lib.task.agent import Agent


@dataclass(frozen=True)
class Worker:
    agent: Agent[Any]
    policy: Policy
    settings: Settings

    def is_let_into(self, name: str) -> bool:
        entries = repo_names(self.settings.repos) if words(self.settings.repos) else []
        return any(fnmatch(name.lower(), entry.lower()) for entry in entries)


def workers_of(name: str, workers: Sequence[Worker], turns: Sequence[LastTurn]) -> list[Worker]:
    """Return the workers for this repository. If no variable names it, that is the issue-worker.

    If two loops use the same label, only one of them is scheduled. We take the one that ran last.
    If neither has run we take the later in the list, which is listed only if it was given an App.
    """
    let_in = [worker for worker in workers if worker.is_let_into(name)] or [
        worker for worker in workers if not worker.policy.strict
    ]
    ended = {turn.agent: turn.ended_at for turn in turns}
    loops = (worker for worker in let_in if worker.policy.strict)
    by_last_turn = sorted(loops, key=lambda loop: ended.get(loop.agent.name, ""))
    taker = {loop.policy.go: loop for loop in by_last_turn}
    return [each for each in let_in if not each.policy.strict or taker[each.policy.go] is each]
