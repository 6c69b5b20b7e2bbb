"""Give each agent its turn on each repository. One that fails stops no other."""

import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from lib.base.clock import now
from lib.base.errors import Failure, NeedsPerson, Off, as_failure
from lib.base.log import Log
from lib.base.stopping import _stopping
from lib.config.settings import Settings, repo_names
from lib.github.connection import Connection, RatePause
from lib.github.errors import RateLimited
from lib.github.tokens import Access, sign_in
from lib.memory.connect import MemoryConnection
from lib.memory.renames import follow_id
from lib.memory.reports import Reports
from lib.memory.runs import Runs
from lib.memory.store import Memory
from lib.model.budget import Budget
from lib.model.interface import Model
from lib.repo.repo import Repo
from lib.runner.alarms import sound_alarms
from lib.runner.assignment import Assignment
from lib.runner.fleet import Visit, longest_unserved, members, scout, stop, take_turns
from lib.runner.outcome import LOCKED, Outcome, Reach
from lib.runner.turn import Turn
from lib.task.agent import Agent, Options

_Agents = Sequence[Agent[Any]]


class Tick:
    def __init__(
        self,
        settings: Settings,
        model: Model,
        log: Log,
        options: Options,
        seconds: int = 0,
        pauses: dict[str, RatePause] | None = None,
    ) -> None:
        """Every setting is checked here, before anything is spent."""
        self._settings, self._log, self._options = settings, log, options
        self._named = repo_names(settings.repos)
        if options.only and (len(self._named) > 1 or self._named[0].endswith("*")):
            raise NeedsPerson("A number belongs to one repository. Name it: --repo owner/name.")
        ends = time.monotonic() + max(settings.tick_timeout, seconds)
        self._connection = Connection(settings.github, settings.network, log, ends, pauses)
        self._account = sign_in(settings.github, self._connection)
        self.budget = Budget(model, settings.model, ends)
        self._memory_connection = MemoryConnection(settings, log, read_only=options.dry_run)
        self._runs = Runs(self._memory_connection)
        self.places: dict[str, int] = {}
        """Each repository's place in REPO. Outcomes come as they end."""

    def run(self, agents: _Agents, optional: _Agents = ()) -> Generator[Outcome, None, None]:
        """An `optional` agent has a turn only where the repository's config.yml lists it."""
        outcomes = []
        with closing(self._memory_connection), closing(self._outcomes(agents, optional)) as each:
            for outcome in each:
                outcomes.append(outcome)
                yield outcome
            if self._settings.notify_url and not (self._options.dry_run or self._options.only):
                sound_alarms(outcomes, self._settings, self._memory_connection, self._log)

    @contextmanager
    def only_repo(self) -> Iterator[tuple[Repo, Memory]]:
        """For a command that reads one repository and runs no agent."""
        name = self._named[0]
        with closing(self._memory_connection), TemporaryDirectory(prefix="agent-repo-") as scratch:
            memory = Memory(self._memory_connection, self._log.secrets, name, "")
            yield self._open(name, memory, Path(scratch))[0], memory

    def _open(self, name: str, memory: Memory, scratch: Path) -> tuple[Repo, Access]:
        log, remembered = self._log.about(name), memory.config.recall()
        with self._account.limit(name).first_goes_alone():
            access = self._account.access(name)
            repo = Repo(name, access, self._settings, log, memory.posts, scratch, remembered)
        follow_id(self._memory_connection, repo.info.id, name)
        file = repo.config_file
        if file.edition and file is not remembered:
            memory.config.keep(file)
        for warning in file.warnings:
            log.warn(warning)
        file.check()
        return repo, access

    def _outcomes(self, agents: _Agents, optional: _Agents) -> Generator[Outcome, None, None]:
        names, failures = members(self._settings, self._account)
        self.places = {name: place for place, name in enumerate([*failures, *names])}
        for entry, failure in failures.items():
            self._log.about(entry).error(str(failure))
            for outcome in (Outcome(entry, agent.name) for agent in agents):
                outcome.stop(failure, logged=True, during=Reach.REPOSITORY)
                yield outcome
        if not names and not failures:
            if self._settings.shards > 1:
                self._log.info("no repository falls to this shard")
            else:
                self._log.warn(
                    "REPO matches no repository. Add one that is not archived to the App's "
                    "installation."
                )
        with ExitStack() as stack:
            visits = {name: self._visit(name, agents, optional) for name in names}
            for visit in visits.values():
                stack.callback(stop, visit)
            if len(names) > 1:
                self.budget.scouting = True
                found = scout([*visits.values()], self._settings.workers, _stopping)
                stack.enter_context(closing(found))
                for name, (outcomes, busy) in zip(names, found, strict=True):
                    yield from outcomes
                    if not busy:
                        del visits[name]
                self.budget.scouting = False
                names = longest_unserved([*visits], self._runs.last_calls())
            yield from take_turns([visits[name] for name in names])

    def _visit(self, name: str, agents: _Agents, optional: _Agents) -> Visit:
        turns = []
        with (
            TemporaryDirectory(prefix="agent-repo-") as scratch,
            closing(self._turns(name, agents, optional, Path(scratch))) as events,
        ):
            for outcome in events:
                if outcome and outcome.note != LOCKED and not self._options.only:
                    turns.append(outcome.for_status(self._log.secrets))
                yield outcome
        self._runs.keep(turns)
        Reports(self._memory_connection, name.lower()).drop_old_inputs(
            now() - self._settings.keep_inputs
        )

    def _turns(self, name: str, agents: _Agents, optional: _Agents, scratch: Path) -> Visit:
        opened: tuple[Repo, Access] | None = None
        shared_failure: Failure | None = None
        for agent in (*agents, *optional):
            if agent in optional and not (opened and agent.name in (opened[0].config.agents or ())):
                continue
            outcome, log = Outcome(name, agent.name), self._log.about(name, agent.name)
            memory = Memory(self._memory_connection, log.secrets, name, agent.name)
            try:
                if shared_failure:
                    raise shared_failure
                with memory.lock() as held:
                    if held:
                        opened = opened or self._open(name, memory, scratch)
                        assignment = Assignment(
                            agent, *opened, memory, log, self.budget, self._options, outcome
                        )
                        yield from Turn(assignment).run()
                    else:
                        outcome.note = LOCKED
            except Off as reason:
                outcome.note = f"off: {reason}"
            except Exception as error:  # noqa: BLE001
                failure = as_failure(error)
                if failure is not shared_failure:
                    log.error(str(failure))
                if not opened or isinstance(failure, RateLimited):
                    shared_failure = failure
                outcome.stop(failure, logged=True, during=Reach.REPOSITORY)
            yield outcome
