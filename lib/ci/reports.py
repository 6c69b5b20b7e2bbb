"""What our posts record about failed deploys. It is all in their markers, so we need no memory."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from msgspec import UNSET, UnsetType

from lib.base.clock import now, parse_time
from lib.base.subject import Kind
from lib.ci.outages import ALL_TAGS
from lib.effects.labels import FAILURE
from lib.github.marker import MarkerData
from lib.github.posts import Post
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
    remedy: bool = False
    """`pull` is a revert, or our own fix."""
    reverts: int | UnsetType = UNSET
    """The pull request that `pull` undoes, if GitHub's Revert button made it."""

    # Only the issue has these. They record what its first lines say.
    failures: int = 0
    reverted_by: int | UnsetType = UNSET
    recovered: str | UnsetType = UNSET
    """When the last outage that the issue tells of was over."""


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


def failure_issues(repo: Repo) -> list[Post]:
    """Our issues about failed deploys, oldest first."""
    issues = repo.posts.labelled(FAILURE.name, now() - _REMEMBERED)
    return [issue for issue in issues if issue.marker.subject.is_a(Kind.RUN)]


def reports_in(issue: Post, repo: Repo) -> list[Report]:
    """The issue's own report, and those in its comments."""
    comments = comments_about_runs(issue, repo)
    failures = (post for post in comments if post.marker.read(FailureData).branch is not UNSET)
    return [Report(issue, post) for post in (issue, *failures)]


def comments_about_runs(issue: Post, repo: Repo) -> list[Post]:
    comments = repo.posts.comments(issue.number, issue.created_at)
    own = (post for post in comments if post.marker.agent == issue.marker.agent)
    return [post for post in own if post.marker.subject.is_a(Kind.RUN)]
