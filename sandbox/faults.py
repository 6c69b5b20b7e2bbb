"""Failures that a test asks for."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from http.client import responses
from typing import Any, Literal
from urllib.parse import urlencode

from sandbox.messages import Refusal, Request, Response
from sandbox.pushes import Rejection

PROXY_PAGE = """\
<html>
<head><title>{title}</title></head>
<body><h1>{title}</h1><hr>proxy</body>
</html>
"""


@dataclass(kw_only=True)
class Fault:
    """`Sandbox.fault` says what the fields mean."""

    method: str = "*"
    path_regex: str = ""
    status: int | None = None
    times: int | None = 1
    headers: Mapping[str, str] | None = None
    message: str | None = None
    errors: list[Any] | None = None
    html: bool = False
    rejection: Rejection | None = None  # the answer to a push
    when: Literal["before", "after"] = "before"
    drop: bool = False
    delay: float = 0
    trickle: float = 0
    trickle_headers: bool = False
    call: Callable[[], object] | None = None
    skip: int = 0
    hits: int = 0

    def strikes(self, request: Request) -> bool:
        """Whether this request is to meet the fault. Asking counts towards `skip` and `times`."""
        targets = (request.path, f"{request.path}?{urlencode(request.query)}")
        if self.method.upper() not in ("*", request.method) or self.hits == self.times:
            return False
        if not any(re.search(self.path_regex, target) for target in targets):
            return False
        if self.skip:
            self.skip -= 1
            return False
        self.hits += 1
        return True

    def response(self, request: Request) -> Response | None:
        """The reply that takes the place of the true one, if any does."""
        if self.rejection:
            return self.rejection.response(request)
        if self.status is None:
            return None
        message = self.message or responses.get(self.status, "Server Error")
        if self.html:
            page = PROXY_PAGE.format(title=f"{self.status} {message}").encode()
            return Response(
                self.status, page, {"Content-Type": "text/html", **(self.headers or {})}
            )
        return Refusal(self.status, message, self.errors, self.headers).response


def throttled(method: str = "*", path_regex: str = "", times: int | None = 1) -> Fault:
    """The limit on new content. It looks like a mistake in the request, and names no wait."""
    error = {"resource": "Issue", "code": "custom", "field": "base"}
    return Fault(
        method=method,
        path_regex=path_regex,
        times=times,
        status=422,
        message="Validation Failed",
        errors=[{**error, "message": "was submitted too quickly"}],
    )
