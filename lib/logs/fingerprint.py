"""Name a failure so that it has the same name when it happens again.

A repeat that is missed costs a model call. A new failure taken for a repeat can cost its
diagnosis, so what a step printed last counts even where no rule knows it for a failure.
"""

import hashlib
from collections.abc import Iterable

from lib.config.rules import Rules
from lib.logs.excerpt import Excerpt

_LAST_WORDS = 2
_ANNOTATION = "##[error]"


def fingerprint(excerpt: Excerpt, rules: Rules) -> str:
    lines = [line for line in excerpt.lines if line.text.strip()]
    ends = (index for index, line in enumerate(lines) if line.text.startswith(_ANNOTATION))
    output = [line for line in lines[: next(ends, None)] if not line.text.startswith("##[")]
    telling = [line for line in lines if line.is_failure or line.text.startswith(_ANNOTATION)]
    texts = {line.text for line in (*telling, *output[-_LAST_WORDS:])}
    for pattern in rules.patterns("volatile.txt"):
        texts = {pattern.sub("", text) for text in texts}
    return combined("".join(text.split()) for text in texts)


def combined(parts: Iterable[str]) -> str:
    """The same for the same parts, in any order and however often each comes."""
    return hashlib.sha256("\n".join(sorted(set(parts))).encode()).hexdigest()[:16]
