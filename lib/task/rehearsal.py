"""Run an agent's own code on one subject, to learn what it would do. Nothing is asked or posted."""

import math
from collections.abc import Iterator, Sequence
from pkgutil import resolve_name
from typing import Any

from lib.base.check_lines import CheckLine
from lib.base.log import Log
from lib.config.models import ModelSettings
from lib.effects.kinds import Effect
from lib.memory.store import Memory
from lib.model.budget import Budget, Limits, Reservation
from lib.model.interface import Question, Reply
from lib.repo.repo import Repo
from lib.task.agent import Agent, Work
from lib.task.task import TaskContext, open_task

_ROOM = 200_000


class WouldAsk(Exception):
    """The work has come to its first model call, and the caps have room for that."""


class _NoModel:
    def check(self, name: str) -> None:
        pass

    def inspect(self) -> Iterator[CheckLine]:
        return iter(())

    def room(self, question: Question) -> int:
        return _ROOM

    def ask(self, question: Question) -> Reply:
        raise WouldAsk


class _Quiet(Log):
    def info(self, message: str) -> None:
        """Progress such as "asking the model" would not be true."""


class _Rehearsed(Budget):
    def reserve(
        self, memory: Memory, stranger: bool, limits: Limits, used: int = 0
    ) -> list[Reservation]:
        self.admit(memory, stranger, limits, used)
        raise WouldAsk


def without_calls(
    agent: str, repo: Repo, memory: Memory, log: Log, caps: ModelSettings
) -> TaskContext:
    """The context for tasks that stop at their first call, and whose claims are not published."""
    return TaskContext(
        agent,
        repo.settings,
        _Quiet(**vars(log)),
        _Rehearsed(_NoModel(), caps, math.inf),
        repo.rules,
        repo.config,
        memory,
        repo.info.html_url,
        default_tip=repo.default_tip,
    )


def rehearse(
    agent: Agent[Any], work: Work[Any], repo: Repo, context: TaskContext
) -> Sequence[Effect]:
    """Return the effects that need no model. It raises WouldAsk, or the agent's own Wait."""
    with open_task(context, work.subject) as task:
        effects: Sequence[Effect] = resolve_name(work.run or agent.run)(work, repo, task)
        return effects
