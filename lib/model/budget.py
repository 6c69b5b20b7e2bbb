"""Every model call passes here.

A call must fit the caps and the time left in the tick, and a model that has failed in this run is
not asked again.
"""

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
    """Counts the model calls of one run, and refuses a call that would pass a limit."""

    def __init__(self, model: Model, settings: ModelSettings, ends: float) -> None:
        self._model, self._settings, self.ends = model, settings, ends
        self._calls: Counter[bool] = Counter()  # the key says whether the calls were for a stranger
        self._failed_models: set[str] = set()  # the names of models that would fail for any subject
        self.spent = Usage()
        """What all the calls of this run have used."""
        self.scouting = False
        """True while the runner looks at many repositories at once. No call starts then."""

    def admit(
        self,
        memory: Memory,
        stranger: bool,
        limits: Sequence[tuple[str, int]],
        used: int = 0,
    ) -> None:
        """Raise unless the calls in `limits` can all be made, one after another, starting now.

        Each entry of `limits` is a model's name and the call's time limit. `used` is the number of
        calls that this subject has already had in this tick.
        """
        if any(name in self._failed_models for name, _ in limits):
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
                self._failed_models.add(name)
                raise

    def room(self, question: Question) -> int:
        return self._model.room(question)

    def ask(self, question: Question, memory: Memory, stranger: bool, used: int) -> Reply:
        """Ask the model.

        We count the call first, and take it back only if it surely cost nothing.
        """
        self.admit(memory, stranger, [(question.model, question.timeout)], used)
        self._calls[stranger] += 1
        charge = memory.charge_call(stranger)
        meter = question.meter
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
                memory.refund_call(charge)
            raise
        finally:
            self.spent += meter.usage
