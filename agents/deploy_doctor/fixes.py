"""A small pull request against the branch whose deploy failed."""

from datetime import datetime

from agents.deploy_doctor.agent import NAME
from agents.deploy_doctor.reports import Reports
from lib.base.clock import stamp
from lib.base.subject import Kind, Subject
from lib.ci.runs import add_runs
from lib.editing.attempt import (
    Target,
    add_attempts,
    add_posts,
    attempt,
    pulls_of,
)
from lib.editing.checks import Limits
from lib.editing.engine import EditJob
from lib.editing.notes import Note, state_of
from lib.editing.states import AttemptState
from lib.effects.kinds import Effect, Guard
from lib.github.edits import edited_by_stranger, issue_text
from lib.github.marker import Marker
from lib.github.posts import Post
from lib.github.records import Issue, Remark, author
from lib.github.runs import Run
from lib.repo.repo import Repo
from lib.repo.stops import says_stop
from lib.task.task import Task

_LIMITS = Limits(files=5, lines=200)


def fix(
    issue: Issue, run: Run, note: Note, repo: Repo, task: Task, asked: Remark | None = None
) -> list[Effect]:
    """`issue` is the doctor's report on `run`, and `asked` the comment that asked for this."""
    task.admit_edit()
    number = issue.number
    start = None if run.from_fork else repo.remote.branch(run.branch)
    if not start:
        return [note.say(task, AttemptState.NO_BRANCH)]
    comments = repo.threads.comments(number)
    ours = repo.posts.ours(comments)
    for pull in (pull for pull in pulls_of(ours, repo) if pull.open):
        return [note.say(task, AttemptState.ALREADY_OPEN, into=f"#{pull.number}")]

    since = asked.created_at if asked else issue.created_at
    if not (text := _report_text(number, since, repo)):
        return [note.say(task, AttemptState.EDITED)]
    task.open_dossier().add("task.md", text)
    others = [item for item in comments if not repo.posts.ours([item])]
    add_posts(task, "replies.md", (item for item in others if repo.trusts(author(item))))
    add_attempts(task, ours)
    task.topics.update(filter(None, (add_runs([run], repo, task), run.path)))
    job = EditJob("fix", start, _LIMITS, repo.remote.free_branch(f"agents/fix-{number}"))
    guard = Guard([number], stamp(since), asked.comment_id if asked else 0)
    return attempt(job, Target(base=run.branch, closes=number), guard, note, repo, task)


def fix_unasked(run: Run, repo: Repo, task: Task) -> list[Effect]:
    """Try one fix for each diagnosis with the verdict `real`, while that failure still stands."""
    record = Reports(repo)
    if not (reports := record.of_run(run)):
        return []
    report, issue = reports[-1], reports[-1].issue
    if not issue.open or issue.locked or report.is_repeat or report.data.verdict != "real":
        return []
    repo.check_may_push()
    note = Note(Marker(NAME, Subject.of(Kind.FIX, run.id)), issue.number, "fix")
    earlier = repo.posts.listed_comment(note.marker, issue.number, issue.created_at)
    if earlier and (state := state_of(earlier)) is not AttemptState.RETURNED:
        return [note.died(task, earlier)] if state is AttemptState.CHARGED else []
    if why := _why_not(run, issue, record, repo):
        task.log.info(f"fix/{run.id}: no fix is tried, since {why}")
        return [note.say(task, AttemptState.WITHDRAWN, why=why)] if earlier else []
    return fix(Issue.read(issue.item), run, note, repo, task)


def _report_text(number: int, since: datetime, repo: Repo) -> str:
    """The report's title and text. Empty if an untrusted person has edited them from `since` on."""
    text = issue_text(repo.client, repo.name, number)
    if edited_by_stranger(text, repo.threads.events(number), since, repo.may_edit):
        return ""
    return f"{text.title}\n\n{text.body}"


def _why_not(run: Run, issue: Post, record: Reports, repo: Repo) -> str:
    if run.from_fork or not repo.trusts(run.actor):
        return "no trusted person started the run in this repository"
    if record.is_second_open(issue):
        return "an earlier issue about this failure is open"
    passes = repo.actions.passes(run, run.branch)
    if any(later.id > run.id and not later.by_pull_request for later in passes):
        return "a later run has passed"
    comments = repo.threads.comments(issue.number)
    if says_stop(comments, issue.created_at, 0, repo):
        return "someone said stop"
    if any(post.marker.agent != NAME and state_of(post) for post in repo.posts.ours(comments)):
        return "a person has asked for an attempt already"
    return ""
