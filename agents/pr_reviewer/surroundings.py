"""What can put a review out of date while its pull request's head stays the same."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from lib.github.records import Pull
from lib.repo.repo import Repo


@dataclass(frozen=True)
class Surroundings:
    """All of this comes from the list of open pull requests, so it costs no request."""

    base_tip: str
    """While this stays the same, we take it that the merge base does too."""
    settings: str
    """It changes with whatever else decides what the comment and the check run say."""

    @classmethod
    def of(cls, pull: Pull, open_pulls: Sequence[Pull], repo: Repo) -> Self:
        others = [other for other in open_pulls if other.number != pull.number]
        # GitHub's `base.sha` lags. In a stack, the pull request below tells us where the base is.
        is_stacked = pull.base_branch != repo.info.default_branch
        below = [o.head for o in others if o.branch == pull.base_branch and not o.from_fork]
        config, has_checks = repo.config.review, repo.may_run_checks()
        # A check belongs to a commit, so one pull request can hold back another with its head.
        twins = sorted(other.number for other in others if has_checks and other.head == pull.head)
        return cls(
            below[0] if is_stacked and below else pull.base_sha,
            short_hash(config.skip.paths, config.min_severity, config.block, has_checks, *twins),
        )


def short_hash(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:8]
