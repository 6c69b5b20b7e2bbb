"""Send requests to GitHub's API. Every request passes here, for retries, rate limits and pages."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import requests

from lib.base.errors import CredentialRejected, Failure, StopsEverything, TryAgain
from lib.github import endpoints, errors
from lib.github.connection import Connection
from lib.github.rate_limit import RateLimit
from lib.github.retries import Credential, Retries, Setback

T = TypeVar("T")

_MOST_RATE_LIMIT_WAITS = 2
_PAGE_SIZES = (100, 25, 5)
"""GitHub gives up on a page that takes it ten seconds to make. A smaller one may succeed."""
_LONGEST_DOWNLOAD = 600


@dataclass(frozen=True)
class Client:
    """Sends requests with one credential."""

    connection: Connection
    credential: Credential
    limit: RateLimit

    @property
    def rate_limit(self) -> dict[str, int]:
        return self.limit.said

    def get(self, path: str, **params: Any) -> Any:
        return self._request("GET", path, _json, params=params)

    def get_dated(self, path: str, **params: Any) -> tuple[Any, datetime | None]:
        """Also the time of the reply by GitHub's clock, in whole seconds."""
        return self._request("GET", path, lambda reply: (_json(reply), _date(reply)), params=params)

    def post(self, path: str, body: dict[str, Any]) -> Any:
        """Send a POST that changes nothing in a repository, such as a request for a token."""
        return self._request("POST", path, _json, json=body)

    def write(
        self,
        method: str,
        path: str,
        body: dict[str, Any],
        repeatable: bool = False,
        before_each_try: Callable[[], None] = lambda: None,
        default_branch: str = "",
    ) -> Any:
        """Send a request that changes something.

        A write that seems to have failed may have been applied. So we send it again only if GitHub
        refused it, or if it is `repeatable`, which means that applying it twice does no harm.
        `before_each_try` is called after all waiting, and stops the write by raising.
        A request that moves a branch must name the `default_branch`, which it may never move.
        """
        self.connection.write_pace.wait()
        return self._request(
            method,
            path,
            _json_if_any,
            "",
            repeatable,
            before_each_try,
            default_branch,
            json=body or None,
        )

    def graphql(self, query: str, **variables: Any) -> Any:
        return self._query(query, variables, _graphql_data)

    def whole_graphql(self, query: str, **variables: Any) -> Any:
        """Any error is raised, so a null in the result means that the thing does not exist."""
        return self._query(query, variables, _whole_graphql_data)

    def mutate(self, mutation: str, **variables: Any) -> Any:
        """Send a GraphQL request that changes something, and does no harm if applied twice."""
        self.connection.write_pace.wait()
        return self.whole_graphql(mutation, **variables)

    def pages(self, path: str, key: str = "", **params: Any) -> Iterator[tuple[list[Any], bool]]:
        """Fetch pages one at a time, and yield each with whether it is the last.

        An item can appear on two pages.
        """
        for size in _PAGE_SIZES:
            try:
                yield from self._pages(path, key, {"per_page": size, **params})
                return
            except errors.TimedOut:
                if size == _PAGE_SIZES[-1]:
                    raise

    def all(self, path: str, key: str = "", **params: Any) -> list[Any]:
        """Return the items of all pages, each id once.

        An item comes twice if a new one pushes it onto the next page while we read.
        """
        items = (item for page, _ in self.pages(path, key, **params) for item in page)
        return list({item.get("id") or id(item): item for item in items}.values())

    def download(self, path: str, target: Path) -> None:
        """Download a file, following GitHub's redirect to its storage service.

        The requests library drops our token when the origin changes.
        """

        def save(reply: requests.Response) -> None:
            # Closing the file also ends a transfer that was too slow and was left behind.
            with target.open("wb") as out:
                self.connection.in_time(
                    reply.url,
                    lambda: out.writelines(reply.iter_content(1 << 16)),
                    _LONGEST_DOWNLOAD,
                )

        self._request("GET", path, save, allow_redirects=True, stream=True)

    def _query(
        self, query: str, variables: dict[str, Any], read: Callable[[requests.Response], Any]
    ) -> Any:
        url = self.connection.api_url.removesuffix("/v3") + "/graphql"
        body = {"query": query, **({"variables": variables} if variables else {})}
        return self._request("POST", "/graphql", read, url, json=body)

    def _pages(
        self, path: str, key: str, params: dict[str, Any]
    ) -> Iterator[tuple[list[Any], bool]]:
        page, url = self._request("GET", path, _page_and_next, params=params)
        while True:
            yield (page[key] if key else page), not url
            if not url:
                return
            if _origin(url) != _origin(self.connection.api_url):
                raise StopsEverything(
                    f"GitHub's next page is at {_origin(url)}, which gets no token. Set "
                    "GITHUB_API_URL to the name that the server gives itself."
                )
            page, url = self._request("GET", path, _page_and_next, url)

    def _request(
        self,
        method: str,
        path: str,
        read: Callable[[requests.Response], T],
        url: str = "",
        repeatable: bool = True,
        before_each_try: Callable[[], None] = lambda: None,
        default_branch: str = "",
        **options: Any,
    ) -> T:
        endpoints.check(method, path, options.get("json"), default_branch)
        url = url or self.connection.api_url + path
        retries, rate_limits = Retries(self.connection, self.credential), 0
        while True:
            self.limit.wait()
            # This is outside the try, because minting a token has retries of its own.
            token = self.credential.value()
            before_each_try()
            try:
                return read(self._send(method, path, url, token, options))
            except errors.RateLimited as limit:
                self.limit.reached(limit)
                if (rate_limits := rate_limits + 1) > _MOST_RATE_LIMIT_WAITS:
                    raise
            except Failure as failure:
                setback = _setback(failure, repeatable)
                if not setback or not retries.wait_after(setback):
                    raise

    def _send(
        self, method: str, path: str, url: str, token: str, options: dict[str, Any]
    ) -> requests.Response:
        reply = self.connection.send(method, url, token, **options)
        self.rate_limit.update(_rate_limit(reply))
        if not 200 <= reply.status_code < 300:
            # A download's reply is streamed, so its error has yet to be read.
            self.connection.in_time(reply.url, lambda: reply.content)
            raise errors.classify(reply, method, path, self.credential)
        self.credential.has_worked = True
        return reply


def _setback(failure: Failure, repeatable: bool) -> Setback | None:
    """Classify a failure for the retry logic.

    Return None if sending the request again now would not help, or could do harm.
    """
    match failure:
        case CredentialRejected():
            return Setback.REJECTED
        case errors.RepositoryMissing():
            return Setback.DENIED
        case errors.Deleted() | errors.Invalid() | errors.UnknownField():
            return None
        case errors.Missing() | errors.MissingPermission():
            return Setback.ABSENT
        case errors.Forbidden():
            return Setback.DENIED
        case TryAgain() if repeatable:
            return Setback.HICCUP
    return None


def _json(reply: requests.Response) -> Any:
    try:
        return reply.json()
    except ValueError:
        raise errors.not_github(reply) from None


def _json_if_any(reply: requests.Response) -> Any:
    return _json(reply) if reply.content else None


def _page_and_next(reply: requests.Response) -> tuple[Any, str]:
    return _json(reply), reply.links.get("next", {}).get("url", "")


def _graphql_data(reply: requests.Response) -> Any:
    """Return a GraphQL reply's data, or raise its error. GraphQL reports errors with status 200."""
    body = _json(reply)
    if failure := errors.classify_graphql(reply, body):
        raise failure
    return body.get("data")


def _whole_graphql_data(reply: requests.Response) -> Any:
    data = _graphql_data(reply)
    if partial := _json(reply).get("errors"):
        raise errors.partial_graphql(partial)
    return data


def _date(reply: requests.Response) -> datetime | None:
    try:
        return parsedate_to_datetime(reply.headers.get("Date", "")).replace(tzinfo=UTC)
    except ValueError:
        return None


def _origin(url: str) -> str:
    parts = urlsplit(url.lower())
    return f"{parts.scheme}://{parts.netloc.removesuffix(':443')}"


def _rate_limit(reply: requests.Response) -> dict[str, int]:
    said = {n: reply.headers.get(f"X-RateLimit-{n}", "") for n in ("remaining", "limit", "reset")}
    is_rest = reply.headers.get("X-RateLimit-Resource", "core") == "core"
    usable = is_rest and all(map(str.isdecimal, said.values()))
    return {name: int(value) for name, value in said.items()} if usable else {}
