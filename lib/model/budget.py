"""The only way to a model: within the caps, within the tick, and not after it has failed."""

import time
from collections import Counter
from collections.abc import Sequence

from lib.base.errors import Capped, Wait
from lib.base.usage import Usage
from lib.config.models import ModelSettings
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


class NeverFits(Wait):
    """This subject alone has used up a limit, so a later tick would have no more room for it."""


class NotYet(Exception):
    """The call could start, and must wait until its repository's turn comes."""


class Budget:
    def __init__(self, model: Model, settings: ModelSettings, ends: float) -> None:
        self._model, self._settings, self.ends = model, settings, ends
        self._calls: Counter[bool] = Counter()  # by whether they were for a stranger
        self._down: set[str] = set()  # the names of models that would fail for any subject
        self.spent = Usage()
        """By all the calls of this run."""
        self.scouting = False
        """While many repositories are looked at at once, no call starts."""

    def admit(
        self,
        memory: Memory,
        stranger: bool,
        limits: Sequence[tuple[str, int]],
        used: int = 0,
    ) -> None:
        """Raise unless a call to each model, with its time limit, may start now, in turn.

        `used` is what this subject has had in this tick.
        """
        if any(name in self._down for name, _ in limits):
            raise Wait("the model failed earlier in this run")
        settings, calls = self._settings, self._calls.total()
        caps = [
            ("MAX_CALLS_PER_TICK", settings.calls_per_tick, calls, self._calls[True]),
            ("MAX_CALLS_PER_DAY", settings.calls_per_day, *memory.calls_today()),
        ]
        for name, limit, by_all, by_strangers in caps:
            share = max(1, limit // 2) if stranger else limit
            full = by_all + len(limits) > limit
            if full or (stranger and by_strangers >= share):
                part = "the cap" if full else "the strangers' half of"
                raise (NeverFits if used >= share > 0 else Capped)(
                    f"{part} {name} ({limit}) is reached"
                )
        if time.monotonic() + sum(seconds for _, seconds in limits) > self.ends:
            raise (NeverFits if used >= calls > 0 else Wait)(
                "a model call could not finish within TICK_TIMEOUT"
            )
        if self.scouting:
            raise NotYet
        for name, _ in limits:
            try:
                self._model.check(name)
            except Misconfigured:
                self._down.add(name)
                raise

    def ask(self, question: Question, memory: Memory, stranger: bool, used: int) -> Reply:
        """The call is charged first, and given back only if it certainly cost nothing."""
        self.admit(memory, stranger, [(question.model, question.timeout)], used)
        self._calls[stranger] += 1
        charge = memory.charge_call(stranger)
        meter = question.meter
        try:
            return self._model.ask(question)
        except ModelFailure as error:
            # After a reply, the cause may be in this subject. The next one finds out for free.
            is_outage = isinstance(error, Unavailable) and not meter.served and not used
            if is_outage or isinstance(error, Misconfigured | NeedsAttention):
                self._down.add(question.model)
            if not meter.served and not isinstance(error, Crashed):
                meter.usage = Usage()
                memory.refund_call(charge)
            raise
        finally:
            self.spent += meter.usage
