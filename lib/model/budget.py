"""The only way to a model: within the caps, within the tick, and not after it has failed."""

import time
from collections import Counter

from lib.errors import Wait
from lib.memory.store import Memory
from lib.model.interface import Misconfigured, Model, Question, Reply, Unavailable
from lib.settings import ModelSettings


class NeverFits(Wait):
    """The tick has done nothing else, so a later one would have no more room than this."""


class Budget:
    def __init__(self, model: Model, settings: ModelSettings, ends: float) -> None:
        self._model, self._settings, self.ends = model, settings, ends
        self._calls: Counter[bool] = Counter()  # by whether they were for a stranger
        self._down = False

    def admit(self, memory: Memory | None, stranger: bool, used: int = 0) -> None:
        """Raise unless a call may start now. `used` is what this subject has had in this tick."""
        if self._down:
            raise Wait("the model failed earlier in this run")
        settings, calls = self._settings, self._calls.total()
        if memory and (cap := _cap(*memory.calls_today(), stranger, settings.calls_per_day)):
            raise Wait(f"{cap} MAX_CALLS_PER_DAY ({settings.calls_per_day}) is reached")
        full = NeverFits if used and used == calls else Wait
        if cap := _cap(calls, self._calls[True], stranger, settings.calls_per_tick):
            raise full(f"{cap} MAX_CALLS_PER_TICK ({settings.calls_per_tick}) is reached")
        if time.monotonic() + settings.timeout > self.ends:
            raise full("a model call could not finish within TICK_TIMEOUT")
        try:
            self._model.check()
        except Misconfigured:
            self._down = True
            raise

    def ask(self, question: Question, memory: Memory | None, stranger: bool, used: int) -> Reply:
        self.admit(memory, stranger, used)
        self._calls[stranger] += 1
        charge = memory.charge_call(stranger) if memory else None
        try:
            return self._model.ask(question)
        except (Unavailable, Misconfigured):
            self._down = True
            if memory:
                memory.refund_call(charge)
            raise


def _cap(calls: int, for_strangers: int, stranger: bool, limit: int) -> str:
    """Which part of a limit is used up, if any."""
    if calls >= limit:
        return "the cap"
    return "the strangers' half of" if stranger and for_strangers >= max(1, limit // 2) else ""
