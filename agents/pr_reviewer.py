"""Review each new head of a pull request, in one lasting comment and inline."""

from dataclasses import replace

from lib.changes.heads import Followed, live_pulls, work_on
from lib.github.records import Pull
from lib.harness.agent import Agent, Options, Work
from lib.harness.desk import Desk
from lib.harness.repo import Repo
from lib.publishing.effects import Effect

IF_FIRST = " if first"
"""Ends a version under REVIEW_ON=open, so that a head passed over is not remembered as reviewed."""


def find(repo: Repo, options: Options) -> list[Work[Pull]]:
    if options.only:
        return [work_on(repo.threads.open_pull(options.only))]
    if repo.settings.review_on == "request":
        return []
    condition = IF_FIRST if repo.settings.review_on == "open" else ""
    return [replace(work_on(pull), version=pull.head + condition) for pull in live_pulls(repo)]


def run(work: Work[Pull], repo: Repo, desk: Desk) -> list[Effect]:
    from lib.changes import review

    followed = Followed.read(review.NAME, work.item, repo)
    if followed.is_current or (followed.earlier and work.version.endswith(IF_FIRST)):
        return []
    followed.check_may_post()
    desk.admit(stranger=repo.is_from_stranger(work.item))
    return review.of_pull(followed, repo, desk)


AGENT = Agent(
    "pr-reviewer",
    "Review each new head of the open pull requests.",
    find,
    run,
    picks="pr",
    reads=("pull_requests", "contents"),
    writes=("pull_requests",),
)
