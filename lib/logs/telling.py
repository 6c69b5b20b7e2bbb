"""The one line that says most about a failure, for where there is room for no more."""

import re

from lib.logs.kinds import Kind
from lib.logs.scores import Features, score
from lib.logs.steps import Place

_NEAR_THE_BEST = 0.85
_MATCHED_CHARACTERS = 400
_SUMS_UP = re.compile(
    r"exit(?:ed with)? (?:code|status)|exited with \d|Total time:|Execution failed for task"
    r"|^\W*(?:\w+\W+){0,2}(?:command|build|tests?|checks?) failed\W*$"
    r"|^FAIL\s+\S+\s+[\d.]+s$|^FAILURE: Build|What went wrong:|^\s*\d+ failing$",
    re.IGNORECASE,
)
"""Such a line only passes on that something else has failed."""
_HEADING = re.compile(r"\W*(?:error\W+)?(?:compilation )?(?:error|failure)s?(?: found)?\W*", re.I)


def stated_failures(log: Features) -> list[int]:
    """The lines of the failing steps that say what went wrong, and not only that something did."""
    return [
        index
        for index, kind in enumerate(log.kinds)
        if kind is Kind.FAILURE and log.steps.places[index] is Place.FAILING
        if not _sums_up(log, index)
    ]


def telling_index(log: Features) -> int | None:
    """The first of the failures that score well, since later ones tend to follow from it. If no
    failure is stated, the best of the other lines."""
    scores, texts = score(log, set()), log.regions.texts
    said = [index for index, text in enumerate(texts) if text.strip()]
    worded = [index for index in said if not _sums_up(log, index)]
    if not (stated := stated_failures(log)):
        output = [index for index in worded if log.steps.places[index] is Place.FAILING]
        return max(output or worded or said, key=scores.__getitem__, default=None)
    enough = _NEAR_THE_BEST * max(scores[index] for index in stated)
    first = next(index for index in stated if scores[index] >= enough)
    # A bare heading has its subject below it.
    below = (index for index in worded if index >= first and _has_subject(log, index))
    return next(below, first)


def _sums_up(log: Features, index: int) -> bool:
    text = log.regions.texts[index][:_MATCHED_CHARACTERS]
    return log.kinds[index] is Kind.VERDICT or bool(_SUMS_UP.search(text))


def _has_subject(log: Features, index: int) -> bool:
    text = log.regions.texts[index][:_MATCHED_CHARACTERS]
    is_output = log.steps.places[index] is Place.FAILING and log.kinds[index] is not Kind.NOISE
    return is_output and not _HEADING.fullmatch(text) and any(map(str.isalpha, text))
