"""What merged pull requests did to their base, for merge, squash and rebase merges alike."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cache

from lib.base.clock import now
from lib.base.errors import Wait
from lib.git.commit import Commit
from lib.github.records import Pull
from lib.repo.repo import Repo

Steps = Sequence[tuple[Commit, Commit]]
"""As `Remote.first_parents` gives them."""
IsFrom = Callable[[Pull, str], bool]
"""Whether the commit with this id came from the pull request."""

_DEPTHS = (8, 512, 2**20)
_LONGEST_LAG = timedelta(minutes=10)
"""Between a merge, and GitHub knowing which pull request its commits came from."""


@dataclass(frozen=True)
class Landing:
    pull: Pull | None
    """None for commits that were pushed straight to the branch."""
    before: Commit
    after: Commit
    """The branch just before, and just after."""

    def revert_command(self) -> str:
        parents = self.after.parents()
        if parents[0] != self.before.sha:
            return f"git revert --no-edit {self.before.sha}..{self.after.sha}"
        return f"git revert --no-edit {'-m 1 ' if parents[1:] else ''}{self.after.sha}"


def landings(steps: Steps, repo: Repo) -> Iterator[Landing]:
    """Group the steps by pull request, newest first. A rebase merge that the steps show only the
    end of is given whole."""
    pull_of = cache(repo.threads.merged_pull)

    def is_from(pull: Pull | None, sha: str) -> bool:
        other = pull_of(sha)
        return (other and other.number) == (pull and pull.number)

    while steps:
        after = steps[0][0]
        if pull := pull_of(after.sha):
            size = _size(steps, pull, is_from)
        else:  # a pull request can lie between two direct pushes, so none of these is skipped
            size = next((n for n, s in enumerate(steps) if pull_of(s[0].sha)), len(steps))
        before, steps = steps[size - 1][1], steps[size:]
        if pull and not steps and not after.parents()[1:]:
            before = _start(after, pull, is_from, repo) or before
        yield Landing(pull, before, after)


def landing_of(pull: Pull, repo: Repo) -> Landing | None:
    """None if the commits of this merged pull request cannot be told from those of others, as when
    someone merged it by hand along with other work."""
    if not pull.merge_sha or not (steps := repo.remote.first_parents(pull.merge_sha, "", 1)):
        return None
    after, before = steps[0]
    if merged_in := after.parents()[1:]:
        return Landing(pull, before, after) if merged_in == [pull.head] else None
    pulls_of = cache(repo.threads.merged_pulls_of)

    def is_from(pull: Pull, sha: str) -> bool:
        return any(each.number == pull.number for each in pulls_of(sha))

    # Without this, a rebase merge would pass for a squash of its last commit.
    if not is_from(pull, after.sha):
        if pull.merged_at and now() - pull.merged_at < _LONGEST_LAG:
            raise Wait(f"GitHub does not yet list the commits that #{pull.number} merged")
        return None
    before = _start(after, pull, is_from, repo) or before
    return None if after.has_merges_since(before) else Landing(pull, before, after)


def _start(last: Commit, pull: Pull, is_from: IsFrom, repo: Repo) -> Commit | None:
    """Where the branch was before all of the pull request's commits that lead up to `last`."""
    for depth in _DEPTHS:
        steps = repo.remote.first_parents(last.sha, "", depth)
        if (size := _size(steps, pull, is_from)) < depth:
            break
    return steps[size - 1][1] if steps else None


def _size(steps: Steps, pull: Pull, is_from: IsFrom) -> int:
    """How many steps are the pull request's, given that the first is. They come in one piece, and
    each question costs a request, so we search for the end in growing strides."""
    known, stride = 0, 1
    while stride < len(steps) and is_from(pull, steps[stride][0].sha):
        known, stride = stride, stride * 2
    end = min(stride, len(steps))
    return bisect_left(steps, True, known + 1, end, key=lambda s: not is_from(pull, s[0].sha))
