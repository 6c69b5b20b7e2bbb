"""Requests as they are recorded, and the replies to them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from email.message import Message
from time import monotonic
from typing import Any, Literal

from sandbox.tokens import Token

Json = dict[str, Any]
NOT_WRITES = (
    "/app/installations/{installation_id}/access_tokens",
    "/app-manifests/{code}/conversions",
    "/graphql",
)


@dataclass
class Request:
    method: str
    path: str  # as sent, less the query and the API's prefix
    query: dict[str, str]
    headers: Message = field(repr=False)
    raw: bytes = field(repr=False)
    kind: Literal["api", "git", "storage"] = "api"
    template: str | None = None  # the OpenAPI path, if a route matched
    body: Any = None  # the JSON that an API request carried
    token: Token | None = None  # None for the App's JWT, and for a credential nobody issued
    status: int | None = None  # None until it is answered, and if the connection was dropped
    reply: Any = field(default=None, repr=False)  # JSON, or bytes
    injected: bool = False  # a fault replaced the reply
    time: float = field(default_factory=monotonic, repr=False, compare=False)  # when it arrived

    @property
    def is_write(self) -> bool:
        """Whether it is an API request that tries to change a repository."""
        if self.template == "/graphql" and isinstance(self.body, dict):
            return str(self.body.get("query")).lstrip().startswith("mutation")
        return self.kind == "api" and self.method != "GET" and self.template not in NOT_WRITES


@dataclass
class Response:
    status: int
    body: Any = b""  # bytes are sent as they are, anything else as JSON
    headers: dict[str, str] = field(default_factory=dict)
    trickle: float = 0  # seconds before each byte of the body
    trickle_headers: bool = False  # and before each byte of the status line and the headers


class Refusal(Exception):
    """An error in GitHub's format, raised wherever the reason for it is found."""

    def __init__(
        self,
        status: int,
        message: str,
        errors: list[Any] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        body: Json = {
            "message": message,
            "documentation_url": "https://docs.github.example/rest",
            "status": str(status),
        }
        if errors:
            body["errors"] = errors
        self.response = Response(status, body, dict(headers or {}))


def not_found() -> Refusal:
    return Refusal(404, "Not Found")


def invalid(resource: str, name: str, code: str = "invalid", message: str = "") -> Refusal:
    error = {"resource": resource, "field": name, "code": code}
    return Refusal(422, "Validation Failed", [error | ({"message": message} if message else {})])
