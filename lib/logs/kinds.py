"""Sort lines into kinds by the excerpt rules."""

import re
from enum import Enum, auto
from itertools import compress
from typing import NamedTuple

from lib.config.rules import Rules

_MATCHED_CHARACTERS = 400


class Kind(Enum):
    """What a line says. Each kind but PLAIN has a file of patterns in rules/."""

    FAILURE = auto()
    VERDICT = auto()
    SUSPECT = auto()
    PLAIN = auto()
    NOISE = auto()


class Match(NamedTuple):
    """The kind of a line, and the pattern that gave it that kind."""

    kind: Kind
    rule: str = ""


_FILES = {
    Kind.NOISE: "excerpt-noise.txt",
    Kind.VERDICT: "excerpt-verdicts.txt",
    Kind.FAILURE: "excerpt-failures.txt",
    Kind.SUSPECT: "excerpt-suspects.txt",
}
_PLAIN = Match(Kind.PLAIN)
_WARNING = re.compile(r"(?:##|::)?\[?warn(?:ing)?[]:]", re.IGNORECASE)


def classify(texts: list[str], rules: Rules) -> list[Match]:
    bare = {text: text[:_MATCHED_CHARACTERS].strip() for text in texts}
    for prefix in rules.patterns("excerpt-prefixes.txt", re.NOFLAG):
        for text, line in bare.items():
            if found := prefix.match(line):
                bare[text] = line[found.end() :].lstrip()
    matches: dict[str, Match] = {}
    for kind, name in _FILES.items():
        left = [line for line in set(bare.values()) if line not in matches]
        subjects = [line.lower() for line in left] if kind is Kind.SUSPECT else left
        for pattern in rules.patterns(name, re.NOFLAG):
            for line in compress(left, map(pattern.search, subjects)):
                is_warning = kind is Kind.FAILURE and _is_warning(line, pattern)
                matches.setdefault(
                    line, Match(Kind.SUSPECT if is_warning else kind, pattern.pattern)
                )
    return [matches.get(bare[text], _PLAIN) for text in texts]


def _is_warning(line: str, pattern: re.Pattern[str]) -> bool:
    """A warning that quotes an error is no failure, unless the rule is about that warning."""
    if "warn" in pattern.pattern.lower():
        return False
    return bool(_WARNING.match(line)) or ": warning: " in line
