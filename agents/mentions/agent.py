"""Find the comments that name us."""

from datetime import timedelta

from lib.base.errors import Off
from lib.base.subject import Kind, Subject
from lib.github.records import Remark
from lib.repo.repo import Repo
from lib.repo.request import name_pattern
from lib.task.agent import Agent, Search, Work

NAME = "mentions"
LONGEST_WAIT = timedelta(days=1)


def find(repo: Repo, search: Search) -> list[Work[Remark]]:
    if not repo.mention_names:
        raise Off("a token has no name of its own to be called by; set MENTION_NAME")
    name, oldest = name_pattern(repo.mention_names), repo.settings.ignore_before
    items = repo.remarks_since(search.since(repo.settings.mentions_lookback, LONGEST_WAIT))
    named = [item for item in items if name.search(item.get("body") or "")]
    remarks = [Remark.read(item) for item in named if not repo.posts.ours([item])]
    return [
        Work(Subject.of(Kind.COMMENT, remark.id), remark.version, remark, time=remark.updated_at)
        for remark in sorted(remarks, key=lambda remark: (remark.created_at, remark.id))
        if not oldest or remark.created_at >= oldest
    ]


MENTIONS = Agent(
    NAME,
    "Answer trusted people who name the App in a comment.",
    find,
    "agents.mentions.work:run",
    reads=("issues",),
    may_write=("issues", "pull_requests"),
    catches_up=True,
)
