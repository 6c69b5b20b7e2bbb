"""What our issues say about earlier failures. It is all in their markers, so we need no memory."""

from dataclasses import dataclass
from datetime import timedelta

from msgspec import UNSET, UnsetType

from agents.deploy_doctor.agent import NAME
from lib.base.clock import now
from lib.base.subject import Kind, Subject
from lib.effects.labels import FAILURE
from lib.github.errors import Missing, MissingPermission
from lib.github.marker import Marker, MarkerData
from lib.github.posts import Post
from lib.github.records import Issue, Run
from lib.repo.repo import Repo

_REMEMBERED = timedelta(days=90)


class FailureData(MarkerData, frozen=True, kw_only=True):
    """The marker of an issue about a failed deploy, or of the comment about a repeat."""

    workflow: str = ""
    branch: str | UnsetType = UNSET
    """Only a report of a failure has one. It is empty for a run that is on no branch."""
    fingerprint: str = ""
    count: int = 1
    pull: int | UnsetType = UNSET
    """The merged pull request that is owed a note."""
    verdict: str = ""


def run_marker(run: Run) -> Marker:
    return Marker(NAME, Subject.of(Kind.RUN, run.id))


def repeat_marker(run: Run) -> Marker:
    return Marker(NAME, run_marker(run).subject / "again")


def diagnosed_run(issue: Issue, repo: Repo) -> Run | None:
    """The run that this issue reports on, if it is our report and we can still read the run."""
    marker = repo.posts.marker_of(issue)
    if not marker or not marker.subject.is_a(Kind.RUN) or not repo.may("actions", "read"):
        return None
    try:
        return repo.actions.run(marker.subject.number)
    except (Missing, MissingPermission):
        return None


@dataclass(frozen=True)
class Repeat:
    issue: Post
    """The latest open issue about this failure, or else the latest."""
    count: int
    """How often it has happened, this time included."""

    @property
    def takes_comment(self) -> bool:
        return self.issue.open and not self.issue.locked


@dataclass(frozen=True)
class FailureRecord:
    repo: Repo

    def report_of(self, run: Run) -> Post | None:
        """The run's own issue, or the comment that calls it a repeat."""
        posts, since = self.repo.posts, run.created_at
        return posts.issue(run_marker(run), since) or posts.comment_anywhere(
            repeat_marker(run), since
        )

    def repeat(self, fingerprint: str) -> Repeat | None:
        if not fingerprint:
            return None
        same = [i for i in self._issues() if _data(i).fingerprint == fingerprint]
        if not same:
            return None
        latest, issue = same[-1], max(same, key=lambda issue: (issue.open, issue.number))
        posts = self._thread(issue) + (self._thread(latest) if latest is not issue else [])
        return Repeat(issue, 1 + max(_data(post).count for post in posts))

    def is_second_open(self, issue: Post) -> bool:
        same = _data(issue).fingerprint
        earlier = (each for each in self._issues() if each.open and each.number < issue.number)
        return bool(same) and any(_data(each).fingerprint == same for each in earlier)

    def ended_by(self, green: Run) -> list[tuple[Post, Marker]]:
        """The open issues that have yet to hear of this pass, and the marker for telling each."""
        ended = []
        for issue in self._issues():
            if not issue.open or issue.locked or _data(issue).workflow != green.path:
                continue
            thread = self._thread(issue)
            failures = [
                post.marker.subject.number for post in thread if _data(post).branch == green.branch
            ]
            if failures and max(failures) <= green.id:
                marker = Marker(NAME, Subject.of(Kind.RUN, max(failures)) / "passed")
                if all(post.marker != marker for post in thread):
                    ended.append((issue, marker))
        return ended

    def _issues(self) -> list[Post]:
        issues = self.repo.posts.labelled(FAILURE.name, now() - _REMEMBERED)
        return [issue for issue in issues if issue.marker.agent == NAME]

    def _thread(self, issue: Post) -> list[Post]:
        comments = self.repo.posts.comments(issue.number, issue.created_at)
        own = (post for post in comments if post.marker.agent == NAME)
        return [issue, *(post for post in own if post.marker.subject.is_a(Kind.RUN))]


def _data(post: Post) -> FailureData:
    return post.marker.read(FailureData)
