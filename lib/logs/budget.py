"""Choose the lines of an excerpt within a budget of bytes. The markers for gaps count too."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from lib.logs.kinds import Kind
from lib.logs.scores import Features
from lib.logs.steps import ANNOTATION, Place

_ANNOTATIONS = 10
_LAST_LINES = 5
_HEADLINES = 8
_HEADLINE_SCORE = 0.5
_SHORT_LINE = 16
_SHORT_SHAPE = 3
_MOST_ALIKE = 20
_PENALTY_FOR_ALIKE = 0.1
_LEAST_CLEAN_UP_SCORE = 0.002
_NEIGHBOURS = 3
_LENGTH_POWER = 0.8
_LENGTH_OFFSET = 40


def marker(lines: int) -> str:
    """Return the line that stands for this many left-out lines, such as `[... 12 lines]`."""
    return f"[... {lines} line{'s' if lines > 1 else ''}]\n" if lines else ""


def choose(log: Features, scores: list[float], max_bytes: int) -> list[int]:
    """Return the indexes of the lines to show, in the order of the log."""
    texts = log.regions.texts
    chosen = _ChosenLines(log)
    if len(texts) == log.regions.total_lines and sum(chosen.sizes) <= max_bytes:
        return _whole(log, chosen.sizes)
    for rank, index in enumerate(_essentials(log)):
        chosen.add(index, max_bytes // 2 if rank > 1 else max_bytes)
    for index in _headlines(log, scores):
        chosen.add(index, max_bytes * 3 // 4)
    shown = {texts[index].strip() for index in chosen.indexes}
    for index in _best_first(log, scores, chosen.sizes):
        text = texts[index].strip()
        # A short line such as `}` is needed again in another place, but not twice running.
        is_repeat = text in shown and (len(text) > _SHORT_LINE or texts[index - 1] == texts[index])
        if not is_repeat and chosen.add(index, max_bytes):
            shown.add(text)
    return chosen.indexes


def _headlines(log: Features, scores: list[float]) -> list[int]:
    """Return the best line for each of the best-scoring failure rules, however long it is."""
    failures = [index for index, kind in enumerate(log.kinds) if kind is Kind.FAILURE]
    failures.sort(key=lambda index: -scores[index])
    best: dict[str, int] = {}
    for index in failures:
        if scores[index] >= _HEADLINE_SCORE:
            best.setdefault(log.rules[index], index)
    return list(best.values())[:_HEADLINES]


def _best_first(log: Features, scores: list[float], sizes: list[int]) -> list[int]:
    """Order the lines by their score for each byte that they cost.

    A line counts for less if better lines have the same shape.
    """
    alike: Counter[bytes] = Counter()
    seen = set()
    worth = {}
    for index in sorted(range(len(scores)), key=lambda index: -scores[index]):
        text, shape = log.regions.texts[index].strip(), log.shapes[index]
        is_clean_up = (
            log.steps.places[index] is Place.AFTER and scores[index] < _LEAST_CLEAN_UP_SCORE
        )
        if not text or is_clean_up:
            continue
        # A line is priced like its neighbours, so that short ones are not picked out of a block.
        around = sizes[max(index - _NEIGHBOURS, 0) : index + _NEIGHBOURS + 1]
        size = max(sum(around) / len(around), sizes[index] / 2)
        value = scores[index] / (size + _LENGTH_OFFSET) ** _LENGTH_POWER
        if len(shape) > _SHORT_SHAPE:
            alike[shape] += text not in seen
            seen.add(text)
            if alike[shape] > _MOST_ALIKE:
                continue
            value /= 1 + _PENALTY_FOR_ALIKE * (alike[shape] - 1)
        worth[index] = value
    return sorted(worth, key=lambda index: -worth[index])


def _whole(log: Features, sizes: list[int]) -> list[int]:
    """Choose every line, but show only the first of several equal lines if a marker is shorter."""
    indexes: list[int] = []
    for _, group in groupby(range(len(sizes)), log.regions.texts.__getitem__):
        run = list(group)
        is_long = len(run) > 2 and sizes[run[0]] * (len(run) - 1) > len(marker(len(run) - 1))
        indexes += run[:1] if is_long else run
    return indexes


def _essentials(log: Features) -> Iterator[int]:
    """Yield the lines that we add first: the first `##[error]` annotations, the titles of their
    steps, and the last lines before each annotation.
    """
    texts, places = log.regions.texts, log.steps.places
    ends = [end for end in log.steps.ends if texts[end].startswith(ANNOTATION)]
    first: dict[str, int] = {}
    for end in ends:
        first.setdefault(texts[end], end)
    ends = list(first.values())[:_ANNOTATIONS]
    yield from ends
    before = [
        [
            index
            for index in range(end - 1, max(end - 4 * _LAST_LINES, -1), -1)
            if places[index] is Place.FAILING
            and texts[index].strip()
            and texts[index] != texts[index + 1]
        ][:_LAST_LINES]
        for end in ends
    ]
    for depth in range(_LAST_LINES):
        yield from (lines[depth] for lines in before if depth < len(lines))
        if not depth:
            yield from log.steps.titles[:_ANNOTATIONS]


class _ChosenLines:
    """The lines chosen so far, and the bytes that they and the markers between them take."""

    def __init__(self, log: Features) -> None:
        self._numbers = log.regions.numbers
        self._total = log.regions.total_lines
        self._used = len(marker(self._total))
        self.sizes = [len(text.encode()) + 1 for text in log.regions.texts]
        self.indexes: list[int] = []

    def add(self, index: int, limit: int) -> bool:
        """Add a line if the excerpt then fits in `limit` bytes, and return whether it was added.

        A gap beside the line is filled in if its lines are no longer than its marker.
        """
        at = bisect_left(self.indexes, index)
        before = self.indexes[at - 1] if at else -1
        after = self.indexes[at] if at < len(self.indexes) else len(self.sizes)
        if after == index:
            return False
        left, left_cost = self._bridge(before, index)
        right, right_cost = self._bridge(index, after)
        used = self._used + left_cost + self.sizes[index] + right_cost
        used -= len(marker(self._between(before, after)))
        if used > limit:
            return False
        self.indexes[at:at] = [*left, index, *right]
        self._used = used
        return True

    def _bridge(self, low: int, high: int) -> tuple[range, int]:
        """Return the lines to show between `low` and `high`, and the bytes that the gap costs.

        We show the lines only if they cost no more than a marker.
        """
        lines = self._between(low, high)
        cost = len(marker(lines))
        if lines == high - low - 1 <= cost and (size := sum(self.sizes[low + 1 : high])) <= cost:
            return range(low + 1, high), size
        return range(0), cost

    def _between(self, low: int, high: int) -> int:
        first = self._numbers[low] if low >= 0 else 0
        return (self._numbers[high] if high < len(self.sizes) else self._total + 1) - first - 1
