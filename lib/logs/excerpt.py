"""The lines of a cleaned log that explain its failure."""

import re
from dataclasses import dataclass
from pathlib import Path

from lib.config.rules import Rules
from lib.logs.budget import choose, marker
from lib.logs.kinds import Kind, classify
from lib.logs.regions import read_blocks, read_regions
from lib.logs.scores import Features, score
from lib.logs.shapes import shapes
from lib.logs.steps import Place, find_steps
from lib.logs.telling import telling_index

DEFAULT_BYTES = 8192
_GREEN_BLOCK = 1 << 18
_ESCAPED = re.compile(r"\\(.)")


@dataclass(frozen=True)
class Line:
    number: int
    text: str
    is_failure: bool
    in_failing_step: bool = True


@dataclass(frozen=True)
class Excerpt:
    lines: list[Line]
    total_lines: int

    def text(self) -> str:
        """Return the lines with a marker for each gap, or "" if there is no line to show."""
        parts, done = [], 0
        for line in self.lines:
            parts += [marker(line.number - done - 1), line.text, "\n"]
            done = line.number
        return "".join(parts) + marker(max(self.total_lines - done, 0)) if parts else ""


@dataclass(frozen=True)
class Scan:
    """A log that has been read and classified, from which excerpts of any size can be taken."""

    log: Features

    def excerpt(self, max_bytes: int = DEFAULT_BYTES, green: Path | None = None) -> Excerpt:
        """Choose the lines to show.

        `green` is the cleaned log of a run that passed, and lines that also occur there rank lower.
        """
        scores = score(self.log, self._shared_with(green) if green else set())
        lines = [self._line(index) for index in choose(self.log, scores, max_bytes)]
        return Excerpt(lines, self.log.regions.total_lines)

    def telling_line(self) -> Line | None:
        index = telling_index(self.log)
        return None if index is None else self._line(index)

    def _line(self, index: int) -> Line:
        log = self.log
        is_failure = log.kinds[index] in (Kind.FAILURE, Kind.VERDICT)
        place = log.steps.places[index]
        return Line(
            log.regions.numbers[index],
            log.regions.texts[index],
            is_failure and place is not Place.HEADER,
            place is Place.FAILING,
        )

    def _shared_with(self, green: Path) -> set[bytes]:
        ours = set(self.log.shapes)
        shared: set[bytes] = set()
        with green.open("rb") as file:
            for data in read_blocks(file, _GREEN_BLOCK):
                shared |= ours.intersection(shapes(data))
        return shared


def scan(cleaned: Path, rules: Rules) -> Scan:
    hints = [_ESCAPED.sub(r"\1", hint.pattern) for hint in rules.patterns("excerpt-hints.txt")]
    regions = read_regions(cleaned, hints)
    texts = regions.texts
    line_shapes = shapes("\n".join(texts).encode()) if texts else []
    matches = classify(texts, rules)
    kinds, matched_rules = [match.kind for match in matches], [match.rule for match in matches]
    return Scan(Features(regions, kinds, matched_rules, line_shapes, find_steps(regions)))
