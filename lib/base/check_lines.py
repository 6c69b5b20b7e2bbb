"""The lines that `agent check` prints, one for each thing that it has checked."""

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
    """Report something that a person must correct. End `message` with how to correct it."""
    return CheckLine(name, "problem", message, NeedsPerson.exit_code)


def unknown(name: str, message: str) -> CheckLine:
    """Report something that we cannot check from here. It does not count as a failure."""
    return CheckLine(name, "unknown", message)


def failed(name: str, error: Exception) -> CheckLine:
    """Report an error that a check raised. It is a problem only if a person must act on it."""
    failure = as_failure(error)
    state: Literal["problem", "unknown"]
    state = "problem" if isinstance(failure, NeedsPerson) else "unknown"
    return CheckLine(name, state, str(failure), failure.exit_code)


def attempt(name: str, lines: Iterable[CheckLine]) -> Iterator[CheckLine]:
    """Yield the lines of one check.

    If the check raises, its error becomes its last line, so that the other checks still run.
    """
    try:
        yield from lines
    except Exception as error:  # noqa: BLE001
        yield failed(name, error)
