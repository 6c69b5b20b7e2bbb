"""Whether someone has said `stop`. Work that is under way looks for the word itself."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from lib.base.clock import BEGINNING
from lib.github.records import Issue, Json, Pull, Remark
from lib.repo.descriptions import mention_in_description
from lib.repo.repo import Repo
from lib.repo.request import name_pattern, read_request


def command_in(body: str, repo: Repo) -> str | None:
    """The command that a comment gives us. Empty for a question, and None if it does not name
    us."""
    name = name_pattern(repo.mention_names)
    request = read_request(body, name) if name.search(body) else None
    return request.command if request else None


def says_stop(posts: Iterable[Json], since: datetime, after: int, repo: Repo) -> bool:
    """Whether a trusted person said `stop` from `since` on, in a comment or a review. GitHub's
    times are whole seconds, so the conversation's comments up to the id `after` are left out."""
    recent = (
        remark
        for remark in _remarks(posts, repo)
        if remark.created_at >= since and not 0 < remark.comment_id <= after
    )
    return _latest_command(recent, repo, "stop") is not None


def description_says_stop(thread: Issue | Pull, since: datetime, repo: Repo) -> bool:
    """Whether a trusted person put `stop` in the description from `since` on."""
    if command_in(thread.body, repo) != "stop":
        return False
    said = mention_in_description(thread, repo)
    return said is not None and said.time >= since and command_in(said.body, repo) == "stop"


def reviews_are_paused(conversation: list[Json], pull: Pull, repo: Repo) -> bool:
    """Whether the latest of trusted people's `stop` and `review` commands is `stop`. The
    conversation must be oldest first."""
    if remark := _latest_command(_remarks(conversation, repo), repo, "stop", "review"):
        later = remark.created_at + timedelta(seconds=1)
        return command_in(remark.body, repo) == "stop" or description_says_stop(pull, later, repo)
    return description_says_stop(pull, BEGINNING, repo)


def latest_review_request(conversation: list[Json], repo: Repo) -> int:
    """The id of the latest comment in which a trusted person says `review`, or 0."""
    remark = _latest_command(_remarks(conversation, repo), repo, "review")
    return remark.id if remark else 0


def _latest_command(remarks: Iterable[Remark], repo: Repo, *commands: str) -> Remark | None:
    """The last of the remarks in which a trusted person gives one of these commands."""
    given = [remark for remark in remarks if command_in(remark.body, repo) in commands]
    trusts = repo.trust_among(remark.author for remark in given)
    return next((remark for remark in reversed(given) if trusts(remark.author)), None)


def _remarks(posts: Iterable[Json], repo: Repo) -> list[Remark]:
    """Other people's posts, without a review that is still a draft."""
    published = (item for item in posts if item.get("state") != "PENDING")
    return [Remark.read(item) for item in published if not repo.posts.ours([item])]
