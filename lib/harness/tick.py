"""Give each agent its turn on each repository. One that fails stops no other."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from lib.clock import now
from lib.errors import Failure, Off, as_failure
from lib.github.client import Connection
from lib.github.errors import RateLimited
from lib.github.tokens import sign_in
from lib.harness.agent import Agent, Options
from lib.harness.outcome import Outcome
from lib.harness.repo import Repo
from lib.harness.turn import Turn
from lib.log import Log
from lib.memory.connect import Link
from lib.memory.reports import Reports
from lib.memory.store import Memory
from lib.model.budget import Budget
from lib.model.interface import Model
from lib.settings import Settings, repo_names


class Tick:
    def __init__(
        self, settings: Settings, model: Model, log: Log, options: Options, seconds: int = 0
    ) -> None:
        """Every setting is checked here, before anything is spent."""
        self._settings, self._log, self._options = settings, log, options
        self._repos = repo_names(settings.repos)
        ends = time.monotonic() + max(settings.tick_timeout, seconds)
        self._account = sign_in(
            settings.github, Connection(settings.github, settings.network, log, ends)
        )
        self.budget = Budget(model, settings.model, ends)
        self._link = Link(settings, log, read_only=options.dry_run)

    def run(self, agents: Sequence[Agent[Any]]) -> Iterator[Outcome]:
        with closing(self._link):
            for name in self._repos:
                with TemporaryDirectory(prefix="agent-repo-") as scratch:
                    yield from self._turns(name, agents, Path(scratch))
                Reports(self._link, name.lower()).drop_old_inputs(
                    now() - self._settings.keep_inputs
                )

    @contextmanager
    def only_repo(self) -> Iterator[Repo]:
        """For a command that reads one repository and runs no agent."""
        with closing(self._link), TemporaryDirectory(prefix="agent-repo-") as scratch:
            memory = Memory(self._link, self._log.secrets, self._repos[0], "")
            yield self._open(self._repos[0], self._log, memory, Path(scratch))

    def _open(self, name: str, log: Log, memory: Memory, scratch: Path) -> Repo:
        return Repo(name, self._account.access(name), self._settings, log, memory, scratch)

    def _turns(self, name: str, agents: Sequence[Agent[Any]], scratch: Path) -> Iterator[Outcome]:
        repo: Repo | None = None
        shared_failure: Failure | None = None
        for agent in agents:
            outcome, log = Outcome(name, agent.name), self._log.about(name, agent.name)
            memory = Memory(self._link, log.secrets, name, agent.name)
            try:
                if shared_failure:
                    raise shared_failure
                with memory.lock() as held:
                    if held:
                        repo = repo or self._open(name, log, memory, scratch)
                        repo.log, repo.memory = log, memory
                        Turn(agent, repo, self.budget, self._options, outcome).run()
                    else:
                        outcome.note = "skipped: another run holds the lock"
            except Off as reason:
                outcome.note = f"off: {reason}"
            except Exception as error:  # noqa: BLE001
                failure = as_failure(error)
                if failure is not shared_failure:
                    log.error(str(failure))
                if not repo or isinstance(failure, RateLimited):
                    shared_failure = failure
                outcome.stop(failure)
            yield outcome
