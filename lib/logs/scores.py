"""Score each line by how likely it is to explain the failure."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from lib.logs.kinds import Kind
from lib.logs.regions import Regions
from lib.logs.steps import Place, Steps

# An anchor is a line that a rule marks as a failure, a verdict or a suspect. Its weight spreads to
# the lines around it, and is multiplied by a decay at each line.
_ANCHOR_WEIGHT = {Kind.FAILURE: 1.0, Kind.VERDICT: 0.3, Kind.SUSPECT: 0.15}
_PLACE_WEIGHT = {Place.FAILING: 1.0, Place.ELSEWHERE: 0.1, Place.HEADER: 0.02, Place.AFTER: 0.02}
_STEP_END_WEIGHT = 0.6
_SAME_SHAPE_POWER = 0.15
_REPEAT_POWER = 0.6
_CROWD_DEPTH = 2.0
_DECAY_DOWN = 0.97
_DECAY_UP = 0.78
_DECAY_UP_FROM_END = 0.975
_DECAY_THROUGH_NOISE = 0.6
_NOISE_FACTOR = 0.2
_ALSO_IN_GREEN_FACTOR = 0.05
_ANCHOR_BONUS = {Kind.FAILURE: 1.0, Kind.VERDICT: 2.0, Kind.SUSPECT: 1.0}
_BASE_SCORE = 0.005
_ODD_LINE_WEIGHT = 0.06
_OPENING_BYTES = 5
_ROUTINE_COUNT = 10
_RARE_COUNT = 3


@dataclass(frozen=True)
class Features:
    """What we know about the lines that were read. Each list has one entry for each line."""

    regions: Regions
    kinds: list[Kind]
    rules: list[str]
    shapes: list[bytes]
    steps: Steps


def score(log: Features, in_green: set[bytes]) -> list[float]:
    """Score every line.

    A failure raises the scores of the lines below it and of a few above it. The end of a step
    raises those above it.
    """
    usual = [shape in in_green and bool(shape) for shape in log.shapes]
    anchors = _anchors(log, usual)
    odd = [index for index in _odd_lines(log) if not usual[index]]
    for index in odd:
        weight = (
            _ODD_LINE_WEIGHT
            * _PLACE_WEIGHT[log.steps.places[index]]
            / (1 + len(odd) / _ROUTINE_COUNT) ** 0.5
        )
        anchors[index] = max(anchors[index], weight)
    ends = [0.0] * len(anchors)
    for index in log.steps.ends:
        ends[index] = _STEP_END_WEIGHT
    forwards = range(len(anchors))
    below = _spread(log, anchors, forwards, _DECAY_DOWN)
    above = _spread(log, anchors, reversed(forwards), _DECAY_UP)
    last = _spread(log, ends, reversed(forwards), _DECAY_UP_FROM_END)
    scores = []
    for index, place in enumerate(log.steps.places):
        value = (
            max(below[index], above[index])
            + last[index]
            + _ANCHOR_BONUS.get(log.kinds[index], 0) * anchors[index]
        )
        if place is not Place.AFTER:
            value += _BASE_SCORE * _PLACE_WEIGHT[place] * (index + 1) / len(anchors)
        if log.kinds[index] is Kind.NOISE:
            value *= _NOISE_FACTOR
        if place in (Place.HEADER, Place.AFTER):
            value *= _NOISE_FACTOR
        scores.append(value * _ALSO_IN_GREEN_FACTOR if usual[index] else value)
    return scores


def _anchors(log: Features, usual: list[bool]) -> list[float]:
    """Weigh each anchor.

    It weighs less if other lines have its shape, or if it is in the middle of many lines that the
    same rule matched.
    """
    groups = list(zip(log.kinds, log.rules, log.steps.places, usual, strict=True))
    crowd, alike = Counter(groups), Counter(log.shapes)
    passed: Counter[tuple[Kind, str, Place, bool]] = Counter()
    seen: Counter[tuple[bytes, Place]] = Counter()
    weights = [0.0] * len(groups)
    for index, group in enumerate(groups):
        kind, _, place, is_usual = group
        if kind not in _ANCHOR_WEIGHT:
            continue
        shape = log.shapes[index]
        seen[shape, place] += 1
        inwards = min(passed[group], crowd[group] - 1 - passed[group])
        passed[group] += 1
        weight = _ANCHOR_WEIGHT[kind] * _PLACE_WEIGHT[place] / (1 + inwards / _CROWD_DEPTH)
        weight /= alike[shape] ** _SAME_SHAPE_POWER * seen[shape, place] ** _REPEAT_POWER
        weights[index] = weight * _ALSO_IN_GREEN_FACTOR if is_usual else weight
    return weights


def _odd_lines(log: Features) -> Iterator[int]:
    """Yield the lines that start in a rare way and interrupt a run of routine lines."""
    openings = [shape[:_OPENING_BYTES] for shape in log.shapes]
    counts = Counter(openings)
    run = 0
    for index, opening in enumerate(openings):
        if not log.regions.texts[index].strip():
            continue
        if log.kinds[index] is Kind.NOISE or counts[opening] >= _ROUTINE_COUNT:
            run += 1
            continue
        if run >= _ROUTINE_COUNT and counts[opening] <= _RARE_COUNT:
            yield index
        run = 0


def _spread(log: Features, sources: list[float], order: Iterable[int], decay: float) -> list[float]:
    """Carry each source's weight on to the next lines in `order`, fading by `decay` a line."""
    numbers, texts, places = log.regions.numbers, log.regions.texts, log.steps.places
    values = [0.0] * len(sources)
    value, previous = 0.0, 0
    for index in order:
        if abs(numbers[index] - numbers[previous]) > 1 or places[index] is not places[previous]:
            value = 0.0
        elif log.kinds[index] is Kind.NOISE:
            value *= decay * _DECAY_THROUGH_NOISE
        elif texts[index]:
            value *= decay
        values[index] = value = max(value, sources[index])
        previous = index
    return values
