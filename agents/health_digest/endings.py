"""How each deploy ended, where its run's conclusion does not tell."""

from collections.abc import Sequence
from dataclasses import replace

from lib.base.errors import Failure, Wait
from lib.base.log import Log
from lib.ci.deploys import FAILED
from lib.ci.failures import failed_jobs, has_passed
from lib.github.errors import OUTAGES
from lib.github.runs import Run
from lib.repo.repo import Repo

MOST_LOOKS = 40
NOT_DEPLOYED = "did not deploy"


class Endings:
    """A run that calls a reusable deploy workflow can pass without deploying, and fail after it
    has. A run can also fail only because its approval was refused. Their jobs tell, and we read
    those of a limited number of runs."""

    def __init__(self, repo: Repo, log: Log) -> None:
        self._repo, self._log = repo, log
        self._conclusions: dict[int, str] = {}
        self._looks_left = MOST_LOOKS
        self.unchecked = 0
        """How many runs were taken at their word, because their jobs went unread."""

    def of_all(self, runs: Sequence[Run]) -> list[Run]:
        """`runs` has the oldest first. The newest are the first to be looked into."""
        return [self.of(run) for run in reversed(runs)][::-1]

    def of(self, run: Run) -> Run:
        """The run, with the conclusion of its deploy in place of its own."""
        if run.id not in self._conclusions:
            self._conclusions[run.id] = self._conclusion(run)
        return replace(run, conclusion=self._conclusions[run.id])

    def _conclusion(self, run: Run) -> str:
        in_doubt = (*FAILED, "success", "cancelled") if run.deploys_through else ("failure",)
        if run.conclusion not in in_doubt:
            return run.conclusion
        if self._looks_left:
            self._looks_left -= 1
            try:
                return self._by_its_jobs(run)
            except (Failure, Wait) as error:
                self._log.warn(f"the jobs of run {run.id} went unread: {error}")
                self._looks_left = 0 if isinstance(error, OUTAGES) else self._looks_left
        self.unchecked += 1
        return run.conclusion

    def _by_its_jobs(self, run: Run) -> str:
        if has_passed(run, self._repo):
            return "success"
        if run.conclusion == "cancelled":
            return run.conclusion
        has_failed = run.conclusion in FAILED and failed_jobs(run, self._repo) is not None
        return run.conclusion if has_failed else NOT_DEPLOYED
