"""Cut a story that fails down to the lines that matter.

Hypothesis needs hundreds of tries to finish shrinking, and a try takes seconds. Working on the
lines of its result takes a few dozen.
"""

import time
from collections.abc import Iterator

from week.judge import Broken
from week.outcome import Outcome
from week.rig import Starter
from week.story import Impossible, Week, line_of, parse

_MOST_SECONDS = 300


def trim(outcome: Outcome, starter: Starter) -> None:
    """Take out runs of lines, ever shorter ones, and then single options, for as long as the same
    rule is broken."""
    ends, rule = time.monotonic() + _MOST_SECONDS, outcome.fault.partition(":")[0]
    tried: set[tuple[str, ...]] = set()

    def still_fails(lines: list[str]) -> bool:
        if time.monotonic() > ends or tuple(lines) in tried:
            return False
        tried.add(tuple(lines))
        with Week(starter) as week:
            try:
                for line in [*lines, "end"]:
                    if possible := week.nearest_possible(line):
                        week.play(possible)
            except (Broken, Impossible) as error:
                if (fault := f"BROKEN {error}").partition(":")[0] == rule:
                    outcome.take(week, 0, fault)
                    return True
        return False

    size = len(outcome.story) // 2
    while size:
        start = 1
        while start < len(lines := outcome.lines):
            start += 0 if still_fails(lines[:start] + lines[start + size :]) else size
        size //= 2
    while any(map(still_fails, _a_little_simpler(outcome.lines))):
        pass


def _a_little_simpler(lines: list[str]) -> Iterator[list[str]]:
    for place, line in enumerate(lines):
        before, after = lines[:place], lines[place + 1 :]
        if place:
            yield before + after
        name, args, options = parse(line)
        for gone in ("config", "tick_cap", "day_cap", "weather", "trouble", "at then"):
            kept = {key: value for key, value in options.items() if key not in gone.split()}
            if kept != options:
                yield [*before, line_of(name, *args, **kept), *after]
        if then := str(options.get("then", "")).removeprefix("kill").removeprefix("overlap"):
            yield [*before, then, *after]
