"""Give a failure a fingerprint that stays the same when the failure happens again.

If we miss a repeat, we pay for one more model call. If we take a new failure for a repeat, it may
get no diagnosis. So the last lines that a step printed count too, even if no rule marks them as a
failure.

We read the failing steps and not the excerpt, because which lines fit into an excerpt depends on
their order and their length.
"""

import hashlib
from bisect import bisect_right
from collections.abc import Iterable, Iterator

from lib.config.rules import Rules
from lib.logs.excerpt import Scan
from lib.logs.kinds import Kind
from lib.logs.scores import Features
from lib.logs.steps import ANNOTATION, Place

_LAST_LINES = 2
_SAYS_IT_FAILED = (Kind.FAILURE, Kind.VERDICT)
_SAYS_NOT_WHY = (Kind.VERDICT, Kind.NOISE)


def fingerprint(scan: Scan, rules: Rules) -> str:
    log = scan.log
    indexes = (index for step in log.steps.failing for index in _telling(log, step))
    return of_lines((log.regions.texts[index] for index in indexes), rules)


def of_lines(lines: Iterable[str], rules: Rules) -> str:
    texts = set(lines)
    for pattern in rules.patterns("volatile.txt"):
        texts = {pattern.sub("", text) for text in texts}
    return combined("".join(text.split()) for text in texts)


def combined(parts: Iterable[str]) -> str:
    """Hash the parts. Their order and their repeats do not change the result."""
    return hashlib.sha256("\n".join(sorted(set(parts))).encode()).hexdigest()[:16]


def _telling(log: Features, step: range) -> Iterator[int]:
    """Yield the lines that tell how one step failed."""
    texts, kinds = log.regions.texts, log.kinds
    lines = [index for index in step if texts[index].strip()]
    output = [index for index in lines if log.steps.places[index] is Place.FAILING]
    for at, index in enumerate(output):
        if kinds[index] in _SAYS_IT_FAILED:
            # A bare heading, such as `* What went wrong:`, has its subject on the next line.
            is_heading = texts[index].rstrip().endswith(":") and "Traceback" not in texts[index]
            yield from output[at : at + (2 if is_heading else 1)]
    worded = [i for i in lines if kinds[i] not in _SAYS_NOT_WHY and not texts[i].startswith("##[")]
    ends = [end for end in log.steps.ends if end in step]
    # In Actions a step may print many annotations. Elsewhere each end is that of another command.
    for end in ends[-1:] if texts[ends[-1]].startswith(ANNOTATION) else ends:
        yield from worded[: bisect_right(worded, end)][-_LAST_LINES:]
    if step.start in log.steps.titles and set(worded).isdisjoint(output):
        yield step.start  # It failed without a word, so its command is all that tells it apart.
