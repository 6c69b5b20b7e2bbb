"""What a repository holds besides its commits. Tests read and change these directly."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

REACTIONS = ("+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes")


@dataclass
class Label:
    id: int
    name: str
    color: str = "ededed"
    description: str = ""


@dataclass
class Reaction:
    id: int
    content: str
    author: str | None
    created_at: datetime


@dataclass
class Event:
    id: int
    kind: str  # labeled, unlabeled, renamed, closed, reopened or base_ref_changed
    actor: str | None
    created_at: datetime
    label: Label | None = None
    rename: tuple[str, str] | None = None  # the title before and after


@dataclass
class Edit:
    """A change to the body of an issue or a pull request."""

    editor: str | None
    edited_at: datetime
    body_before: str | None = None


@dataclass
class Comment:
    id: int
    body: str
    author: str | None
    created_at: datetime
    updated_at: datetime
    earlier_bodies: list[str] = field(default_factory=list)
    reactions: list[Reaction] = field(default_factory=list)

    @property
    def edits(self) -> int:
        return len(self.earlier_bodies)


@dataclass(kw_only=True)
class Issue:
    id: int
    number: int
    title: str
    body: str | None
    author: str | None
    created_at: datetime
    updated_at: datetime
    labels: list[str] = field(default_factory=list)
    state: str = "open"
    locked: bool = False
    comments: list[Comment] = field(default_factory=list)
    reactions: list[Reaction] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    body_edits: list[Edit] = field(default_factory=list)
    assignees: list[str] = field(default_factory=list, kw_only=True)
    state_reason: str | None = field(default=None, kw_only=True)

    @property
    def closed_at(self) -> datetime | None:
        closings = [event.created_at for event in self.events if event.kind == "closed"]
        return max(closings, default=self.updated_at) if self.state == "closed" else None


@dataclass(kw_only=True)
class Review:
    id: int
    body: str
    event: str | None  # None while the review is pending
    commit_id: str
    author: str | None
    created_at: datetime


@dataclass(kw_only=True)
class ReviewComment:
    id: int
    review_id: int
    path: str
    line: int
    side: str
    start_line: int | None
    start_side: str | None
    body: str
    author: str | None
    commit_id: str
    diff_hunk: str
    created_at: datetime
    updated_at: datetime
    in_reply_to_id: int | None = None  # the first comment of its thread
    reactions: list[Reaction] = field(default_factory=list)
    resolved_by: str | None = None  # only the first comment of a thread has this


@dataclass(kw_only=True)
class Pull(Issue):
    branch: str  # the name that the API reports
    source: str  # the git ref that the head follows
    head: str
    base: str
    base_sha: str  # the base's tip at the last push to the head, so it can lag
    draft: bool = False
    fork: bool = False
    fork_deleted: bool = False
    auto_merge: str | None = None  # who turned it on. Nothing merges by itself here
    in_merge_queue: bool = False
    merge_sha: str | None = None
    merged_at: datetime | None = None
    rebased: list[str] = field(default_factory=list)  # the commits that a rebase merge made
    earlier_heads: list[str] = field(default_factory=list)
    reviews: list[Review] = field(default_factory=list)
    review_comments: list[ReviewComment] = field(default_factory=list)


@dataclass(kw_only=True)
class CheckRun:
    id: int
    name: str
    head_sha: str
    app: str  # the slug of the App that made it
    created_at: datetime
    status: str = "queued"
    conclusion: str | None = None
    completed_at: datetime | None = None
    title: str | None = None
    summary: str | None = None
    external_id: str = ""
    details_url: str | None = None
    text: str | None = None


@dataclass
class CommitStatus:
    id: int
    context: str
    sha: str
    state: str  # `success`, `failure`, `error` or `pending`
    created_at: datetime
    description: str | None = None
    target_url: str | None = None


@dataclass
class Workflow:
    id: int
    name: str
    path: str
    created_at: datetime


@dataclass
class Job:
    """A run keeps its own copy of each job, with `id`, `attempt` and `started_at` filled in."""

    name: str = "deploy"
    conclusion: str | None = "failure"  # None while the job is running
    log: str | bytes = ""
    log_status: int = 302
    steps: Sequence[tuple[str, str | None]] = ()
    minutes: float = 2
    id: int = 0
    attempt: int = 1
    started_at: datetime | None = None
    annotations: Sequence[tuple[str, str]] = ()  # the level and the message of each


@dataclass(kw_only=True)
class Run:
    id: int
    number: int
    workflow: Workflow
    sha: str
    branch: str
    event: str
    status: str
    conclusion: str | None
    actor: str
    fork: bool
    created_at: datetime
    started_at: datetime
    updated_at: datetime
    attempt: int = 1
    rerun_by: str | None = None
    jobs: list[Job] = field(default_factory=list)
    earlier_jobs: list[Job] = field(default_factory=list)
    earlier_attempts: list["Run"] = field(default_factory=list)  # the run before each re-run
    calls: list[str] = field(default_factory=list)  # the paths of the workflows that it reuses


@dataclass
class Push:
    id: int
    ref: str
    before: str | None  # None if it made the branch
    after: str
    actor: str
    created_at: datetime


@dataclass
class Ruleset:
    """It asks for a pull request into the default branch."""

    name: str = "Reviews"
    approvals: int = 1
    bypass: str | None = "never"  # what the caller is told of their own right to bypass it
