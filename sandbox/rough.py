"""Rough mode's failures: a share of all requests go wrong in the ways in which real ones do."""

import random
from dataclasses import dataclass

from sandbox import pushes
from sandbox.faults import Fault, throttled
from sandbox.messages import Request

SECONDARY_LIMIT = (
    "You have exceeded a secondary rate limit. Please wait a few minutes before you try again."
)


@dataclass
class Failures:
    """The same seed gives the same failures to the same sequence of requests."""

    dice: random.Random
    share: float

    def draw(self, request: Request) -> Fault | None:
        if self.dice.random() >= self.share:
            return None
        return self.dice.choice(self._possible(request))

    def _possible(self, request: Request) -> list[Fault]:
        choice = self.dice.choice
        server_error = choice((500, 502, 503, 504))
        faults = [
            Fault(status=server_error),
            Fault(status=server_error, when="after"),
            Fault(drop=True),
            Fault(drop=True, when="after"),
            Fault(status=choice((403, 404)), html=True),
        ]
        if request.kind == "api":
            wait = {"Retry-After": "1"}
            faults.append(Fault(status=choice((403, 429)), message=SECONDARY_LIMIT, headers=wait))
        if request.is_write and request.method == "POST":
            faults.append(throttled())
        if pushes.refs(request):
            faults.append(Fault(rejection=pushes.Rejection(pushes.WORKFLOW_TIMEOUT)))
        return faults
