"""Failures that the user is told about in one line.

Each is one of four sorts. The class decides the exit code.

| Sort | Raised as | What stops |
|---|---|---|
| Try again | `TryAgain` | Nothing: a later run does the work |
| This item | `NeedsPerson`, during the work on one subject | That subject |
| This repository | `NeedsPerson`, while opening a repository or finding work | That repository |
| Everything | `StopsEverything` | `agent watch` too |
"""

from datetime import datetime, timedelta

from lib.base.clock import parse_time, today

TEMP_FIX = "Check that the temp folder (TMPDIR) is writable and not full."


class Failure(Exception):
    """An error for the user. Its message says what happened and what to do."""

    exit_code = 1


class TryAgain(Failure):
    """A later run may succeed with nothing changed."""


class NeedsPerson(Failure):
    """No run will succeed until a person changes something."""

    exit_code = 2

    def __init__(self, message: str, may_pass: bool = False) -> None:
        super().__init__(message)
        self.may_pass = may_pass
        """True if a temporary fault can look the same.

        We believe such an error only if it keeps coming.
        """


class StopsEverything(NeedsPerson):
    """A key or a setting that all the work depends on is wrong."""


class CredentialRejected(StopsEverything):
    """GitHub or the model's service did not accept our key or token."""


class Wait(Exception):
    """Nothing is wrong, but this piece of work cannot be done in this run."""

    until: datetime | None = None
    """If set, there is no use in trying again before this time."""


class WaitForTomorrow(Wait):
    """A limit for one UTC day is reached."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.until = parse_time(today()) + timedelta(days=1)


class NotItsTurn(Wait):
    WHY = "other work is ahead of it in the queue"


class Capped(Wait):
    """The work waits because a limit on spending is reached."""


class Off(Exception):
    """An agent has nothing to work with here, by the operator's choice. That is no failure."""


class Stopped(BaseException):
    """A signal asked us to stop. This is not an Exception, so only clean-up code catches it."""

    model_calls = 0
    cost_usd = 0.0
    """The model calls and the dollars that the run had spent when the signal came."""


def as_failure(error: Exception) -> Failure:
    """Return the error as a Failure, with a message for the user even if no code expected it."""
    if isinstance(error, Failure):
        return error
    if isinstance(error, OSError):
        return TryAgain(f"{error}. {TEMP_FIX}")
    return TryAgain(f"unexpected {type(error).__name__}: {error}. Please report this as a bug.")
