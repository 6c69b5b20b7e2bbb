"""End the unfinished work that an agent's `find` no longer lists, so that none expires unsaid."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from lib.base.conversion import to_plain
from lib.base.errors import Off, Wait, as_failure
from lib.base.subject import Subject
from lib.effects.kinds import Effect
from lib.effects.sealing import seal
from lib.github.errors import OUTAGES, Forbidden, Missing, Moved
from lib.memory.given_up import OVER
from lib.memory.subjects import SubjectRecord, SubjectState
from lib.publishing.signature import signature
from lib.runner.assignment import Assignment
from lib.runner.outcome import Item
from lib.runner.steps import Steps
from lib.task.expiry import GIVEN_UP, Expired
from lib.task.rehearsal import without_calls
from lib.task.task import Task, TaskContext, open_task

MOST_POSTS, MOST_JUDGED = 10, 50
"""For one agent in one repository in one tick. The rest are left to the next."""


class Leftovers:
    def __init__(self, assignment: Assignment, steps: Steps) -> None:
        self._assignment, self._steps = assignment, steps
        self._repo, self._memory = assignment.repo, assignment.memory
        self._posts = 0

    def end(self, records: Sequence[SubjectRecord]) -> None:
        to_list: list[tuple[SubjectRecord, Expired]] = []
        for record in records[: MOST_JUDGED if self._expiry else None]:
            if self._posts >= MOST_POSTS or time.monotonic() > self._assignment.budget.ends:
                break
            with self._task(record) as task:
                expired = self._judge(record, task)
                if not expired:
                    self._memory.settle(record.subject, OVER)
                elif expired.is_listed:
                    to_list.append((record, expired))
                else:
                    self._give_up(record, expired, expired.effects, task)
        if to_list and self._expiry and not self._has_unsent_list():
            (first, expired), *others = to_list
            with self._task(first) as task:
                effects = self._expiry.list_all([each for each, _ in to_list], self._repo, task)
                self._give_up(first, expired, effects, task)
                for record, expired in others:  # the list that names them is in memory by now
                    with self._task(record) as its_task:
                        self._give_up(record, expired, [], its_task)

    def _has_unsent_list(self) -> bool:
        """A new list builds on the last one, so that must be on GitHub first."""
        unsent = (e for r in self._memory.unpublished(SubjectState.OPEN) for e in r.effects or ())
        return any(f"/{GIVEN_UP}/" in each.get("marker", {}).get("subject", "") for each in unsent)

    @cached_property
    def _expiry(self) -> ModuleType | None:
        name = f"{self._assignment.agent.run.rpartition('.')[0]}.expiry"
        return import_module(name) if find_spec(name) else None

    @cached_property
    def _context(self) -> TaskContext:
        agent, log = self._assignment.agent.name, self._assignment.log
        no_room = replace(self._repo.settings.model, calls_per_tick=0)
        return without_calls(agent, self._repo, self._memory, log, no_room)

    @contextmanager
    def _task(self, record: SubjectRecord) -> Iterator[Task]:
        """A failure leaves the record to the next tick, and stops no other."""
        try:
            with open_task(self._context, Subject(record.subject)) as task:
                yield task
        except OUTAGES:
            raise
        except Wait as reason:
            self._steps.wait(record.subject, reason)
        except Exception as error:  # noqa: BLE001
            outcome, failure = self._assignment.outcome, as_failure(error)
            outcome.met(failure)
            outcome.exit_code = max(outcome.exit_code, failure.exit_code)
            self._steps.record(Item(record.subject, "failed", str(failure)))

    def _judge(self, record: SubjectRecord, task: Task) -> Expired | None:
        try:
            return self._expiry.judge(record, self._repo, task) if self._expiry else None
        except (Missing, Moved, Off):
            return None
        except Forbidden as refusal:
            return Expired(f"it can no longer be read ({refusal})", 0, "", "", comes_back=True)

    def _give_up(
        self, record: SubjectRecord, expired: Expired, effects: Sequence[Effect], task: Task
    ) -> None:
        expired.remember(task, record.waiting.why if record.waiting else record.error)
        self._assignment.log.warn(f"{record.subject}: given up: {expired.why}")
        version = OVER if expired.comes_back else record.version_of_work
        if not effects:
            self._memory.settle(record.subject, version)
            return
        signed = signature(task.role, task.usage, task.settings, self._repo.info.private)
        sealed = [to_plain(seal(effect, task.secrets, signed)) for effect in effects]
        stored = SubjectRecord(record.subject, version, effects=sealed)
        self._memory.save(stored, None, None)
        self._posts += 1
        self._steps.publish(stored)
