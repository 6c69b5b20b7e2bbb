"""Failures that a test asks for."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from http.client import responses
from typing import Literal
from urllib.parse import urlencode

from sandbox.messages import Refusal, Request, Response


@dataclass(kw_only=True)
class Fault:
    method: str
    path_regex: str
    status: int | None
    times: int | None
    headers: Mapping[str, str] | None
    message: str | None
    when: Literal["before", "after"]
    drop: bool
    delay: float
    call: Callable[[], object] | None
    skip: int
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

    def response(self) -> Response | None:
        if self.status is None:
            return None
        message = self.message or responses.get(self.status, "Server Error")
        return Refusal(self.status, message, headers=self.headers).response
