"""Every model call passes here.

A call must fit the caps and the time left in the tick, and a model that has failed in this run is
not asked again.
"""

import threading
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from lib.base.errors import Capped, Wait
from lib.base.usage import Usage, dollars
from lib.config.models import ModelSettings
from lib.memory.calls import Today
from lib.memory.store import Memory
from lib.model.interface import (
    Crashed,
    Misconfigured,
    Model,
    ModelFailure,
    NeedsAttention,
    Question,
    Reply,
    Unavailable,
)

Limits = Sequence[tuple[str, int]]
"""For each of the calls that one subject makes in a row, the model's name and the time limit."""


class NeverFits(Wait):
    """This subject has used up a limit, alone or with those that start beside it. So a later tick
    would have no more room for it."""


@dataclass(frozen=True)
class Reservation:
    """Room for one call within the caps. It must be used or given back."""

    memory: Memory
    stranger: bool
    call: int | None
    """Its id in memory, if there is one."""


class Budget:
    """Counts the model calls of one run, and refuses a call that would pass a limit.

    Any number of threads may share it.
    """

    def __init__(self, model: Model, settings: ModelSettings, ends: float) -> None:
        self._model, self._settings, self.ends = model, settings, ends
        self._calls: Counter[bool] = Counter()  # the key says whether the calls were for a stranger
        self._failed_models: set[str] = set()  # the names of models that would fail for any subject
        self._lock = threading.RLock()
        self._today: Today | None = None
        """The day's count, if it was read since this run last asked for a call."""
        self.spent = Usage()
        """What all the calls of this run have used."""

    def calls_left(self, today: Today) -> int:
        """At most this many calls can still start in this run."""
        if self._over_a_cap(False, 1, 0, today):
            return 0
        in_tick = self._settings.calls_per_tick - self._calls.total()
        return min(in_tick, self._settings.calls_per_day - today.calls)

    def has_room_for_strangers(self, today: Today) -> bool:
        return not self._over_a_cap(True, 1, 0, today)

    def refusal(self, today: Today, stranger: bool, limits: Limits, used: int = 0) -> Wait | None:
        """Why these calls cannot all be made, one after another, starting now. None if they can.

        `used` is the number of calls that this subject has already had in this tick.
        """
        if self._has_failed(limits):
            return self.obstacle(limits, used)
        return self._over_a_cap(stranger, len(limits), used, today) or self.obstacle(limits, used)

    def lasting_refusal(self, memory: Memory, stranger: bool, limits: Limits) -> Wait | None:
        """`refusal`, cheap enough to be asked for each of thousands of subjects that wait."""
        with self._lock:
            self._today = today = self._today or memory.calls.today()
        return self.refusal(today, stranger, limits)

    def obstacle(self, limits: Limits, used: int) -> Wait | None:
        """What stops even calls that are reserved."""
        if self._has_failed(limits):
            return Wait("the model failed earlier in this run")
        if time.monotonic() + sum(seconds for _, seconds in limits) > self.ends:
            return (NeverFits if self._side_by_side(used) >= self._calls.total() > 0 else Wait)(
                "a model call could not finish within TICK_TIMEOUT"
            )
        return None

    def admit(self, memory: Memory, stranger: bool, limits: Limits, used: int = 0) -> None:
        """Raise unless these calls could start now. Other work may yet take their room."""
        self._today = None
        if refusal := self.refusal(memory.calls.today(), stranger, limits, used):
            raise refusal
        for name, _ in limits:
            try:
                self._model.check(name)
            except Misconfigured:
                self._failed_models.add(name)
                raise

    def reserve(
        self, memory: Memory, stranger: bool, limits: Limits, used: int = 0
    ) -> list[Reservation]:
        """`admit`, and keep the room for these calls from all other threads and pods."""
        with self._lock:
            self.admit(memory, stranger, limits, used)
            refusal = partial(self._over_a_cap, stranger, len(limits), used)
            calls = memory.calls.reserve(len(limits), stranger, refusal)
            self._calls[stranger] += len(calls)
        return [Reservation(memory, stranger, call) for call in calls]

    def give_back(self, unused: Reservation) -> None:
        with self._lock:
            self._calls[unused.stranger] -= 1
            self._today = None
            unused.memory.calls.give_back(unused.call)

    def room(self, question: Question) -> int:
        return self._model.room(question)

    def ask(self, question: Question, reservation: Reservation, used: int) -> Reply:
        """Ask the model. The day's count takes the call back only if it surely cost nothing."""
        meter, calls = question.meter, reservation.memory.calls
        try:
            return self._model.ask(question)
        except ModelFailure as error:
            # If the model had already replied, this subject may be the cause. So we still try the
            # next subject, which costs nothing if the service is really down.
            is_outage = isinstance(error, Unavailable) and not meter.served and not used
            if is_outage or isinstance(error, Misconfigured | NeedsAttention):
                self._failed_models.add(question.model)
            if not meter.served and not isinstance(error, Crashed):
                meter.usage = Usage()
                calls.give_back(reservation.call)
            raise
        finally:
            if not meter.usage.cost_usd:
                meter.usage += Usage(unpriced=meter.usage.calls)
            with self._lock:
                self.spent += meter.usage
                calls.set_cost(reservation.call, meter.usage.cost_usd)
                self._today = None

    def _side_by_side(self, used: int) -> int:
        """The calls made if each thread has had as many as this subject."""
        return used * self._settings.concurrent_calls

    def _has_failed(self, limits: Limits) -> bool:
        return any(name in self._failed_models for name, _ in limits)

    def _over_a_cap(self, stranger: bool, wanted: int, used: int, today: Today) -> Wait | None:
        settings = self._settings
        caps = [
            ("MAX_CALLS_PER_TICK", settings.calls_per_tick, self._calls.total(), self._calls[True]),
            ("MAX_CALLS_PER_DAY", settings.calls_per_day, today.calls, today.for_strangers),
        ]
        for name, limit, by_all, by_strangers in caps:
            share = max(1, limit // 2) if stranger else limit
            full = by_all + wanted > limit
            if full or (stranger and by_strangers >= share):
                part = "the cap" if full else "work for strangers may use only half of the cap"
                end = " is reached" if full else ", and has used that"
                return (NeverFits if self._side_by_side(used) >= share > 0 else Capped)(
                    f"{part} {name} ({limit}){end}"
                )
        # With no memory, and in a dry run, only this run knows what it has spent.
        most, cost = settings.usd_per_day, max(today.cost_usd, self.spent.cost_usd)
        if most is not None and cost >= most:
            # To wait would throw away what this subject's earlier calls have cost.
            return (NeverFits if used else Capped)(
                f"the cap MAX_USD_PER_DAY ({dollars(most)}) is reached"
            )
        return None
