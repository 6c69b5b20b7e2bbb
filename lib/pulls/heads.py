"""Follow a pull request from head to head."""

from dataclasses import dataclass
from typing import Any

from lib.base.clock import today
from lib.base.errors import Wait
from lib.github.marker import Marker
from lib.github.records import Pull
from lib.repo.repo import Repo
from lib.task.agent import Work

MOST_A_DAY = 5


def work_on(pull: Pull) -> Work[Pull]:
    return Work(f"pull/{pull.number}", pull.head, pull)


def live_pulls(repo: Repo) -> list[Pull]:
    """Open, not a draft, and not idle for too long."""
    pulls = repo.threads.open_pulls(repo.settings.oldest_work(repo.settings.pr_max_age))
    return [pull for pull in pulls if not pull.draft]


@dataclass(frozen=True)
class ReviewedHead:
    """What our comment's marker says, so none of this needs memory."""

    agent: str
    pull: Pull
    earlier: dict[str, Any]
    subject: str

    @classmethod
    def read(cls, agent: str, pull: Pull, repo: Repo, each_head: bool = False) -> "ReviewedHead":
        """One comment is edited for each head, unless `each_head` is to have its own."""
        subject = work_on(pull).subject + (f"/head/{pull.head}" if each_head else "")
        post = repo.posts.listed_comment(Marker(agent, subject), pull.number, pull.created_at)
        if each_head and not post:
            posts = repo.posts.comments(pull.number, pull.created_at)
            post = next((post for post in reversed(posts) if post.marker.agent == agent), None)
        return cls(agent, pull, post.marker.data if post else {}, subject)

    @property
    def is_current(self) -> bool:
        return self.earlier.get("head") == self.pull.head

    def check_may_post(self) -> None:
        if self.pull.locked:
            raise Wait("its conversation is locked; unlock it to get a comment")
        if self._count_today >= MOST_A_DAY:
            raise Wait(f"it has had its {MOST_A_DAY} for today (UTC)")

    def marker(self, **data: Any) -> Marker:
        state = {"head": self.pull.head, "day": today(), "count": self._count_today + 1}
        return Marker(self.agent, self.subject, state | data)

    @property
    def _count_today(self) -> int:
        return int(self.earlier["count"]) if self.earlier.get("day") == today() else 0
