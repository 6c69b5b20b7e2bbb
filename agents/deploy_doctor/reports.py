"""What our posts say about earlier failures. It is all in their markers, so we need no memory."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from msgspec import UNSET, UnsetType

from agents.deploy_doctor.agent import NAME
from lib.base.clock import now, parse_time
from lib.base.subject import Kind, Subject
from lib.ci.deploys import as_deploys
from lib.ci.outages import ALL_TAGS
from lib.effects.labels import FAILURE
from lib.github.errors import Missing, MissingPermission
from lib.github.marker import Marker, MarkerData
from lib.github.posts import Post
from lib.github.records import Issue
from lib.github.runs import Run
from lib.repo.repo import Repo

_REMEMBERED = timedelta(days=90)


class FailureData(MarkerData, frozen=True, kw_only=True):
    """The marker of an issue about a failed deploy, or of a comment about a further failure."""

    workflow: str = ""
    branch: str | UnsetType = UNSET
    """Only a report of a failure has one. It is empty for a run that is on no branch."""
    fingerprint: str = ""
    count: int = 1
    pull: int | UnsetType = UNSET
    """The merged pull request that is owed a note."""
    verdict: str = ""

    # The first release wrote none of the rest.
    tag: bool = False
    sha: str = ""
    attempt: int = 0
    time: str = ""
    since: str = ""
    """When the outage began."""
    title: str = ""
    """The cause in a few words. It is empty for a repeat."""
    by_rule: bool = False
    lost_runner: bool = False
    """A failed job's runner went away, which may have left the deploy half done."""
    own_verdict: str = ""
    """The model's, whatever a rule said."""
    suspect: int | UnsetType = UNSET
    bystander: bool = False
    """`pull` was merged when the deploy was broken already."""

    # Only the issue has these. They record what its first lines say.
    failures: int = 0
    recovered: str | UnsetType = UNSET
    """When the last outage that the issue tells of was over."""


def run_marker(run: Run) -> Marker:
    return Marker(NAME, Subject.of(Kind.RUN, run.id))


def comment_marker(run: Run, is_rerun: bool = False) -> Marker:
    """For a failure that goes on an earlier issue. A re-run's has told of that run before."""
    part = f"attempt/{run.attempt}" if is_rerun else "again"
    return Marker(NAME, run_marker(run).subject / part)


@dataclass(frozen=True)
class Report:
    """What we said of one failed attempt of a run, in an issue or in a comment on one."""

    issue: Post
    post: Post

    @property
    def data(self) -> FailureData:
        return self.post.marker.read(FailureData)

    @property
    def run_id(self) -> int:
        return self.post.marker.subject.number

    @property
    def branch(self) -> str:
        """As `History.branch_of` names it."""
        return ALL_TAGS if self.data.tag else self.data.branch or ""

    @property
    def since(self) -> datetime:
        return parse_time(self.data.since) if self.data.since else self.post.created_at

    @property
    def is_repeat(self) -> bool:
        return self.post is not self.issue and not self.data.title

    def covers(self, run: Run) -> bool:
        """Whether it tells of the run's latest attempt."""
        if self.data.attempt:
            return self.data.attempt >= run.attempt
        return run.attempt == 1 or self.post.created_at >= run.updated_at


@dataclass(frozen=True)
class Repeat:
    issue: Post
    """The latest open issue about this failure, or else the latest."""
    count: int
    """How often it has happened, this time included."""


@dataclass(frozen=True)
class Reports:
    repo: Repo

    def of_run(self, run: Run) -> list[Report]:
        """Those of the run's attempts, oldest first."""
        posts, since = self.repo.posts, run.created_at
        issue = posts.issue(run_marker(run), since)
        if not issue and (comment := posts.comment_anywhere(comment_marker(run), since)):
            listed = (each for each in self.issues() if each.number == comment.number)
            issue = next(listed, None) or posts.numbered(comment.number) or comment
        if issue and issue.marker == run_marker(run) and run.attempt == 1:
            return [Report(issue, issue)]
        return [each for each in self.on(issue) if each.run_id == run.id] if issue else []

    def on(self, issue: Post) -> list[Report]:
        """The issue's own, and those in its comments."""
        failures = (p for p in self.comments(issue) if _data(p).branch is not UNSET)
        return [Report(issue, post) for post in (issue, *failures)]

    def comments(self, issue: Post) -> list[Post]:
        comments = self.repo.posts.comments(issue.number, issue.created_at)
        own = (post for post in comments if post.marker.agent == NAME)
        return [post for post in own if post.marker.subject.is_a(Kind.RUN)]

    def unrecovered(self, workflow: str) -> list[Post]:
        """The issues that do not say that this workflow has recovered. A closed one by the first
        release says nothing of the present, so it is left as it is."""
        issues = (issue for issue in self.issues() if _data(issue).workflow == workflow)
        return [i for i in issues if not _data(i).recovered and (i.open or _data(i).since)]

    def repeat(self, fingerprint: str, in_outage: list[Report]) -> Repeat | None:
        same = [Report(i, i) for i in self.issues() if _data(i).fingerprint == fingerprint]
        issues = [r.issue for r in (*same, *in_outage) if r.data.fingerprint == fingerprint]
        if not fingerprint or not issues:
            return None
        latest, issue = issues[-1], max(issues, key=lambda issue: (issue.open, issue.number))
        told = self.on(issue) + (self.on(latest) if latest.number != issue.number else [])
        return Repeat(
            issue, 1 + max(r.data.count for r in told if r.data.fingerprint == fingerprint)
        )

    def is_second_open(self, issue: Post) -> bool:
        """Whether an earlier open issue has called this failure `real`. Earlier releases went by
        any verdict, and so do we for their issues."""
        own = _data(issue)
        earlier = (each for each in self.issues() if each.open and each.number < issue.number)
        same = (e for e in earlier if own.fingerprint and _data(e).fingerprint == own.fingerprint)
        return any(not own.since or r.data.verdict == "real" for e in same for r in self.on(e))

    def issues(self) -> list[Post]:
        issues = self.repo.posts.labelled(FAILURE.name, now() - _REMEMBERED)
        return [issue for issue in issues if issue.marker.agent == NAME]


def reports_on(issue: Issue, repo: Repo) -> list[Report]:
    """None unless it is our issue about a failed deploy."""
    marker = repo.posts.marker_of(issue)
    post = repo.posts.numbered(issue.number) if marker and marker.subject.is_a(Kind.RUN) else None
    return Reports(repo).on(post) if post else []


def diagnosed_run(issue: Issue, repo: Repo) -> Run | None:
    """The latest run that this issue reports on, if we can still read it."""
    if not repo.may("actions", "read") or not (reports := reports_on(issue, repo)):
        return None
    try:
        run = repo.actions.run(max(report.run_id for report in reports))
    except (Missing, MissingPermission):
        return None
    return next(as_deploys([run], repo), None)


def _data(post: Post) -> FailureData:
    return post.marker.read(FailureData)
