"""What all the requests of one run share: the network, the time that is left, and the pace."""

import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import requests

from lib.base.deadline import TooSlow, within
from lib.base.log import Log
from lib.base.stopping import sleep
from lib.base.tls import new_session
from lib.config.network import Network, bearer
from lib.config.settings import GitHubSettings
from lib.github import errors

T = TypeVar("T")

_CONNECT_SECONDS = 10
_SILENCE_SECONDS = 30  # the longest wait between two bytes
_LATE_SILENCE_SECONDS = 5  # the longest such wait once the tick's time is up
_REQUEST_SECONDS = 60
_LATE_REQUEST_SECONDS = 10  # any request may take this long, even once the tick's time is up
_TOKENS_FOR_A_WRITE = 3
"""We may mint this many tokens in the time between two writes.

GitHub allows 180 POSTs a minute to one endpoint, but only 80 new posts.
"""
_HEADERS = {
    "Accept": "application/vnd.github+json",
    "User-Agent": "tick-agents",
    "X-GitHub-Api-Version": "2022-11-28",
}


class RatePause(NamedTuple):
    """GitHub has asked for no more requests until this time of the monotonic clock."""

    until: float
    said: str


class Pace:
    """Keeps some seconds between one action and the next, across all threads."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._next = 0.0
        self._lock = threading.Lock()

    def wait(self) -> None:
        with self._lock:
            sleep(self._next - time.monotonic())
            self._next = time.monotonic() + self._seconds


class Connection:
    """The HTTP session of one run, with its time limits and the pauses between its writes."""

    def __init__(
        self,
        settings: GitHubSettings,
        network: Network,
        log: Log,
        ends: float,
        earlier: "Connection | None" = None,
    ) -> None:
        """In `agent watch`, a tick keeps to the pace and the rate limits of the `earlier` one."""
        self.pauses: dict[str, RatePause] = earlier.pauses if earlier else {}
        self.api_url = settings.api_url
        self.log = log
        self.write_pace: Pace = earlier.write_pace if earlier else Pace(settings.write_pause)
        self.mint_pace = Pace(settings.write_pause / _TOKENS_FOR_A_WRITE)
        self._ends = ends
        self._verify = network.ca_bundle or True
        self._session = new_session(connections=32)
        self._session.headers.update(_HEADERS)

    @property
    def seconds_left(self) -> float:
        return self._ends - time.monotonic()

    def time_limit(self, usual: float) -> float:
        """Return the time limit for one request, which shrinks as TICK_TIMEOUT runs out."""
        return min(usual, max(_LATE_REQUEST_SECONDS, self.seconds_left))

    def send(self, method: str, url: str, token: str, **options: Any) -> requests.Response:
        options.setdefault("allow_redirects", False)
        options["timeout"] = (
            _CONNECT_SECONDS,
            min(_SILENCE_SECONDS, max(_LATE_SILENCE_SECONDS, self.seconds_left)),
        )
        options |= {"auth": bearer(token), "verify": self._verify}
        return self.in_time(url, lambda: self._session.request(method, url, **options))

    def in_time(self, url: str, transfer: Callable[[], T], usual: float = _REQUEST_SECONDS) -> T:
        """Run a transfer from `url` under one deadline, however slowly its bytes come."""
        seconds = self.time_limit(usual)
        try:
            return within(seconds, transfer)
        except TooSlow:
            raise errors.unreachable(url, f"no whole reply within {seconds:.0f} s") from None
        except requests.RequestException as error:
            # After a redirect, the host that failed is not the one that we asked.
            raise errors.network_failure(getattr(error.request, "url", url), error) from None
