"""What our issues say about earlier failures. It is all in their markers, so needs no memory."""

from dataclasses import dataclass
from datetime import timedelta

from lib.base.clock import now
from lib.github.marker import Marker
from lib.github.posts import Post
from lib.github.records import Run
from lib.repo.repo import Repo

_REMEMBERED = timedelta(days=90)
_AGAIN, _PASSED = "/again", "/passed"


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
    agent: str
    label: str

    def report_of(self, run: Run) -> Post | None:
        """The run's own issue, or the comment that calls it a repeat."""
        posts, subject = self.repo.posts, f"run/{run.id}"
        return posts.issue(Marker(self.agent, subject), run.created_at) or posts.comment_anywhere(
            Marker(self.agent, subject + _AGAIN), run.created_at
        )

    def repeat_marker(self, run: Run, data: dict[str, object]) -> Marker:
        return Marker(self.agent, f"run/{run.id}{_AGAIN}", data)

    def repeat(self, fingerprint: str) -> Repeat | None:
        if not fingerprint:
            return None
        same = [i for i in self._issues() if i.marker.data.get("fingerprint") == fingerprint]
        if not same:
            return None
        latest, issue = same[-1], max(same, key=lambda issue: (issue.open, issue.number))
        posts = self._thread(issue) + (self._thread(latest) if latest is not issue else [])
        return Repeat(issue, 1 + max(int(post.marker.data.get("count", 1)) for post in posts))

    def is_second_open(self, issue: Post) -> bool:
        same = issue.marker.data.get("fingerprint")
        earlier = (each for each in self._issues() if each.open and each.number < issue.number)
        return bool(same) and any(each.marker.data.get("fingerprint") == same for each in earlier)

    def ended_by(self, green: Run) -> list[tuple[Post, Marker]]:
        """The open issues that have yet to hear of this pass, and the marker for telling each."""
        ended = []
        for issue in self._issues():
            if not issue.open or issue.locked or issue.marker.data.get("workflow") != green.path:
                continue
            thread = self._thread(issue)
            failures = [
                int(post.marker.subject.split("/")[1])
                for post in thread
                if post.marker.data.get("branch") == green.branch
            ]
            if failures and max(failures) <= green.id:
                marker = Marker(self.agent, f"run/{max(failures)}{_PASSED}")
                if all(post.marker != marker for post in thread):
                    ended.append((issue, marker))
        return ended

    def _issues(self) -> list[Post]:
        issues = self.repo.posts.labelled(self.label, now() - _REMEMBERED)
        return [issue for issue in issues if issue.marker.agent == self.agent]

    def _thread(self, issue: Post) -> list[Post]:
        comments = self.repo.posts.comments(issue.number, issue.created_at)
        own = (post for post in comments if post.marker.agent == self.agent)
        return [issue, *(post for post in own if post.marker.subject.startswith("run/"))]
