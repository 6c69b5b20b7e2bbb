"""What a comment asks of us, if it names us at all. Code decides this, never a model."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lib.base import commonmark

BARE = ("review", "help", "try a fix", "implement", "stop", "retry")
"""Commands that take no text: with more after them, they are the first word of a question."""
WITH_TEXT = ("plan", "remember", "change")

_OPENERS = {
    *("hi", "hey", "hello", "ok", "okay", "so", "now", "please", "thanks", "cc"),
    *("and", "also", "then", "done", "fixed", "updated", "lgtm"),
}
_LEAD = r"[\s,:;.!*_/\u2013\u2014-]*(?P<asks>(?:can|could|would) you\s+)?(?:please\b[\s,]*)?"
_FILLER = r"(?:[\W_]|\b(?:please|again|now|this|that|it|the|pr|pull request|issue|thanks)\b)*"
_STOPS = r"[`*_]*(?:\s*(?:please|now|it|this)\b)*\s*(?:[,:;.!\u2013\u2014-]|(?:working|here)\b)"
_NOT_SAID = ("code", "pre", "blockquote", "kbd", "tt", "samp")
_TAG = "\ue000"  # for private use, so Markdown gives it no meaning
_HTML = re.compile(
    rf"<!--.*?(?:-->|\Z)|<(?P<end>/?)(?P<element>\w+)[^<>]*>|{_TAG}(?P<place>[0-9]+){_TAG}", re.S
)


@dataclass(frozen=True)
class Request:
    command: str
    """Empty for a question."""
    text: str = ""


def name_pattern(names: Sequence[str]) -> re.Pattern[str]:
    """Matches `@name`, but not within an e-mail address, a longer login or a team's name. It does
    match `_@name_`, which is emphasis."""
    either = "|".join(map(re.escape, names))
    start, end = r"(?:(?<![\w@/.+=-])|(?<=(?<!\w)_))", r"(?!_*[^\W_]|-|[/.@]\w)"
    return re.compile(rf"{start}@(?:{either})(?:\[bot\])?{end}", re.IGNORECASE)


def read_request(body: str, name: re.Pattern[str]) -> Request | None:
    """The first command wins. Without one, any live mention makes the comment a question."""
    body = re.sub(r"\r\n?", "\n", body.removeprefix("\ufeff")).replace(_TAG, "")
    mentions = list(_live_mentions(body, name))
    for start, end in mentions:
        if _opens_a_clause(body[:start]) and (request := _command(body[end:])):
            return request
    if not mentions:
        return None
    return Request("" if re.search(r"[^\W_]", name.sub("", body)) else "help")


def _opens_a_clause(before: str) -> bool:
    """Whether the name that follows is being spoken to, as in "Fixed it. @name review", and not
    spoken about, as in "does @name remember that"."""
    clause = re.split(r"[.!?,;]\s", before.rpartition("\n")[2])[-1]
    words = re.findall(r"@[\w/-]+|[^\W_]+", clause.lower())
    return all(word in _OPENERS or word.startswith("@") for word in words)


def _command(after: str) -> Request | None:
    words = "|".join((*BARE, *WITH_TEXT)).replace(" ", r"[ \t]+")
    pattern = rf"{_LEAD}`?(?P<word>(?a:{words}))(?!_*[^\W_]|['\u2019./-]\w)[`*_]*[:,]?(?P<text>.*)"
    if not (found := re.match(pattern, after, re.I | re.S)):
        return None
    command = " ".join(found["word"].lower().split())
    line, _, below = found["text"].partition("\n")
    if command == "help" and (found["asks"] or re.search(r"\w", below)):
        return None  # help with something, and not the list of commands
    # To stop is the safe reading, so a reason may follow the word.
    explains = command == "stop" and re.match(_STOPS, after[found.end("word") :], re.IGNORECASE)
    if explains or re.fullmatch(_FILLER, line, re.IGNORECASE):
        return Request(command, below.strip())
    if command in WITH_TEXT and not line.rstrip().endswith("?"):
        return Request(command, found["text"].strip())
    return None


def _live_mentions(body: str, name: re.Pattern[str]) -> Iterator[tuple[int, int]]:
    """The start and end of each mention that is outside quotes and code."""
    ends = {found.start(): found.end() for found in name.finditer(body)}
    tagged = name.sub(lambda found: f"@{_TAG}{found.start()}{_TAG}x", body)
    quoted = 0
    for piece in _HTML.finditer(commonmark.parser().render(tagged)):
        if (piece["element"] or "").lower() in _NOT_SAID:
            quoted = max(0, quoted + (-1 if piece["end"] else 1))
        elif piece["place"] and not quoted and (start := int(piece["place"])) in ends:
            yield start, ends[start]
