"""Follow findings through pushes and through the model's later answers."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import count

from agents.pr_reviewer.findings import SEVERITIES, Finding, Place, State, Touch, places_of
from agents.pr_reviewer.pushes import Push
from lib.evidence.change import Change

_NEXT_TO = 2
"""A quote this many lines from an earlier finding may well mean the same fault."""
_ALIKE = 0.6


def relocated(finding: Finding, change: Change, push: Push | None, html_url: str) -> Finding:
    """The finding at its lines in the present change. `push` is None if git cannot tell us what
    happened, and then we take the nearest line that reads the same."""
    path = push.path_now(finding.file) if push else finding.file
    if finding.is_over or any(path in paths for paths in change.unread.values()):
        return finding
    line = None if finding.touch is Touch.GONE else finding.line
    if push and line and not finding.removed:
        line = push.line_now(finding.file, line)
    places = list(_places(finding, path, line, change, push))
    if not places:
        return replace(finding, touch=Touch.GONE, suggestion=None)
    place = min(
        places, key=lambda p: (p.file.path != path, abs(p.numbers[0] - (line or finding.line)))
    )
    moved = finding.at(place, change, html_url)
    if push and line and push.lines_near(path).isdisjoint(each.new for each in place.lines):
        return moved
    has_only_moved = not (push and line) and moved.quote == finding.quote
    touch = Touch.NONE if has_only_moved else Touch.NEARBY
    return replace(moved, touch=touch, suggestion=None)


def _places(
    finding: Finding, path: str, line: int | None, change: Change, push: Push | None
) -> Iterator[Place]:
    """A line that was deleted can only be where the author has written since. A line that reads
    the same and was there before is another line."""
    for file in change.read:
        if (line or not push) and path not in (file.path, file.old_path):
            continue
        is_new_file = push and file.path in push.paths and file.path not in push.edits
        for place in places_of(finding.quote, file):
            is_written = push and place.numbers[0] in push.lines_written(file.path)
            may_be_it = line or not push or finding.removed or is_new_file or is_written
            if may_be_it and place.removed == finding.removed:
                yield place


@dataclass(frozen=True)
class Reported:
    """A finding in an answer of the model."""

    finding: Finding
    same_as: str
    """The id of the earlier finding that the model says this is, if it says so."""
    is_on_new_lines: bool
    """A push has written its lines since the last review."""

    def distance_to(self, known: Finding) -> tuple[int, float] | None:
        """The lower, the surer that this is the known finding again. None if it is another."""
        new = self.finding
        words, known_words = (each.problem.lower().split() for each in (new, known))
        likeness = SequenceMatcher(None, words, known_words).ratio()
        gap = max(new.line - known.last_line, known.line - new.last_line)
        is_there = (new.file, new.removed) == (known.file, known.removed)
        if known.is_over:
            return None
        if self.same_as == known.id:
            return 0, 0
        if known.touch is Touch.GONE:
            return (3, -likeness) if likeness >= _ALIKE and self.is_on_new_lines else None
        if is_there and gap <= 0:
            return 1, -likeness
        is_twin = new.quote.split() == known.quote.split()
        may_be_it = not is_twin and (likeness >= _ALIKE or not self.is_on_new_lines)
        return (2, -likeness) if is_there and gap <= _NEXT_TO and may_be_it else None


@dataclass(frozen=True)
class Judgement:
    """What one answer says about a change."""

    reported: Sequence[Reported]
    verdicts: Mapping[str, str] | None
    """What it says of each earlier finding. None if it has no such list, as with a prompt that asks
    to report again whatever still holds."""
    is_whole: bool
    """Nothing in it was dropped, so that its silence means something."""
    unread: Collection[str]
    """The files that the model has still not read to their end."""
    follows_a_push: bool
    reconsiders: Collection[str] = ()
    """The files that it read again because someone asked for that."""

    def applied_to(self, known: Sequence[Finding]) -> list[Finding]:
        again = self._matches(known)
        findings = [
            _reworded(old, self.reported[again[old.id]].finding)
            if old.id in again
            else self._without_report(old)
            for old in known
        ]
        for index, reported in enumerate(self.reported):
            if index not in again.values():
                taken, stem = {finding.id for finding in findings}, reported.finding.id
                names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
                findings.append(
                    replace(reported.finding, id=next(n for n in names if n not in taken))
                )
        return findings

    def _matches(self, known: Sequence[Finding]) -> dict[str, int]:
        """Pair known findings with reported ones, the surest pairs first."""
        pairs = sorted(
            (distance, index, old.id)
            for index, reported in enumerate(self.reported)
            for old in known
            if (distance := reported.distance_to(old))
            # A model that has spoken of a finding by its id means another one by the next line.
            if distance[0] < 2 or old.id not in (self.verdicts or ())
        )
        matches: dict[str, int] = {}
        for _, index, name in pairs:
            if name not in matches and index not in matches.values():
                matches[name] = index
        return matches

    def _without_report(self, old: Finding) -> Finding:
        verdict = (self.verdicts or {}).get(old.id)
        if not old.is_open or (not verdict and (not self.is_whole or old.file in self.unread)):
            return old
        if verdict == "open":
            return replace(old, touch=Touch.GONE if old.touch is Touch.GONE else Touch.NONE)
        if verdict:
            is_fixed = verdict == "fixed" and (self.follows_a_push or old.touch)
            return replace(old, state=State.FIXED if is_fixed else State.WITHDRAWN)
        if old.touch is Touch.GONE or (old.touch and self.verdicts is None):
            return replace(old, state=State.FIXED)
        if self.verdicts is None and old.file in self.reconsiders:
            return replace(old, state=State.WITHDRAWN)
        return old


def _reworded(old: Finding, new: Finding) -> Finding:
    """A finding that was withdrawn or dismissed stays so, however often it is reported."""
    return replace(new, id=old.id, state=old.state)


def gravest_first(findings: Sequence[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda f: (SEVERITIES.index(f.severity), f.file, f.line))
