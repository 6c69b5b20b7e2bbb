"""One agent on one repository in one run, with all that its turn needs."""

from dataclasses import dataclass
from typing import Any

from lib.base.log import Log
from lib.github.tokens import Access
from lib.memory.store import Memory
from lib.model.budget import Budget
from lib.repo.repo import Repo
from lib.runner.outcome import Outcome
from lib.runner.workspace import Workspace
from lib.task.agent import Agent, Options


@dataclass(frozen=True)
class Assignment:
    agent: Agent[Any]
    repo: Repo
    access: Access
    """It can mint a token that writes, so only the publisher is given it."""
    memory: Memory
    log: Log
    budget: Budget
    options: Options
    outcome: Outcome
    workspace: Workspace
