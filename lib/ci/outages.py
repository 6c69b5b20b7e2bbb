"""An outage runs from a workflow's first failure on a branch to its next pass."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial

from lib.base.errors import Failure, StopsEverything
from lib.ci.deploys import FAILED, as_deploys, may_be_failed_deploy
from lib.ci.failures import failed_jobs, has_passed, skips_what_failed
from lib.github.errors import OUTAGES, ServerTrouble
from lib.github.runs import Run
from lib.repo.repo import Repo

ALL_TAGS = "refs/tags/*"
"""All tags count as one branch, which has this name. git allows no real branch a `*`."""
_VERSION = re.compile(r"v?[0-9]+(\.[0-9]+)+.*")
_MOST_SKIPPED = 20
"""Behind more green runs than this, an earlier failure counts as another outage."""


@dataclass(frozen=True)
class Start:
    last_pass: Run | None
    """None if the workflow never passed there, as far back as GitHub lets us look."""
    first_failure: Run


class History:
    """The deploys of one workflow. They follow each other in the order in which they started."""

    def __init__(self, one_of_them: Run, repo: Repo) -> None:
        self._known, self._repo = one_of_them, repo
        self._has_passed = cache(partial(has_passed, repo=repo))
        self._skips_what_failed = cache(partial(skips_what_failed, repo=repo))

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
        """A green run that skipped the jobs which failed both before and after it is no pass."""
        failures, greens = list[Run](), list[Run]()
        for run in self.on(self.branch_of(failure)):
            if run.id >= failure.id:
                continue
            if self._has_passed(run):
                greens.append(run)
                if len(greens) > _MOST_SKIPPED or not self._skips(run, failure):
                    break
            elif may_be_failed_deploy(run) and all(self._skips(green, run) for green in greens):
                if greens and not self._has_failed(run):
                    continue
                failures, greens = [*failures, run], []
        real = filter(self._has_failed, reversed(failures))
        return Start(next(iter(greens), None), next(real, failure))

    def recovery(self, failure_id: int, branch: str) -> Run | None:
        """The first pass since that failure, which may be its own re-run."""
        later = [*self.on(branch, oldest_id=failure_id)]
        failed = [run for run in later if run.id == failure_id and may_be_failed_deploy(run)]
        for green in filter(self._has_passed, reversed(later)):
            if not any(self._skips(green, failure) for failure in failed):
                return green
        return None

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
        return _by_jobs(lambda: failed_jobs(run, self._repo) is not None, run.conclusion in FAILED)

    def _skips(self, green: Run, failure: Run) -> bool:
        return _by_jobs(lambda: self._skips_what_failed(green, failure), by_conclusion=False)


def _by_jobs(answer: Callable[[], bool], by_conclusion: bool) -> bool:
    """If GitHub refuses us an earlier run's jobs, that must not stop every later report. Its
    conclusion then stands."""
    try:
        return answer()
    except (*OUTAGES, ServerTrouble, StopsEverything):
        raise
    except Failure:
        return by_conclusion
