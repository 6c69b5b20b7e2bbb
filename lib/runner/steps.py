"""Take one step on a subject, and record how it went. Its failure stops no other subject."""

import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from lib.base.clock import now
from lib.base.errors import NeedsPerson, NotItsTurn, Off, Wait, as_failure
from lib.github.errors import OUTAGES
from lib.memory.subjects import SubjectRecord, Waiting
from lib.runner.assignment import Assignment
from lib.runner.outcome import TAKEN_OVER, Item
from lib.task.agent import Work

if TYPE_CHECKING:
    from lib.runner.subject_runner import SubjectRunner

_TIME_IS_UP = "TICK_TIMEOUT is reached"
_MOST_WAITS_LOGGED = 20
_MOST_UNTOLD = 3
"""Once this many subjects could not be told that they wait, the others are left to later ticks."""


class Steps:
    """The steps of one agent's turn on one repository."""

    def __init__(self, assignment: Assignment) -> None:
        self._assignment, self._outcome = assignment, assignment.outcome
        self._loaded_runner: SubjectRunner | None = None
        self._unfinished: set[str] = set()

    def publish(self, stored: SubjectRecord) -> None:
        self._take(stored.subject, lambda: self._runner().publish(stored))

    def work(self, work: Work[Any], record: SubjectRecord) -> bool:
        """Returns whether the model was asked."""
        if time.monotonic() > self._assignment.budget.ends:
            self._remember(work, record, _TIME_IS_UP)
        self._take(work.subject, lambda: self._runner().work(work, record))
        return self._loaded_runner is not None and work.subject in self._loaded_runner.have_called

    def leave_behind(self, work: Work[Any], record: SubjectRecord) -> None:
        """The next tick of `agent watch` has come before this work's turn."""
        self._remember(work, record, TAKEN_OVER)
        self.wait(work.subject, Wait(TAKEN_OVER), quietly=True)

    def is_left_behind(self, record: SubjectRecord) -> bool:
        """Whether that happened to it, and we can still say so in this tick."""
        return self._can_tell and record.waiting is not None and record.waiting.why == TAKEN_OVER

    def work_up_to_the_model(self, work: Work[Any], record: SubjectRecord) -> bool:
        """Do the work if it needs no model. Otherwise let it say that it waits, and return True."""
        waits = False

        def step() -> Item | None:
            nonlocal waits
            try:
                return self._runner().work(work, record, may_ask=False)
            except NotItsTurn:
                waits = True
                del self._outcome.waiting[work.subject]
                return None

        self._take(work.subject, step)
        return waits

    def goes_on(self, work: Work[Any]) -> bool:
        """Whether the step just taken was published, and the work has another."""
        return self._loaded_runner is not None and work.subject in self._loaded_runner.goes_on

    def first_unfinished(self, subjects: Iterable[str]) -> str:
        return next((subject for subject in subjects if subject in self._unfinished), "")

    def still_waits(self, work: Work[Any], record: SubjectRecord) -> bool:
        """Record the wait and return True, if we know with no request that the work cannot run."""
        if self._has_stepped:
            return True
        if earlier := self.first_unfinished(work.after):
            reason: Wait | None = Wait(f"{earlier} comes first")
            waiting = self._outcome.waiting.get(earlier)
        else:
            waiting = None if self._assignment.options.is_one_off else record.waiting
            reason = self._lasting_reason(waiting) if waiting else None
            if reason and waiting and waiting.why == NotItsTurn.WHY:  # its turn has come since
                waiting = replace(waiting, why=str(reason))
                self._assignment.memory.wait(record, waiting)
        if reason:
            self.wait(work.subject, reason)
            if waiting:
                self._outcome.waiting[work.subject] = waiting
        return bool(reason)

    def wait(self, subject: str, reason: Wait, quietly: bool = False) -> None:
        self._outcome.met(reason)
        is_one_of_many = len(self._unfinished) >= _MOST_WAITS_LOGGED
        self.record(Item(subject, "waiting", str(reason)), quietly or is_one_of_many)

    def record(self, item: Item, quietly: bool = False) -> None:
        log = self._assignment.log
        self._outcome.items.append(item)
        if item.status in ("waiting", "failed"):
            self._unfinished.add(item.subject)
        if item.status == "failed":
            log.error(f"{item.subject}: {item.note}")
        elif item.status == "parked" and not quietly:
            log.info(f"{item.subject}: {item.note}")
        elif not quietly:
            log.info(f"{item.subject}: {item.status}{': ' if item.note else ''}{item.note}")

    @property
    def _has_stepped(self) -> bool:
        runner = self._loaded_runner
        return self._assignment.agent.one_step and runner is not None and runner.stepped

    @property
    def _can_tell(self) -> bool:
        return not self._loaded_runner or self._loaded_runner.untold < _MOST_UNTOLD

    def _remember(self, work: Work[Any], record: SubjectRecord, why: str) -> None:
        """Memory must know of work that no tick has tried, or it would expire unsaid."""
        was = record.waiting
        if not (was and was.is_restful) and not self._assignment.options.is_one_off:
            since = was.since if was else work.arose_at
            self._assignment.memory.wait(record, Waiting(since, why, urgency=work.urgency))

    def _lasting_reason(self, waiting: Waiting) -> Wait | None:
        assignment = self._assignment
        if waiting.is_untold and self._can_tell:
            return None
        if waiting.until and now() < waiting.until:
            return Wait(waiting.why)
        if not waiting.calls:
            return None
        limits = assignment.repo.settings.model.one_call(assignment.agent.name) * waiting.calls
        return assignment.budget.lasting_refusal(assignment.memory, waiting.for_stranger, limits)

    def _take(self, subject: str, step: Callable[[], Item | None]) -> None:
        if self._has_stepped:
            return
        try:
            if time.monotonic() > self._assignment.budget.ends:
                raise Wait(_TIME_IS_UP)
            self._assignment.memory.confirm_lock()
            if item := step():
                self.record(item)
        except Wait as reason:
            self.wait(subject, reason)
        except Off as reason:
            self._outcome.note = f"off: {reason}"
        except OUTAGES:
            raise
        except Exception as error:  # noqa: BLE001
            self._outcome.met(failure := as_failure(error))
            # The next run tries a subject again, up to a bound, so a doubtful error needs nobody.
            code = 1 if isinstance(failure, NeedsPerson) and failure.may_pass else failure.exit_code
            self._outcome.exit_code = max(self._outcome.exit_code, code)
            self.record(Item(subject, "failed", str(failure)))

    def _runner(self) -> "SubjectRunner":
        """An idle tick has no subject, so it loads neither templates, git nor the publisher."""
        from lib.runner.subject_runner import SubjectRunner  # noqa: PLC0415

        self._loaded_runner = self._loaded_runner or SubjectRunner(self._assignment)
        return self._loaded_runner
