"""The standing issue, and the digests before today's."""

from dataclasses import dataclass
from datetime import date

from lib.base.clock import BEGINNING
from lib.effects.kinds import unsealed
from lib.effects.labels import DIGEST
from lib.github.posts import Post
from lib.github.records import Json
from lib.memory.store import Memory
from lib.repo.repo import Repo


@dataclass(frozen=True)
class StandingIssue:
    issue: Json | None
    """The oldest open one with the label."""
    issues_so_far: int
    previous: Post | None
    """It may be on an issue that has since been closed."""


def read_standing(repo: Repo, agent: str) -> StandingIssue:
    labelled = repo.lists.issues(DIGEST.name).back_to(BEGINNING)
    issues = [item for item in labelled if "pull_request" not in item]
    oldest = sorted((i for i in issues if i["state"] == "open"), key=lambda i: i["id"])[:1]
    recent = sorted(issues, key=lambda issue: (issue["updated_at"], issue["id"]))[-3:]
    numbers = sorted({issue["number"] for issue in (*oldest, *recent)})
    comments = [item for number in numbers for item in repo.threads.comments(number)]
    digests = [post for post in repo.posts.ours(comments) if post.marker.agent == agent]
    return StandingIssue(
        oldest[0] if oldest else None, len(issues), digests[-1] if digests else None
    )


def digests_since(memory: Memory, agent: str, first: date) -> str:
    """Each day's last, as it was posted: the model's own answer may hold what was dropped."""
    by_day = {
        report.created_at[:10]: unsealed(effect["body"])
        for report in reversed(memory.reports.latest(200, agent))
        for effect in report.effects
        if effect["kind"] == "comment" and report.created_at >= first.isoformat()
    }
    return "\n\n---\n\n".join(reversed(by_day.values()))
