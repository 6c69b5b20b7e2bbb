"""Tell from the rules alone that a failure is one that a re-run may cure.

A wrong `transient` hides a real failure, while a missed one only leaves the verdict to the model.
So a match counts only if it is what ended the step, and every error in the log must be one.
"""

import re
from collections import deque
from collections.abc import Iterable, Sequence

from lib.config.rules import Rules
from lib.logs.excerpt import Excerpt

_WINDOW = 30
_MOST_HINTS = 3
_ANNOTATION = "##[error]"


class TransientRules:
    def __init__(self, rules: Rules) -> None:
        self._transient = rules.patterns("transient.txt")
        self._aftermath = rules.patterns("transient-aftermath.txt")
        self._recovered = rules.patterns("transient-recovered.txt")
        self._hints = rules.patterns("transient-hints.txt")
        self._lost_runner = rules.patterns("transient-lost-runner.txt")

    def hints(self, excerpt: Excerpt) -> list[int]:
        """The numbers of the last lines that can mean a passing fault or a real one."""
        failing = (line for line in excerpt.lines if line.in_failing_step)
        return [line.number for line in failing if _search(self._hints, line.text)][-_MOST_HINTS:]

    def is_transient(self, reason: str) -> bool:
        """For a reason that GitHub gave in place of a log."""
        return bool(_search(self._transient, reason))

    def tell_of_lost_runner(self, lines: Iterable[str]) -> bool:
        return any(_search(self._lost_runner, line) for line in lines)

    def cause(self, excerpt: Excerpt, log: Iterable[str]) -> tuple[int, str] | None:
        """Return the number and text of the line that makes the failure transient, if any does.

        We confirm it in the whole log, because a gap in the excerpt could hide a retry that
        succeeded.
        """
        if not any(_search(self._transient, line.text) for line in excerpt.lines):
            return None
        return self._what_ended(log)

    def _what_ended(self, lines: Iterable[str]) -> tuple[int, str] | None:
        window: deque[tuple[int, str]] = deque(maxlen=_WINDOW)
        found, in_header = None, False
        for number, line in enumerate(lines, 1):
            if line.startswith(("##[group]Run ", "##[endgroup]")):
                # A step's header echoes its script, which may well name the errors it handles.
                if in_header := line.startswith("##[group]"):
                    window.clear()
            elif line.startswith(_ANNOTATION):
                window.append((number, line))
                if not (found := self._ending(window)):
                    return None
            elif line.strip() and not in_header:
                window.append((number, line))
        return found or self._ending(window)

    def _ending(self, window: Sequence[tuple[int, str]]) -> tuple[int, str] | None:
        for number, line in reversed(window):
            match = _search(self._transient, line)
            if _search(self._recovered, line[match.end() :] if match else line):
                return None
            if match:
                return number, line
            if not _search(self._aftermath, line):
                return None
        return None


def _search(patterns: Iterable[re.Pattern[str]], line: str) -> re.Match[str] | None:
    return next(filter(None, (pattern.search(line) for pattern in patterns)), None)
