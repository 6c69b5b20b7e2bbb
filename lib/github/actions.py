"""Read GitHub Actions: workflows, runs, jobs and logs."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path, PurePosixPath

from lib.base.clock import BEGINNING, CLOCK_SLACK, now
from lib.base.errors import Wait
from lib.github.client import Client
from lib.github.errors import Deleted, Missing
from lib.github.listing import Listing
from lib.github.records import Json
from lib.github.runs import Job, Run

_LOG_DELAY = timedelta(minutes=3)
"""For how long after a job's end its log may still be on its way to storage."""
_MOST_UNFILTERED_PAGES = 10


@dataclass(frozen=True)
class Workflow:
    id: int
    name: str
    path: str

    def __str__(self) -> str:
        return f"{self.name} ({PurePosixPath(self.path).name})"

    def answers_to(self, words: list[str]) -> bool:
        """Return whether the words spell this workflow's name, path or file name."""
        file = PurePosixPath(self.path)
        names = (self.name, self.path, file.name, file.stem)
        return [word.lower() for word in words] in [name_words(name.lower()) for name in names]


def name_words(names: str) -> list[str]:
    """Split a list of workflow names into words, without quotation marks.

    Each comma or line end becomes the word ",".
    """
    return re.findall(r",|[^\s,\"']+", names.replace("\n", ","))


def choose(workflows: list[Workflow], words: list[str]) -> tuple[list[Workflow], list[str]]:
    """Return the workflows that `words` name, and the words that name none.

    A space or a comma may separate two names or be part of one, so we take the longest sequence of
    words that matches a workflow.
    """
    chosen, unknown = [], []
    while words:
        for length in range(len(words), 0, -1):
            if found := [w for w in workflows if w.answers_to(words[:length])]:
                chosen += found
                break
        else:
            unknown.append(words[0])
        words = words[length:]
    return list(dict.fromkeys(chosen)), [word for word in unknown if word != ","]


class Actions:
    """Reads the workflows, runs, jobs and logs of one repository."""

    def __init__(self, client: Client, repo: str) -> None:
        self._client, self._path = client, f"/repos/{repo}/actions"
        self._listings: dict[int | None, Listing] = {}

    def workflows(self) -> list[Workflow]:
        items = self._client.all(f"{self._path}/workflows", "workflows")
        return [Workflow(item["id"], item["name"], item["path"]) for item in items]

    def runs(self, workflows: Iterable[Workflow] | None, since: datetime) -> list[Run]:
        """List the runs that changed from `since` on, oldest first. None means all workflows.

        We send no filter. With any filter GitHub returns at most 1,000 runs, and the `created`
        filter hides a re-run of an older run. We find such a re-run if it is on the last page that
        we read.
        """
        ids = [None] if workflows is None else [workflow.id for workflow in workflows]
        listings = map(self._listing, ids)
        runs = [Run.read(item) for listing in listings for item in listing.back_to(since)]
        return sorted((run for run in runs if run.updated_at >= since), key=lambda run: run.id)

    def latest(self, since: datetime, known: int = 0) -> list[Run]:
        """All workflows' runs, oldest first, up to a thousand. We stop at the page that reaches
        `since` or the id `known`, and return every run that this tick has read."""
        listing = self._listing(None)
        while not listing.covers(since) and listing.pages_read < _MOST_UNFILTERED_PAGES:
            if any(item["id"] <= known for item in listing.items):
                break
            listing.read_page(since)
        return sorted(map(Run.read, listing.items), key=lambda run: run.id)

    def newest_first(self, workflow_id: int) -> Iterator[Run]:
        """One workflow's runs, up to a thousand. A page is read only when it is reached."""
        listing, seen = self._listing(workflow_id), set[int]()
        while True:
            for item in sorted(listing.items, key=lambda item: -item["id"]):
                if item["id"] not in seen:
                    seen.add(item["id"])
                    yield Run.read(item)
            if listing.covers(BEGINNING) or listing.pages_read >= _MOST_UNFILTERED_PAGES:
                return
            listing.read_page(BEGINNING)

    def runs_around(self, run: Run, of_all_workflows: bool) -> list[Run] | None:
        """Every run that is newer than this one and some that are older, newest first. The list is
        read now, with no filter. None if it is too long to read back to this run."""
        scope = "" if of_all_workflows else f"/workflows/{run.workflow_id}"
        listing = Listing(self._client, f"{self._path}{scope}/runs", "created_at", "workflow_runs")
        runs = map(Run.read, listing.back_to(run.created_at, _MOST_UNFILTERED_PAGES))
        return sorted(runs, key=lambda each: -each.id) if listing.covers(run.created_at) else None

    def runs_of(self, sha: str, since: datetime) -> list[Run]:
        """List the runs on a commit that was pushed at `since` or later, oldest first."""
        runs = self._up_to_date(self._indexed(sha), f"{self._path}/runs", since)
        return [run for run in runs if run.sha == sha]

    def indexed_runs_of(self, sha: str) -> list[Run]:
        """The runs on a commit as GitHub's search index has them, which can be days behind."""
        return [*map(Run.read, self._indexed(sha))]

    def passes(self, around: Run, branch: str) -> list[Run]:
        """List the latest successful runs of the workflow that `around` belongs to, newest first.

        An empty `branch` means all branches.
        """
        path = f"{self._path}/workflows/{around.workflow_id}/runs"
        pages = self._client.pages(path, "workflow_runs", status="success", branch=branch or None)
        runs = self._up_to_date(next(pages)[0], path, around.created_at)
        return [r for r in reversed(runs) if r.conclusion == "success" and branch in ("", r.branch)]

    def run(self, run_id: int) -> Run:
        return Run.read(self._client.get(f"{self._path}/runs/{run_id}"))

    def jobs(self, run: Run) -> list[Job]:
        items = self._client.all(f"{self._path}/runs/{run.id}/jobs", "jobs")
        return [Job.read(item) for item in items]

    def jobs_of_all_attempts(self, run: Run) -> list[Job]:
        items = self._client.all(f"{self._path}/runs/{run.id}/jobs", "jobs", filter="all")
        return [Job.read(item) for item in items]

    def save_log(self, job: Job, target: Path) -> bool:
        """Download a job's log. Return False if GitHub has none, and raise for other failures."""
        try:
            self._client.download(f"{self._path}/jobs/{job.id}/logs", target)
        except Deleted:
            return False
        except Missing:
            has_run = job.seconds or job.failed_steps
            if has_run and job.ended_at and now() - job.ended_at < _LOG_DELAY:
                raise Wait(
                    f"the job {job.name} has just ended, and its log is not there yet"
                ) from None
            return False
        return True

    def _indexed(self, sha: str) -> list[Json]:
        return self._client.all(f"{self._path}/runs", "workflow_runs", head_sha=sha)

    def _listing(self, workflow_id: int | None) -> Listing:
        """It is read once, so all that one tick says about a workflow rests on the same runs."""
        path = f"{self._path}/workflows/{workflow_id}/runs" if workflow_id else f"{self._path}/runs"
        fresh = Listing(self._client, path, "created_at", "workflow_runs")
        return self._listings.setdefault(workflow_id, fresh)

    def _up_to_date(self, filtered: list[Json], path: str, since: datetime) -> list[Run]:
        """Add the latest runs to a filtered list of runs.

        GitHub filters runs with an index that can be days behind, while the unfiltered list is
        current. So we also read the unfiltered list back to `since`, and prefer its version of a
        run. The caller must filter the result again.
        """
        plain = Listing(self._client, path, "created_at", "workflow_runs")
        current = plain.back_to(since - CLOCK_SLACK, _MOST_UNFILTERED_PAGES)
        items = {item["id"]: item for item in (*filtered, *current)}
        return sorted(map(Run.read, items.values()), key=lambda run: run.id)
