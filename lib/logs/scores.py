"""Score each line by how likely it is to explain the failure."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from lib.logs.kinds import Kind
from lib.logs.regions import Regions
from lib.logs.steps import Place, Steps

_ANCHOR = {Kind.FAILURE: 1.0, Kind.VERDICT: 0.3, Kind.SUSPECT: 0.15}
_PLACE = {Place.FAILING: 1.0, Place.ELSEWHERE: 0.1, Place.HEADER: 0.02, Place.AFTER: 0.02}
_END = 0.6
_HAS_TWINS = 0.15
_REPEATED = 0.6
_CROWD = 2.0
_DOWN = 0.97
_UP = 0.78
_UP_FROM_END = 0.975
_THROUGH_NOISE = 0.6
_NOISE = 0.2
_GREEN = 0.05
_SELF = {Kind.FAILURE: 1.0, Kind.VERDICT: 2.0, Kind.SUSPECT: 1.0}
_FLOOR = 0.005
_ODD = 0.06
_OPENING = 5
_ROUTINE = 10
_RARE = 3


@dataclass(frozen=True)
class Features:
    regions: Regions
    kinds: list[Kind]
    rules: list[str]
    shapes: list[bytes]
    steps: Steps


def score(log: Features, in_green: set[bytes]) -> list[float]:
    """A failure lifts the lines below it and a few above; a step's end lifts those above it."""
    usual = [shape in in_green and bool(shape) for shape in log.shapes]
    anchors = _anchors(log, usual)
    odd = [index for index in _odd_lines(log) if not usual[index]]
    for index in odd:
        weight = _ODD * _PLACE[log.steps.places[index]] / (1 + len(odd) / _ROUTINE) ** 0.5
        anchors[index] = max(anchors[index], weight)
    ends = [0.0] * len(anchors)
    for index in log.steps.ends:
        ends[index] = _END
    forwards = range(len(anchors))
    below = _spread(log, anchors, forwards, _DOWN)
    above = _spread(log, anchors, reversed(forwards), _UP)
    last = _spread(log, ends, reversed(forwards), _UP_FROM_END)
    scores = []
    for index, place in enumerate(log.steps.places):
        value = (
            max(below[index], above[index])
            + last[index]
            + _SELF.get(log.kinds[index], 0) * anchors[index]
        )
        if place is not Place.AFTER:
            value += _FLOOR * _PLACE[place] * (index + 1) / len(anchors)
        if log.kinds[index] is Kind.NOISE:
            value *= _NOISE
        if place in (Place.HEADER, Place.AFTER):
            value *= _NOISE
        scores.append(value * _GREEN if usual[index] else value)
    return scores


def _anchors(log: Features, usual: list[bool]) -> list[float]:
    """An anchor weighs less if it is like others, or amid a crowd that one rule matched."""
    groups = list(zip(log.kinds, log.rules, log.steps.places, usual, strict=True))
    crowd, alike = Counter(groups), Counter(log.shapes)
    passed: Counter[tuple[Kind, str, Place, bool]] = Counter()
    seen: Counter[tuple[bytes, Place]] = Counter()
    weights = [0.0] * len(groups)
    for index, group in enumerate(groups):
        kind, _, place, is_usual = group
        if kind not in _ANCHOR:
            continue
        shape = log.shapes[index]
        seen[shape, place] += 1
        inwards = min(passed[group], crowd[group] - 1 - passed[group])
        passed[group] += 1
        weight = _ANCHOR[kind] * _PLACE[place] / (1 + inwards / _CROWD)
        weight /= alike[shape] ** _HAS_TWINS * seen[shape, place] ** _REPEATED
        weights[index] = weight * _GREEN if is_usual else weight
    return weights


def _odd_lines(log: Features) -> Iterator[int]:
    """Lines that open as few others do and break a run of routine ones."""
    openings = [shape[:_OPENING] for shape in log.shapes]
    counts = Counter(openings)
    run = 0
    for index, opening in enumerate(openings):
        if not log.regions.texts[index].strip():
            continue
        if log.kinds[index] is Kind.NOISE or counts[opening] >= _ROUTINE:
            run += 1
            continue
        if run >= _ROUTINE and counts[opening] <= _RARE:
            yield index
        run = 0


def _spread(log: Features, sources: list[float], order: Iterable[int], decay: float) -> list[float]:
    numbers, texts, places = log.regions.numbers, log.regions.texts, log.steps.places
    values = [0.0] * len(sources)
    value, previous = 0.0, 0
    for index in order:
        if abs(numbers[index] - numbers[previous]) > 1 or places[index] is not places[previous]:
            value = 0.0
        elif log.kinds[index] is Kind.NOISE:
            value *= decay * _THROUGH_NOISE
        elif texts[index]:
            value *= decay
        values[index] = value = max(value, sources[index])
        previous = index
    return values
