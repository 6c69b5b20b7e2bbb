"""Give each agent its turn on each repository. One that fails stops no other."""

import hashlib
import random
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from lib.clock import now
from lib.errors import Failure, Off, as_failure
from lib.github.client import Connection
from lib.github.errors import RateLimited
from lib.github.tokens import sign_in
from lib.harness.agent import Agent, Options
from lib.harness.fleet import Visit, members, scout, take_turns
from lib.harness.outcome import Outcome
from lib.harness.repo import Repo
from lib.harness.turn import Turn
from lib.log import Log
from lib.memory.connect import Link
from lib.memory.reports import Reports
from lib.memory.runs import Runs
from lib.memory.store import Memory
from lib.model.budget import Budget
from lib.model.interface import Model
from lib.publishing.notices import notify
from lib.settings import Settings, repo_names

_LOCKED = "skipped: another run holds the lock"


class Tick:
    def __init__(
        self, settings: Settings, model: Model, log: Log, options: Options, seconds: int = 0
    ) -> None:
        """Every setting is checked here, before anything is spent."""
        self._settings, self._log, self._options = settings, log, options
        self._named = repo_names(settings.repos)
        ends = time.monotonic() + max(settings.tick_timeout, seconds)
        self._connection = Connection(settings.github, settings.network, log, ends)
        self._account = sign_in(settings.github, self._connection)
        self.budget = Budget(model, settings.model, ends)
        self._link = Link(settings, log, read_only=options.dry_run)
        self._runs = Runs(self._link)
        self.places: dict[str, int] = {}
        """Each repository's place in REPO. Outcomes come as they end."""

    def run(self, agents: Sequence[Agent[Any]]) -> Generator[Outcome, None, None]:
        outcomes = []
        with closing(self._link), closing(self._outcomes(agents)) as each:
            for outcome in each:
                outcomes.append(outcome)
                yield outcome
            if self._settings.notify_url and self._link.lasts and not self._options.dry_run:
                self._sound_alarms(agents, outcomes)

    @contextmanager
    def only_repo(self) -> Iterator[Repo]:
        """For a command that reads one repository and runs no agent."""
        with closing(self._link), TemporaryDirectory(prefix="agent-repo-") as scratch:
            memory = Memory(self._link, self._log.secrets, self._named[0], "")
            yield self._open(self._named[0], self._log, memory, Path(scratch))

    def _open(self, name: str, log: Log, memory: Memory, scratch: Path) -> Repo:
        return Repo(name, self._account.access(name), self._settings, log, memory, scratch)

    def _outcomes(self, agents: Sequence[Agent[Any]]) -> Generator[Outcome, None, None]:
        names, failures = members(self._settings, self._account)
        self.places = {name: place for place, name in enumerate([*failures, *names])}
        for entry, failure in failures.items():
            self._log.about(entry).error(str(failure))
            for outcome in (Outcome(entry, agent.name) for agent in agents):
                outcome.stop(failure)
                yield outcome
        if not names and not failures:
            self._log.warn(
                "this run has no repository: see REPO, SHARDS and the App's installation"
            )
        with ExitStack() as stack:
            visits = {n: stack.enter_context(closing(self._visit(n, agents))) for n in names}
            if len(names) > 1:
                self.budget.scouting = True
                found = scout([*visits.values()], self._settings.workers, self._connection.stopping)
                for name, (outcomes, busy) in zip(
                    names, stack.enter_context(closing(found)), strict=True
                ):
                    yield from outcomes
                    if not busy:
                        del visits[name]
                self.budget.scouting = False
            yield from take_turns([visits[name] for name in self._longest_unserved([*visits])])

    def _longest_unserved(self, names: list[str]) -> list[str]:
        """A cap can end a tick before all have had a turn. The next begins with those left out."""
        if len(names) < 2:
            return names
        if not self._link.lasts:
            return random.sample(names, len(names))
        last = self._runs.last_calls()
        return sorted(names, key=lambda name: last.get(name.lower(), 0))

    def _visit(self, name: str, agents: Sequence[Agent[Any]]) -> Visit:
        turns = []
        with (
            TemporaryDirectory(prefix="agent-repo-") as scratch,
            closing(self._turns(name, agents, Path(scratch))) as events,
        ):
            for outcome in events:
                if outcome and outcome.note != _LOCKED and not self._options.only:
                    turns.append(outcome.for_status(self._log.secrets))
                yield outcome
        self._runs.keep(turns)
        Reports(self._link, name.lower()).drop_old_inputs(now() - self._settings.keep_inputs)

    def _sound_alarms(self, agents: Sequence[Agent[Any]], outcomes: list[Outcome]) -> None:
        """Once when each begins. It has ended when the same command runs without meeting it."""
        whose = " ".join(
            [*(agent.name for agent in agents), *self._named, str(self._settings.shard)]
        )
        scope = hashlib.sha256(whose.encode()).hexdigest()[:16]
        told, met = self._runs.alarms(scope), {text for o in outcomes for text in o.alarms}
        where = self._named[0] + " and others" * (len(self._named) > 1)
        new = {t for t in sorted(met - told) if notify(f"{where}: {t}", self._settings, self._log)}
        saw_all = all(outcome.note != _LOCKED for outcome in outcomes)
        if (standing := new | (told & met if saw_all else told)) != told:
            self._runs.set_alarms(scope, standing)

    def _turns(self, name: str, agents: Sequence[Agent[Any]], scratch: Path) -> Visit:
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
                        yield from Turn(agent, repo, self.budget, self._options, outcome).run()
                    else:
                        outcome.note = _LOCKED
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
