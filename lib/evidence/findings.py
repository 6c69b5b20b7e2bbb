"""Tie a finding to the lines of the diff that it quotes."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from lib.changes.change import Change
from lib.changes.diff import FileDiff, Line
from lib.evidence.dossier import Source
from lib.evidence.quotes import Rejected, occurrences, shown, squeeze, too_short
from lib.text.secrets import REDACTED

SEVERITIES = ("high", "medium", "low")


@dataclass(frozen=True)
class Finding:
    id: str
    """Of the path and the quoted code, so it outlives a push that only moves the line."""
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


def finding_id(path: str, line: str) -> str:
    return hashlib.sha256(f"{path}\n{squeeze(line)}".encode(errors="replace")).hexdigest()[:12]


def anchor(claim: dict[str, Any], change: Change, html_url: str) -> Finding:
    file = _file(claim["file"], change)
    quote, places = claim["quote"], list(_places(file, claim["quote"]))
    if not places:
        quote = re.sub(r"(?m)^[-+]", "", quote)  # copied with the diff's own marks
        places = list(_places(file, quote))
    if not places:
        raise Rejected("the quote is not in that file's diff")
    if too_short(quote):
        # A short line of code does prove something when no other line of the diff reads the same.
        places = [place for place in places if squeeze(place[1][0].text) == squeeze(quote)]
        if len({lines[0] for _, lines in places}) != 1 or not any(map(str.isalnum, quote)):
            raise Rejected("the quote is too short to prove anything; quote the whole line")
    removed, lines = min(places, key=lambda place: _doubt(place, claim.get("line", 0)))
    sha, path = (change.base.sha, file.old_path) if removed else (change.head.sha, file.path)
    texts = [line.text for line in lines]
    suggestion = claim.get("suggestion")
    # Accepting a suggestion must never write our redaction mark into their file.
    usable = suggestion and not removed and REDACTED not in change.secrets.scrub(suggestion)
    return Finding(
        id=finding_id(file.path, max(texts, key=lambda text: len(squeeze(text)))),
        file=file.path,
        line=lines[0].number(removed),
        last_line=lines[-1].number(removed),
        removed=removed,
        quote=shown(texts, quote),
        severity=claim["severity"],
        problem=claim["problem"],
        suggestion=suggestion.removesuffix("\n") if suggestion and usable else None,
        url=Source.in_repository(html_url, sha, path).link(lines[0].number(removed)),
    )


def _doubt(place: tuple[bool, list[Line]], hint: int) -> tuple[bool, bool, bool, int]:
    """Where a quote occurs twice: the line that the model named, else a changed one near it."""
    removed, lines = place
    distance = abs(lines[0].number(removed) - hint)
    return distance != 0, all(line.sign == " " for line in lines), removed, distance


def _file(name: str, change: Change) -> FileDiff:
    files = {file.old_path: file for file in change.read} | {f.path: f for f in change.read}
    for candidate in (name, re.sub(r"^(.*/dossier/)?(repo|\.|a|b)/", "", name)):
        if candidate in files:
            return files[candidate]
    raise Rejected("that file is not in changes.diff")


def _places(file: FileDiff, quote: str) -> Iterator[tuple[bool, list[Line]]]:
    """Each run of lines, on one side of one hunk, that holds the quote."""
    for hunk in file.hunks:
        for removed, other_sign in ((False, "-"), (True, "+")):
            side = [line for line in hunk.lines if line.sign != other_sign]
            for span in occurrences([line.text for line in side], quote):
                lines = side[span.start : span.stop]
                if not removed or any(line.sign == "-" for line in lines):
                    yield removed, lines
