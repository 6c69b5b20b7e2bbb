"""One agent's turn on one repository: find work, finish what was begun, decide, store, publish."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from lib.clock import now
from lib.errors import NeedsPerson, Off, Wait, as_failure
from lib.github.errors import Forbidden, RateLimited, Unreachable, missing_permission
from lib.harness.agent import Agent, Options, Work
from lib.harness.desk import Desk, Office, open_desk
from lib.harness.outcome import Item, Outcome
from lib.harness.repo import Repo
from lib.memory.reports import Report
from lib.memory.store import PARK_AFTER, State, Subject
from lib.model.budget import Budget, NotYet
from lib.model.interface import Crashed, Misconfigured, Unavailable
from lib.publishing.effects import (
    Effect,
    Label,
    Learn,
    Relabel,
    Retire,
    from_data,
    seal,
    text_of,
    to_data,
)
from lib.publishing.notices import notify, quoted
from lib.publishing.publisher import Publisher
from lib.publishing.signature import signature

OUTAGES = (RateLimited, Unreachable)
"""These say nothing about a subject, and further requests would only make them worse."""
_PAUSES = (Wait, Unavailable, Misconfigured, *OUTAGES)
_UNFINISHED = ("waiting", "failed")


class Turn:
    def __init__(
        self,
        agent: Agent[Any],
        repo: Repo,
        budget: Budget,
        options: Options,
        outcome: Outcome,
    ) -> None:
        self._agent, self._repo, self._memory = agent, repo, repo.memory
        self._budget, self._options, self._outcome = budget, options, outcome
        self._log = repo.log
        self._publisher = Publisher(repo, agent.write_permissions)
        self._refused = self._stepped = False
        self._office = Office(
            agent.name,
            repo.settings,
            repo.log,
            budget,
            repo.rules,
            repo.memory,
            repo.info.html_url,
            self._check_may_post,
            self._claim,
        )

    def run(self) -> Iterator[None]:
        """Pauses wherever another repository may have the model first."""
        for permission in self._agent.reads:
            if not self._repo.may(permission, "read"):
                raise missing_permission(f"{permission}: read", self._agent.name)
        started, found = now(), self._agent.find(self._repo, self._options)
        if not self._agent.catches_up or self._options.only:
            yield from self._attend_all(found)
            return
        if times := [work.time for work in found if work.time]:  # should this run be killed
            self._memory.set_horizon(min(times))
        yield from self._attend_all(found)
        # Parked work holds the horizon too, or --retry-parked would no longer find it.
        left = {i.subject for i in self._outcome.items if i.status in (*_UNFINISHED, "parked")}
        times = [work.time for work in found if work.time and work.subject in left]
        self._memory.set_horizon(min(times, default=started))

    def _is_unfinished(self, subject: str) -> bool:
        items = (item for item in self._outcome.items if item.subject == subject)
        return any(item.status in _UNFINISHED for item in items)

    def _attend_all(self, found: Sequence[Work[Any]]) -> Iterator[None]:
        works = {work.subject: work for work in found}
        known = self._memory.recall(list(works))
        for stored in self._begun(works):
            works.pop(stored.subject, None)
            yield from self._in_turn(stored.subject, partial(self._publish, stored))
        for work in works.values():
            subject = known.get(work.subject)
            if not subject or subject.version != work.version:
                subject = Subject(work.subject, work.version)
            elif subject.state is State.DONE and not self._options.only:
                continue
            elif subject.state is State.PARKED and not self._options.retry_parked:
                self._record(Item(work.subject, "parked", _parked(subject)))
                continue
            yield from self._in_turn(work.subject, partial(self._work, work, _unparked(subject)))

    def _begun(self, works: Mapping[str, Work[Any]]) -> list[Subject]:
        """Reports that are paid for and not yet posted, unless newer work has overtaken them."""
        begun = self._memory.unpublished(State.OPEN)
        if self._options.retry_parked:
            begun += map(_unparked, self._memory.unpublished(State.PARKED))
        return [
            stored
            for stored in begun
            if (work := works.get(stored.subject)) or not self._options.only
            if not work or work.version == stored.version or self._agent.one_step
        ]

    def _in_turn(self, subject: str, step: Callable[[], Item | None]) -> Iterator[None]:
        calls = self._outcome.usage.calls
        try:
            self._attend(subject, step)
        except NotYet:
            yield
            self._attend(subject, step)
        if self._outcome.usage.calls > calls:
            yield

    def _attend(self, subject: str, step: Callable[[], Item | None]) -> None:
        """One bad item does not stop the rest."""
        if self._agent.one_step and self._stepped:
            return
        try:
            if time.monotonic() > self._budget.ends:
                raise Wait("TICK_TIMEOUT is reached")
            if item := step():
                self._record(item)
        except Wait as reason:
            self._outcome.met(reason)
            self._record(Item(subject, "waiting", str(reason)))
        except Off as reason:
            self._outcome.note = f"off: {reason}"
        except (NotYet, *OUTAGES):
            raise
        except Exception as error:  # noqa: BLE001
            self._outcome.met(failure := as_failure(error))
            self._outcome.exit_code = max(self._outcome.exit_code, failure.exit_code)
            self._record(Item(subject, "failed", str(failure)))

    def _work(self, work: Work[Any], subject: Subject) -> Item | None:
        for earlier in filter(self._is_unfinished, work.after):
            raise Wait(f"{earlier} comes first")
        with open_desk(self._office, work.subject) as desk:
            try:
                effects = self._agent.run(work, self._repo, desk)
                if not effects and not desk.usage.calls:
                    self._memory.settle(work.subject, work.version)
                    return None
                signed = signature(desk.role, desk.usage, desk.settings, self._repo.info.private)
                sealed = [to_data(seal(effect, desk.secrets, signed)) for effect in effects]
            except Exception as error:
                # Nothing is paid for forever: a failure that cost a call counts towards parking.
                if isinstance(error, Crashed) or (
                    desk.usage.calls and not isinstance(error, _PAUSES)
                ):
                    self._count_failure(subject, error)
                if desk.usage.calls:  # the history and the digest count what was spent
                    self._memory.note(_report(desk, work, []))
                elif isinstance(error, Unavailable | Misconfigured | Wait):
                    self._claim(desk.undo)
                raise
            finally:
                self._outcome.usage += desk.usage
                self._stepped |= bool(desk.undo)
            if desk.trouble:
                self._outcome.stop(desk.trouble)
            subject = Subject(work.subject, work.version, effects=sealed)
            report = _report(desk, work, sealed)
            self._memory.save(subject, report if self._agent.asks_model else None, desk.case)
        return self._publish(subject)

    def _publish(self, subject: Subject) -> Item | None:
        self._stepped = True
        data = subject.effects or []
        effects = [from_data(effect) for effect in data]
        if self._options.dry_run:
            if self._options.prints_results:
                self._log.document("\n".join(text_of(effect, "would ") for effect in effects))
            return Item(subject.subject, "previewed", effects=data)
        try:
            urls = self._publisher.publish(effects)
        except Exception as error:
            self._refused |= isinstance(error, Forbidden)
            if not isinstance(error, RateLimited):
                self._count_failure(subject, error)
            raise
        self._memory.settle(subject.subject, subject.version)
        if urls:
            return Item(subject.subject, "posted", " ".join(urls), urls, data)
        silent = any(isinstance(effect, Label | Relabel | Learn | Retire) for effect in effects)
        return Item(subject.subject, "applied", effects=data) if silent else None

    def _claim(self, effects: Sequence[Effect]) -> None:
        if not self._options.dry_run:
            self._publisher.publish(effects)

    def _check_may_post(self, writes: Sequence[str]) -> None:
        if self._options.dry_run:
            return
        if self._refused:
            raise Wait("nothing can be posted until the error above is fixed")
        try:
            for permission in self._agent.writes:
                self._publisher.check(permission, self._agent.name)
        except NeedsPerson:
            self._refused = True
            raise
        for permission in writes:
            self._publisher.check(permission, self._agent.name)

    def _count_failure(self, subject: Subject, error: Exception) -> None:
        failed = self._memory.fail(subject, str(as_failure(error)))
        if failed.state is State.PARKED:
            self._log.warn(f"{subject.subject}: parked {_parked(failed)}")
            said = f"{self._repo.name}: a person is needed: {subject.subject} is parked"
            if not self._options.dry_run:
                notify(f"{said} {_parked(failed, quoted)}", self._repo.settings, self._log)

    def _record(self, item: Item) -> None:
        self._outcome.items.append(item)
        if item.status == "failed":
            self._log.error(f"{item.subject}: {item.note}")
        else:
            self._log.info(f"{item.subject}: {item.status}{': ' if item.note else ''}{item.note}")


def _report(desk: Desk, work: Work[Any], effects: list[dict[str, Any]]) -> Report:
    answer, topics = desk.secrets.scrub_data([desk.answer, sorted(desk.topics)])
    return Report(desk.role, desk.subject, work.version, answer, effects, topics, desk.usage)


def _unparked(subject: Subject) -> Subject:
    return replace(subject, failures=0) if subject.state is State.PARKED else subject


def _parked(subject: Subject, shown: Callable[[str], str] = str) -> str:
    error = shown(subject.error)
    return f"after {PARK_AFTER} failures ({error}). Fix that, then run with --retry-parked."
