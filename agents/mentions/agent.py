"""Find what people say to us: by name, under our findings, and on our own pull requests."""

import re
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from agents.mentions.summaries import is_from_a_person, review_summaries
from agents.pr_reviewer.agent import PR_REVIEWER
from lib.base.clock import CLOCK_SLACK, now, parse_time, stamp
from lib.base.errors import Off
from lib.base.subject import Kind, Subject
from lib.github.posts import Post
from lib.github.records import Json, Remark, api_path, thread_number
from lib.memory.subjects import SubjectRecord
from lib.repo.repo import Repo
from lib.repo.request import name_pattern
from lib.repo.stops import command_in
from lib.task.agent import (
    FIXES_LANE,
    IS_IN_PULL,
    LONGEST_WAIT_FOR_A_REPLY,
    Agent,
    Search,
    Urgency,
    Work,
    thread_lane,
)

NAME = "mentions"
LONGEST_WAIT = LONGEST_WAIT_FOR_A_REPLY
_NO_NAME = "a token has no name of its own to be called by; set MENTION_NAME"
_MAY_FIX = ("try a fix", "retry")
_LISTENING = Subject("listening/2")
"""Its version in memory is the time since which we hear more than comments that name us. The
number goes up with each release that hears more."""


@dataclass(frozen=True)
class Heard:
    remark: Remark
    new_since: datetime
    """A description, a review or a reply without our name is answered only if it is this new."""
    may_be_on_ours: bool = False
    """False if its thread is known not to be a pull request of ours."""
    outside_a_tick: bool = False
    """It was heard by an agent's own command, so there may be no tick at all."""


def find(repo: Repo, search: Search) -> list[Work[Heard]]:
    if not repo.mention_names and not repo.may("pull_requests", "read"):
        raise Off(_NO_NAME)
    if not repo.mention_names and search.options.by_name:
        heard_in = "replies to findings and posts on the agents' pull requests"
        search.log.info(f"only {heard_in} are answered, since {_NO_NAME}")
    name, oldest = name_pattern(repo.mention_names), repo.settings.ignore_before
    since = search.since(repo.settings.mentions_lookback, LONGEST_WAIT)
    new_since = _new_since(since, search)
    comments = repo.remarks_since(since)
    may_have_pulls = repo.may("contents", "write") and repo.may("pull_requests", "read")
    changed = _changed_threads(since, repo, search) if repo.mention_names or may_have_pulls else []
    own = [post.item for post in repo.posts.ours(changed) if "pull_request" in post.item]
    on_ours = {item["number"] for item in own}
    posts = [*comments, *changed, *review_summaries(changed, on_ours, new_since, repo, search)]
    if may_have_pulls:
        on_ours |= _unlisted_pulls(comments, changed, new_since, search)
    heard = [
        item
        for item in posts
        if name.search(item.get("body") or "")
        or (thread_number(item) in on_ours and is_from_a_person(item, new_since))
    ]
    items = (*_replies_to_findings(comments, new_since, repo), *heard)
    by_path = {api_path(item): item for item in items if not repo.posts.ours([item])}
    remarks = [Remark.read(item) for item in (*by_path.values(), *own)]
    known = search.memory.recall([remark.subject for remark in remarks])
    for review in (each for each in remarks if each.subject.is_a(Kind.REVIEW)):
        if review.subject not in known:
            search.memory.drafts.keep(IS_IN_PULL + review.subject, {"number": review.number})
    return [
        _work_on(
            Heard(
                remark,
                heard_since(known.get(remark.subject), new_since),
                remark.number in on_ours,
                search.options.by_name,
            ),
            repo,
        )
        for remark in sorted(set(remarks), key=lambda remark: (remark.created_at, remark.id))
        if not oldest or remark.created_at >= oldest or remark.subject.is_a(Kind.DESCRIPTION)
    ]


def hearing_commands(agent: Agent[Any]) -> Agent[Any]:
    """The same agent, which also hears the commands of a repository's own agents, wherever
    `mentions` would hear one of ours."""

    def commands(repo: Repo, search: Search, has_work: bool) -> list[Work[Heard]]:
        names = repo.config.commands
        if not names or not repo.mention_names or search.options.is_one_off:
            return []
        return [
            replace(
                work,
                subject=work.subject / name,
                lanes=[*work.lanes, name],
                run="agents.mentions.custom_commands:run",
                whose=name,
            )
            for work in find(repo, search)
            if (name := names.get(command_in(work.item.remark.body, repo) or ""))
        ]

    return replace(agent, finds_more=commands)


def heard_since(record: SubjectRecord | None, new_since: datetime) -> datetime:
    """What was new when it began to wait still counts as new."""
    waiting = record.waiting if record else None
    return min(new_since, waiting.since - LONGEST_WAIT) if waiting else new_since


def finding_id(post: Post) -> str:
    """The id of the finding that an inline comment of ours reports. Empty for any other post."""
    found = re.fullmatch(r"pull/[0-9]+/finding/([^/]+)", post.marker.subject)
    return found[1] if found and post.marker.agent == PR_REVIEWER.name else ""


def _work_on(heard: Heard, repo: Repo) -> Work[Heard]:
    remark = heard.remark
    may_fix = command_in(remark.body, repo) in _MAY_FIX
    return Work(
        remark.subject,
        remark.version,
        heard,
        time=remark.updated_at,
        urgency=Urgency.ASKED,
        starts_at_once=True,
        lanes=[thread_lane(remark.number), *([FIXES_LANE] if may_fix else [])],
    )


def _new_since(since: datetime, search: Search) -> datetime:
    """An earlier release passed over descriptions, reviews and replies without our name. Those from
    before its last tick stay unanswered."""
    memory, settings = search.memory, search.settings
    if known := memory.recall([_LISTENING]).get(_LISTENING):
        return max(parse_time(known.version), settings.oldest_work(LONGEST_WAIT))
    start = max(memory.horizon() or since, now() - settings.mentions_lookback, since)
    memory.settle(_LISTENING, stamp(start))
    return start.replace(microsecond=0)


def _changed_threads(since: datetime, repo: Repo, search: Search) -> list[Json]:
    """We turn no page for changes that memory knows we have dealt with."""
    horizon = search.memory.horizon()
    return repo.lists.changed_since(since).back_to(horizon - CLOCK_SLACK if horizon else since)


def _unlisted_pulls(
    comments: list[Json], changed: list[Json], since: datetime, search: Search
) -> set[int]:
    """The pull requests with a new or edited comment that the list of changes does not show."""
    since = max(since, search.memory.horizon() or since)
    recent = (item for item in comments if is_from_a_person(item, since))
    numbers = {thread_number(item) for item in recent if "/pull/" in item["html_url"]}
    return numbers - {item["number"] for item in changed}


def _replies_to_findings(comments: list[Json], since: datetime, repo: Repo) -> list[Json]:
    """The list may not reach back to the first comment of a thread. Such a reply is kept, and its
    thread is read later."""
    listed = {item["id"]: item for item in repo.lists.inline_comments.items}
    return [
        item
        for item in comments
        if (root := item.get("in_reply_to_id")) and parse_time(item["created_at"]) >= since
        if root not in listed or any(map(finding_id, repo.posts.ours([listed[root]])))
    ]


MENTIONS = Agent(
    NAME,
    "Answer trusted people who name the App, reply to a finding or write on its pull requests.",
    find,
    "agents.mentions.work:run",
    reads=("issues",),
    may_write=("issues", "pull_requests"),
    catches_up=True,
)
