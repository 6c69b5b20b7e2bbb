"""Find what has started an agent: a time, a pull request, a new issue or a label.

Commands are heard by the code of `mentions`, which knows every place where one can be written.
"""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from agents.custom.occasion import Occasion
from agents.custom.proposals import work_on_proposals
from agents.custom.starts import starts_of
from lib.base.clock import CLOCK_SLACK, now
from lib.base.subject import Kind, Subject
from lib.config.repository import CustomAgent
from lib.github.lag import LONGEST_LAG
from lib.github.records import Issue, Pull, explain_labels, last_added
from lib.pulls.live import recent_pulls
from lib.repo.repo import Repo
from lib.task.agent import Search, Work

LONGEST_WAIT = timedelta(days=7)


def find(repo: Repo, search: Search) -> list[Work[Any]]:
    works: list[Work[Any]] = [*work_on_proposals(repo, search)]
    unasked = {name: each for name, each in repo.config.custom.items() if not each.when.command}
    if not search.memory.lasts:
        if unasked:
            search.log.warn(f"with no memory (AGENTS_DB_URL), these are off: {', '.join(unasked)}")
        return works
    starts, triggers = starts_of(repo, search.memory), _Triggers(repo, search)
    for name, agent in unasked.items():
        works += (each.as_work() for each in triggers.of(agent)(name, agent, starts[name]))
    return works


def subject_of(thread: Issue | Pull) -> Subject:
    is_pull = isinstance(thread, Pull) or thread.is_pull
    return Subject.of(Kind.PULL if is_pull else Kind.ISSUE, thread.number)


class _Triggers:
    """The agents share each list that is read here."""

    def __init__(self, repo: Repo, search: Search) -> None:
        self._repo, self._search = repo, search
        self._since = search.since(CLOCK_SLACK, LONGEST_WAIT)

    def of(self, agent: CustomAgent) -> Callable[[str, CustomAgent, datetime], Iterator[Occasion]]:
        when = agent.when
        if when.schedule:
            return self._due
        return self._labelled if when.label else self._opened if when.issue else self._pushed

    def _due(self, name: str, agent: CustomAgent, start: datetime) -> Iterator[Occasion]:
        from lib.config.schedule import Schedule  # noqa: PLC0415 - only a schedule needs cron

        schedule, time = Schedule(agent.when.schedule), now()
        self._search.look_again(schedule.next(time))
        if (due := schedule.last(time)) >= start:
            yield Occasion(name, agent, Subject.of(Kind.SCHEDULE, f"{due:%Y-%m-%dT%H}"), due)

    def _pushed(self, name: str, agent: CustomAgent, start: datetime) -> Iterator[Occasion]:
        """Whether one touches the paths is found out later, since that takes a fetch."""
        repo = self._repo
        for pull in recent_pulls(repo) if repo.may("pull_requests", "read") else ():
            if pull.updated_at >= start and not pull.draft and not repo.posts.marker_of(pull):
                subject = subject_of(pull)
                yield Occasion(name, agent, subject, pull.created_at, pull, pull.head, start=start)

    def _opened(self, name: str, agent: CustomAgent, start: datetime) -> Iterator[Occasion]:
        for issue in self._changed:
            is_new = not issue.is_pull and issue.created_at >= max(start, now() - LONGEST_WAIT)
            if is_new and not self._repo.posts.marker_of(issue):
                yield Occasion(name, agent, subject_of(issue), issue.created_at, issue)

    def _labelled(self, name: str, agent: CustomAgent, start: datetime) -> Iterator[Occasion]:
        repo, label = self._repo, agent.when.label.lower()
        for thread in (each for each in self._changed if label in each.labels):
            events = repo.threads.events(thread.number)
            if not explain_labels(events, [label]):  # GitHub shows a label before its event
                if thread.updated_at > now() - LONGEST_LAG:
                    self._search.look_again(now())
                continue
            added = last_added(events, label)
            if not added or added.time < max(start, now() - LONGEST_WAIT):
                continue
            # With a person's token, the labels that we add have that person's name on them.
            may_be_ours = label in repo.settings.work.labels or (
                repo.posts.marker_of(thread)
                and added.time - thread.created_at < timedelta(seconds=5)
            )
            if may_be_ours and added.actor.lower() == repo.login.lower():
                continue
            if repo.trusts(added.actor):
                yield Occasion(name, agent, subject_of(thread), added.time, thread, str(added.id))

    @cached_property
    def _changed(self) -> list[Issue]:
        """The open issues and pull requests that changed since all our work was last done."""
        if not self._repo.may("issues", "read"):
            return []
        listed = map(Issue.read, self._repo.lists.changed_since(self._since).back_to(self._since))
        return sorted((each for each in listed if each.open), key=lambda each: each.number)
