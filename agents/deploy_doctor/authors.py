"""Tell the authors of merged pull requests about a failed deploy, each no more than is true."""

import re
from collections.abc import Sequence

from agents.deploy_doctor.agent import NAME
from agents.deploy_doctor.open_fixes import BRANCH
from agents.deploy_doctor.reports import run_marker
from lib.base.subject import Kind
from lib.ci.outages import Start
from lib.ci.reports import FailureData, Report
from lib.effects.kinds import THE_ISSUE, Assign, Comment, Effect
from lib.github.errors import Forbidden
from lib.github.marker import Marker
from lib.github.records import Pull
from lib.github.runs import Run
from lib.repo.repo import Repo
from lib.task.task import Task


def pull_to_tell(
    run: Run, start: Start, earlier: Sequence[Report], repo: Repo, task: Task
) -> Pull | None:
    """The pull request that the run's commit came from, unless this failure is no news for it.

    A scheduled run deploys whatever is there, and a commit that had passed was not the cause.
    """
    had_passed = start.last_pass and start.last_pass.sha == run.sha
    if run.event == "schedule" or had_passed or not repo.may("pull_requests", "write"):
        return None
    try:
        pull = repo.threads.merged_pull(run.sha)
    except Forbidden as refusal:  # a plain token's permissions are known only by trying
        task.log.warn(f"no pull request gets a note: {refusal}")
        return None
    is_told = pull and any(pull.number in (each.data.pull, each.data.suspect) for each in earlier)
    return pull if pull and not pull.locked and not is_told else None


def is_remedy(pull: Pull, repo: Repo) -> bool:
    """Whether it is a revert, or our own fix."""
    if marker := repo.posts.marker_of(pull):
        return marker.subject.is_a(Kind.REVERT) or pull.branch.startswith(BRANCH)
    return bool(reverted_by_button(pull))


def reverted_by_button(pull: Pull) -> int:
    """GitHub's Revert button names its branch after the pull request that it undoes."""
    found = re.match(r"revert-([0-9]{1,9})-", pull.branch)
    return int(found[1]) if found and not pull.from_fork else 0


def can_be_assigned(pull: Pull, repo: Repo) -> bool:
    return not pull.author.endswith("[bot]") and repo.can_write(pull.author)


def notes(
    data: FailureData, suspect: Pull | None, number: int, run: Run, repo: Repo, task: Task
) -> list[Effect]:
    """`number` is that of the issue, or 0 if it is only now being opened. `suspect` is None if its
    author has been told before."""
    effects: list[Effect] = []
    issue = f"#{number}" if number else THE_ISSUE

    def note(pull: int, template: str) -> None:
        values = {"verdict": data.verdict, "suspect": data.suspect or 0, "remedy": data.remedy}
        body = task.render(f"{NAME}.{template}.md", issue=issue, run=run, **values)
        effects.append(Comment(_marker(run, data, pull), pull, body, is_report=False))

    if suspect and can_be_assigned(suspect, repo):
        effects.append(Assign(number, suspect.author))
    if suspect and not suspect.locked and repo.may("pull_requests", "write"):
        note(suspect.number, "suspect")
    if data.pull and data.pull != data.suspect:
        note(data.pull, "already" if data.bystander else "note")
    return effects


def missing_notes(
    report: Report, earlier: Sequence[Report], run: Run, repo: Repo, task: Task
) -> list[Effect]:
    """A run with no memory may have been killed between the report and its notes."""
    data = report.data
    named = data.suspect if all(each.data.suspect != data.suspect for each in earlier) else 0
    last = data.pull if data.pull and data.pull != data.suspect else named
    if not last or not repo.may("pull_requests", "write"):
        return []
    if repo.posts.listed_comment(_marker(run, data, last), last, run.created_at):
        return []
    try:
        pulls = {number: repo.threads.pull(number) for number in (named, last) if number}
    except Forbidden:
        return []
    suspect = pulls[named] if named else None
    return [] if pulls[last].locked else notes(data, suspect, report.issue.number, run, repo, task)


def _marker(run: Run, data: FailureData, pull: int) -> Marker:
    """A pull request that a re-run shows to be the cause may have a note from the first attempt."""
    marker, is_second = run_marker(run), pull == data.suspect and data.attempt > 1
    return Marker(NAME, marker.subject / "suspect") if is_second else marker
