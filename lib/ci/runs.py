"""The runs and other checks that bear on a pull request or an issue, as the model gets them."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from lib.base.markdown import code
from lib.base.text import clip, count
from lib.ci.deploys import FAILED
from lib.ci.facts import add_jobs, failure_name
from lib.ci.failures import failed_jobs
from lib.ci.other_checks import CheckState, OtherCheck, OtherChecks
from lib.evidence.dossier import Source
from lib.evidence.quotes import Citation
from lib.github.errors import MissingPermission
from lib.github.runs import Run
from lib.logs.fingerprint import combined, of_lines
from lib.repo.repo import Repo
from lib.task.task import Task

_MOST_RUNS = 3
_MOST_CHECKS = 50
_MOST_NAMED = 10
_MOST_REPORTS = 5
_REPORT_CHARS = 20_000
_FOLDERS = ("checks/", "logs/", "excerpts/", "tails/")
_WORST_FIRST = (
    *(CheckState.FAILED, CheckState.WAITING, CheckState.PENDING),
    *(CheckState.CANCELLED, CheckState.PASSED, CheckState.SKIPPED),
)


def add_runs(
    runs: list[Run] | None, repo: Repo, task: Task, others: OtherChecks | None = None
) -> str:
    """Add `runs.md` and the logs of the failed runs. `runs` is None if we may not see them.

    The checks of other CI go in the same file, which every prompt names, even one from PROMPTS_DIR.
    Return the fingerprint of the failure, or "" if a log is missing.
    """
    dossier = task.open_dossier()
    seen, runs = runs is not None, runs or []
    if not seen:
        dossier.notes.append("The runs went unread: the Actions permission is missing.")
    failed = [run for run in runs if run.conclusion in FAILED]
    failed += [run for run in runs if run.conclusion == "cancelled"]  # perhaps by a time limit
    jobs, first = {}, 1
    for run in failed[:_MOST_RUNS]:
        jobs[run.id] = add_jobs(dossier, failed_jobs(run, repo) or [], repo, first=first)
        first += len(jobs[run.id])
    if (more := len(failed) - _MOST_RUNS) > 0:
        dossier.notes.append(f"The logs of {count(more, 'more failed run')} went unread.")
    summary = task.describe("_runs.md", runs=runs, jobs=jobs, seen=seen)
    summary += f"\n{_add_other_checks(others, task)}" if others else ""
    label = "the checks" if others and others.checks else "the workflow runs"
    dossier.add("runs.md", summary, Source(label))
    names = [failure_name(run, jobs[run.id]) for run in failed if jobs.get(run.id)]
    names += [_name(each, repo) for each in others.that_are(CheckState.FAILED)] if others else []
    return combined(sorted(set(names))) if names and all(names) else ""


def is_about_checks(cited: Citation) -> bool:
    """Whether it quotes one of the files that `add_runs` adds."""
    return cited.file == "runs.md" or cited.file.startswith(_FOLDERS)


def _add_other_checks(others: OtherChecks, task: Task) -> str:
    """Add the longer reports as files, so that a quote links to its check. Return the list."""
    dossier = task.dossier
    checks = sorted(others.checks, key=lambda check: _WORST_FIRST.index(check.state))
    shown, reports = checks[:_MOST_CHECKS], dict[int, str]()
    for number, check in enumerate(shown, 1):
        if check.details not in ("", check.summary) and len(reports) < _MOST_REPORTS:
            reports[number] = f"checks/{number}.txt"
            text = clip(dossier.secrets.scrub(check.details), _REPORT_CHARS)
            dossier.add(reports[number], text, Source(f"the check {check.name}", check.url))
    more = len(checks) - len(shown)
    return task.describe(
        "_other_checks.md", checks=shown, reports=reports, more=more, unseen=others.unseen
    )


def _name(check: OtherCheck, repo: Repo) -> str:
    """What stays the same when a check fails again for the same reason."""
    lines = [check.summary, *check.details[:_REPORT_CHARS].splitlines()]
    return combined([check.name, of_lines(lines, repo.rules)])


def about_checks(
    runs: list[Run] | None, others: OtherChecks, silent: Sequence[str] = ()
) -> Iterator[str]:
    """What a person should know besides whether a commit is green. `silent` names the checks that
    failed on the commit before, and have said nothing of this one."""
    if runs is None:
        yield "The runs of GitHub Actions went unseen, for lack of Actions: read."
    elif others.checks and not runs:
        yield "No workflow of GitHub Actions has run on it."
    for state in _WORST_FIRST[:-1]:
        if names := [code(check.name) for check in others.that_are(state)]:
            more = f" and {len(names) - _MOST_NAMED} more" if names[_MOST_NAMED:] else ""
            yield f"Other CI, {state}: {', '.join(names[:_MOST_NAMED])}{more}."
    if silent:
        listed = ", ".join(map(code, silent[:_MOST_NAMED]))
        yield f"Other CI, failed before and has not reported on this commit: {listed}."
    if others.unseen:
        yield others.unseen


def latest_runs(head: str, since: datetime, repo: Repo) -> list[Run] | None:
    """Return the latest run of each workflow on this commit, or None if we may not see runs.

    An earlier run no longer explains why a check is red.
    """
    if not repo.may("actions", "read"):
        return None
    try:
        runs = repo.actions.runs_of(head, since)
    except MissingPermission:  # a plain token's permissions are known only by trying
        return None
    return latest_of_each(runs)


def latest_of_each(runs: Iterable[Run]) -> list[Run]:
    """`runs` has the oldest first. One that skipped all its jobs, as a new label can start, takes
    the place of no other."""
    latest: dict[tuple[int, bool], Run] = {}
    for run in runs:
        key = run.workflow_id, run.by_pull_request
        if key not in latest or run.conclusion != "skipped":
            latest[key] = run
    return [*latest.values()]
