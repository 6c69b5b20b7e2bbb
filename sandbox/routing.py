"""The table of API routes, and what a route's function is handed."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Protocol, TypeVar
from urllib.parse import urlencode

from sandbox import access
from sandbox.clock import parse_time
from sandbox.hub import Hub
from sandbox.messages import Json, Refusal, Request, Response, invalid, not_found
from sandbox.repo import Repo
from sandbox.tokens import Token

REPO = "/repos/{owner}/{repo}"
APP_JWT = "the App's JWT"
ANY_TOKEN = "any token"
ANYONE = "no credential"
READ_EITHER = "issues=read; pull_requests=read"
WRITE_EITHER = "issues=write; pull_requests=write"
MAX_BODY = 65_536


class Created(Protocol):
    id: int
    created_at: datetime


class Dated(Created, Protocol):
    updated_at: datetime


T = TypeVar("T")
C = TypeVar("C", bound=Created)
D = TypeVar("D", bound=Dated)


@dataclass
class Call:
    """An API request that has passed its route's checks."""

    hub: Hub
    request: Request
    params: dict[str, str]
    target: Repo | None
    hides_repositories: bool = False  # the token is too young for GraphQL to find any
    headers: dict[str, str] = field(default_factory=dict)  # added to the reply

    @property
    def repo(self) -> Repo:
        if self.target is None:
            raise not_found()
        return self.target

    @property
    def token(self) -> Token:
        return access.check_token(self.hub, self.request)

    @property
    def body(self) -> Json:
        return self.request.body or {}

    @property
    def query(self) -> dict[str, str]:
        return self.request.query

    def lookup(self, param: str, items: Mapping[int, T]) -> T:
        """The item that a number in the path names."""
        if int(self.params[param]) not in items:
            raise not_found()
        return items[int(self.params[param])]

    def choice(self, name: str, default: str, *others: str) -> str:
        value = self.query.get(name, default)
        if value != default and value not in others:
            raise invalid("Query", name)
        return value

    def listed(self, items: Sequence[C]) -> list[C]:
        """Those that are old enough for a list to show them."""
        clock, lag = self.hub.clock, self.hub.list_lag
        return [item for item in items if not clock.is_recent(item.created_at, lag)]

    def since(self, items: Sequence[D]) -> list[D]:
        """Those updated at or after the `since` parameter."""
        try:
            earliest = parse_time(self.query.get("since", "1970-01-01"))
        except ValueError:
            raise invalid("Query", "since") from None
        return [item for item in items if item.updated_at >= earliest]

    def sort(self, items: Sequence[D], direction: str) -> list[D]:
        """By the `sort` and `direction` parameters, given the endpoint's default direction."""
        key = self.choice("sort", "created", "updated") + "_at"
        descending = self.choice("direction", direction, "asc", "desc") == "desc"
        return sorted(items, key=lambda item: (getattr(item, key), item.id), reverse=descending)

    @property
    def page_size(self) -> int:
        return min(self._count("per_page", 30), self.hub.max_per_page)

    def page(self, items: Sequence[T], can_shift: bool = True) -> Sequence[T]:
        """The page asked for. As on GitHub, links to the others name the repository by id.

        A list that only ever grows at its end cannot shift.
        """
        size, number = self.page_size, self._count("page", 1)
        shift = self._shift(number) if self.hub.shifting_lists and can_shift else 0
        links = {}
        if number > 1:
            links["prev"] = number - 1
        if number * size + shift < len(items):
            links["next"] = number + 1
        if links:
            self.headers["Link"] = ", ".join(
                f'<{self.url_by_id({**self.query, "page": str(page)})}>; rel="{name}"'
                for name, page in links.items()
            )
        return items[(number - 1) * size + shift : number * size + shift]

    def moved(self, url: str) -> Refusal:
        status = 301 if self.request.method == "GET" else 307
        redirect = Refusal(status, "Moved Permanently", headers={"Location": url})
        redirect.response.body["url"] = url
        return redirect

    def url_by_id(self, query: Mapping[str, str]) -> str:
        path = re.sub(
            r"^/repos/[^/]+/[^/]+", lambda _: f"/repositories/{self.repo.id}", self.request.path
        )
        return self.hub.url + path + (f"?{urlencode(query)}" if query else "")

    def _shift(self, number: int) -> int:
        """How far a list has moved since its first page. Its readings take turns: one skips an
        item, as when an earlier item has left, and the next repeats one, as when one has joined."""
        if number == 1:
            return 0
        query = {name: value for name, value in self.query.items() if name != "page"}
        key, shifts = f"{self.request.path} {query}", self.hub.list_shifts
        if number == 2:
            shifts[key] = -shifts.get(key, -1)
        return shifts.get(key, 0)

    def _count(self, name: str, default: int) -> int:
        value = self.query.get(name, "")
        return (int(value) if value.isdecimal() else 0) or default


Handler = Callable[[Call], Response | Json | list[Json]]


@dataclass(frozen=True)
class Route:
    method: str
    template: str
    pattern: re.Pattern[str]
    permission: str
    keys: Mapping[str, type]
    required: Sequence[str]
    handler: Handler


ROUTES: list[Route] = []


def route(
    method: str,
    template: str,
    permission: str,
    keys: Mapping[str, type] | None = None,
    required: Sequence[str] = (),
) -> Callable[[Handler], Handler]:
    """Serve an OpenAPI path. `keys` is all that the body may hold; plain JSON returned is a 200."""

    def register(handler: Handler) -> Handler:
        pattern = re.compile(re.sub(r"\{(\w+)\}", _parameter, template))
        ROUTES.append(Route(method, template, pattern, permission, keys or {}, required, handler))
        return handler

    return register


def check_shape(body: Any, keys: Mapping[str, type], required: Sequence[str]) -> None:
    """GitHub ignores most keys that it does not know. Refusing them shows up a misspelling."""
    if not isinstance(body, dict):
        raise Refusal(422, "Invalid request.\n\nThe value is not an object.")
    problems = [f'"{key}" wasn\'t supplied.' for key in required if key not in body]
    for key, value in body.items():
        if key not in keys:
            problems.append(f'"{key}" is not a permitted key.')
        elif type(value) is not keys[key]:
            problems.append(f'"{key}" has the wrong type.')
    if problems:
        raise Refusal(422, "Invalid request.\n\n" + "\n".join(problems))


def _parameter(match: re.Match[str]) -> str:
    name = match[1]
    if match.string.endswith("/git/refs/{ref}") and name == "ref":
        return "(?P<ref>.+)"
    if name == "path":
        return "(?P<path>.+)"
    numeric = name.endswith(("_id", "_number")) and name != "workflow_id"
    return f"(?P<{name}>{'[0-9]+' if numeric else '[^/]+'})"
