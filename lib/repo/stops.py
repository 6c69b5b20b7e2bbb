"""Whether someone has said `stop`. Work that is under way looks for the word itself."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

from lib.base.clock import BEGINNING
from lib.base.subject import Kind
from lib.github.marker import MarkerData
from lib.github.records import Issue, Json, Pull, Remark
from lib.repo.descriptions import added_to_ours, mention_in_description
from lib.repo.repo import Repo
from lib.repo.request import is_bare_stop, name_pattern, read_request
from lib.slack.records import time_of


class SlackCommandData(MarkerData, frozen=True, kw_only=True):
    """In the marker of our reply to a command that was given in Slack."""

    slack_ts: str = ""
    """The id of the member's message, which is also its time."""
    slack_command: str = ""


def command_in(body: str, repo: Repo) -> str | None:
    """The command that a comment gives us. Empty for a question, and None if it does not name
    us."""
    name = name_pattern(repo.mention_names)
    request = read_request(body, name, repo.config.commands) if name.search(body) else None
    return request.command if request else None


def says_stop(posts: Iterable[Json], since: datetime, after: int, repo: Repo) -> bool:
    """Whether a trusted person said `stop` from `since` on, in a comment or a review. GitHub's
    times are whole seconds, so the conversation's comments up to the id `after` are left out."""
    posts = list(posts)
    if _was_stopped_from_slack(posts, since, after, repo):
        return True
    for remark in _given(_remarks(posts, repo), repo, "stop"):
        is_new = remark.created_at >= since and not 0 < remark.comment_id <= after
        is_edited = remark.updated_at > max(since, remark.created_at)
        if is_new or (is_edited and _is_on_our_pull(remark, repo)):
            return True
    return False


def description_says_stop(thread: Issue | Pull, since: datetime, repo: Repo) -> bool:
    """Whether a trusted person put `stop` in the description from `since` on."""
    if is_our_pull(thread, repo):
        if not re.search("stop|pause", thread.body, re.IGNORECASE):
            return False
        added = (each.body for each in added_to_ours(thread, repo).values() if each.time >= since)
        return any(command_in(text, repo) == "stop" or is_bare_stop(text) for text in added)
    if command_in(thread.body, repo) != "stop":
        return False
    said = mention_in_description(thread, repo)
    return said is not None and said.time >= since and command_in(said.body, repo) == "stop"


def is_our_pull(thread: Issue | Pull, repo: Repo) -> bool:
    return (isinstance(thread, Pull) or thread.is_pull) and bool(repo.posts.marker_of(thread))


def reviews_are_paused(conversation: list[Json], pull: Pull, repo: Repo) -> bool:
    """Whether the latest of trusted people's `stop` and `review` commands is `stop`. The
    conversation must be oldest first."""
    if not repo.mention_names:  # nobody could say `review` to end the pause
        return False
    if remark := next(_given(_remarks(conversation, repo), repo, "stop", "review"), None):
        later = remark.created_at + timedelta(seconds=1)
        return _command_of(remark, repo) == "stop" or description_says_stop(pull, later, repo)
    return description_says_stop(pull, BEGINNING, repo)


def latest_review_request(conversation: list[Json], repo: Repo) -> int:
    """The id of the latest comment in which a trusted person says `review`, or 0."""
    remark = next(_given(_remarks(conversation, repo), repo, "review"), None)
    return remark.id if remark else 0


def _was_stopped_from_slack(posts: list[Json], since: datetime, after: int, repo: Repo) -> bool:
    """Whether the latest command that we have obeyed from Slack is `stop`. Only our own marker
    says so, never a comment's words, and it counts from the time at which the member spoke."""
    records = (p for p in repo.posts.ours(posts) if p.marker.subject.is_a(Kind.SLACK))
    given = [(post.marker.read(SlackCommandData), post.id) for post in records]
    if not (given := [(data, number) for data, number in given if data.slack_ts]):
        return False
    last, number = max(given, key=lambda each: each[0].slack_ts)
    return last.slack_command == "stop" and number > after and time_of(last.slack_ts) >= since


def _given(remarks: Iterable[Remark], repo: Repo, *commands: str) -> Iterator[Remark]:
    """The remarks in which a trusted person gives one of these commands, the last first. Only on
    our own pull request does `stop` count without our name."""
    given = [remark for remark in remarks if _command_of(remark, repo) in commands]
    trusts = repo.trust_among(remark.author for remark in given)
    for remark in reversed(given):
        if trusts(remark.author) and (
            command_in(remark.body, repo) or _is_on_our_pull(remark, repo)
        ):
            yield remark


def _command_of(remark: Remark, repo: Repo) -> str:
    return command_in(remark.body, repo) or ("stop" if is_bare_stop(remark.body) else "")


def _is_on_our_pull(remark: Remark, repo: Repo) -> bool:
    return is_our_pull(repo.threads.thread(remark.number), repo)


def _remarks(posts: Iterable[Json], repo: Repo) -> list[Remark]:
    """Other people's posts, without a review that is still a draft."""
    published = (item for item in posts if item.get("state") != "PENDING")
    return [Remark.read(item) for item in published if not repo.posts.ours([item])]
