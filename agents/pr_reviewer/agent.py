"""Find the pull requests that have a head to review."""

import hashlib
from dataclasses import replace

from lib.config.repository import ReviewConfig
from lib.github.records import Pull
from lib.memory.store import SubjectRecord
from lib.pulls.live import live_pulls, work_on
from lib.repo.repo import Repo
from lib.task.agent import Agent, Search, Work

NAME = "pr-reviewer"
IF_FIRST = " if first"
"""Ends a version under `when: open`, so that a head passed over is not remembered as reviewed."""


def find(repo: Repo, search: Search) -> list[Work[Pull]]:
    if search.options.only:
        return [work_on(repo.threads.open_pull(search.options.only))]
    config = repo.config.review
    if config.when == "request":
        return []
    pulls = [pull for pull in live_pulls(repo) if not config.skip.covers(pull.author, pull.labels)]
    # What memory has settled under other settings is looked at again.
    ending = skip_hash(config) + (IF_FIRST if config.when == "open" else "")
    works = [work_on(pull) for pull in pulls]
    known = search.memory.recall([work.subject for work in works])
    return [replace(w, version=_version(w.item.head, ending, known.get(w.subject))) for w in works]


def skip_hash(config: ReviewConfig) -> str:
    """It changes with `review.skip.paths`, and is empty without them."""
    paths = "\n".join(config.skip.paths)
    return paths and hashlib.sha256(paths.encode()).hexdigest()[:8]


def _version(head: str, ending: str, known: SubjectRecord | None) -> str:
    """A review that is paid for and not yet posted keeps its version, or it would be dropped."""
    if known and known.effects is not None and known.version.startswith(head):
        return known.version
    return head + ending


PR_REVIEWER = Agent(
    NAME,
    "Review each new head of the open pull requests.",
    find,
    "agents.pr_reviewer.work:run",
    replay_check="agents.pr_reviewer.review:replay_check",
    picks="pr",
    reads=("pull_requests", "contents"),
    writes=("pull_requests",),
)
