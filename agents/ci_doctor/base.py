"""Whether a pull request's base branch fails in the same way, or did when the checks ran."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby, islice

from agents.ci_doctor.news import tests_a_branch
from lib.ci.deploys import FAILED
from lib.ci.readings import JobFailure, Readings
from lib.github.records import Pull
from lib.github.runs import Run
from lib.repo.repo import Repo

_MOST_FAILED_RUNS = 5
_MOST_OTHER_WORKFLOWS = 3
_MOST_LISTED = 200


@dataclass(frozen=True)
class OnBase:
    failure: JobFailure
    ended_by: Run | None = None
    """The first later run there in which the job no longer failed in this way."""
    mended_by: Run | None = None
    """The first later run there in which the job passed."""


class Base:
    def __init__(self, pull: Pull, since: datetime, readings: Readings, repo: Repo) -> None:
        self._pull, self._since, self._readings, self._repo = pull, since, readings, repo

    def failing_as(self, failure: JobFailure) -> OnBase | None:
        for runs in self._histories(failure.run):
            failed = [run for run in runs if run.conclusion in FAILED][:_MOST_FAILED_RUNS]
            if same := next(filter(None, (self._same_in(run, failure) for run in failed)), None):
                later = [run for run in reversed(runs) if run.id > same.run.id]
                found = self._followed(same, later)
                if self._tested_it_broken(failure.run, found, runs):
                    return found
        return None

    def _histories(self, run: Run) -> Iterator[list[Run]]:
        """The base's runs, newest first: of the same workflow, and then of others that a push
        starts, since many repositories test pull requests and `main` with different files."""
        listed = [*filter(self._is_on_base, self._repo.actions.latest(self._since))]
        listed.sort(key=lambda each: (each.workflow_id, -each.id))
        by_workflow = {key: [*runs] for key, runs in groupby(listed, lambda r: r.workflow_id)}
        if not (own := by_workflow.pop(run.workflow_id, [])):
            older = islice(self._repo.actions.newest_first(run.workflow_id), _MOST_LISTED)
            own = [*filter(self._is_on_base, older)]
        yield own
        pushes = ([r for r in runs if r.event == "push"] for runs in by_workflow.values())
        red = [runs for runs in pushes if any(r.conclusion in FAILED for r in runs)]
        red.sort(key=lambda runs: -max(r.id for r in runs if r.conclusion in FAILED))
        yield from red[:_MOST_OTHER_WORKFLOWS]

    def _is_on_base(self, run: Run) -> bool:
        pull = self._pull
        return run.branch == pull.base_branch and run.sha != pull.head and tests_a_branch(run)

    def _followed(self, failure: JobFailure, later: list[Run]) -> OnBase:
        """`later` has the oldest first. A run in which the job was skipped, or was cancelled with
        the rest of its matrix, says nothing about it."""
        ended_by, passes = None, [run for run in later if run.conclusion == "success"]
        for run in dict.fromkeys([*later[:_MOST_FAILED_RUNS], *passes[:_MOST_FAILED_RUNS]]):
            ends = self._ends_of(failure.job.name, run)
            if ends == {"success"} or (not ends and run.conclusion == "success"):
                return OnBase(failure, ended_by or run, run)
            if ends & {*FAILED}:
                ended_by = ended_by or run
        return OnBase(failure, ended_by)

    def _ends_of(self, name: str, run: Run) -> set[str]:
        """A matrix that is skipped is listed once, without its values."""
        names = (name, name.partition(" (")[0])
        return {job.conclusion for job in self._repo.actions.jobs(run) if job.name in names}

    def _tested_it_broken(self, ours: Run, found: OnBase, runs: list[Run]) -> bool:
        """If our run did not, the change has brought an old failure back. A pull request's run
        tests its merge with the base as it was then, and a push's run tests the branch alone."""
        if not found.ended_by or ours.id < found.ended_by.id:
            return True
        if ours.by_pull_request:
            return False
        fork, _ = self._repo.remote.pull(self._pull)
        at_fork = (run for run in runs if fork and run.sha == fork.sha and run.conclusion in FAILED)
        return any(self._same_in(run, found.failure) for run in islice(at_fork, 1))

    def _same_in(self, run: Run, failure: JobFailure) -> JobFailure | None:
        there = self._readings.of_run(run) or ()
        return next((each for each in there if failure.is_like(each.way, each.job.name)), None)
