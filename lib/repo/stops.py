"""Whether someone has said `stop`. Work that is under way looks for the word itself."""

from collections.abc import Iterable
from datetime import datetime

from lib.github.records import Json, Pull, Remark, author
from lib.repo.repo import Repo
from lib.repo.request import name_pattern, read_request


def command_in(body: str, repo: Repo) -> str | None:
    """The command that a comment gives us. Empty for a question, and None if it does not name
    us."""
    if not repo.mention_names:
        return None
    name = name_pattern(repo.mention_names)
    request = read_request(body, name) if name.search(body) else None
    return request.command if request else None


def says_stop(comments: Iterable[Json], since: datetime, after: int, repo: Repo) -> bool:
    """Whether a trusted person said `stop` from `since` on. GitHub's times are whole seconds, so
    comments up to the id `after` are left out too."""
    remarks = (Remark.read(item) for item in comments if not repo.posts.ours([item]))
    return any(
        command_in(remark.body, repo) == "stop" and repo.trusts(remark.author)
        for remark in remarks
        if remark.created_at >= since and remark.id > after
    )


def reviews_are_paused(conversation: list[Json], pull: Pull, repo: Repo) -> bool:
    """Whether the latest of trusted people's `stop` and `review` commands is `stop`. The
    conversation is oldest first, and the description comes before it."""
    theirs = [
        (author(item), item.get("body")) for item in conversation if not repo.posts.ours([item])
    ]
    for login, body in reversed([(pull.author, pull.body), *theirs]):
        if (command := command_in(body or "", repo)) in ("stop", "review") and repo.trusts(login):
            return command == "stop"
    return False
