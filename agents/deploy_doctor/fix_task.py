"""What a fix is for: one diagnosis among those on an issue, and one outage."""

from collections.abc import Sequence
from datetime import datetime

from lib.ci.outages import History
from lib.ci.reports import Report
from lib.editing.attempt import add_posts
from lib.editing.checks import Limits
from lib.effects.sealing import unsealed
from lib.github.edits import edited_by_stranger, issue_text
from lib.github.records import Json, Remark
from lib.github.runs import Run
from lib.repo.repo import Repo
from lib.task.task import Task

LIMITS = Limits(files=5, lines=200)
_NOT_TRANSIENT = "If this says `transient`, that no longer holds: the same failure came again."


def diagnosis_of(report: Report, on_issue: Sequence[Report]) -> Report:
    """A repeat has no diagnosis of its own, and goes by that of the same failure."""
    same = [r for r in on_issue if r.data.fingerprint == report.data.fingerprint]
    diagnosed = (each for each in reversed(same) if not each.is_repeat)
    return next(diagnosed, on_issue[0]) if report.is_repeat else report


def cause_of(diagnosis: Report) -> int:
    """As `FixData.cause` names it."""
    return 0 if diagnosis.post.path == diagnosis.issue.path else diagnosis.post.id


def task_text(
    number: int, cause: int, comments: Sequence[Json], since: datetime, repo: Repo
) -> str:
    """The diagnosis. Empty if someone who may not be trusted has edited it from `since` on."""
    if cause:  # GitHub's list of comments does not say who edited one
        for said in (Remark.read(item) for item in comments if item["id"] == cause):
            if said.updated_at == said.created_at or said.updated_at < since:
                return unsealed(said.body)
        return ""
    text = issue_text(repo.client, repo.name, number)
    if edited_by_stranger(text, repo.threads.events(number), since, repo.may_edit):
        return ""
    return f"{text.title}\n\n{text.body}"


def add_task(
    text: str, comments: Sequence[Json], repo: Repo, task: Task, has_recurred: bool = False
) -> None:
    task.open_dossier().add("task.md", f"{text}\n\n{_NOT_TRANSIENT}" if has_recurred else text)
    others = (item for item in comments if not repo.posts.ours([item]))
    add_posts(task, "replies.md", repo.by_trusted(others))


def recovery_of(run: Run, repo: Repo) -> Run | None:
    history = History(run, repo)
    return history.recovery(run.id, history.branch_of(run))
