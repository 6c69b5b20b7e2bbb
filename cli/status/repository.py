"""The status of one repository as plain data, read from GitHub and from memory."""

import math
import time
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from agents.health_digest.endings import Endings
from agents.health_digest.figures import count_deploys, deploys_since
from cli.status.concerns import CONCERNS
from cli.status.entries import QueueEntry
from cli.status.last_runs import failure_of, left_over, turn_rows
from cli.status.pull import PullStatus, named_pull
from cli.status.queue import Queue
from cli.status.reading import Reader
from cli.status.recorded import Recorded
from cli.status.workers import Worker, workers_of
from lib.base.clock import stamp
from lib.base.errors import NeedsPerson
from lib.base.log import Log
from lib.base.subject import Kind, Subject
from lib.config.settings import Settings
from lib.github.connection import Connection
from lib.github.errors import Missing, Moved, missing_permission
from lib.github.records import Json
from lib.github.tokens import sign_in
from lib.memory.given_up import GivenUp, given_up_lately
from lib.memory.runs import LastTurn
from lib.model.budget import Budget
from lib.model.interface import Model
from lib.repo.repo import Repo
from lib.scorecard.counting import scorecard
from lib.task.agent import Options, Search


class RepositoryStatus:
    def __init__(self, settings: Settings, model: Model, log: Log, recorded: Recorded) -> None:
        self._settings, self._log, self._recorded = settings, log, recorded
        ends = time.monotonic() + settings.tick_timeout
        self._connection = Connection(settings.github, settings.network, log, ends)
        self.account = sign_in(settings.github, self._connection)
        self._budget = Budget(model, settings.model, math.inf)

    def read(
        self,
        agents: Sequence[str],
        workers: Sequence[Worker],
        issue: int | None,
        pr: int | None,
        name: str,
    ) -> Json:
        reader = Reader()
        turns = self._recorded.recall(
            reader, "turns", partial(self._recorded.runs.last_turns, name)
        )
        drafts = self._recorded.memory_of(name).drafts
        given_up = self._recorded.recall(
            reader, "what was given up", partial(given_up_lately, drafts)
        )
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
                    found = [QueueEntry(whose, "", "blocked", "config.yml must be fixed first")]
                elif repo:
                    queue = partial(self._queue, worker, repo, issue, reader)
                    found = reader.ask_github(whose, queue)
                unread = QueueEntry(whose, "", "unknown", "its issues could not be read")
                entries += [unread] if found is None else found
            ours = repo and reader.ask_github("the agents' open posts", partial(_ours, repo))
            counted = repo and reader.ask_github("deploys", partial(self._deploys, repo))
            deploys, unchecked = counted or (None, 0)
        if issue and any(entry.status not in ("idle", "off", "unknown") for entry in entries):
            entries = [entry for entry in entries if entry.status != "idle"]  # it is not theirs
        live = [worker.agent.name for worker in workers]
        if pr:
            asked = {entry.agent for entry in entries if entry.status != "off"}
            entries += (e for turn in turns or () if turn.agent in asked for e in failure_of(turn))
        else:
            entries += (e for turn in turns or () for e in left_over(turn, live, issue))
        counting = partial(scorecard, self._recorded.memory_of(name), with_costs=True)
        card = None if issue or pr else self._recorded.recall(reader, "the scorecard", counting)
        return {
            "repo": name,
            "url": repo and repo.info.html_url,
            "exit_code": reader.exit_code,
            "turns": None if turns is None else turn_rows([*agents, *live], turns),
            "work": [asdict(entry) for entry in entries],
            "given_up": given_up and [asdict(e) | {"time": stamp(e.time)} for e in given_up],
            "open": ours,
            "deploys": deploys,
            "deploys_unchecked": unchecked,
            "cost_usd": self._recorded.cost_by_day(name),
            "unpriced_calls": self._recorded.unpriced_calls(name),
            "scorecard": card,
            "rate_limit": repo and _rate_limit(repo),
            "unknown": reader.unknown,
        }

    def _open(self, name: str, settings: Settings, scratch: Path) -> Repo:
        account = self.account
        if settings.github != self._settings.github:  # a loop with an App of its own
            account = sign_in(settings.github, self._connection)
        memory, log = self._recorded.memory_of(name), self._log.about(name)
        return Repo(
            name, account.access(name), settings, log, memory.posts, scratch, memory.config.recall()
        )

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
            memory = self._recorded.memory_of(repo.name, name)
            log = self._log.about(repo.name, name)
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
        memory = self._recorded.memory_of(repo.name, worker.agent.name)
        search = Search(worker.settings, Options(), memory, self._log.about(repo.name))
        try:
            named = repo.threads.issue(issue) if issue else None
        except (Missing, Moved):
            raise NeedsPerson(f"{repo.name} has no issue #{issue}. Check the number.") from None
        return Queue(worker.agent, worker.policy, repo, search, self._budget, reader).entries(named)

    def _deploys(self, repo: Repo) -> tuple[Json, int]:
        """The counts, and how many runs are in them whose jobs went unread."""
        log = self._log.about(repo.name)
        if (runs := deploys_since(repo, self._recorded.days[0], log)) is None:
            raise missing_permission("actions: read", "the count of deploys")
        endings = Endings(repo, log)
        deploys = count_deploys(endings.of_all(runs), self._recorded.days)
        return {"passed": deploys.passed.by_day, "failed": deploys.failed.by_day}, endings.unchecked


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
