"""The week's flakiest failures, as far as a short search finds them."""

import time
from dataclasses import dataclass, replace
from datetime import datetime

from lib.base.text import one_line
from lib.ci.flakes import Flake, flaky_failures
from lib.repo.repo import Repo
from lib.task.task import Task

_MOST_SHOWN = 5
_LINE_CHARS = 200
_MOST_SECONDS = 60
_SPARE_REQUESTS = 200
"""The search leaves this many of the rate limit for posting the digest and for other agents."""


@dataclass(frozen=True)
class Flakiest:
    shown: list[Flake]
    more: int
    was_cut_short: bool


def flakiest(since: datetime, repo: Repo, task: Task) -> Flakiest:
    deadline, stopped = time.monotonic() + _MOST_SECONDS, False

    def should_stop() -> bool:
        nonlocal stopped
        left = repo.client.rate_limit.get("remaining", _SPARE_REQUESTS)
        stopped = time.monotonic() > deadline or left < _SPARE_REQUESTS
        return stopped

    flakes = flaky_failures(repo, task, since, should_stop=should_stop)
    # The lines come from logs that were scrubbed, so a cut leaves no half of a secret.
    shown = [replace(f, line=one_line(f.line, _LINE_CHARS)) for f in flakes[:_MOST_SHOWN]]
    return Flakiest(shown, len(flakes[_MOST_SHOWN:]), stopped)
