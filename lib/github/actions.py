"""Read GitHub Actions: workflows, runs, jobs and logs."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path, PurePosixPath

from lib.github.client import Client
from lib.github.errors import Missing
from lib.github.listing import Listing
from lib.github.records import Job, Run


@dataclass(frozen=True)
class Workflow:
    id: int
    name: str
    path: str

    def __str__(self) -> str:
        return f"{self.name} ({PurePosixPath(self.path).name})"

    def answers_to(self, words: list[str]) -> bool:
        file = PurePosixPath(self.path)
        names = (self.name, self.path, file.name, file.stem)
        return [word.lower() for word in words] in [name_words(name.lower()) for name in names]


def name_words(names: str) -> list[str]:
    """Quotation marks are dropped. A comma is a word, and so is the end of a line."""
    return re.findall(r",|[^\s,\"']+", names.replace("\n", ","))


def choose(workflows: list[Workflow], words: list[str]) -> tuple[list[Workflow], list[str]]:
    """The workflows that `words` name, and the words that name none.

    A space or comma may separate names or be part of one, so the longest run that matches wins.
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
    def __init__(self, client: Client, repo: str) -> None:
        self._client, self._path = client, f"/repos/{repo}/actions"

    def workflows(self) -> list[Workflow]:
        items = self._client.all(f"{self._path}/workflows", "workflows")
        return [Workflow(item["id"], item["name"], item["path"]) for item in items]

    def runs(self, workflows: Iterable[Workflow] | None, since: datetime) -> list[Run]:
        """Runs that changed from `since` on, oldest first. None stands for every workflow.

        No filter is sent: one caps the list at 1,000, and `created` hides a re-run of an older
        run, which this finds if it is on the last page read.
        """
        paths = ["runs"] if workflows is None else [f"workflows/{w.id}/runs" for w in workflows]
        listings = [
            Listing(self._client, f"{self._path}/{path}", "created_at", "workflow_runs")
            for path in paths
        ]
        runs = [Run.read(item) for listing in listings for item in listing.back_to(since)]
        return sorted((run for run in runs if run.updated_at >= since), key=lambda run: run.id)

    def runs_of(self, sha: str) -> list[Run]:
        """The runs on one commit, oldest first."""
        items = self._client.all(f"{self._path}/runs", "workflow_runs", head_sha=sha)
        return sorted(map(Run.read, items), key=lambda run: run.id)

    def passes(self, workflow: int, branch: str) -> list[Run]:
        """The latest runs that passed, newest first. An empty branch stands for all."""
        path = f"{self._path}/workflows/{workflow}/runs"
        pages = self._client.pages(path, "workflow_runs", status="success", branch=branch or None)
        return [Run.read(item) for item in next(pages)[0]]

    def run(self, run_id: int) -> Run:
        return Run.read(self._client.get(f"{self._path}/runs/{run_id}"))

    def jobs(self, run: Run) -> list[Job]:
        items = self._client.all(f"{self._path}/runs/{run.id}/jobs", "jobs")
        return [Job.read(item) for item in items]

    def save_log(self, job: Job, target: Path) -> bool:
        """False if GitHub says that there is none. Any other failure is raised."""
        try:
            self._client.download(f"{self._path}/jobs/{job.id}/logs", target)
        except Missing:
            return False
        return True
