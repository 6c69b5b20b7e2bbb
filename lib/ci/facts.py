"""What the harness knows about a failure before any model is asked."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lib.ci.failures import FailedJob
from lib.ci.logs import clean_lines, tail
from lib.ci.transient import TransientRules
from lib.evidence.dossier import Dossier, Source
from lib.evidence.quotes import Citation
from lib.github.records import Run
from lib.harness.repo import Repo
from lib.rules import Rules
from lib.text.plain import count

MOST_LOGS = 10
_SHOWN_LINES = 30


@dataclass(frozen=True)
class JobLog:
    ending: Citation
    """The lines that a report shows when it has nothing else."""
    transient: Citation | None


@dataclass(frozen=True)
class JobFacts:
    name: str
    log: JobLog | None
    failed_steps: Sequence[str] = ()
    timed_out: bool = False
    read: bool = True
    """False past the limit on logs."""


def transient_causes(jobs: Sequence[JobFacts]) -> list[Citation]:
    """The lines that fix the verdict at transient: one for every job, or none.

    What ended a job that hit its time limit was the limit, whatever it printed last.
    """
    logs = [job.log for job in jobs if job.log and not job.timed_out]
    causes = [log.transient for log in logs if log.transient]
    return causes if len(causes) == len(jobs) else []


def add_log(
    dossier: Dossier, raw: Path, number: int, source: Source, rules: Rules, most_lines: int
) -> JobLog | None:
    """Put a log into the dossier as logs/<number>.log. None if it is empty."""
    name = f"logs/{number}.log"
    last = tail(clean_lines(raw, dossier.secrets), most_lines)
    if not any(map(str.strip, last.lines)):
        return None
    dossier.add(
        name, "\n".join(last.lines) + "\n", Source(source.label, source.url, last.first_line)
    )
    errors = [index for index, line in enumerate(last.lines) if line.startswith("##[error]")]
    ending = tail(last.lines[: errors[-1] + 1] if errors else last.lines, _SHOWN_LINES)
    line = last.first_line + ending.first_line - 1
    cause = TransientRules(rules).cause(clean_lines(raw, dossier.secrets))
    return JobLog(
        Citation(name, line, "\n".join(ending.lines), source.label, source.url),
        Citation(name, *cause, source.label, source.url) if cause else None,
    )


def add_jobs(dossier: Dossier, failed: Sequence[FailedJob], repo: Repo) -> list[JobFacts]:
    facts = []
    raw = dossier.folder.with_name("download")
    for number, each in enumerate(failed, 1):
        job, log, read = each.job, None, number <= MOST_LOGS
        if read and repo.actions.save_log(job, raw):
            source = Source(f"{job.name} log", job.url)
            log = add_log(dossier, raw, number, source, repo.rules, repo.settings.log_lines)
        facts.append(JobFacts(job.name, log, job.failed_steps, each.timed_out, read))
    if (more := len(failed) - MOST_LOGS) > 0:
        dossier.notes.append(f"The logs of {count(more, 'more failed job')} went unread.")
    return facts


def add_source(dossier: Dossier, run: Run, repo: Repo) -> None:
    """The repository and the workflow file as the run saw them."""
    if not repo.may("contents", "read"):
        dossier.notes.append("The code went unread: the App lacks the Contents permission.")
        return
    if default := repo.remote.branch(repo.info.default_branch):
        dossier.add_guidance(default)
    if not (commit := repo.remote.commit(run.sha)):
        dossier.notes.append("The commit is gone from the repository, so its code went unread.")
        return
    dossier.add_tree(commit)
    if run.path and (workflow := commit.read(run.path)):
        source = Source.in_repository(dossier.html_url, run.sha, run.path)
        dossier.add("workflow.yml", workflow.decode(errors="replace"), source)
