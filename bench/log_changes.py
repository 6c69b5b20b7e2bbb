"""Ways in which a cleaned log differs when the same failure happens again."""

import re
from collections.abc import Callable
from functools import cache
from itertools import groupby
from random import Random
from string import ascii_lowercase, digits

Change = Callable[[str, Random], str]

_FRAME = re.compile(r"\s*(at |from |File |#|\$ |The command|travis_)")
_PADDED = re.compile(r"^=+( .* in [\d.]+ ?s.* )=+$", re.MULTILINE)


def _replacing(pattern: str, make: Callable[[str, Random], str]) -> Change:
    """Replace each match. Equal texts get equal replacements, as they do in a real run."""

    def change(text: str, random: Random) -> str:
        new = cache(lambda old: make(old, random))
        return re.sub(pattern, lambda match: new(match[0]), text)

    return change


def _of(alphabet: str) -> Callable[[str, Random], str]:
    return lambda old, random: re.sub(r"[^\W_]", lambda _: random.choice(alphabet), old)


def _between(low: int, high: int) -> Callable[[str, Random], str]:
    return lambda _, random: str(random.randint(low, high))


def _time(old: str, random: Random) -> str:
    return re.sub(r"\d\d(?!\d)", lambda _: f"{random.randint(1, 12):02}", old)


def _scaled(old: str, random: Random) -> str:
    return f"{(float(old) + 1) * random.uniform(0.3, 3):.{len(old.partition('.')[2])}f}"


def _durations(text: str, random: Random) -> str:
    """pytest pads its last line to a fixed width, so a longer time means fewer `=`."""
    number = r"(?<![\w.%-])\d{1,9}(\.\d+)?(?= ?(ms|s|secs?|seconds?|min|minutes?)\b)"
    text = _replacing(number, _scaled)(text, random)
    return _PADDED.sub(lambda match: match[1].center(len(match[0]) + 1, "="), text)


def _order(text: str, random: Random) -> str:
    """Shuffle each run of lines that start alike, as results do. A stack keeps its order."""
    lines: list[str] = []
    for start, group in groupby(text.split("\n"), lambda line: re.sub(r"\d+", "0", line)[:4]):
        run = list(group)
        if start.strip() and not any(map(_FRAME.match, run)):
            random.shuffle(run)
        lines += run
    return "\n".join(lines)


def _more_passes(text: str, random: Random) -> str:
    """A pull request adds tests, so more pass, and the totals rise."""
    passed = r"(?m)^(\s*(ok|✓|PASS|--- PASS:)\s.*|.*( PASSED\b.*|\.\.\. ok))\n"
    text = re.sub(passed, lambda m: m[0] * 2 if random.random() < 0.2 else m[0], text)
    total = r"\d+(?= (passed|passing|tests|examples|runs|assertions|total)\b)|(?<=Tests run: )\d+"
    return _replacing(total, lambda old, _: str(int(old) + 7))(text, random)


CHANGES: dict[str, Change] = {
    "times": _replacing(r"\b\d{4}-\d\d-\d\d|(?<![\d:])\d\d:\d\d:\d\d", _time),
    "durations": _durations,
    "ids": _replacing(
        r"\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"
        r"|(\b|(?<=0x))(?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{7,}\b",
        _of(digits + "abcdef"),
    ),
    "temp paths": _replacing(r"(?<=/tmp/)[\w.-]+|(?<=_temp/)[\w-]+", _of(ascii_lowercase + digits)),
    "ports": _replacing(
        r"((?<=localhost:)|(?<=127\.0\.0\.1:)|(?<=port ))\d{4,5}\b", _between(1024, 65535)
    ),
    "line numbers": _replacing(
        r"((?<=\.[a-z]:)|(?<=\.[a-z]{2}:)|(?<=\.[a-z]{3}:)|(?<=\.java:)|(?<=line ))\d+\b",
        lambda old, _: str(int(old) + 7),
    ),
    "more tests pass": _more_passes,
    "order of parallel output": _order,
}
