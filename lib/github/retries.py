"""Decide whether and when to send a failed request again. The API client and git share this."""

from enum import Enum, auto
from itertools import chain, repeat
from typing import Protocol

from lib.base.stopping import sleep
from lib.github.connection import Connection

_PAUSES = (0.25, 1.5)


class Credential(Protocol):
    """What we sign a request with: the App's key, a token minted from it, or a given token."""

    @property
    def is_app_key(self) -> bool: ...

    @property
    def is_minted(self) -> bool:
        """True for a token that GitHub made for us in this run, from the App's key."""

    @property
    def is_young(self) -> bool:
        """True for a token so new that some of GitHub's servers may not know it yet."""

    has_worked: bool

    def value(self) -> str: ...

    def renew(self) -> bool:
        """Drop the value that GitHub rejected, and return whether we can get another."""


class Setback(Enum):
    """The kinds of failure after which another try may succeed."""

    HICCUP = auto()
    """A temporary fault, or an error that we do not know."""
    REJECTED = auto()
    """GitHub does not accept the credential."""
    DENIED = auto()
    """GitHub denies access that the token should have. It can do so while a token is new."""
    ABSENT = auto()
    """GitHub says that something is not there, which is often true."""


class Retries:
    """Counts the tries of one request and waits between them. Make a new one for each request."""

    def __init__(self, connection: Connection, credential: Credential) -> None:
        self._connection, self._credential = connection, credential
        self._pauses = iter(_PAUSES)
        self._pauses_while_young = chain((0.5, 1, 2), repeat(3))
        self._has_renewed = self._has_asked_twice = False

    def wait_after(self, setback: Setback) -> bool:
        """Wait until it is time for another try and return True, or return False to give up."""
        credential = self._credential
        if setback is Setback.ABSENT and not credential.is_young:
            return False
        if setback is Setback.ABSENT and credential.has_worked:
            # The token has worked before, so at most the one server that answered is behind. A
            # second request settles it.
            is_first, self._has_asked_twice = not self._has_asked_twice, True
            return is_first
        if setback is not Setback.HICCUP and credential.is_young:
            # We keep the token, because GitHub would know a newer one even less.
            return self._wait(next(self._pauses_while_young))
        if setback is Setback.REJECTED and not self._has_renewed and credential.renew():
            self._has_renewed = True
            return True
        return self._wait(next(self._pauses, None))

    def _wait(self, seconds: float | None) -> bool:
        if seconds is None or seconds > self._connection.seconds_left:
            return False
        sleep(seconds)
        return True
