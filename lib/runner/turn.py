"""One agent's turn on one repository: find work, finish what was begun, and queue the rest."""

from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from lib.base.clock import now
from lib.base.errors import Failure, Off, Wait
from lib.github.errors import OUTAGES
from lib.github.records import Pull
from lib.memory.given_up import OVER
from lib.memory.subjects import SubjectRecord, SubjectState, Waiting
from lib.runner.assignment import Assignment
from lib.runner.outcome import ANOTHER_RUN, EARLIER_TICK, Item
from lib.runner.steps import Steps
from lib.runner.work_queue import Job, Step
from lib.task.agent import Search, Urgency, Work, thread_lane


class Turn:
    def __init__(self, assignment: Assignment, when_over: Callable[[], None]) -> None:
        """`when_over` is called once for each job, when it has let go of all that it held."""
        self._assignment, self._when_over = assignment, when_over
        self._agent, self._repo = assignment.agent, assignment.repo
        self._memory, self._options = assignment.memory, assignment.options
        self._outcome, self._steps = assignment.outcome, Steps(assignment)
        self._found: dict[str, Work[Any]] = {}
        self._known: dict[str, SubjectRecord] = {}
        """What memory had on each subject when this turn last read it."""
        self._jobs: dict[str, Job] = {}
        self._is_broken_off = False

    def look(self, under_way: Collection[Job]) -> list[Job]:
        """Do all that is sure to need no model, and return the rest. The caller holds the lock.

        `under_way` has the jobs that an earlier tick of this process is still running.
        """
        search = Search(self._repo.settings, self._options, self._memory, self._assignment.log)
        try:
            self._found = {work.subject: work for work in self._agent.find_work(self._repo, search)}
        except Off:
            for record in (each for each in self._left_over(()) if each.is_undecided):
                self._memory.settle(record.subject, OVER)
            raise
        self._outcome.reminders = search.reminders
        if self._keeps_a_horizon and (times := [w.time for w in self._found.values() if w.time]):
            self._memory.set_horizon(min(times))  # in case this run is killed
        self._known = self._memory.recall(list(self._found))
        busy = {job.name[1] for job in under_way if job.name[0] == self._agent.name}
        busy_lanes = {lane for job in under_way for lane in job.lanes}
        works = dict(self._found)
        for stored in self._begun(works):
            if stored.subject not in busy:
                self._steps.publish(stored)
                if (work := works.pop(stored.subject, None)) and self._steps.goes_on(work):
                    self._start_afresh(work)
                    self._queue(work)
        for work in works.values():
            follows_a_job = any(subject in self._jobs for subject in work.after)
            if work.subject in busy:
                self._steps.wait(work.subject, Wait(EARLIER_TICK))
            elif follows_a_job and work.goes_ahead:  # its version depends on how that job ends
                self._queue(work)
            elif due := self._if_due(work):
                if self._goes_up_to_the_model(*due, busy_lanes):
                    self._try_then_queue(*due)
                elif follows_a_job or not self._is_done_at_once(work):
                    self._queue(work)
                elif not self._steps.still_waits(*due):
                    self._steps.work(*due)
        if left_over := self._left_over(busy):
            from lib.runner.leftovers import Leftovers  # noqa: PLC0415 - an idle tick has none

            search.look_again(now())  # a tick ends only so many
            Leftovers(self._assignment, self._steps).end(left_over)
        return [*self._jobs.values()]

    def end(self) -> None:
        """Call this when the look and all the jobs are over."""
        self._jobs.clear()
        places = {subject: place for place, subject in enumerate(self._found)}
        self._outcome.items.sort(key=lambda item: places.get(item.subject, -1))
        works = filter(None, (self._found.get(item.subject) for item in self._outcome.items))
        self._outcome.arose_at = {w.subject: w.arose_at for w in works if w.time or w.thread}
        if not self._keeps_a_horizon or self._is_broken_off:
            return
        # Parked work holds the horizon too, or --retry-parked would no longer find it.
        left = {item.subject for item in self._outcome.unfinished}
        times = [work.time for work in self._found.values() if work.time and work.subject in left]
        with suppress(Failure), self._memory.lock() as held:  # an older horizon loses nothing
            if held:
                self._memory.set_horizon(min(times, default=self._repo.opened_at))

    @property
    def _keeps_a_horizon(self) -> bool:
        return self._agent.catches_up and not self._options.is_one_off

    def _left_over(self, busy: Collection[str]) -> list[SubjectRecord]:
        """The unfinished work that `find` no longer lists."""
        unfinished = () if self._options.is_one_off else self._memory.unfinished()
        return [r for r in unfinished if r.subject not in self._found and r.subject not in busy]

    def _is_done_at_once(self, work: Work[Any]) -> bool:
        return work.urgency is Urgency.AT_ONCE or not self._agent.default_model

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
            if (work := works.get(stored.subject)) or not self._options.is_one_off
            if not work or work.version == stored.version_of_work or self._agent.one_step
        ]

    def _if_due(self, work: Work[Any]) -> tuple[Work[Any], SubjectRecord] | None:
        """The work and its record, unless it is done or parked."""
        if work.goes_ahead and self._steps.first_unfinished(work.after):
            work = replace(work, version=f"{work.version} ahead", after=())
        known = self._known.get(work.subject)
        if not known or known.version_of_work != work.version:
            was = known.waiting if known else None
            waiting = was and replace(was, calls=0, until=None)
            return work, SubjectRecord(work.subject, work.version, waiting=waiting)
        if known.state is SubjectState.DONE and not self._options.is_one_off:
            return None
        if known.state is SubjectState.PARKED and not self._options.retry_parked:
            self._steps.record(Item(work.subject, "parked", known.why_parked))
            return None
        return work, _unparked(known)

    def _queue(self, work: Work[Any]) -> None:
        known = self._known.get(work.subject)
        waiting = known.waiting if known else None
        after = [self._jobs[subject] for subject in work.after if subject in self._jobs]
        urgency = self._urgency(work, waiting)
        work = replace(work, urgency=max([urgency, *(job.urgency for job in after)]))
        lanes = [*work.lanes, *([thread_lane(work.thread.number)] if work.thread else [])]
        since = waiting.since if waiting else work.arose_at
        if self._agent.one_step:  # it has an order of its own, which must hold
            lanes, since = [self._agent.name], self._repo.opened_at
        self._jobs[work.subject] = Job(
            self._repo.name.lower(),
            (self._agent.name, work.subject),
            work.urgency,
            since,
            lanes,
            after,
            partial(self._prepare, work),
            partial(self._drop, work),
        )

    def _goes_up_to_the_model(
        self, work: Work[Any], record: SubjectRecord, busy_lanes: Collection[str]
    ) -> bool:
        if work.starts_at_once:
            return not (record.waiting and record.waiting.is_restful)
        # If a whole tick has gone by without reaching it, a ✅ on its thread may be out of date.
        is_free = work.thread is not None and thread_lane(work.thread.number) not in busy_lanes
        return is_free and self._steps.is_left_behind(record)

    def _try_then_queue(self, work: Work[Any], record: SubjectRecord) -> None:
        work = replace(work, urgency=self._urgency(work, record.waiting))
        if self._steps.work_up_to_the_model(work, record) or self._steps.goes_on(work):
            self._start_afresh(work)
            self._queue(work)

    def _urgency(self, work: Work[Any], waiting: Waiting | None) -> Urgency:
        if work.urgency is not Urgency.PEOPLE or not (thread := work.thread):
            return work.urgency
        if waiting:
            return Urgency(waiting.urgency)
        if thread.author.endswith("[bot]"):
            return Urgency.OTHERS
        # With no memory all work looks new in each tick, and to ask about each author would be
        # costly. Whoever has a branch in the repository can nearly always write there.
        if self._memory.lasts or not isinstance(thread, Pull) or thread.from_fork:
            with suppress(Failure):  # the work itself will meet that error, and report it
                return Urgency.PEOPLE if self._repo.trusts(thread.author) else Urgency.OTHERS
        return Urgency.PEOPLE

    def _drop(self, work: Work[Any]) -> None:
        if not self._is_broken_off and (due := self._if_due(work)):
            self._steps.leave_behind(*due)
        self._when_over()

    def _prepare(self, work: Work[Any], held: ExitStack) -> Callable[[], Step]:
        """Work that must still wait takes no lock and no folder, and sends no request."""
        is_over = True
        held.callback(lambda: is_over and self._when_over())
        due = None if self._is_broken_off else self._if_due(work)
        if not due or self._steps.still_waits(*due):
            return Step
        try:
            held.enter_context(self._assignment.workspace.folder())
            is_ours = held.enter_context(self._memory.lock())
        except Exception as error:  # noqa: BLE001
            self._break_off(error)
            return Step

        def take_step() -> Step:
            nonlocal is_over
            is_over = False  # if we are stopped, the turn must not end as if the work were done
            with self._assignment.workspace.alone:
                step = self._take_step(*due, is_ours)
            is_over = not step.goes_on
            return step

        return take_step

    def _take_step(self, work: Work[Any], record: SubjectRecord, has_lock: bool) -> Step:
        stored = self._memory.recall([work.subject]).get(work.subject)
        if stored and stored != self._known.get(work.subject) and not stored.is_undecided:
            if (stored.state, stored.version) != (SubjectState.DONE, work.version):
                self._steps.wait(work.subject, Wait(ANOTHER_RUN))
            return Step()
        if not has_lock:
            self._steps.wait(work.subject, Wait(ANOTHER_RUN))
            return Step()
        try:
            made_a_call = self._steps.work(work, record)
        except OUTAGES as error:
            self._break_off(error)
            return Step()
        if goes_on := self._steps.goes_on(work):
            self._start_afresh(work)
        return Step(made_a_call, goes_on)

    def _start_afresh(self, work: Work[Any]) -> None:
        """We have taken a step. What memory now has is ours, and not another run's."""
        self._known.pop(work.subject, None)
        self._known |= self._memory.recall([work.subject])

    def _break_off(self, error: Exception) -> None:
        """The error would stop every other subject too, so the next run takes them."""
        if not self._is_broken_off:
            self._outcome.fail(error, self._assignment.log)
        self._is_broken_off = True


def _unparked(subject: SubjectRecord) -> SubjectRecord:
    return (
        replace(subject, state=SubjectState.OPEN, failures=0)
        if subject.state is SubjectState.PARKED
        else subject
    )
