"""Score each line by how likely it is to explain the failure."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from lib.logs.kinds import Kind
from lib.logs.regions import Regions
from lib.logs.steps import Place, Steps

_ANCHOR = {Kind.FAILURE: 1.0, Kind.VERDICT: 0.2, Kind.SUSPECT: 0.1}
_PLACE = {Place.FAILING: 1.0, Place.ELSEWHERE: 0.1, Place.HEADER: 0.02, Place.AFTER: 0.02}
_END = 0.5
_REPEATED = 0.7
_CROWD = 3.0
_DOWN = 0.97
_UP = 0.7
_UP_FROM_END = 0.975
_THROUGH_NOISE = 0.6
_NOISE = 0.2
_GREEN = 0.05
_SELF = {Kind.FAILURE: 1.0, Kind.VERDICT: 3.0, Kind.SUSPECT: 1.0}
_FLOOR = 0.005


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
        weight /= (alike[shape] * seen[shape, place]) ** (_REPEATED / 2)
        weights[index] = weight * _GREEN if is_usual else weight
    return weights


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
