"""Gather what our own code can tell about a failed run, before any model is asked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from lib.base.text import count
from lib.ci.annotations import Annotations, add_annotations
from lib.ci.failures import FailedJob
from lib.ci.job_log import JobLog, LogReader
from lib.evidence.dossier import Dossier, Source
from lib.evidence.quotes import Citation
from lib.github.runs import Job, Run
from lib.logs.fingerprint import combined
from lib.repo.repo import Repo

_MOST_DOWNLOADS = 30
_MOST_LOGS = 10
_MOST_COMMITS = 50


@dataclass(frozen=True)
class JobFacts:
    name: str
    log: JobLog | None
    failed_steps: Sequence[str] = ()
    timed_out: bool = False
    read: bool = True
    """False if we did not read this job's log, because we had reached the limit on logs."""
    same_as: str = ""
    """The earlier job that failed in the same way, whose log stands for this one's."""
    lost_runner: bool = False
    annotations: Annotations | None = None
    """We read them only if the log is missing or breaks off."""

    @property
    def fingerprint(self) -> str:
        """It is empty if we cannot tell how the job failed, or if `same_as` tells."""
        known = self.log or self.annotations
        return known.fingerprint if known else ""

    @property
    def transient(self) -> Citation | None:
        """A job that hit its time limit has none: the limit ended it, whatever it printed last."""
        known = self.log or self.annotations
        return known.transient if known and not self.timed_out else None


def transient_causes(jobs: Sequence[JobFacts]) -> list[Citation]:
    """Return the lines that prove a run's failure transient, one for each way it failed.

    The list is empty unless every way has such a line.
    """
    distinct = [job for job in jobs if not job.same_as]
    causes = [job.transient for job in distinct if job.transient]
    return causes if len(causes) == len(distinct) else []


def failure_name(run: Run, jobs: Sequence[JobFacts]) -> str:
    """Return the fingerprint of a whole run, or "" unless we know how each of its jobs failed."""
    if not jobs or not all(job.fingerprint or job.same_as for job in jobs):
        return ""
    return combined([run.path, *(job.fingerprint for job in jobs if not job.same_as)])


def add_jobs(
    dossier: Dossier,
    failed: Sequence[FailedJob],
    repo: Repo,
    green: Run | None = None,
    first: int = 1,
) -> list[JobFacts]:
    """Add the failed jobs' logs to the dossier, and return the facts about each job.

    A log's number is its job's place in `failed`, counted from `first`.
    """
    passed = {job.name: job for job in repo.actions.jobs(green)} if green and failed else {}
    seen: dict[tuple[str, bool], str] = {}
    facts = []

    def download(job: Job | None) -> Path | None:
        raw = dossier.folder.with_name("download")
        return raw if job and repo.actions.save_log(job, raw) else None

    for index, each in enumerate(failed):
        job, read = each.job, index < _MOST_DOWNLOADS and len(seen) < _MOST_LOGS
        fact = JobFacts(job.name, None, job.failed_steps, each.timed_out, read)
        raw = download(job) if read else None
        reader = LogReader(dossier, raw, repo.rules) if raw else None
        if read and not (reader and reader.is_whole):
            given = add_annotations(dossier, job, first + index, repo)
            fact = replace(fact, annotations=given, lost_runner=bool(given and given.lost_runner))
        if reader and not reader.is_blank:
            fact = replace(fact, lost_runner=fact.lost_runner or reader.lost_runner)
            if earlier := seen.get(way := (reader.fingerprint, each.timed_out)):
                fact = replace(fact, same_as=earlier)
            else:
                seen[way] = job.name
                passing, tail = download(passed.get(job.name)), repo.settings.log_lines
                log = reader.add(first + index, f"{job.name} log", job.url, tail, passing)
                fact = replace(fact, log=log)
        facts.append(fact)
    if more := sum(not fact.read for fact in facts):
        dossier.notes.append(f"The logs of {count(more, 'more failed job')} went unread.")
    return facts


def add_source(dossier: Dossier, run: Run, green: Run | None, repo: Repo) -> None:
    """Add the code and the workflow file of the run's commit, and the commits since `green`."""
    if not repo.may("contents", "read"):
        dossier.notes.append("The code went unread: the App lacks the Contents permission.")
        return
    if green:
        commits = repo.remote.log_between(green.sha, run.sha, _MOST_COMMITS)
        dossier.add("commits.txt", commits, Source("the commits since the last passing run"))
    commit = repo.remote.commit(run.sha)
    if not commit:
        dossier.notes.append("The commit is gone from the repository, so its code went unread.")
        return
    dossier.add_tree(commit)
    if run.path and (workflow := commit.read(run.path)):
        source = Source.in_repository(dossier.html_url, run.sha, run.path)
        dossier.add("workflow.yml", workflow.decode(errors="replace"), source)
