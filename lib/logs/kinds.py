"""Sort lines into kinds by the excerpt rules."""

import re
from collections.abc import Collection
from enum import Enum, auto

from lib.rules import Rules

_MATCHED_CHARACTERS = 600


class Kind(Enum):
    FAILURE = auto()
    VERDICT = auto()
    SUSPECT = auto()
    PLAIN = auto()
    NOISE = auto()


_WARNING = re.compile(r"(?:##|::)?\[?warn(?:ing)?\b(?! +(?:Failed|BackOff|Unhealthy)|: DATA)", re.I)


def kinds_of(texts: list[str], rules: Rules) -> list[Kind]:
    bare = {text: text[:_MATCHED_CHARACTERS].strip() for text in texts}
    for prefix in rules.patterns("excerpt-prefixes.txt", re.NOFLAG):
        for text, line in bare.items():
            if found := prefix.match(line):
                bare[text] = line[found.end() :].lstrip()
    kinds: dict[str, Kind] = {}
    left = set(bare.values())
    for kind, name in (
        (Kind.NOISE, "noise"),
        (Kind.VERDICT, "verdicts"),
        (Kind.FAILURE, "failures"),
    ):
        matched = _matching(left, rules, name)
        kinds |= dict.fromkeys(matched, kind)
        left -= matched
    suspects = _matching({line.lower() for line in left}, rules, "suspects")
    kinds |= {line: Kind.SUSPECT for line in left if line.lower() in suspects}
    for line, kind in kinds.items():
        if kind is Kind.FAILURE and (_WARNING.match(line) or ": warning: " in line):
            kinds[line] = Kind.SUSPECT
    return [kinds.get(bare[text], Kind.PLAIN) for text in texts]


def _matching(lines: Collection[str], rules: Rules, name: str) -> set[str]:
    ordered = list(lines)
    patterns = rules.patterns(f"excerpt-{name}.txt", re.NOFLAG)
    return {line for pattern in patterns for line in filter(pattern.search, ordered)}
