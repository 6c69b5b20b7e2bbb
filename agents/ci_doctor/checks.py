"""The present state of the checks on a pull request's head."""

from collections.abc import Sequence
from dataclasses import dataclass

from agents.ci_doctor.news import News
from lib.base.clock import now
from lib.ci.deploys import may_be_failed_deploy
from lib.ci.other_checks import CheckState, OtherChecks
from lib.ci.readings import JobFailure, Readings
from lib.ci.runs import latest_of_each
from lib.github.errors import Missing
from lib.github.records import Pull
from lib.github.runs import Run
from lib.repo.repo import Repo

_MOST_NAMES = 30


@dataclass(frozen=True)
class Checks:
    failures: list[JobFailure]
    jobless: list[Run]
    """The runs that failed with no failed job, as when the workflow file is wrong."""
    others: OtherChecks
    failed: set[str]
    running: set[str]
    passed: set[str]
    undecided: set[str]
    """Those that were cancelled, or that wait for a person. All these sets hold names."""
    rerunning: set[str]

    @property
    def has_passed(self) -> bool:
        return bool(self.passed) and not (self.failed or self.running or self.undecided)

    def unproven(self, failed_before: Sequence[str]) -> list[str]:
        """What failed at some time, and has not passed at this head."""
        return sorted((set(failed_before) - self.passed) | self.failed)[:_MOST_NAMES]


def read_checks(runs: Sequence[Run], others: OtherChecks, readings: Readings) -> Checks:
    read = {run: readings.of_run(run) for run in runs if may_be_failed_deploy(run)}
    red = {run: failures for run, failures in read.items() if failures is not None}

    def named(conclusions: Sequence[str], state: CheckState) -> set[str]:
        own = {run.workflow for run in runs if run.conclusion in conclusions}
        return own | {check.name for check in others.that_are(state)}

    clear = ("", "success", "skipped", "neutral")
    undecided = {run.workflow for run in runs if run not in red and run.conclusion not in clear}
    undecided |= {c.name for c in others.that_are(CheckState.WAITING, CheckState.CANCELLED)}
    return Checks(
        failures=[failure for failures in red.values() for failure in failures],
        jobless=[run for run, failures in red.items() if not failures],
        others=others,
        failed={run.workflow for run in red} | named([], CheckState.FAILED),
        running=named([""], CheckState.PENDING),
        passed=named(["success"], CheckState.PASSED),
        undecided=undecided,
        rerunning={run.workflow for run in runs if not run.conclusion and run.attempt > 1},
    )


def runs_on_head(pull: Pull, news: News, repo: Repo) -> list[Run]:
    """The latest run of each workflow. GitHub's search for a commit's runs can be days behind, so
    what its plain list has shown us, in this tick or an earlier one, counts too."""
    listed = (run for run in repo.actions.latest(now()) if run.sha == pull.head)
    found = sorted([*listed, *repo.actions.indexed_runs_of(pull.head)], key=_progress)
    runs = {run.id: run for run in found}
    for known in news.runs:
        run = runs.get(known.id)
        if not run or _progress(run) < (known.id, known.attempt, bool(known.conclusion)):
            try:
                runs[known.id] = repo.actions.run(known.id)
            except Missing:
                if not repo.is_gone(f"actions/runs/{known.id}"):
                    raise
    return latest_of_each(run for _, run in sorted(runs.items()))


def _progress(run: Run) -> tuple[int, int, bool]:
    return run.id, run.attempt, bool(run.conclusion)
