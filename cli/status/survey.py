"""The state of every repository as plain data, which `--json`, the text and the board all show."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import asdict, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from agents.health_digest.endings import Endings
from agents.health_digest.figures import count_deploys, deploys_since, last_days
from cli.status.concerns import CONCERNS
from cli.status.entries import QueueEntry
from cli.status.pull import PullStatus, named_pull
from cli.status.queue import Queue
from cli.status.reading import Reader
from cli.status.workers import Worker, workers_of
from lib.base.clock import now, stamp
from lib.base.errors import NeedsPerson
from lib.base.log import Log
from lib.base.stopping import stop_other_threads
from lib.base.subject import Kind, Subject
from lib.config.settings import Settings
from lib.github.connection import Connection
from lib.github.errors import Missing, Moved, missing_permission
from lib.github.records import Json
from lib.github.tokens import sign_in
from lib.memory.calls import Calls
from lib.memory.connect import MemoryConnection
from lib.memory.given_up import GivenUp, given_up_lately
from lib.memory.probe import probe_memory
from lib.memory.runs import LastTurn, Runs
from lib.memory.store import Memory
from lib.model.budget import Budget
from lib.model.interface import Model
from lib.repo.repo import Repo
from lib.runner.fleet import members
from lib.scorecard.counting import scorecard
from lib.task.agent import Options, Search

T = TypeVar("T")
_DAYS = 14


class Survey:
    """Reads the status of all repositories from GitHub and from memory."""

    def __init__(self, settings: Settings, model: Model, log: Log, reader: Reader) -> None:
        """`reader` keeps the failures that do not belong to any one repository."""
        self._settings, self._log, self._reader = settings, log, reader
        ends = time.monotonic() + settings.tick_timeout
        self._connection = Connection(settings.github, settings.network, log, ends)
        self._account = sign_in(settings.github, self._connection)
        self._budget = Budget(model, settings.model, math.inf)
        self._days = last_days(_DAYS, now().date())
        found = reader.read("memory", partial(probe_memory, settings))
        self._is_counting = found is not None
        """Whether ticks can write their calls and cost. If not, today's figures are too low."""
        connection = None
        if found or isinstance(reader.failures.get("memory"), NeedsPerson):
            # A memory that cannot be written may still be readable. If it is not, we report only
            # the first error.
            opening = partial(MemoryConnection, settings, log, True, True)
            connection = (reader if found else Reader()).read("memory", opening)
        self._memory_connection = connection or MemoryConnection(
            replace(settings, db_url="none"), log, read_only=True
        )
        self._memory = "unknown" if "memory" in reader.failures else "ok" if found else "none"
        self._runs = Runs(self._memory_connection)
        self._unpriced: Mapping[str, Mapping[str, int]] = {}

    def take(
        self, agents: Sequence[str], workers: Sequence[Worker], issue: int | None, pr: int | None
    ) -> Json:
        """Return the status of everything. Each of `agents` is listed even if it has never run."""
        names, failures = members(self._settings, self._account)
        self._reader.failures |= failures
        if (issue or pr) and len(names) > 1:
            flag = "--issue" if issue else "--pr"
            raise NeedsPerson(f"{flag} needs one repository. Name it with --repo.")
        with closing(self._memory_connection):
            costs = self._recall(self._reader, "cost", self._costs)
            today = self._today(costs if self._is_counting else None)
            pool = ThreadPoolExecutor(self._settings.workers)
            try:
                each = partial(self._repo, agents, workers, issue, pr, costs)
                repos = list(pool.map(each, names))
            except BaseException:
                stop_other_threads()
                raise
            finally:
                pool.shutdown(cancel_futures=True)
        return {
            "exit_code": max([self._reader.exit_code, *(repo["exit_code"] for repo in repos)]),
            "time": stamp(now()),
            "memory": self._memory,
            "today": today,
            "days": [day.isoformat() for day in self._days],
            "unknown": self._reader.unknown,
            "repos": repos,
        }

    def _recall(self, reader: Reader, what: str, action: Callable[[], T]) -> T | None:
        return reader.read(what, action) if self._memory_connection.lasts else None

    def _costs(self) -> Mapping[str, Mapping[str, float]]:
        self._unpriced = self._runs.unpriced(self._days[0])
        return self._runs.costs(self._days[0])

    def _today(self, costs: Mapping[str, Mapping[str, float]] | None) -> Json:
        """Return today's calls and cost.

        Like the daily cap, they count all who share the memory.
        """
        count = Calls(self._memory_connection, "", "").today
        calls = self._recall(self._reader, "calls", count) if self._is_counting else None
        today = self._days[-1].isoformat()
        return {
            "calls": calls and calls.calls,
            "calls_for_strangers": calls and calls.for_strangers,
            "cost_usd": None if costs is None else round(sum(costs.get(today, {}).values()), 6),
            "unpriced_calls": sum(self._unpriced.get(today, {}).values()),
            "max_calls_per_day": self._settings.model.calls_per_day,
            "max_calls_per_tick": self._settings.model.calls_per_tick,
            "max_usd_per_day": self._settings.model.usd_per_day,
        }

    def _repo(
        self,
        agents: Sequence[str],
        workers: Sequence[Worker],
        issue: int | None,
        pr: int | None,
        costs: Mapping[str, Mapping[str, float]] | None,
        name: str,
    ) -> Json:
        reader = Reader()
        turns = self._recall(reader, "turns", partial(self._runs.last_turns, name))
        drafts = self._memory_of(name, "").drafts
        given_up = self._recall(reader, "what was given up", partial(given_up_lately, drafts))
        if given_up and (issue or pr):
            given_up = [each for each in given_up if each.number == (issue or pr)]
        workers, entries = workers_of(name, workers, turns or ()), list[QueueEntry]()
        with TemporaryDirectory(prefix="agent-repo-") as scratch:
            settings = workers[0].settings if workers else self._settings
            opening = partial(self._open, name, settings, Path(scratch))
            repo = reader.ask_github("the repository", opening)
            if repo:
                reader.read("config.yml", repo.config_file.check)
            if pr and repo and not repo.config_file.error:
                asking = partial(self._pull, pr, repo, workers, turns or (), given_up or (), reader)
                entries += reader.ask_github("the pull request", asking) or ()
            for worker in () if pr else workers:
                whose, found = worker.agent.name, None
                if repo and repo.config_file.error:
                    found = [QueueEntry(whose, "", "blocked", "config.yml must be mended first")]
                elif repo:
                    queue = partial(self._queue, worker, repo, issue, reader)
                    found = reader.ask_github(whose, queue)
                unread = QueueEntry(whose, "", "unknown", "its issues could not be read")
                entries += [unread] if found is None else found
            ours = repo and reader.ask_github("our open posts", partial(_ours, repo))
            counted = repo and reader.ask_github("deploys", partial(self._deploys, repo))
            deploys, unchecked = counted or (None, 0)
        if issue and any(entry.status not in ("idle", "off", "unknown") for entry in entries):
            entries = [entry for entry in entries if entry.status != "idle"]  # it is not theirs
        live = [worker.agent.name for worker in workers]
        if pr:
            asked = {entry.agent for entry in entries if entry.status != "off"}
            entries += (e for turn in turns or () if turn.agent in asked for e in _failure(turn))
        else:
            entries += (e for turn in turns or () for e in _left_over(turn, live, issue))
        counting = partial(scorecard, self._memory_of(name, ""), with_costs=True)
        card = None if issue or pr else self._recall(reader, "the scorecard", counting)
        daily = (costs.get(day.isoformat(), {}) for day in self._days) if costs is not None else ()
        return {
            "repo": name,
            "url": repo and repo.info.html_url,
            "exit_code": reader.exit_code,
            "turns": None if turns is None else _turns([*agents, *live], turns),
            "work": [asdict(entry) for entry in entries],
            "given_up": given_up and [asdict(e) | {"time": stamp(e.time)} for e in given_up],
            "open": ours,
            "deploys": deploys,
            "deploys_unchecked": unchecked,
            "cost_usd": [round(day.get(name.lower(), 0), 6) for day in daily] or None,
            "unpriced_calls": sum(day.get(name.lower(), 0) for day in self._unpriced.values()),
            "scorecard": card,
            "rate_limit": repo and _rate_limit(repo),
            "unknown": reader.unknown,
        }

    def _open(self, name: str, settings: Settings, scratch: Path) -> Repo:
        account = self._account
        if settings.github != self._settings.github:  # a loop with an App of its own
            account = sign_in(settings.github, self._connection)
        memory, log = self._memory_of(name, ""), self._log.about(name)
        return Repo(
            name, account.access(name), settings, log, memory.posts, scratch, memory.config.recall()
        )

    def _memory_of(self, repo: str, agent: str) -> Memory:
        return Memory(self._memory_connection, self._log.secrets, repo, agent)

    def _pull(
        self,
        number: int,
        repo: Repo,
        workers: Sequence[Worker],
        turns: Sequence[LastTurn],
        given_up: Sequence[GivenUp],
        reader: Reader,
    ) -> list[QueueEntry]:
        pull, entries = named_pull(number, repo), []
        # `repo` may have been opened with the settings of a loop.
        is_same = repo.settings == self._settings
        in_tick = repo if is_same else self._open(repo.name, self._settings, repo.scratch)
        for concern in (each for each in CONCERNS if each.applies(in_tick)):
            name = concern.agent.name
            memory, log = self._memory_of(repo.name, name), self._log.about(repo.name, name)
            search = Search(in_tick.settings, Options(), memory, log)
            its = [each for each in given_up if each.agent == name]
            turn = next((each for each in turns if each.agent == name), None)
            status = PullStatus(concern, pull, in_tick, search, its, turn)
            found = reader.ask_github(name, status.entries)
            subject = Subject.of(Kind.PULL, number)
            entries += found or [QueueEntry(name, subject, "unknown", "it could not be read")]
        if (marker := repo.posts.marker_of(pull)) and marker.subject.is_a(Kind.ISSUE):
            for worker in (each for each in workers if each.agent.name == marker.agent):
                queue = partial(self._queue, worker, repo, marker.subject.number, reader)
                entries += reader.ask_github(marker.agent, queue) or ()
        return entries

    def _queue(
        self, worker: Worker, repo: Repo, issue: int | None, reader: Reader
    ) -> list[QueueEntry]:
        if worker.settings.github != repo.settings.github:
            repo = self._open(repo.name, worker.settings, repo.scratch)
        memory = self._memory_of(repo.name, worker.agent.name)
        search = Search(worker.settings, Options(), memory, self._log.about(repo.name))
        try:
            named = repo.threads.issue(issue) if issue else None
        except (Missing, Moved):
            raise NeedsPerson(f"{repo.name} has no issue #{issue}. Check the number.") from None
        return Queue(worker.agent, worker.policy, repo, search, self._budget, reader).entries(named)

    def _deploys(self, repo: Repo) -> tuple[Json, int]:
        """The counts, and how many runs are in them whose jobs went unread."""
        log = self._log.about(repo.name)
        if (runs := deploys_since(repo, self._days[0], log)) is None:
            raise missing_permission("actions: read", "the count of deploys")
        endings = Endings(repo, log)
        deploys = count_deploys(endings.of_all(runs), self._days)
        return {"passed": deploys.passed.by_day, "failed": deploys.failed.by_day}, endings.unchecked


def _turns(agents: Sequence[str], turns: Sequence[LastTurn]) -> list[Json]:
    last = {turn.agent: turn for turn in turns}
    fields = ("ended_at", "exit_code", "summary")
    return [
        {"agent": name, **{key: getattr(last.get(name), key, None) for key in fields}}
        for name in dict.fromkeys([*agents, *sorted(last)])
    ]


def _left_over(turn: LastTurn, live: Sequence[str], issue: int | None) -> Iterator[QueueEntry]:
    """Yield the work that an agent's last turn left unfinished.

    For a worker we yield only failures, since we read the rest from GitHub, which does not show
    failures.
    """
    if issue and turn.agent not in live:
        return
    for item in turn.unfinished:
        is_asked = not issue or item["subject"] == f"issue/{issue}"
        if is_asked and (turn.agent not in live or item["status"] == "failed"):
            status = "blocked" if item["status"] == "parked" else item["status"]
            yield QueueEntry(turn.agent, item["subject"], status, item["note"], live=False)
    yield from _failure(turn)


def _failure(turn: LastTurn) -> Iterator[QueueEntry]:
    """Yield the failure of a turn as a whole, which no one subject caused."""
    if turn.exit_code and all(item["status"] != "failed" for item in turn.unfinished):
        yield QueueEntry(turn.agent, "", "failed", turn.summary, live=False)


def _ours(repo: Repo) -> list[Json]:
    items = repo.client.all(f"/repos/{repo.name}/issues", state="open", creator=repo.login)
    return [
        {
            "kind": "pull request" if "pull_request" in post.item else "issue",
            "number": post.number,
            "title": post.item["title"],
            "url": post.url,
            "agent": post.marker.agent,
            "created_at": stamp(post.created_at),
        }
        for post in reversed(repo.posts.ours(items))
    ]


def _rate_limit(repo: Repo) -> Json | None:
    if not (said := dict(repo.client.rate_limit)):
        return None
    return {"resets_at": stamp(datetime.fromtimestamp(said.pop("reset"), UTC)), **said}
