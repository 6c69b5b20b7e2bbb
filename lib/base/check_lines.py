"""A line of `agent check`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from lib.base.errors import NeedsPerson, as_failure


@dataclass(frozen=True)
class CheckLine:
    name: str
    state: Literal["ok", "problem", "unknown"]
    message: str
    exit_code: int = 0
    repo: str | None = None


def ok(name: str, message: str) -> CheckLine:
    return CheckLine(name, "ok", message)


def problem(name: str, message: str) -> CheckLine:
    """The message ends with the fix."""
    return CheckLine(name, "problem", message, NeedsPerson.exit_code)


def unknown(name: str, message: str) -> CheckLine:
    """What cannot be seen from here. That is no failure."""
    return CheckLine(name, "unknown", message)


def failed(name: str, error: Exception) -> CheckLine:
    failure = as_failure(error)
    state: Literal["problem", "unknown"]
    state = "problem" if isinstance(failure, NeedsPerson) else "unknown"
    return CheckLine(name, state, str(failure), failure.exit_code)


def attempt(name: str, lines: Iterable[CheckLine]) -> Iterator[CheckLine]:
    """A generator's lines. If it raises, that is its last line and the other checks go on."""
    try:
        yield from lines
    except Exception as error:  # noqa: BLE001
        yield failed(name, error)
