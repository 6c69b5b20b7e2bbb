"""What can put a review out of date while its pull request's head stays the same."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

from lib.github.pushes import pushes_to
from lib.github.records import Pull
from lib.memory.drafts import Drafts
from lib.pulls.live import recent_pulls
from lib.repo.repo import Repo

_MOST_TWINS = 100
"""If more pull requests than this share a head, their numbers are hashed once for all of them."""


@dataclass(frozen=True)
class Surroundings:
    """This comes from the list of open pull requests, and one request for each of their bases."""

    base_tip: str
    """While this stays the same, we take it that the merge base does too."""
    settings: str
    """It changes with whatever else decides what the comment and the check run say."""

    @classmethod
    def of(cls, pull: Pull, repo: Repo, drafts: Drafts) -> "Surroundings":
        return cls.among(recent_pulls(repo), repo, drafts)(pull)

    @classmethod
    def among(
        cls, open_pulls: Sequence[Pull], repo: Repo, drafts: Drafts
    ) -> Callable[[Pull], "Surroundings"]:
        """Return `of` for any number of pull requests. It goes through the list only once."""
        by_branch: dict[str, list[Pull]] = {}
        by_head: dict[str, list[int]] = {}
        for other in open_pulls:
            by_head.setdefault(other.head, []).append(other.number)
            if not other.from_fork:
                by_branch.setdefault(other.branch, []).append(other)
        crowds = {
            head: [short_hash(*sorted(numbers))]
            for head, numbers in by_head.items()
            if len(numbers) > _MOST_TWINS
        }

        last_rewrite = cache(lambda branch: _last_rewrite(branch, repo, drafts))

        def of(pull: Pull) -> "Surroundings":
            # GitHub's `base.sha` lags. In a stack, the pull request below says where the base is.
            is_stacked = pull.base_branch != repo.info.default_branch
            bases = by_branch.get(pull.base_branch, ()) if is_stacked else ()
            below = (other.head for other in bases if other.number != pull.number)
            config, has_checks = repo.config.review, repo.may_run_checks()
            # A check belongs to a commit, so one pull request can hold back another with its head.
            others = (number for number in by_head.get(pull.head, ()) if number != pull.number)
            twins = (
                (crowds[pull.head] if pull.head in crowds else sorted(others)) if has_checks else []
            )
            settings = config.skip.paths, config.min_severity, config.block, has_checks
            base_tip = next(below, "") or pull.base_sha + last_rewrite(pull.base_branch)
            return cls(base_tip, short_hash(*settings, *twins))

        return of


def _last_rewrite(branch: str, repo: Repo, drafts: Drafts) -> str:
    """The commit of the branch's latest force-push, if it has had one. A force-push puts the lost
    commits into the diff of each pull request that was built on them, and changes nothing else that
    GitHub lists of those. Memory has the answer until the next push to the repository."""
    name = f"last force-push to {short_hash(branch)}"
    if (kept := drafts.read(name)) and repo.last_push and kept["as_of"] == repo.last_push:
        return str(kept["commit"])
    forced = pushes_to(repo.client, repo.name, branch, forced=True)
    commit = forced[0].after if forced else ""
    drafts.keep(name, {"as_of": repo.last_push, "commit": commit})
    return commit


def short_hash(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:8]
