"""Tell a job that hit its time limit from one that was cancelled.

GitHub calls both cancelled, and gives the reason in an annotation that we may be unable to read.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile

from lib.ci.annotations import reasons
from lib.ci.workflow_files import declared_jobs
from lib.github.runs import Job
from lib.repo.repo import Repo

_DEFAULT_MINUTES = 360
_MESSAGE = "exceeded the maximum execution time"
# A job is stopped a little after its limit, and has five minutes to obey.
_SECONDS_EARLY, _SECONDS_LATE = 5, 6 * 60


@dataclass(frozen=True)
class Limit:
    names: str
    """A regular expression for the names of the jobs that it applies to."""
    minutes: float


def declared_limits(repo: Repo, path: str, sha: str) -> list[Limit]:
    return [
        Limit(job.names, float(minutes))
        for job in declared_jobs(repo, path, sha)
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", minutes := str(job.spec.get("timeout-minutes")))
    ]


def ran_to_limit(job: Job, limits: list[Limit], repo: Repo) -> bool:
    own = [limit.minutes for limit in limits if re.fullmatch(limit.names, job.name)]
    if not any(
        -_SECONDS_EARLY <= job.seconds - m * 60 <= _SECONDS_LATE for m in (*own, _DEFAULT_MINUTES)
    ):
        return False
    # A job with no step and no log spent that time waiting for a runner or an approval.
    return bool(job.failed_steps) or _log_holds(job, b"", repo)


def is_said_to_hit_limit(job: Job, repo: Repo) -> bool:
    is_annotated = any(_MESSAGE in reason for reason in reasons(job, repo))
    return is_annotated or _log_holds(job, _MESSAGE.encode(), repo)


def _log_holds(job: Job, text: bytes, repo: Repo) -> bool:
    with NamedTemporaryFile(dir=repo.scratch) as log:
        return repo.actions.save_log(job, Path(log.name)) and any(text in line for line in log)
