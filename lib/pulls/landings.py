"""What merged pull requests did to their base, for merge, squash and rebase merges alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from lib.git.commit import Commit
from lib.github.records import Pull
from lib.repo.repo import Repo


@dataclass(frozen=True)
class Landing:
    pull: Pull | None
    """None for commits that were pushed straight to the branch."""
    before: Commit
    after: Commit
    """The branch just before, and just after."""


def landings(steps: Sequence[tuple[Commit, Commit]], repo: Repo) -> Iterator[Landing]:
    """Group the steps of `Remote.first_parents` by pull request. Each step costs a request."""
    found = ((repo.threads.merged_pull(commit.sha), commit, parent) for commit, parent in steps)
    for _, group in groupby(found, key=lambda step: step[0] and step[0].number):
        pulls, commits, parents = zip(*group, strict=True)
        yield Landing(pulls[0], parents[-1], commits[0])
