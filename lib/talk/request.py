"""What a comment asks of us, if it names us at all. Code decides this, never a model."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

BARE = ("review", "help")
"""Commands that take no text: with more after them, they are the first word of a question."""
WITH_TEXT = ("plan", "remember")

_LEAD = r"[\s,:;.!*_/-]*(?:please\b[\s,]*)?"
_FILLER = r"(?:[\s,.!?*_]|\b(?:please|again|now|this|it|pr|pull request|issue|thanks)\b)*"
_MOST_WORDS_BEFORE = 2
_HTML_QUOTE = re.compile(r"<(/?)(?:code|pre|blockquote|kbd|tt|samp)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Request:
    command: str
    """Empty for a question."""
    text: str = ""


def name_pattern(names: Sequence[str]) -> re.Pattern[str]:
    """Not in an address, a longer login or a team's name."""
    either = "|".join(map(re.escape, names))
    return re.compile(rf"(?<![\w@/.+=-])@(?:{either})(?:\[bot\])?(?![\w-]|[/.@]\w)", re.IGNORECASE)


def read_request(body: str, name: re.Pattern[str]) -> Request | None:
    """The first command wins. Without one, any live mention makes the comment a question."""
    mentions = list(_live_mentions(body, name))
    for before, after in mentions:
        if len(before.split()) <= _MOST_WORDS_BEFORE and (request := _command(after)):
            return request
    if not mentions:
        return None
    return Request("" if re.search(r"\w", name.sub("", body)) else "help")


def _command(after: str) -> Request | None:
    for command in (*BARE, *WITH_TEXT):
        words = command.replace(" ", r"\s+")
        if found := re.match(
            rf"{_LEAD}`?{words}(?![^\W_]|['\u2019-]\w)`?:?(.*)", after, re.I | re.S
        ):
            line = found[1].partition("\n")[0]
            is_bare = re.fullmatch(_FILLER, line, re.IGNORECASE)
            if is_bare or (command in WITH_TEXT and not line.rstrip().endswith("?")):
                return Request(command, found[1].strip())
    return None


def _live_mentions(body: str, name: re.Pattern[str]) -> Iterator[tuple[str, str]]:
    """For each mention outside quotes and code: its line up to it, and all that follows it."""
    from markdown_it import MarkdownIt  # an idle tick does not need it

    lines = re.split(r"\r\n|\r|\n", body.removeprefix("\ufeff"))
    quoted = 0
    for block in MarkdownIt("commonmark").parse("\n".join(lines)):
        if block.type.startswith("blockquote"):
            quoted += block.nesting
        elif block.type == "html_block":
            quoted = max(0, quoted + _html_depth(block.content))
        if block.type != "inline" or not block.map:
            continue
        written, place = list(name.finditer(block.content)), 0
        for piece in block.children or ():
            if piece.type == "html_inline":
                quoted = max(0, quoted + _html_depth(piece.content))
            for _ in name.finditer(piece.content):
                if piece.type == "text" and not quoted and place < len(written):
                    found = written[place]
                    before = block.content[: found.start()].rpartition("\n")[2]
                    yield before, "\n".join([block.content[found.end() :], *lines[block.map[1] :]])
                place += 1


def _html_depth(html: str) -> int:
    return sum(-1 if closing else 1 for closing in _HTML_QUOTE.findall(html))
