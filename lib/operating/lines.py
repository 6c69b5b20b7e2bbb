"""A line of `agent check`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from lib.errors import NeedsPerson, as_failure


@dataclass(frozen=True)
class Line:
    name: str
    state: Literal["ok", "problem", "unknown"]
    message: str
    exit_code: int = 0
    repo: str | None = None


def ok(name: str, message: str) -> Line:
    return Line(name, "ok", message)


def problem(name: str, message: str) -> Line:
    """The message ends with the fix."""
    return Line(name, "problem", message, NeedsPerson.exit_code)


def unknown(name: str, message: str) -> Line:
    """What cannot be seen from here. That is no failure."""
    return Line(name, "unknown", message)


def failed(name: str, error: Exception) -> Line:
    failure = as_failure(error)
    state: Literal["problem", "unknown"]
    state = "problem" if isinstance(failure, NeedsPerson) else "unknown"
    return Line(name, state, str(failure), failure.exit_code)


def attempt(name: str, lines: Iterable[Line]) -> Iterator[Line]:
    """A generator's lines. If it raises, that is its last line and the other checks go on."""
    try:
        yield from lines
    except Exception as error:  # noqa: BLE001
        yield failed(name, error)
