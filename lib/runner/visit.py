"""One repository in one tick: a quick look, and if need be a turn for each agent."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from lib.base.clock import now
from lib.base.errors import Failure, Off, as_failure
from lib.base.log import Log
from lib.config.config_file import ConfigFile
from lib.config.settings import Settings
from lib.github.client import Client
from lib.github.errors import OUTAGES, RateLimited
from lib.github.records import Repository
from lib.github.tokens import READ_ONLY, Access, Account
from lib.memory.connect import MemoryConnection
from lib.memory.looks import LastLook, Looks
from lib.memory.renames import follow_id
from lib.memory.reports import Reports
from lib.memory.runs import Runs
from lib.memory.store import Memory
from lib.model.budget import Budget
from lib.repo.repo import Repo, read_repository
from lib.runner.assignment import Assignment
from lib.runner.outcome import LOCKED, NOT_LOOKED_AT, Outcome
from lib.runner.pool import Pool
from lib.runner.resting import as_last_time, unshown_work, what_to_remember
from lib.runner.signs import Signs, read_signs
from lib.runner.turn import Turn
from lib.runner.work_queue import Job
from lib.runner.workspace import Workspace
from lib.task.agent import Agent, Options


@dataclass(frozen=True)
class TickContext:
    """What all the visits of one tick share."""

    settings: Settings
    log: Log
    options: Options
    account: Account
    memory: MemoryConnection
    budget: Budget
    pool: Pool
    agents: Sequence[Agent[Any]] = ()
    optional: Sequence[Agent[Any]] = ()
    """These have a turn only where the repository's config.yml lists them."""
    began: datetime = field(default_factory=now)

    @property
    def looks(self) -> Looks:
        names = [agent.name for agent in (*self.agents, *self.optional)]
        return Looks(self.memory, names, self.began)

    @property
    def trusts_quick_looks(self) -> bool:
        """Whoever runs one agent by name, or adds an option, expects it to look for itself."""
        options = self.options
        return self.memory.lasts and not (
            options.by_name or options.dry_run or options.retry_parked
        )


class Visit:
    def __init__(self, name: str, context: TickContext, last: LastLook) -> None:
        self.name, self.last, self._context = name, last, context
        self.outcomes: list[Outcome] = []
        self.is_unchanged = self.has_ended = False
        self._log, self._signs, self._started = context.log.about(name), Signs(), now()
        self._read: tuple[Repository, datetime | None] | None = None
        self._failure: Failure | None = None
        """An error that every agent would meet."""
        self._turns: list[Turn] = []
        self._parts_left, self._counting = 1, threading.Lock()  # the look, and then each job

    def look_quickly(self) -> None:
        """Find out `is_unchanged`."""
        account, settings = self._context.account, self._context.settings
        try:
            with account.limit(self.name).first_goes_alone():
                info = account.listed(self.name) or self._info()[0]
                self._signs = read_signs(self.name, info, *self._signed_in, settings)
        except Exception as error:  # noqa: BLE001
            self._failure = as_failure(error)
        self.is_unchanged = bool(self._signs.digest) and self._signs.digest == self.last.visit.signs

    @property
    def is_wanted(self) -> bool:
        """Whether it is time for a full visit, even though nothing has changed."""
        on = {turn.agent for turn in self.last.visit.turns if not turn.note}
        agents = (a for a in (*self._context.agents, *self._context.optional) if a.name in on)
        return self.last.visit.wanted_at <= now() or any(
            agent.has_a_chore(self._memory(agent.name)) for agent in agents
        )

    def pass_by(self) -> None:
        """End with no turns, because nothing has changed or the quota is short."""
        context = self._context
        self.outcomes = (
            as_last_time(self.name, self.last.visit, context.budget, self._memory(""))
            if self.is_unchanged
            else [Outcome(self.name, agent.name, note=NOT_LOOKED_AT) for agent in context.agents]
        )
        self._end()

    def go_in(self) -> None:
        """Let each agent look for work. The visit ends when the pool has finished their jobs."""
        context, workspace, jobs = self._context, Workspace(), list[Job]()
        if self.is_unchanged:  # if this run is killed, the next must not take the work for resting
            context.looks.keep(self.name.lower(), replace(self.last.visit, signs=""))
        under_way = context.pool.take_over(self.name.lower())
        try:
            with workspace.folder() as folder:
                for agent in (*context.agents, *context.optional):
                    if agent in context.agents or _is_listed(agent, workspace.repo):
                        jobs += self._look(agent, workspace, folder, under_way)
        except OSError as error:  # there is no temp folder
            self._failure = as_failure(error)
            for agent in context.agents[len(self.outcomes) :]:
                self._look(agent, workspace, Path(), under_way)
        self._parts_left += len(jobs)
        context.pool.add(jobs)
        self._part_is_over()

    def open(self, folder: Path) -> Repo:
        context, memory = self._context, self._memory("")
        remembered = memory.config.recall()
        with context.account.limit(self.name).first_goes_alone():
            access, client = self._signed_in
            repo = Repo(
                self.name,
                access,
                context.settings,
                self._log,
                memory.posts,
                folder,
                remembered,
                (client, *self._info()),
            )
        repo.changed_at = self._signs.changed_at if self._signs.digest else None
        # GitHub dates our posts, and its clock may be behind ours.
        follow_id(context.memory, repo.info.id, self.name, min(now(), self._info()[1] or now()))
        file = repo.config_file
        if file.edition and file is not remembered:
            memory.config.keep(file)
        if path := context.options.config:
            file = repo.config_file = ConfigFile.parse(str(path), path.read_bytes())
        for warning in file.warnings:
            self._log.warn(warning)
        file.check()
        return repo

    @cached_property
    def _signed_in(self) -> tuple[Access, Client]:
        access = self._context.account.access(self.name)
        return access, access.client(READ_ONLY)

    def _info(self) -> tuple[Repository, datetime | None]:
        self._read = self._read or read_repository(self.name, self._signed_in[1])
        return self._read

    def _memory(self, agent: str) -> Memory:
        return Memory(self._context.memory, self._log.secrets, self.name, agent)

    def _look(
        self, agent: Agent[Any], workspace: Workspace, folder: Path, under_way: list[Job]
    ) -> list[Job]:
        context, memory = self._context, self._memory(agent.name)
        outcome, log = Outcome(self.name, agent.name), self._log.about(self.name, agent.name)
        is_said = any(each.note == str(self._failure) for each in self.outcomes)
        self.outcomes.append(outcome)
        try:
            if self._failure:
                raise self._failure
            with memory.lock() as held:
                if not held:
                    outcome.note = LOCKED
                    return []
                workspace.repo = repo = workspace.repo or self.open(folder)
                access, budget, options = self._signed_in[0], context.budget, context.options
                turn = Turn(
                    Assignment(
                        agent, repo, access, memory, log, budget, options, outcome, workspace
                    ),
                    self._part_is_over,
                )
                if jobs := turn.look(under_way):
                    self._turns.append(turn)
                else:
                    turn.end()
                return jobs
        except Off as reason:
            outcome.note = f"off: {reason}"
        except Exception as error:  # noqa: BLE001
            failure = outcome.fail(error, None if is_said else log)
            if not workspace.repo or isinstance(failure, RateLimited):
                self._failure = failure
        return []

    def _part_is_over(self) -> None:
        with self._counting:
            self._parts_left -= 1
            if self._parts_left:
                return
        while self._turns:  # they hold all that was read, which a large fleet has no room for
            self._turns.pop().end()
        if not self._context.options.is_one_off:
            self._remember()
        self._end()

    def _end(self) -> None:
        vars(self).pop("_signed_in", None)  # a large fleet has no room for a client each
        self._read, self.has_ended = None, True

    def _remember(self) -> None:
        context, name = self._context, self.name.lower()
        ended = [outcome for outcome in self.outcomes if outcome.note != LOCKED]
        Runs(context.memory).keep([outcome.for_status(self._log.secrets) for outcome in ended])
        Reports(context.memory, name).drop_old_inputs(now() - context.settings.keep_inputs)
        visit = what_to_remember(self.outcomes, self._signs, self._started, self._log.secrets)
        if not visit.signs:
            visit = replace(visit, active_at=max(visit.active_at, self.last.visit.active_at))
        if not isinstance(self._failure, OUTAGES):  # that was no look, so it keeps its place
            context.looks.keep(name, visit)
        if self.is_unchanged and (
            missed := unshown_work(self.outcomes, self.last.visit, self._signs)
        ):
            self._log.warn(
                "the repository seemed unchanged, but had new work, which was therefore done late "
                f"({', '.join(missed[:3])}). If this keeps happening, please report it as a bug."
            )


def _is_listed(agent: Agent[Any], repo: Repo | None) -> bool:
    return repo is not None and agent.name in (repo.config.agents or ())
