"""A finding, and the lines of the diff that it quotes."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, NamedTuple

from lib.evidence.change import Change
from lib.evidence.diff import DiffLine, FileDiff
from lib.evidence.dossier import Dossier, Source
from lib.evidence.quotes import Citation, Rejected, occurrences, shown, squeeze, too_short

SEVERITIES = ("high", "medium", "low")
_DIFF_MARKS = (r"(?m)^[-+]", r"(?m)^ *[0-9]+ [-+ ]")


class State(StrEnum):
    OPEN = "open"
    FIXED = "fixed"
    WITHDRAWN = "withdrawn"
    """The model took it back."""
    DISMISSED = "dismissed"
    """A trusted person gave it a 👎, or resolved its thread."""
    IN_BASE = "in-base"
    """The base has its lines now, so they are no part of the change."""


class Touch(StrEnum):
    """What pushes have done to a finding's lines."""

    NONE = ""
    NEARBY = "nearby"
    """Lines next to them have changed, and the model has not seen that yet."""
    GONE = "gone"
    """They are no longer in the change. The finding's link leads to the commit that had them."""


@dataclass(frozen=True)
class Finding:
    id: str
    """It is given when the finding is first made, and never changes."""
    file: str
    line: int
    last_line: int
    removed: bool
    """The lines are those of the old file."""
    quote: str
    severity: str
    problem: str
    suggestion: str | None
    url: str
    evidence: tuple[Citation, ...] = ()
    """Other places that show the fault, such as a caller that the change breaks."""
    state: State = State.OPEN
    touch: Touch = Touch.NONE

    @property
    def is_open(self) -> bool:
        return self.state is State.OPEN

    @property
    def is_over(self) -> bool:
        """Its fault has left the change. If it comes back, that is a new finding."""
        return self.state in (State.FIXED, State.IN_BASE)

    def at(self, place: "Place", change: Change, html_url: str) -> "Finding":
        file, removed = place.file, place.removed
        sha, path = (change.base.sha, file.old_path) if removed else (change.head.sha, file.path)
        first, last = place.numbers[0], place.numbers[-1]
        url = Source.in_repository(html_url, sha, path).link(first)
        quote = shown([line.text for line in place.lines], self.quote)
        return replace(
            self, file=file.path, line=first, last_line=last, removed=removed, quote=quote, url=url
        )


class Place(NamedTuple):
    """A run of lines on one side of one hunk."""

    file: FileDiff
    removed: bool
    lines: list[DiffLine]

    @property
    def numbers(self) -> range:
        return range(self.lines[0].number(self.removed), self.lines[-1].number(self.removed) + 1)


def finding_id(path: str, line: DiffLine) -> str:
    """Adding a line and removing the same line get different ids."""
    key = f"{path}\n{line.sign == '-'}\n{squeeze(line.text)}"
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()[:12]


def anchor(claim: dict[str, Any], change: Change, dossier: Dossier) -> Finding:
    """Verify what the model says of one finding, or raise Rejected."""
    file = file_named(claim["file"], change)
    quote, places = _find(claim["quote"], file)
    place = _choose(places, quote, claim.get("line", 0))
    suggestion = None
    if claim.get("suggestion") and not place.removed:
        # It loads several parsers, and an idle tick with no memory gets as far as this module.
        from agents.pr_reviewer.suggestions import safe_suggestion  # noqa: PLC0415

        content = change.head.read(file.path) or b""
        suggestion = safe_suggestion(
            claim["suggestion"], quote, file.path, content, place.numbers, change.secrets
        )
    telling = max(place.lines, key=lambda line: (line.sign != " ", len(squeeze(line.text))))
    evidence = tuple(dict.fromkeys(_cite(each, dossier) for each in claim.get("evidence", ())))
    name, severity, problem = finding_id(file.path, telling), claim["severity"], claim["problem"]
    finding = Finding(
        name, file.path, 0, 0, False, quote, severity, problem, suggestion, "", evidence
    )
    return finding.at(place, change, dossier.html_url)


def places_of(quote: str, file: FileDiff) -> Iterator[Place]:
    for hunk in file.hunks:
        for removed, other_sign in ((False, "-"), (True, "+")):
            side = [line for line in hunk.lines if line.sign != other_sign]
            for span in occurrences([line.text for line in side], quote):
                lines = side[span.start : span.stop]
                if not removed or any(line.sign == "-" for line in lines):
                    yield Place(file, removed, lines)


def _find(quote: str, file: FileDiff) -> tuple[str, list[Place]]:
    """The quote without any marks of the diff that were copied with it, and where it occurs."""
    for text in (quote, *(re.sub(marks, "", quote) for marks in _DIFF_MARKS)):
        if places := list(places_of(text, file)):
            break
    else:
        raise Rejected("the quote is not in that file's diff")
    if too_short(text):
        # A short line of code does prove something when no other line of the diff reads the same.
        places = [place for place in places if squeeze(place.lines[0].text) == squeeze(text)]
        if len({place.lines[0] for place in places}) != 1 or not any(map(str.isalnum, text)):
            raise Rejected("the quote is too short to prove anything; quote the whole line")
    return text, places


def _choose(places: list[Place], quote: str, line: int) -> Place:
    """Take the place that the model named. If it named none of them, only one may be likely."""

    def doubt(place: Place) -> tuple[bool, ...]:
        is_unchanged = all(line.sign == " " for line in place.lines)
        in_part = squeeze("".join(line.text for line in place.lines)) != squeeze(quote)
        return line not in place.numbers, is_unchanged, place.removed, in_part

    least = min(map(doubt, places))
    best, *others = [place for place in places if doubt(place) == least]
    if others and line not in best.numbers:
        lines = ", ".join(str(place.numbers[0]) for place in [best, *others][:10])
        raise Rejected(f"the quote occurs at the lines {lines}; say in `line` which one you mean")
    return best


def _cite(claim: dict[str, Any], dossier: Dossier) -> Citation:
    try:
        cited = dossier.check(claim)
    except Rejected as reason:
        raise Rejected(f"in its evidence, {reason}") from None
    if not cited.file.startswith("repo/"):
        raise Rejected("its evidence must come from a file in repo/")
    return cited


def file_named(name: str, change: Change) -> FileDiff:
    files = {file.old_path: file for file in change.read} | {f.path: f for f in change.read}
    for candidate in (name, re.sub(r"^(.*/dossier/)?(repo|\.|a|b)/", "", name)):
        if candidate in files:
            return files[candidate]
    raise Rejected("that file is not in changes.diff")
