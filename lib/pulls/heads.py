"""Which head of a pull request an agent last commented on, and how often it did so today."""

from dataclasses import dataclass
from datetime import datetime

from msgspec import structs

from lib.base.clock import BEGINNING, parse_time, today
from lib.base.errors import WaitForTomorrow
from lib.effects.kinds import Basis, Comment
from lib.github.marker import Marker, MarkerData
from lib.github.records import Pull
from lib.pulls.live import work_on
from lib.repo.repo import Repo

MOST_A_DAY = 5


class DailyLimit(WaitForTomorrow):
    """A pull request has had all of an agent's comments for today."""


class HeadData(MarkerData, frozen=True, kw_only=True):
    head: str = ""
    day: str = ""
    count: int = 0
    """How many heads the agent commented on during that day."""


@dataclass(frozen=True)
class ReviewedHead:
    """All of this is read from the marker of our comment, so it needs no memory."""

    pull: Pull
    marker: Marker
    """It names the comment to write, and holds the data of the agent's last one, if any."""
    body: str = ""
    edited_at: datetime = BEGINNING

    @classmethod
    def read(cls, agent: str, pull: Pull, repo: Repo, each_head: bool = False) -> "ReviewedHead":
        """One comment is edited from head to head, unless `each_head` is to have its own."""
        subject = work_on(pull).subject
        if each_head:
            subject = subject / "head" / pull.head
        post = repo.posts.listed_comment(Marker(agent, subject), pull.number, pull.created_at)
        if each_head and not post:
            posts = repo.posts.comments(pull.number, pull.created_at)
            post = next((post for post in reversed(posts) if post.marker.agent == agent), None)
        data, body = (post.marker.data, post.item["body"]) if post else ({}, "")
        edited_at = parse_time(post.item["updated_at"]) if post else BEGINNING
        return cls(pull, Marker(agent, subject, data), body, edited_at)

    @property
    def head(self) -> str:
        """Empty if the agent has not commented yet."""
        return self.marker.read(HeadData).head

    @property
    def is_current(self) -> bool:
        return self.head == self.pull.head

    def check_daily_limit(self) -> None:
        if self._count_today >= MOST_A_DAY:
            raise DailyLimit(f"it has had its {MOST_A_DAY} reports for today (UTC)")

    def comment(self, body: str, data: HeadData | None = None, counts: bool = True) -> Comment:
        """The comment about the present head. `data` is what else its marker should hold, and
        `counts` says whether it uses up one of the day's."""
        head, count = self.pull.head, self._count_today + counts
        data = structs.replace(data or HeadData(), head=head, day=today(), count=count)
        basis = Basis(head, self.marker.data)
        return Comment(self.marker.holding(data), self.pull.number, body, basis=basis)

    @property
    def _count_today(self) -> int:
        earlier = self.marker.read(HeadData)
        return earlier.count if earlier.day == today() else 0
