"""Give each agent its turn on each repository. One that fails stops no other."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from lib.base.clock import now
from lib.base.errors import NeedsPerson
from lib.base.log import Log
from lib.config.settings import Settings, repo_names
from lib.github.connection import Connection
from lib.github.tokens import sign_in
from lib.memory.calls import Calls
from lib.memory.connect import MemoryConnection
from lib.memory.looks import LastLook
from lib.memory.outbox import Outbox
from lib.memory.runs import Runs
from lib.memory.store import Memory
from lib.model.budget import Budget
from lib.model.interface import Model
from lib.repo.repo import Repo
from lib.runner.alarms import sound_alarms
from lib.runner.fleet import members
from lib.runner.outcome import Outcome
from lib.runner.pool import Pool
from lib.runner.rota import Rota
from lib.runner.slack_replies import Replies
from lib.runner.visit import TickContext, Visit
from lib.runner.work_queue import WorkQueue
from lib.slack.sending import Sender
from lib.task.agent import Agent, Options

_Agents = Sequence[Agent[Any]]


class Tick:
    def __init__(
        self,
        settings: Settings,
        model: Model,
        log: Log,
        options: Options,
        agents: _Agents = (),
        optional: _Agents = (),
        earlier: "Tick | None" = None,
    ) -> None:
        """Every setting is checked here, before anything is spent.

        In `agent watch` the `earlier` tick may still be at work. We share its threads, its locks,
        its pace of writing and the rate limits that it has met.
        """
        self._named = repo_names(settings.repos)
        if options.is_one_off and (len(self._named) > 1 or self._named[0].endswith("*")):
            what = "A number" if options.only else "--name"
            raise NeedsPerson(f"{what} belongs to one repository. Name it: --repo owner/name.")
        ends = time.monotonic() + max(
            [settings.tick_timeout, *(a.seconds(settings) for a in agents)]
        )
        self._connection: Connection = Connection(
            settings.github, settings.network, log, ends, earlier._connection if earlier else None
        )
        account = sign_in(settings.github, self._connection)
        self.budget = Budget(model, settings.model, ends)
        self.pool: Pool = earlier.pool if earlier else Pool(settings.model.concurrent_calls)
        memory = earlier._context.memory.share() if earlier else None
        memory = memory or MemoryConnection(settings, log, read_only=options.dry_run)
        self._context: TickContext = TickContext(
            settings, log, options, account, memory, self.budget, self.pool, agents, optional
        )
        self.log = log
        self._unlisted: list[list[Outcome]] = []
        self._visits: list[Visit] = []

    def look(self) -> None:
        """Look at the repositories, and leave the work that may need the model to the pool."""
        context, agents = self._context, self._context.agents
        names, failures = members(context.settings, context.account)
        for entry, failure in failures.items():
            context.log.about(entry).error(str(failure))
            self._unlisted.append(outcomes := [Outcome(entry, agent.name) for agent in agents])
            for outcome in outcomes:
                outcome.fail(failure, None)
        if not names and not failures:
            self._say_there_is_none()
        last = context.looks.recall([name.lower() for name in names])
        if context.settings.slack and not context.options.is_one_off:
            replies = Replies(context.settings, context.memory, context.log)
            asked = replies.commands(names)
            options = replace(context.options, from_slack=asked, in_slack=replies.threads)
            context = self._context = replace(context, options=options)
            for name in {command.repo for command in asked} & last.keys():  # it needs a full visit
                visit = replace(last[name].visit, signs="", active_at=now())
                last[name] = replace(last[name], visit=visit)
        self._visits = [Visit(n, context, last.get(n.lower()) or LastLook()) for n in names]
        last_calls, today = Runs(context.memory).last_calls(), Calls(context.memory, "", "").today()
        with self.pool.filling(WorkQueue(last_calls, today.calls)):
            Rota(self._visits, context).go_round(today, last_calls)

    @property
    def is_for_many(self) -> bool:
        return len(self._visits) + len(self._unlisted) > 1

    @property
    def is_at_work(self) -> bool:
        return not all(visit.has_ended for visit in self._visits)

    def ends_within(self, seconds: float) -> bool:
        return self.pool.wait_for(lambda: not self.is_at_work, seconds)

    def outcomes(self) -> Iterator[list[Outcome]]:
        """Those of each repository in the order of REPO, as soon as its work has ended."""
        context, everything = self._context, list[Outcome]()
        for outcomes in self._unlisted:
            everything += outcomes
            yield outcomes
        for visit in self._visits:
            self.pool.wait_for(partial(getattr, visit, "has_ended"))
            everything += visit.outcomes
            yield visit.outcomes
        settings, options = context.settings, context.options
        if (settings.notify_url or settings.slack) and not (options.dry_run or options.is_one_off):
            sound_alarms(everything, settings, context.memory, context.log)
        if settings.slack and not options.dry_run:
            Sender(settings, Outbox(context.memory), context.log).send_all()

    def close(self) -> None:
        self._context.memory.close()

    @contextmanager
    def only_repo(self) -> Iterator[tuple[Repo, Memory]]:
        """For a command that reads one repository and runs no agent."""
        context, name = self._context, self._named[0]
        with closing(self), TemporaryDirectory(prefix="agent-repo-") as scratch:
            repo = Visit(name, context, LastLook()).open(Path(scratch))
            yield repo, Memory(context.memory, context.log.secrets, name, "")

    def _say_there_is_none(self) -> None:
        if self._context.settings.shards > 1:
            self._context.log.info("this shard has no repository")
        else:
            self._context.log.warn(
                "REPO matches no repository. Add one that is not archived to the App's "
                "installation."
            )
