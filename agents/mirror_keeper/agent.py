"""Find the pull requests whose mirrors may lag behind."""

from lib.base.clock import now
from lib.github.records import Pull
from lib.pulls.live import live_pulls, work_on
from lib.repo.repo import Repo
from lib.task.agent import Agent, Search, Work

NAME = "mirror-keeper"


def find(repo: Repo, search: Search) -> list[Work[Pull]]:
    pulls = (
        [repo.threads.open_pull(search.options.only)] if search.options.only else live_pulls(repo)
    )
    if not search.memory.lasts and not search.options.only:
        # Without memory, each pull request would be fetched again at every tick.
        pulls = [pull for pull in pulls if pull.updated_at >= now() - repo.settings.lookback]
    return [work_on(pull) for pull in pulls if not pull.from_fork]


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
