"""The standing issue, and the digests before today's."""

from dataclasses import dataclass
from datetime import date

from agents.health_digest.agent import DIGEST
from lib.base.clock import BEGINNING
from lib.effects.sealing import unsealed
from lib.github.posts import Post
from lib.github.records import Issue
from lib.memory.store import Memory
from lib.repo.repo import Repo


@dataclass(frozen=True)
class StandingIssue:
    issue: Issue | None
    """The oldest open issue that has the digest's label."""
    issues_so_far: int
    previous: Post | None
    """The last digest. It may be on an issue that has since been closed."""


def read_standing(repo: Repo, agent: str) -> StandingIssue:
    labelled = repo.lists.issues(DIGEST.name).back_to(BEGINNING)
    issues = [issue for issue in map(Issue.read, labelled) if not issue.is_pull]
    oldest = sorted((issue for issue in issues if issue.open), key=lambda issue: issue.id)[:1]
    recent = sorted(issues, key=lambda issue: (issue.updated_at, issue.id))[-3:]
    numbers = sorted({issue.number for issue in (*oldest, *recent)})
    comments = [item for number in numbers for item in repo.threads.comments(number)]
    digests = [post for post in repo.posts.ours(comments) if post.marker.agent == agent]
    return StandingIssue(
        oldest[0] if oldest else None, len(issues), digests[-1] if digests else None
    )


def digests_since(memory: Memory, agent: str, first: date) -> str:
    """The last digest of each day, as it was posted. The model's own answer is not used, since it
    may hold items that were dropped."""
    by_day = {
        report.created_at[:10]: unsealed(effect["body"])
        for report in reversed(memory.reports.latest(200, agent))
        for effect in report.effects
        if effect["kind"] == "comment" and report.created_at >= first.isoformat()
    }
    return "\n\n---\n\n".join(reversed(by_day.values()))
