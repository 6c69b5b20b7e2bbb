"""An outage runs from a workflow's first failure on a branch to its next pass."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from lib.base.errors import Failure, StopsEverything
from lib.ci.deploys import FAILED, as_deploys, may_be_failed_deploy
from lib.ci.failures import failed_jobs, has_passed
from lib.github.errors import OUTAGES, ServerTrouble
from lib.github.runs import Run
from lib.repo.repo import Repo

ALL_TAGS = "refs/tags/*"
"""All tags count as one branch, which has this name. git allows no real branch a `*`."""
_VERSION = re.compile(r"v?[0-9]+(\.[0-9]+)+.*")


@dataclass(frozen=True)
class Start:
    last_pass: Run | None
    """None if the workflow never passed there, as far back as GitHub lets us look."""
    first_failure: Run


class History:
    """The deploys of one workflow. They follow each other in the order in which they started."""

    def __init__(self, one_of_them: Run, repo: Repo) -> None:
        self._known, self._repo = one_of_them, repo
        self._passed: dict[int, bool] = {}

    def branch_of(self, run: Run) -> str:
        """A run does not say whether it was on a branch or a tag. If neither exists any more, a
        name that reads like a version was a tag's."""
        name, repo = run.branch, self._repo
        if name == repo.info.default_branch or run.merged_pull:
            return name
        if run.event == "release":
            return ALL_TAGS
        if not repo.may("contents", "read"):
            return ALL_TAGS if _VERSION.fullmatch(name) else name
        is_tag = _VERSION.fullmatch(name) or name in repo.remote.names("tags")
        return ALL_TAGS if is_tag and name not in repo.remote.names("heads") else name

    def start_of(self, failure: Run) -> Start:
        failures, last_pass = [], None
        for run in self.on(self.branch_of(failure)):
            if run.id >= failure.id:
                continue
            if self._has_passed(run):
                last_pass = run
                break
            failures += [run] if may_be_failed_deploy(run) else []
        return Start(last_pass, next(filter(self._has_failed, reversed(failures)), failure))

    def recovery(self, failure_id: int, branch: str) -> Run | None:
        """The first pass since that failure, which may be its own re-run."""
        later = [*self.on(branch, oldest_id=failure_id)]
        return next(filter(self._has_passed, reversed(later)), None)

    def on(self, branch: str, oldest_id: int = 0) -> Iterator[Run]:
        """Newest first."""
        through = self._known.deploys_through
        for listed in self._repo.actions.newest_first(self._known.workflow_id):
            if listed.id < oldest_id:
                return
            for run in as_deploys([listed], self._repo):
                is_there = run.branch == branch or branch == ALL_TAGS == self.branch_of(run)
                if is_there and set(through) <= set(run.calls):
                    yield replace(run, deploys_through=through)

    def _has_failed(self, run: Run) -> bool:
        """If GitHub refuses us an earlier run's jobs, that must not stop every later report. Its
        conclusion then stands."""
        try:
            return failed_jobs(run, self._repo) is not None
        except (*OUTAGES, ServerTrouble, StopsEverything):
            raise
        except Failure:
            return run.conclusion in FAILED

    def _has_passed(self, run: Run) -> bool:
        if run.id not in self._passed:
            self._passed[run.id] = has_passed(run, self._repo)
        return self._passed[run.id]
