"""Find the failing steps of a log, and the lines around them that the CI system wrote."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from lib.logs.regions import Regions

ANNOTATION = "##[error]"
_HEADER = "##[group]Run "
_CLEAN_UP = ("Post job cleanup.", "Cleaning up orphan processes")
_STEP_END = re.compile(
    r"##\[error\]"
    r'|The command ".*" (?:failed and )?exited with [1-9]'
    r"|No output has been received|The job exceeded the maximum"
    r"|Build step '.*' marked build as failure|ERROR: Job failed"
)
_PASSED = re.compile(r'The command ".*" exited with 0')


class Place(Enum):
    """Where a line stands: in a failing step, in another step, in the header that shows a step's
    script, or in the clean-up after the last failing step.
    """

    FAILING = auto()
    ELSEWHERE = auto()
    HEADER = auto()
    AFTER = auto()


@dataclass(frozen=True)
class Steps:
    """The place of each line, and the last line, the title and the lines of each failing step.

    All positions are indexes into the lines of the Regions.
    """

    places: list[Place]
    ends: list[int]
    titles: list[int]
    failing: list[range]


def find_steps(regions: Regions) -> Steps:
    texts = regions.texts
    places = [Place.ELSEWHERE] * len(texts)
    ends: list[int] = []
    titles: list[int] = []
    start, in_header = 0, False
    bounds = []
    for index, text in enumerate(texts):
        if in_header and regions.numbers[index] > regions.numbers[index - 1] + 1:
            in_header = False
        if text.startswith((_HEADER, *_CLEAN_UP)) or _PASSED.match(text):
            bounds.append((start, index))
            start, in_header = index, text.startswith(_HEADER)
        elif _STEP_END.match(text):
            ends.append(index)
            in_header = False
        if in_header:
            places[index] = Place.HEADER
            in_header = not text.startswith("##[endgroup]")
    bounds.append((start, len(texts)))
    if not ends and texts:
        clean_up = (start for start, _ in bounds if start and texts[start].startswith(_CLEAN_UP))
        ends = [next(clean_up, len(texts)) - 1]
        bounds = [(0, ends[0] + 1)]
    is_end = set(ends)
    last, failing = len(texts), []
    for start, stop in bounds:
        if is_end.isdisjoint(range(start, stop)):
            continue
        last = stop
        if not texts[start].startswith(_HEADER):
            last = max(is_end.intersection(range(start, stop))) + 1
        else:
            titles.append(start)
        failing.append(range(start, last))
        for index in failing[-1]:
            if places[index] is Place.ELSEWHERE:
                places[index] = Place.FAILING
    # CI systems other than Actions do not mark their clean-up, and may print details after the
    # failure.
    if titles or any(text.startswith(_CLEAN_UP) for text in texts[last:]):
        places[last:] = [Place.AFTER] * (len(texts) - last)
    return Steps(places, ends, titles, failing)
