"""One agent's turn on one repository: find work, finish what was begun, see to the rest."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from lib.base.errors import NeedsPerson, Off, Wait, as_failure
from lib.github.errors import OUTAGES
from lib.memory.store import SubjectRecord, SubjectState
from lib.model.budget import NotYet
from lib.runner.assignment import Assignment
from lib.runner.outcome import Item
from lib.task.agent import Search, Work

if TYPE_CHECKING:
    from lib.runner.subject_runner import SubjectRunner

_UNFINISHED = ("waiting", "failed")


class Turn:
    def __init__(self, assignment: Assignment) -> None:
        self._assignment = assignment
        self._agent, self._repo = assignment.agent, assignment.repo
        self._memory, self._log = assignment.memory, assignment.log
        self._options, self._outcome = assignment.options, assignment.outcome
        self._loaded_runner: SubjectRunner | None = None

    def run(self) -> Iterator[None]:
        """This generator pauses wherever another repository may have the model first."""
        search = Search(self._repo.settings, self._options, self._memory, self._log)
        found = self._agent.find_work(self._repo, search)
        if not self._agent.catches_up or self._options.only:
            yield from self._attend_all(found)
            return
        if times := [work.time for work in found if work.time]:  # in case this run is killed
            self._memory.set_horizon(min(times))
        yield from self._attend_all(found)
        # Parked work holds the horizon too, or --retry-parked would no longer find it.
        left = {i.subject for i in self._outcome.items if i.status in (*_UNFINISHED, "parked")}
        times = [work.time for work in found if work.time and work.subject in left]
        self._memory.set_horizon(min(times, default=self._repo.opened_at))

    def _is_unfinished(self, subject: str) -> bool:
        items = (item for item in self._outcome.items if item.subject == subject)
        return any(item.status in _UNFINISHED for item in items)

    def _attend_all(self, found: Sequence[Work[Any]]) -> Iterator[None]:
        works: dict[str, Work[Any]] = {work.subject: work for work in found}
        known = self._memory.recall(list(works))
        for stored in self._begun(works):
            yield from self._in_turn(stored.subject, partial(self._runner().publish, stored))
            if (work := works.pop(stored.subject, None)) is not None:
                yield from self._later_steps(work)
        for work in map(self._ahead_if_held_up, works.values()):
            subject = known.get(work.subject)
            if not subject or subject.version_of_work != work.version:
                subject = SubjectRecord(work.subject, work.version)
            elif subject.state is SubjectState.DONE and not self._options.only:
                continue
            elif subject.state is SubjectState.PARKED and not self._options.retry_parked:
                self._record(Item(work.subject, "parked", subject.why_parked))
                continue
            yield from self._in_turn(work.subject, partial(self._work, work, _unparked(subject)))
            yield from self._later_steps(work)

    def _ahead_if_held_up(self, work: Work[Any]) -> Work[Any]:
        if work.goes_ahead and any(map(self._is_unfinished, work.after)):
            return replace(work, version=f"{work.version} ahead", after=())
        return work

    def _later_steps(self, work: Work[Any]) -> Iterator[None]:
        while work.subject in (goes_on := self._runner().goes_on):
            goes_on.remove(work.subject)
            subject = SubjectRecord(work.subject, work.version)
            yield from self._in_turn(work.subject, partial(self._work, work, subject))

    def _begun(self, works: Mapping[str, Work[Any]]) -> list[SubjectRecord]:
        """The stored reports that are paid for and not yet posted, unless newer work has replaced
        them."""
        begun = self._memory.unpublished(SubjectState.OPEN)
        if self._options.retry_parked:
            begun += map(_unparked, self._memory.unpublished(SubjectState.PARKED))
        elif self._agent.one_step:
            # Whatever happens on an issue earns its parked change one more try. To decide anew
            # would throw the change away.
            begun += [
                replace(parked, version=work.version)
                for parked in self._memory.unpublished(SubjectState.PARKED)
                if (work := works.get(parked.subject)) and work.version != parked.version
            ]
        return [
            stored
            for stored in begun
            if (work := works.get(stored.subject)) or not self._options.only
            if not work or work.version == stored.version_of_work or self._agent.one_step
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
        """Take one step on a subject, and record how it went. Its failure does not stop the other
        subjects."""
        if self._agent.one_step and self._runner().stepped:
            return
        try:
            if time.monotonic() > self._assignment.budget.ends:
                raise Wait("TICK_TIMEOUT is reached")
            self._memory.confirm_lock()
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
            # The next run tries a subject again, up to a bound, so a doubtful error needs nobody.
            code = 1 if isinstance(failure, NeedsPerson) and failure.may_pass else failure.exit_code
            self._outcome.exit_code = max(self._outcome.exit_code, code)
            self._record(Item(subject, "failed", str(failure)))

    def _work(self, work: Work[Any], subject: SubjectRecord) -> Item | None:
        for earlier in filter(self._is_unfinished, work.after):
            raise Wait(f"{earlier} comes first")
        return self._runner().work(work, subject)

    def _runner(self) -> "SubjectRunner":
        """An idle tick has no subject, so it loads neither templates, git nor the publisher."""
        from lib.runner.subject_runner import SubjectRunner  # noqa: PLC0415

        self._loaded_runner = self._loaded_runner or SubjectRunner(self._assignment)
        return self._loaded_runner

    def _record(self, item: Item) -> None:
        self._outcome.items.append(item)
        if item.status == "failed":
            self._log.error(f"{item.subject}: {item.note}")
        else:
            self._log.info(f"{item.subject}: {item.status}{': ' if item.note else ''}{item.note}")


def _unparked(subject: SubjectRecord) -> SubjectRecord:
    return (
        replace(subject, state=SubjectState.OPEN, failures=0)
        if subject.state is SubjectState.PARKED
        else subject
    )
