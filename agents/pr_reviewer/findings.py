"""Tie a finding to the lines of the diff that it quotes."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from agents.pr_reviewer.suggestions import safe_suggestion
from lib.evidence.change import Change
from lib.evidence.diff import DiffLine, FileDiff
from lib.evidence.dossier import Source
from lib.evidence.quotes import Rejected, occurrences, shown, squeeze, too_short

SEVERITIES = ("high", "medium", "low")


@dataclass(frozen=True)
class Finding:
    id: str
    """A hash of the path and the quoted code, so it stays the same when a push only moves the
    line."""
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


def finding_id(path: str, line: DiffLine) -> str:
    """Adding a line and removing the same line get different ids."""
    key = f"{path}\n{line.sign == '-'}\n{squeeze(line.text)}"
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()[:12]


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
    removed, lines = min(places, key=lambda place: _doubt(place, quote, claim.get("line", 0)))
    sha, path = (change.base.sha, file.old_path) if removed else (change.head.sha, file.path)
    texts = [line.text for line in lines]
    suggestion = None
    if claim.get("suggestion") and not removed:
        content, span = change.head.read(path) or b"", range(lines[0].new, lines[-1].new + 1)
        suggestion = safe_suggestion(
            claim["suggestion"], quote, path, content, span, change.secrets
        )
    telling = max(lines, key=lambda line: (line.sign != " ", len(squeeze(line.text))))
    return Finding(
        id=finding_id(file.path, telling),
        file=file.path,
        line=lines[0].number(removed),
        last_line=lines[-1].number(removed),
        removed=removed,
        quote=shown(texts, quote),
        severity=claim["severity"],
        problem=claim["problem"],
        suggestion=suggestion,
        url=Source.in_repository(html_url, sha, path).link(lines[0].number(removed)),
    )


def _doubt(place: tuple[bool, list[DiffLine]], quote: str, hint: int) -> tuple[int, ...]:
    """Ranks the places of a quote that occurs twice. Best is the line that the model named, and
    then a changed line that is quoted whole."""
    removed, lines = place
    distance = abs(lines[0].number(removed) - hint)
    in_part = squeeze("".join(line.text for line in lines)) != squeeze(quote)
    return distance != 0, all(line.sign == " " for line in lines), removed, in_part, distance


def _file(name: str, change: Change) -> FileDiff:
    files = {file.old_path: file for file in change.read} | {f.path: f for f in change.read}
    for candidate in (name, re.sub(r"^(.*/dossier/)?(repo|\.|a|b)/", "", name)):
        if candidate in files:
            return files[candidate]
    raise Rejected("that file is not in changes.diff")


def _places(file: FileDiff, quote: str) -> Iterator[tuple[bool, list[DiffLine]]]:
    """Each run of lines, on one side of one hunk, that holds the quote."""
    for hunk in file.hunks:
        for removed, other_sign in ((False, "-"), (True, "+")):
            side = [line for line in hunk.lines if line.sign != other_sign]
            for span in occurrences([line.text for line in side], quote):
                lines = side[span.start : span.stop]
                if not removed or any(line.sign == "-" for line in lines):
                    yield removed, lines
