"""The agents that can concern a pull request, and how to tell which of their work is about it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from agents import AGENTS
from agents.flake_annotator.choice import why_no_update
from agents.mentions.agent import Heard
from agents.mirror_keeper.choice import why_not_mirrored
from lib.base.subject import Kind, Subject
from lib.github.records import Pull
from lib.pulls.live import why_not_live, why_not_recent, work_on
from lib.repo.repo import Repo
from lib.task.agent import Agent, Search, Work


def _is_the_pull(work: Work[Any], pull: Pull) -> bool:
    return work.subject in (work_on(pull).subject, Subject.of(Kind.CONVERSATION, pull.number))


@dataclass(frozen=True)
class Concern:
    agent: Agent[Any]
    why_unlisted: Callable[[Pull, Repo, Search], str]
    """Why the agent's `find` lists no work about the pull request."""
    is_about: Callable[[Work[Any], Pull], bool] = _is_the_pull
    applies: Callable[[Repo], bool] = lambda repo: True


def _is_the_doctors(work: Work[Any], pull: Pull) -> bool:
    """Its own fix, or a failed deploy of the commit that the merge made."""
    is_deployed = pull.merged and work.subject.is_a(Kind.RUN) and work.item.sha == pull.merge_sha
    return is_deployed or _is_the_pull(work, pull)


def _why_no_deploy(pull: Pull, repo: Repo, search: Search) -> str:
    ours = repo.posts.ours(repo.threads.comments(pull.number))
    for post in reversed(ours):
        if post.marker.agent == "deploy-doctor" and post.marker.subject.is_a(Kind.RUN):
            return f"it has left its note on the failed deploy {post.marker.subject.root}"
    if pull.merged:
        return "no deploy of its merge commit has failed within LOOKBACK_HOURS"
    if (marker := repo.posts.marker_of(pull)) and marker.data.get("report"):
        return why_not_recent(pull, repo) or "fixes are off: see deploy.fix and FIX_PRS"
    return "it is not merged, and it is not a fix by deploy-doctor"


def _why_no_mention(pull: Pull, repo: Repo, search: Search) -> str:
    if repo.posts.marker_of(pull):
        return "nobody has written on this agent's pull request within MENTIONS_LOOKBACK_MINUTES"
    name = next((f"@{name}" for name in repo.mention_names), "it")
    return f"nobody here has named {name} or replied to a finding within MENTIONS_LOOKBACK_MINUTES"


def _why_not_recent(pull: Pull, repo: Repo, search: Search) -> str:
    return why_not_recent(pull, repo)


def _is_a_custom_agents(work: Work[Any], pull: Pull) -> bool:
    if isinstance(work.item, Heard):
        return work.item.remark.number == pull.number
    return work.thread is not None and work.thread.number == pull.number


def _why_no_trigger(pull: Pull, repo: Repo, search: Search) -> str:
    names = ", ".join(repo.config.custom)
    return why_not_live(pull, repo) or f"nothing here has started any of {names} lately"


CONCERNS = [
    Concern(AGENTS["pr-reviewer"], _why_not_recent),
    Concern(AGENTS["ci-doctor"], _why_not_recent),
    Concern(AGENTS["flake-annotator"], lambda pull, repo, search: why_no_update(pull, repo)),
    Concern(
        AGENTS["mirror-keeper"],
        lambda pull, repo, search: why_not_mirrored(pull, repo, search.memory.lasts),
    ),
    Concern(
        AGENTS["mentions"],
        _why_no_mention,
        lambda work, pull: bool(work.item.remark.number == pull.number),
    ),
    Concern(AGENTS["deploy-doctor"], _why_no_deploy, _is_the_doctors),
    Concern(
        AGENTS["custom"],
        _why_no_trigger,
        _is_a_custom_agents,
        lambda repo: bool(repo.config.custom),
    ),
]
