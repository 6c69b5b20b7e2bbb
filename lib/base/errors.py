"""Failures that the user is told about in one line.

Each is one of four sorts. The class decides the exit code.

| Sort | Raised as | What stops |
|---|---|---|
| Try again | `TryAgain` | Nothing: a later run does the work |
| This item | `NeedsPerson`, during the work on one subject | That subject |
| This repository | `NeedsPerson`, while opening a repository or finding work | That repository |
| Everything | `StopsEverything` | `agent watch` too |
"""

TEMP_FIX = "Check that the temp folder (TMPDIR) is writable and not full."


class Failure(Exception):
    """Its message says what happened and what to do."""

    exit_code = 1


class TryAgain(Failure):
    """A later run may succeed with nothing changed."""


class NeedsPerson(Failure):
    """No run will succeed until a person changes something."""

    exit_code = 2

    def __init__(self, message: str, may_pass: bool = False) -> None:
        super().__init__(message)
        self.may_pass = may_pass
        """A passing fault can look the same, so it is believed only if it keeps coming."""


class StopsEverything(NeedsPerson):
    """A key or a setting that all the work depends on is wrong."""


class CredentialRejected(StopsEverything):
    pass


class Wait(Exception):
    """Nothing is wrong, but this piece of work cannot be done in this run."""


class Capped(Wait):
    """It waits because a limit on spending is reached."""


class Off(Exception):
    """An agent has nothing to work with here, by the operator's choice. That is no failure."""


class Stopped(BaseException):
    """A signal asked us to stop. Not an Exception, so that only clean-up code sees it."""

    model_calls = 0
    cost_usd = 0.0
    """What the run had spent by then."""


def as_failure(error: Exception) -> Failure:
    """Word an error that no code foresaw."""
    if isinstance(error, Failure):
        return error
    if isinstance(error, OSError):
        return TryAgain(f"{error}. {TEMP_FIX}")
    return TryAgain(f"unexpected {type(error).__name__}: {error}. Please report this as a bug.")
