"""Give a failure a fingerprint that stays the same when the failure happens again.

If we miss a repeat, we pay for one more model call. If we take a new failure for a repeat, it may
get no diagnosis. So the last lines that a step printed count too, even if no rule marks them as a
failure.
"""

import hashlib
from collections.abc import Iterable

from lib.config.rules import Rules
from lib.logs.excerpt import Excerpt

_LAST_LINES = 2
_ANNOTATION = "##[error]"


def fingerprint(excerpt: Excerpt, rules: Rules) -> str:
    lines = [line for line in excerpt.lines if line.text.strip()]
    ends = (index for index, line in enumerate(lines) if line.text.startswith(_ANNOTATION))
    output = [line for line in lines[: next(ends, None)] if not line.text.startswith("##[")]
    telling = [line for line in lines if line.is_failure or line.text.startswith(_ANNOTATION)]
    return of_lines((line.text for line in (*telling, *output[-_LAST_LINES:])), rules)


def of_lines(lines: Iterable[str], rules: Rules) -> str:
    texts = set(lines)
    for pattern in rules.patterns("volatile.txt"):
        texts = {pattern.sub("", text) for text in texts}
    return combined("".join(text.split()) for text in texts)


def combined(parts: Iterable[str]) -> str:
    """Hash the parts. Their order and their repeats do not change the result."""
    return hashlib.sha256("\n".join(sorted(set(parts))).encode()).hexdigest()[:16]
