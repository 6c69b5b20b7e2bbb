"""Run reads that may fail. A failed read returns None, and we keep its reason to show it."""

from collections.abc import Callable
from typing import TypeVar

from lib.base.errors import Failure, as_failure
from lib.github.errors import OUTAGES

T = TypeVar("T")


class Reader:
    def __init__(self) -> None:
        self.failures: dict[str, Failure] = {}

    def read(self, what: str, action: Callable[[], T]) -> T | None:
        try:
            return action()
        except Exception as error:  # noqa: BLE001
            self.failures[what] = as_failure(error)
            return None

    def ask_github(self, what: str, action: Callable[[], T]) -> T | None:
        """Like `read`, but send nothing more once GitHub was unreachable or has limited us."""
        for outage in [f for f in self.failures.values() if isinstance(f, OUTAGES)][:1]:
            self.failures[what] = outage
            return None
        return self.read(what, action)

    @property
    def unknown(self) -> list[dict[str, str]]:
        """List each reason for a failed read once, with all the things that it kept us from
        reading.
        """
        parts: dict[str, list[str]] = {}
        for what, failure in self.failures.items():
            parts.setdefault(str(failure), []).append(what)
        return [{"what": ", ".join(names), "why": why} for why, names in parts.items()]

    @property
    def exit_code(self) -> int:
        return max((failure.exit_code for failure in self.failures.values()), default=0)
