"""Find the pull requests whose mirrors may lag behind."""

from agents.mirror_keeper.choice import why_not_mirrored
from lib.github.records import Pull
from lib.pulls.live import recent_pulls, work_on
from lib.repo.repo import Repo
from lib.task.agent import Agent, Search, Work

NAME = "mirror-keeper"


def find(repo: Repo, search: Search) -> list[Work[Pull]]:
    if search.options.only:
        pull = repo.threads.open_pull(search.options.only)
        return [] if pull.from_fork else [work_on(pull)]
    has_memory = search.memory.lasts
    return [work_on(p) for p in recent_pulls(repo) if not why_not_mirrored(p, repo, has_memory)]


MIRROR_KEEPER = Agent(
    NAME,
    "Keep a document's mirror in step with each pull request.",
    find,
    "agents.mirror_keeper.work:run",
    picks="pr",
    pushes=True,
    reads=(),
    writes=("pull_requests",),
)
