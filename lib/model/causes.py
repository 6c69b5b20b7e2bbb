"""What an error of a model's service means, going by its status and its words.

Claude Code and endpoints share these rules, since the same gateway can stand behind either.
"""

import re
from enum import Enum, auto
from textwrap import shorten

_LONGEST_WORDS = 800


class Cause(Enum):
    KEY = auto()
    FORBIDDEN = auto()
    """Status 403: a key without permission, or a firewall that dislikes this request's text."""
    NAME = auto()
    """There is no such model or address."""
    CREDIT = auto()
    BUDGET = auto()
    """A limit on spending, which usually ends with its day or month."""
    TOO_LONG = auto()
    FILTER = auto()
    GARBLED = auto()
    """The server could not parse what its own model wrote."""
    RATE = auto()
    OUTAGE = auto()
    UNKNOWN = auto()


_ANY = range(1000)
# The first row whose statuses and words both match decides. Status 0 means that no reply came,
# and 200 that the error came inside a reply.
_ROWS = (
    (
        Cause.BUDGET,
        _ANY,
        r"budget.{0,20}exceeded|(exceeded|over|crossed).?budget|usage limits?\b"
        r"|key limit exceeded|spend(ing)? (limit|cap)",
    ),
    (Cause.CREDIT, [402], ""),
    (Cause.CREDIT, _ANY, r"insufficient_quota|credit balance|insufficient (balance|credit)"),
    (Cause.KEY, [401], ""),
    (Cause.KEY, [400], r"api.key.(not valid|invalid|expired)|(pass a valid|incorrect) api key"),
    (Cause.FILTER, [200, 400, 403], r"content.?(filter|policy|management)|moderation|flagged"),
    (Cause.TOO_LONG, [413], ""),
    # One request is larger than the limit for a whole minute, so waiting cannot help.
    (Cause.TOO_LONG, _ANY, r"request too large"),
    (Cause.RATE, [429], ""),
    (Cause.RATE, [200, 400], r"rate.?limit|too many (requests|tokens), please wait"),
    (
        Cause.TOO_LONG,
        [200, 400, 422, 500],
        r"context.{0,20}(length|size|window|limit)|exceed.{0,30}context|max_model_len"
        r"|(prompt|input).{0,20}too (long|large)|too many tokens|token count.{0,30}exceeds",
    ),
    (Cause.FORBIDDEN, [403], ""),
    (Cause.NAME, [404, 405, *range(300, 400)], ""),
    (
        Cause.NAME,
        [400],
        r"model identifier is invalid|on-demand throughput|invalid model name|not a valid model"
        r"|model not exist|supported api model names",
    ),
    (
        Cause.GARBLED,
        [200, 400, 500],
        r"pars(e|ing) (input|tool call)|tool_use_failed|malformed_function_call",
    ),
    (Cause.OUTAGE, [0, 408, *range(502, 600)], ""),
)


def cause_of(status: int, words: str) -> Cause:
    for cause, statuses, pattern in _ROWS:
        if status in statuses and re.search(pattern, words, re.IGNORECASE):
            return cause
    return Cause.UNKNOWN


def in_brief(words: str) -> str:
    """Shorten an error's text between words. Half a secret would not be recognised and scrubbed."""
    return shorten(words[: 10 * _LONGEST_WORDS], _LONGEST_WORDS, break_on_hyphens=False)


def is_web_page(words: str) -> bool:
    """A model's service answers in JSON, so a page comes from a proxy or a firewall."""
    return bool(re.search(r"(?i)<(!doctype|html|head|body|title|h1)\b", words))
