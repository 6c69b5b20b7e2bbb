"""A small pull request against the branch whose deploy failed."""

from lib.ci.repeats import FailureRecord
from lib.ci.runs import add_runs
from lib.editing.attempt import (
    CHARGED,
    RETURNED,
    Note,
    Target,
    add_attempts,
    add_posts,
    attempt,
    pulls_of,
)
from lib.editing.checks import Limits
from lib.editing.engine import Job, time_limits
from lib.github.marker import Marker
from lib.github.posts import Post
from lib.github.records import Json, Run, author
from lib.harness.desk import Desk
from lib.harness.repo import Repo
from lib.publishing.effects import Effect, Guard
from lib.talk.stops import says_stop

_LIMITS = Limits(files=5, lines=200)


def fix(issue: Json, run: Run, note: Note, repo: Repo, desk: Desk, asked: int = 0) -> list[Effect]:
    """`issue` is the doctor's report on `run`, and `asked` the comment that asked for this."""
    desk.admit(writes=["contents"], limits=time_limits(repo.settings))
    number = issue["number"]
    start = None if run.from_fork else repo.remote.branch(run.branch)
    if not start:
        return [note.say(desk, "no branch")]
    comments = repo.threads.comments(number)
    ours = repo.posts.ours(comments)
    for pull in (pull for pull in pulls_of(ours, repo) if pull.open):
        return [note.say(desk, "already open", into=f"#{pull.number}")]

    desk.dossier.add("task.md", f"{issue['title']}\n\n{issue['body']}")
    others = [item for item in comments if not repo.posts.ours([item])]
    add_posts(desk, "replies.md", (item for item in others if repo.trusts(author(item))))
    add_attempts(desk, ours)
    desk.topics.update(filter(None, (add_runs([run], repo, desk), run.path)))
    job = Job("fix", start, _LIMITS, repo.remote.free_branch(f"agents/fix-{number}"))
    guard = Guard([number], issue["created_at"], asked)
    return attempt(job, Target(base=run.branch, closes=number), guard, note, repo, desk)


def fix_unasked(run: Run, record: FailureRecord, repo: Repo, desk: Desk) -> list[Effect]:
    """Once for each report with the verdict `real`, while that failure still stands."""
    issue = repo.posts.issue(Marker(record.agent, f"run/{run.id}"), run.created_at)
    if not issue or issue.marker.data.get("verdict") != "real" or not issue.open or issue.locked:
        return []
    repo.check_may_push()
    note = Note(Marker(record.agent, f"fix/{run.id}"), issue.number, "fix")
    earlier = repo.posts.listed_comment(note.marker, issue.number, issue.created_at)
    if earlier and (state := earlier.marker.data["state"]) != RETURNED:
        return [note.died(desk, earlier)] if state == CHARGED else []
    if why := _why_not(run, issue, record, repo):
        repo.log.info(f"fix/{run.id}: no fix is tried, since {why}")
        return []
    return fix(issue.item, run, note, repo, desk)


def _why_not(run: Run, issue: Post, record: FailureRecord, repo: Repo) -> str:
    if run.from_fork or not repo.trusts(run.actor):
        return "no trusted person started the run in this repository"
    if record.is_second_open(issue):
        return "an earlier issue about this failure is open"
    passes = repo.actions.passes(run.workflow_id, run.branch)
    if any(later.id > run.id and not later.by_pull_request for later in passes):
        return "a later run has passed"
    if says_stop(repo.threads.comments(issue.number), issue.created_at, 0, repo):
        return "someone said stop"
    return ""
