"""Find the pull requests that have a head to review."""

from dataclasses import replace

from lib.github.records import Pull
from lib.pulls.live import live_pulls, work_on
from lib.repo.repo import Repo
from lib.task.agent import Agent, Search, Work

NAME = "pr-reviewer"
IF_FIRST = " if first"
"""Ends a version under REVIEW_ON=open, so that a head passed over is not remembered as reviewed."""


def find(repo: Repo, search: Search) -> list[Work[Pull]]:
    if search.options.only:
        return [work_on(repo.threads.open_pull(search.options.only))]
    if repo.config.review.when == "request":
        return []
    condition = IF_FIRST if repo.config.review.when == "open" else ""
    return [replace(work_on(pull), version=pull.head + condition) for pull in live_pulls(repo)]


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
