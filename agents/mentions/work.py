"""Reply once to each comment in which a trusted person names us."""

from dataclasses import replace
from datetime import timedelta

from lib.base.clock import today
from lib.base.errors import Off, Wait
from lib.effects.kinds import Comment, Effect
from lib.github.records import Remark
from lib.repo.repo import Repo
from lib.repo.request import NAME, name_pattern, read_request
from lib.task.agent import Agent, Options, Work
from lib.task.task import Task

LONGEST_WAIT = timedelta(days=1)
MOST_A_DAY = 30
"""Replies in one thread: two programs under people's tokens could answer each other for ever."""


def find(repo: Repo, options: Options) -> list[Work[Remark]]:
    if not repo.mention_names:
        raise Off("a token has no name of its own to be called by; set MENTION_NAME")
    name, oldest = name_pattern(repo.mention_names), repo.settings.ignore_before
    items = repo.remarks_since(repo.catch_up(repo.settings.mentions_lookback, LONGEST_WAIT))
    named = [item for item in items if name.search(item.get("body") or "")]
    remarks = [Remark.read(item) for item in named if not repo.posts.ours([item])]
    return [
        Work(f"comment/{remark.id}", remark.version, remark, time=remark.updated_at)
        for remark in sorted(remarks, key=lambda remark: (remark.created_at, remark.id))
        if not oldest or remark.created_at >= oldest
    ]


def run(work: Work[Remark], repo: Repo, task: Task) -> list[Effect]:
    from agents.mentions import changes
    from agents.mentions.commands import COMMANDS
    from agents.mentions.mention import Mention
    from lib.editing.attempt import CHARGED, RETURNED

    asked = work.item
    if not repo.trusts(asked.author):
        return []
    if not (request := read_request(asked.body, name_pattern(repo.mention_names))):
        return []
    replies = [post for post in repo.posts.replies_near(asked) if post.marker.agent == NAME]
    earlier = next((post for post in replies if post.marker.subject == work.subject), None)
    if earlier and earlier.marker.data.get("state") not in (CHARGED, RETURNED):
        return []
    if sum(post.item["created_at"].startswith(today()) for post in replies) >= MOST_A_DAY:
        raise Wait(f"its thread has had its {MOST_A_DAY} replies for today (UTC)")
    issue = repo.threads.issue(asked.number)
    if issue.get("locked"):
        raise Wait("its conversation is locked; unlock it to get a reply")
    kind = "pull_requests" if "pull_request" in issue else "issues"
    task.admit(needs_model=False, writes=[kind])
    mention = Mention(asked, request, issue, repo, task)
    if earlier and earlier.marker.data["state"] == CHARGED:
        return [changes.note_of(mention).died(task, earlier)]
    effects = COMMANDS[request.command](mention)
    if earlier:  # it promises an attempt, so whatever is said now takes its place
        return [replace(e, is_report=True) if isinstance(e, Comment) else e for e in effects]
    return effects


AGENT = Agent(
    NAME,
    "Answer trusted people who name the App in a comment.",
    find,
    run,
    reads=("issues",),
    may_write=("issues", "pull_requests"),
    catches_up=True,
)
