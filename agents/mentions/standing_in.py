"""Let an agent answer on its own pull requests where `mentions` is off, or nobody schedules it.

Its replies have the markers of `mentions`, so neither repeats what the other has said. An idle tick
imports this module.
"""

from collections.abc import Callable, Collection
from dataclasses import replace
from datetime import timedelta
from typing import Any

from agents.mentions.agent import LONGEST_WAIT, NAME
from lib.base.clock import now, stamp
from lib.base.errors import Failure, StopsEverything
from lib.base.subject import Kind, Subject
from lib.editing.states import AttemptData
from lib.github.errors import OUTAGES, MissingPermission
from lib.github.lag import LONGEST_LAG
from lib.github.records import Pull
from lib.repo.repo import Repo
from lib.task.agent import Agent, Search, Urgency, Work

WAIT_FOR_MENTIONS = timedelta(minutes=30)
"""An agent that is scheduled by itself cannot know whether `mentions` is scheduled too."""
_RUN = "agents.mentions.unanswered:run"


def standing_in(
    agent: Agent[Any], openers: Callable[[Repo], Collection[str]] | None = None
) -> Agent[Any]:
    """The same agent with that work added. `openers` names those whose pull requests it takes, if
    they are not just its own."""

    def find(repo: Repo, search: Search, has_work: bool) -> list[Work[Any]]:
        works = [*agent.finds_more(repo, search, has_work)]
        names = openers(repo) if openers else [agent.name]
        is_in_doubt = search.options.by_name and has_work
        if names and not search.options.is_one_off and (is_in_doubt or not repo.ticks(NAME)):
            try:
                works += _conversations({*names}, repo, search)
            except MissingPermission:  # a plain token's are known only by trying
                pass
            except (StopsEverything, *OUTAGES):
                raise
            except Failure as error:  # it must not keep the agent from its own work
                search.log.warn(
                    f"nobody on the agents' pull requests is answered in this run: {error}"
                )
                search.look_again(now())
        return works

    return replace(agent, finds_more=find)


def _conversations(openers: set[str], repo: Repo, search: Search) -> list[Work[Pull]]:
    if not repo.may("pull_requests", "write"):
        return []
    pulls = {
        Subject.of(Kind.CONVERSATION, pull.number): pull
        for pull in repo.threads.open_pulls(repo.settings.oldest_work(LONGEST_WAIT))
        if (marker := repo.posts.marker_of(pull)) and marker.agent in openers
        if marker.read(AttemptData).hears_all
    }
    # An answer that is paid for and stored must outlive a change to its pull request.
    known = search.memory.recall(list(pulls)).values()
    stored = {each.subject: each.version_of_work for each in known if each.effects is not None}
    return [
        Work(
            subject,
            stored.get(subject) or _version(pull, repo),
            pull,
            urgency=Urgency.ASKED,
            thread=pull,
            run=_RUN,
        )
        for subject, pull in pulls.items()
    ]


def _version(pull: Pull, repo: Repo) -> str:
    """It changes with each post, again when the lists have caught up, and when the last is due."""
    quiet = repo.opened_at - pull.updated_at
    if quiet < timedelta(seconds=1):  # another post in the same second would change nothing
        return now().isoformat()
    waits_over = sum(quiet >= wait for wait in (LONGEST_LAG, WAIT_FOR_MENTIONS))
    return f"{stamp(pull.updated_at)} {waits_over} {repo.ticks(NAME)}"
