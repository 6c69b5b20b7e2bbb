"""The one request path to GitHub: credentials, retries, rate limits, pages."""

import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter, Retry

from lib.errors import NeedsPerson, Stopped, TryAgain
from lib.github import errors
from lib.log import Log
from lib.network import Network, bearer
from lib.settings import GitHubSettings

_CONNECT = 10
_SILENCE = 30  # seconds between bytes
_LATE_SILENCE = 5  # the same once the tick's time is up
_LONGEST_WAIT = 60  # a longer rate limit is left to a later run
_WAITS = 2
_HEADERS = {
    "Accept": "application/vnd.github+json",
    "User-Agent": "tick-agents",
    "X-GitHub-Api-Version": "2022-11-28",
}


class Credential(Protocol):
    @property
    def is_app_key(self) -> bool: ...

    def value(self) -> str: ...

    def renew(self) -> bool:
        """Drop the value that was rejected; say whether another can be had."""


class Connection:
    """What all the clients of one run share."""

    def __init__(self, settings: GitHubSettings, network: Network, log: Log, ends: float) -> None:
        self.api_url = settings.api_url
        self.log = log
        self.ends = ends
        self._verify = network.ca_bundle or True
        self._pause = settings.write_pause
        self._next_write = 0.0
        self._pacing = threading.Lock()
        self.stopping = threading.Event()
        """Only the main thread hears a signal. This passes it on to the others."""
        self._session = requests.Session()
        self._session.headers.update(_HEADERS)
        # Only reads are sent again. A write that seems to have failed may have been applied.
        retry = Retry(
            total=2,
            allowed_methods={"GET"},
            status_forcelist={500, 502, 503, 504},
            backoff_factor=0.5,
            other=0,
            raise_on_status=False,
            respect_retry_after_header=False,
        )
        for scheme in ("https://", "http://"):
            self._session.mount(scheme, HTTPAdapter(max_retries=retry, pool_maxsize=32))

    def send(self, method: str, url: str, token: str, **options: Any) -> requests.Response:
        if self.stopping.is_set():
            raise Stopped
        options.setdefault("allow_redirects", False)
        silence = min(_SILENCE, max(_LATE_SILENCE, self.ends - time.monotonic()))
        options["timeout"] = (_CONNECT, silence)
        try:
            return self._session.request(
                method, url, auth=bearer(token), verify=self._verify, **options
            )
        except requests.RequestException as error:
            # After a redirect, the host that failed is not the one that we asked.
            raise errors.unreachable(getattr(error.request, "url", url), error) from None

    def pace(self) -> None:
        with self._pacing:
            self.stopping.wait(self._next_write - time.monotonic())
            self._next_write = time.monotonic() + self._pause


@dataclass(frozen=True)
class Client:
    connection: Connection
    credential: Credential
    rate_limit: dict[str, int] = field(default_factory=dict, compare=False)
    """The REST API's `remaining`, `limit` and `reset`, from the last reply that gave them."""

    def get(self, path: str, **params: Any) -> Any:
        return _json(self._request("GET", path, params=params))

    def post(self, path: str, body: dict[str, Any]) -> Any:
        """A POST that changes nothing in a repository."""
        return _json(self._request("POST", path, json=body))

    def write(self, method: str, path: str, body: dict[str, Any]) -> Any:
        self.connection.pace()
        reply = self._request(method, path, json=body or None)
        return _json(reply) if reply.content else None

    def graphql(self, query: str, **variables: Any) -> Any:
        url = self.connection.api_url.removesuffix("/v3") + "/graphql"
        body = {"query": query, **({"variables": variables} if variables else {})}
        reply = _json(self._request("POST", "/graphql", url, json=body))
        kinds = {str(error.get("type")) for error in reply.get("errors") or ()}
        if not reply.get("data") and kinds != {"FORBIDDEN"}:
            why = " ".join(kinds) or "no data"
            raise TryAgain(f"GitHub's GraphQL API failed ({why}). A later run tries again.")
        return reply.get("data")

    def pages(self, path: str, key: str = "", **params: Any) -> Iterator[tuple[list[Any], bool]]:
        """Each page when it is asked for, and whether it is the last."""
        reply = self._request("GET", path, params={"per_page": 100, **params})
        while True:
            url = reply.links.get("next", {}).get("url")
            yield (_json(reply)[key] if key else _json(reply)), not url
            if not url:
                return
            if _origin(url) != _origin(self.connection.api_url):
                raise NeedsPerson(
                    f"GitHub's next page is at {_origin(url)}, where we send no token. Set "
                    "GITHUB_API_URL to the name that the server gives itself."
                )
            reply = self._request("GET", path, url)

    def all(self, path: str, key: str = "", **params: Any) -> list[Any]:
        return [item for page, _ in self.pages(path, key, **params) for item in page]

    def download(self, path: str, target: Path) -> None:
        """Follow the redirect to storage; requests drops our token when the origin changes."""
        with (
            self._request("GET", path, allow_redirects=True, stream=True) as reply,
            target.open("wb") as out,
        ):
            try:
                out.writelines(reply.iter_content(1 << 16))
            except requests.RequestException as error:
                raise errors.unreachable(reply.url, error) from None

    def _request(self, method: str, path: str, url: str = "", **options: Any) -> requests.Response:
        url = url or self.connection.api_url + path
        renewed, waits = False, 0
        while True:
            reply = self.connection.send(method, url, self.credential.value(), **options)
            self.rate_limit.update(_rate_limit(reply))
            if 200 <= reply.status_code < 300:
                return reply
            if reply.status_code == 401 and not renewed and self.credential.renew():
                renewed = True
                continue
            failure = errors.classify(reply, method, path, self.credential.is_app_key)
            if not isinstance(failure, errors.RateLimited) or waits == _WAITS:
                raise failure
            if failure.seconds > min(_LONGEST_WAIT, self.connection.ends - time.monotonic()):
                raise failure
            self.connection.log.info(f"GitHub asks us to wait {failure.seconds} s")
            self.connection.stopping.wait(failure.seconds)
            waits += 1


def _json(reply: requests.Response) -> Any:
    try:
        return reply.json()
    except ValueError:
        raise errors.not_github(reply.url) from None


def _origin(url: str) -> str:
    parts = urlsplit(url.lower())
    return f"{parts.scheme}://{parts.netloc.removesuffix(':443')}"


def _rate_limit(reply: requests.Response) -> dict[str, int]:
    said = {n: reply.headers.get(f"X-RateLimit-{n}", "") for n in ("remaining", "limit", "reset")}
    is_rest = reply.headers.get("X-RateLimit-Resource", "core") == "core"
    usable = is_rest and all(map(str.isdecimal, said.values()))
    return {name: int(value) for name, value in said.items()} if usable else {}
