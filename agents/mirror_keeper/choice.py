"""Which pull requests have their mirrors looked at. An idle tick imports this module."""

from collections.abc import Iterable

from lib.base.clock import now
from lib.github.records import Pull
from lib.pulls.live import why_not_live
from lib.repo.repo import Repo


def why_not_mirrored(pull: Pull, repo: Repo, has_memory: bool) -> str:
    """Empty if a tick takes it up."""
    if why := "it comes from a fork" if pull.from_fork else why_not_live(pull, repo):
        return why
    # Without memory, each pull request would be fetched again at every tick.
    if not has_memory and pull.updated_at < now() - repo.settings.lookback:
        return "there is no memory, and it has not changed within LOOKBACK_HOURS"
    return ""


def branch_for(pull: Pull) -> str:
    return f"agents/mirror-{pull.number}"


def open_mirror_of(pull: Pull, pulls: Iterable[Pull], repo: Repo) -> Pull | None:
    """Our latest pull request into this one's branch, if it is among `pulls`."""
    named = (p for p in pulls if f"{p.branch}-".startswith(f"{branch_for(pull)}-"))
    return max(filter(repo.posts.marker_of, named), key=lambda each: each.number, default=None)
