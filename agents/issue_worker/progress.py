"""One issue's state, read from GitHub alone: its labels' events and our own notes."""

from dataclasses import dataclass
from datetime import datetime

from agents.issue_worker.markers import QueuedData, round_of
from lib.base.clock import now, parse_time, today
from lib.config.policy import Policy
from lib.editing.attempt import pulls_of
from lib.editing.checks import Limits
from lib.editing.states import AttemptState
from lib.github.edits import IssueText, edited_by_stranger, issue_text
from lib.github.posts import Post
from lib.github.records import Event, Issue, Json, last_added
from lib.pulls.following import Following, follow
from lib.pulls.repairs import attempts_made, before_rewrite, failures_repaired, last_state
from lib.pulls.requests import asks_something
from lib.pulls.steps import RoundState
from lib.repo.repo import Repo
from lib.repo.stops import description_says_stop, says_stop
from lib.slack.records import IN_SLACK
from lib.task.task import Task


@dataclass(frozen=True)
class Go:
    """The go label's last addition, which starts a round."""

    id: int
    by: str
    time: datetime
    heard: int
    """Comments up to this id belong to earlier rounds."""


@dataclass(frozen=True)
class Progress:
    state: RoundState
    go: Go
    notes: list[Post]
    """Our notes on the issue, from this round and from earlier ones."""
    replies: list[Json]
    text: IssueText | None = None
    following: Following | None = None


def read_progress(
    issue: Issue, agent: str, policy: Policy, repo: Repo, task: Task
) -> Progress | None:
    """None if the issue never had the go label, or no round is under way."""
    number, names, is_open = issue.number, issue.labels, issue.open
    comments = repo.threads.every_comment(issue)
    ours = repo.posts.ours(comments)
    notes = notes_in(ours, agent)
    active = policy.go in names or policy.working in names
    has_ended = not active and not (notes and round_of(notes[-1]).state is AttemptState.ASKED)
    if has_ended and not (policy.blocked in names and _may_have_a_pull(notes, policy)):
        return None
    text = issue_text(repo.client, repo.name, number) if is_open else None
    # The events come after the text, so that no new title goes unnoticed.
    events = repo.threads.events_with_labels(issue, policy.go, policy.working, policy.blocked)
    if not (go := _go(events, ours, notes, policy, repo)):
        return None

    current = [post for post in notes if round_of(post).go == go.id]
    data = [round_of(post) for post in current]
    replies = repo.by_trusted(
        item
        for item in comments
        if notes and item["id"] > notes[0].id and not repo.posts.ours([item])
    )
    opened = _pull_of_round(notes, go, repo)
    following = (
        follow(opened, notes, limits_of(policy), repo, task, has_ended, go.time) if opened else None
    )
    if following and following.state.state == "replaced":
        following = None
    replaced = before_rewrite(data)
    heard = comments + (following.posts if following else [])
    state = RoundState(
        open=is_open,
        active=active,
        not_allowed=_not_allowed(issue, go, events, policy, repo),
        stopped=says_stop(heard, go.time, go.heard, repo)
        or bool(following and description_says_stop(following.pull, go.time, repo)),
        edited=edited_by_stranger(text, events, go.time, repo.may_edit),
        last=last_state(data),
        answered=bool(current)
        and any(item["id"] > current[-1].id and asks_something(item, repo) for item in replies),
        attempts=attempts_made(data),
        replaced=attempts_made(replaced),
        failures=failures_repaired(data[len(replaced) :]),
        attempts_today=_attempts_today(agent, repo),
        pull=following.state if following else None,
    )
    return Progress(state, go, notes, replies, text, following)


def notes_in(ours: list[Post], agent: str) -> list[Post]:
    return [post for post in ours if post.marker.agent == agent and round_of(post).go]


def limits_of(policy: Policy) -> Limits:
    return Limits(policy.files, policy.lines, policy.strict)


def _may_have_a_pull(notes: list[Post], policy: Policy) -> bool:
    """The branch of a blocked issue is still watched. Only an approver can restart the loop."""
    states = [round_of(post).state for post in notes]
    is_over = policy.strict or AttemptState.CLOSED in states[-1:]
    return AttemptState.PUSHED in states and not is_over


def _go(
    events: list[Event], ours: list[Post], notes: list[Post], policy: Policy, repo: Repo
) -> Go | None:
    if not (event := last_added(events, policy.go)):
        return None
    heard = max((post.id for post in notes if round_of(post).go != event.id), default=0)
    queued = [data for post in ours if (data := post.marker.read(QueuedData)).queued == policy.go]
    if queued and _is_us(event, repo):  # in the name of whoever said `implement`
        last = queued[-1]
        return Go(event.id, last.by, parse_time(last.time), max(heard, last.comment))
    return Go(event.id, event.actor, event.time, heard)


def _not_allowed(issue: Issue, go: Go, events: list[Event], policy: Policy, repo: Repo) -> str:
    names, working = issue.labels, last_added(events, policy.working)
    blocked = last_added(events, policy.blocked) if policy.blocked in names else None
    if policy.strict and go.by.lower() not in policy.approvers:
        return f"{go.by}, who added {policy.go}, is not in LOOP_APPROVERS"
    if policy.strict and not repo.trusts(issue.author):
        return f"its author, {issue.author}, is not trusted"
    # A member of Slack is named only in our own reply, which we write if SLACK_ALLOW has them.
    if not policy.strict and not go.by.startswith(IN_SLACK) and not repo.trusts(go.by):
        return f"{go.by}, who added {policy.go}, cannot write here"
    if policy.go not in names and working and not _is_us(working, repo):
        return f"{working.actor} added {policy.working}; the label to add is {policy.go}"
    if blocked and blocked.id > go.id and not _is_us(blocked, repo):
        return f"{blocked.actor} added {policy.blocked}"
    return ""


def _pull_of_round(notes: list[Post], go: Go, repo: Repo) -> Post | None:
    """The pull request that this round follows. A new round takes over one that is still open, and
    starts afresh if the last one was closed."""
    issues = {post.number for post in notes}
    for post in [p for p in pulls_of(notes, repo) if round_of(p).issue in issues][-1:]:
        closed = post.item.get("closed_at")
        if not closed or round_of(post).go == go.id or parse_time(closed) > go.time:
            return post
    return None


def _attempts_today(agent: str, repo: Repo) -> int:
    midnight = now().replace(hour=0, minute=0, second=0, microsecond=0)
    posts = repo.posts.ours(repo.lists.comments.back_to(midnight))
    notes = (round_of(post) for post in posts if post.marker.agent == agent)
    return sum(note.state is AttemptState.CHARGED and note.day == today() for note in notes)


def _is_us(event: Event, repo: Repo) -> bool:
    return event.actor.lower() == repo.login.lower()
