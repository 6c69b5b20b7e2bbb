"""Find the pull requests that update dependencies."""

from agents.flake_annotator.choice import why_no_update
from lib.github.records import Pull
from lib.pulls.live import recent_pulls, work_on
from lib.repo.repo import Repo
from lib.task.agent import Agent, Search, Work

NAME = "flake-annotator"


def find(repo: Repo, search: Search) -> list[Work[Pull]]:
    if search.options.only:
        return [work_on(repo.threads.open_pull(search.options.only))]
    return [work_on(pull) for pull in recent_pulls(repo) if not why_no_update(pull, repo)]


FLAKE_ANNOTATOR = Agent(
    NAME,
    "Comment on the risk of each dependency update.",
    find,
    "agents.flake_annotator.work:run",
    alias="update-annotator",
    picks="pr",
    reads=("pull_requests", "contents"),
    writes=("pull_requests",),
    replay_check="agents.flake_annotator.work:replay_check",
)
