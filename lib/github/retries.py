"""When a request that failed is sent again within the same run. The API and git share this."""

from enum import Enum, auto
from itertools import chain, repeat
from typing import Protocol

from lib.github.connection import Connection

_PAUSES = (0.25, 1.5)


class Credential(Protocol):
    @property
    def is_app_key(self) -> bool: ...

    @property
    def is_minted(self) -> bool:
        """We had GitHub make it in this run, from the App's key."""

    @property
    def is_young(self) -> bool:
        """It was minted so lately that some of GitHub's servers may not know it yet."""

    has_worked: bool

    def value(self) -> str: ...

    def renew(self) -> bool:
        """Drop the value that was rejected; say whether another can be had."""


class Setback(Enum):
    HICCUP = auto()
    """A fault that passes, or an error that we do not know."""
    REJECTED = auto()
    """GitHub does not take the credential."""
    DENIED = auto()
    """GitHub denies what the token was minted for, which it also does to a young token."""
    ABSENT = auto()
    """GitHub says that something is not there, which is often true."""


class Retries:
    """Make a new one for each request."""

    def __init__(self, connection: Connection, credential: Credential) -> None:
        self._connection, self._credential = connection, credential
        self._pauses = iter(_PAUSES)
        self._pauses_while_young = chain((0.5, 1, 2), repeat(3))
        self._has_renewed = self._has_asked_twice = False

    def wait_after(self, setback: Setback) -> bool:
        """Wait until it is time for another try. False if there is to be none."""
        credential = self._credential
        if setback is Setback.ABSENT and not credential.is_young:
            return False
        if setback is Setback.ABSENT and credential.has_worked:
            # Only the server that answered may be behind, so one more request tells.
            is_first, self._has_asked_twice = not self._has_asked_twice, True
            return is_first
        if setback is not Setback.HICCUP and credential.is_young:
            return self._wait(next(self._pauses_while_young))  # a new token would be younger still
        if setback is Setback.REJECTED and not self._has_renewed and credential.renew():
            self._has_renewed = True
            return True
        return self._wait(next(self._pauses, None))

    def _wait(self, seconds: float | None) -> bool:
        if seconds is None or seconds > self._connection.seconds_left:
            return False
        self._connection.sleep(seconds)
        return True
