"""Find the pull requests whose mirrors may lag behind."""

from dataclasses import replace

from agents.mirror_keeper.choice import open_mirror_of, why_not_mirrored
from lib.github.records import Pull
from lib.pulls.live import recent_pulls, work_on
from lib.repo.repo import Repo
from lib.task.agent import Agent, Search, Work

NAME = "mirror-keeper"
AS_A_DRAFT = "draft "


def find(repo: Repo, search: Search) -> list[Work[Pull]]:
    if search.options.only:
        pull = repo.threads.open_pull(search.options.only)
        return [] if pull.from_fork else [work_on(pull)]
    pulls, has_memory = recent_pulls(repo), search.memory.lasts
    works = [work_on(pull) for pull in pulls if not why_not_mirrored(pull, repo, has_memory)]
    # A draft gets no mirror, but its branch can be rewritten beneath the one that it already has.
    drafts = (pull for pull in pulls if pull.draft and open_mirror_of(pull, pulls, repo))
    return works + [replace(work_on(pull), version=AS_A_DRAFT + pull.head) for pull in drafts]


MIRROR_KEEPER = Agent(
    NAME,
    "Update the translation, or other mirror, of a document that a pull request changes.",
    find,
    "agents.mirror_keeper.work:run",
    picks="pr",
    pushes=True,
    reads=(),
    writes=("pull_requests",),
)
