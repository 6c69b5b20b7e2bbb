"""What the fields of the GraphQL API share: errors, permissions and pages."""

from typing import Any

from sandbox import access
from sandbox.messages import Json, Refusal
from sandbox.routing import Call

MAX_NODES = 100


class FieldError(Exception):
    """The field becomes null, and the reply's `errors` gets an entry of this `type`."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


def connection(name: str, nodes: list[Any], first: int | None, after: str | None = None) -> Json:
    if first is None:
        message = f"You must provide a `first` or `last` value to paginate `{name}`."
        raise FieldError("MISSING_PAGINATION_BOUNDARIES", message)
    if first > MAX_NODES:
        message = f"Requesting {first} records on `{name}` exceeds the limit of {MAX_NODES}."
        raise FieldError("EXCESSIVE_PAGINATION", message)
    if after is not None and not after.isdecimal():
        raise FieldError("INVALID_CURSOR_ARGUMENTS", f"`{after}` is not a valid cursor.")
    start = int(after or 0)
    page = nodes[start : start + first]
    end = start + len(page)
    info = {"hasNextPage": end < len(nodes), "endCursor": str(end) if page else None}
    return {"nodes": page, "pageInfo": info}


def require(call: Call, permission: str) -> None:
    try:
        access.check_permission(call.hub, call.token, permission)
    except Refusal as refusal:
        raise FieldError("FORBIDDEN", str(refusal)) from None
