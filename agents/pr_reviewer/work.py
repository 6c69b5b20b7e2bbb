"""Review each new head of a pull request, in one lasting comment and inline."""

from dataclasses import replace

from lib.effects.kinds import Effect
from lib.github.records import Pull
from lib.pulls.heads import ReviewedHead, live_pulls, work_on
from lib.repo.repo import Repo
from lib.task.agent import Agent, Options, Work
from lib.task.task import Task

IF_FIRST = " if first"
"""Ends a version under REVIEW_ON=open, so that a head passed over is not remembered as reviewed."""


def find(repo: Repo, options: Options) -> list[Work[Pull]]:
    if options.only:
        return [work_on(repo.threads.open_pull(options.only))]
    if repo.settings.review_on == "request":
        return []
    condition = IF_FIRST if repo.settings.review_on == "open" else ""
    return [replace(work_on(pull), version=pull.head + condition) for pull in live_pulls(repo)]


def run(work: Work[Pull], repo: Repo, task: Task) -> list[Effect]:
    from agents.pr_reviewer import review

    reviewed = ReviewedHead.read(review.NAME, work.item, repo)
    if reviewed.is_current or (reviewed.earlier and work.version.endswith(IF_FIRST)):
        return []
    reviewed.check_may_post()
    task.admit(stranger=repo.is_from_stranger(work.item))
    return review.of_pull(reviewed, repo, task)


AGENT = Agent(
    "pr-reviewer",
    "Review each new head of the open pull requests.",
    find,
    run,
    picks="pr",
    reads=("pull_requests", "contents"),
    writes=("pull_requests",),
)
