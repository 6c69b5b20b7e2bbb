"""The pull requests that a repository's own agents have opened."""

from collections.abc import Iterator
from dataclasses import replace

from lib.base.clock import BEGINNING
from lib.base.subject import Kind, Subject
from lib.editing.states import AttemptData
from lib.github.records import Issue, Pull
from lib.pulls.live import recent_pulls, work_on_followed
from lib.repo.repo import Repo
from lib.task.agent import Search, Urgency, Work

BRANCH = "agents/custom-"


class ProposalData(AttemptData, frozen=True, kw_only=True, omit_defaults=True):
    """The marker of such a pull request, and of the note that tells of it."""

    thread: int | None = None
    """The issue or pull request on which it was asked for, or 0."""


def proposal_of(pull: Issue | Pull, repo: Repo) -> str:
    """The name of the agent that opened this pull request. Empty unless that is a custom one."""
    marker = repo.posts.marker_of(pull)
    return marker.agent if marker and marker.read(ProposalData).thread is not None else ""


def open_proposals(name: str, thread: int, repo: Repo) -> Iterator[Pull]:
    for pull in repo.threads.open_pulls(BEGINNING):
        marker = repo.posts.marker_of(pull)
        if marker and marker.agent == name and marker.read(ProposalData).thread == thread:
            yield pull


def is_followed(name: str, repo: Repo) -> bool:
    agent = repo.config.custom.get(name)
    may_push = repo.may("contents", "write") and repo.may("pull_requests", "write")
    return bool(agent and agent.edits and may_push)


def work_on_proposals(repo: Repo, search: Search) -> list[Work[Pull]]:
    if not any(is_followed(name, repo) for name in repo.config.custom):
        return []
    pulls = {
        Subject.of(Kind.PULL, pull.number) / name / "follow": pull
        for pull in recent_pulls(repo)
        if is_followed(name := proposal_of(pull, repo), repo)
    }
    return [
        replace(work, run="agents.custom.following:run", whose=proposal_of(work.item, repo))
        for work in work_on_followed(pulls, Urgency.ASKED, repo, search)
    ]
