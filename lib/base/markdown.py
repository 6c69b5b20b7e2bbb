"""Put text that others wrote into GitHub's Markdown, so that it is shown as plain text.

Such text keeps only two kinds of markup: code spans and fenced blocks. We write their backticks
ourselves, so nothing in the text can end one early. Bare web addresses become code spans too,
because GitHub's autolinker would otherwise swallow the backslashes and backticks that follow one.
"""

import re
from collections.abc import Iterator

from lib.base.text import printable, spaced

BREAK = "\u200b"  # a zero-width space: readers do not see it, but it breaks a mention or keyword

_FENCE = re.compile(r"( *)(`{3,}(?=[^`]*$)|~{3,})(.*)")
_OUR_FENCE = re.compile(r"`{3,}(?=[^`]*$)")
_LIST_ITEM = re.compile(r"(?:[-*+]|[0-9]{1,3}\.) +(?=\S)")
_CODE_OR_ADDRESS = re.compile(
    r"(?<!`)(?P<ticks>`{1,8})(?!`)(?P<code>.{1,2000}?)(?<!`)(?P=ticks)(?!`)"
    r"|(?:(?:https?|ftp)://|www\.)(?:[^\s`]*[^\s`.,;:!?)\]'\"])?",
    re.IGNORECASE,
)
_MARKUP = re.compile(r"[\\`*\[<|~]|\$(?![0-9]+\.[0-9])|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_START = re.compile(r"^([0-9]*)(?!\.[0-9])([#>=+\-.):])")
_MENTION = re.compile(r"(?<![A-Za-z0-9])@(?=\S)")
_CLOSING_KEYWORD = re.compile(
    r"(?<![a-z0-9])(c(?=lose)|f(?=ix)|r(?=esolve))"
    r"(?=(?:lose[sd]?|ix(?:e[sd])?|esolve[sd]?)[\s:*_`]*+"
    r"(?:[\w.-]+/[\w.-]+)?(?:#[0-9]|gh-[0-9]|https?://))",
    re.IGNORECASE,
)
_CUT_NOTE = "\n\n_Cut here to fit GitHub's size limit._"


def defuse(text: str) -> str:
    """Keep text from mentioning a user or closing an issue.

    Use this where Markdown is not rendered, such as in a title.
    """
    return _MENTION.sub(f"@{BREAK}", _without_keywords(text))


def code(text: str) -> str:
    """Make a code span. Do not use it in a table, where a `|` would still end the cell."""
    text = printable(re.sub(r"[\r\n]+", " ", text))
    if not text.strip():
        return ""
    ticks = "`" * (_longest_ticks(text) + 1)
    space = " " if text[0] in "` " or text[-1] in "` " else ""
    return f"{ticks}{space}{text}{space}{ticks}"


def fence(text: str, info: str = "text") -> str:
    """Make a fenced block that holds `text` byte for byte. Put it at the start of a line."""
    ticks = "`" * max(3, _longest_ticks(text) + 1)
    return f"{ticks}{info}\n{text}\n{ticks}" if text else f"{ticks}{info}\n{ticks}"


def inline(text: str) -> str:
    """Escape text and put it on one line. The result is safe anywhere in a paragraph."""
    text = _without_keywords(spaced(text))
    parts, done = [], 0
    for match in _CODE_OR_ADDRESS.finditer(text):
        inside = match["code"] or match[0]
        if inside[0] == inside[-1] == " ":
            inside = inside[1:-1]
        if span := code(inside):
            # Two spans side by side would run their backticks together.
            parts += [_escape(text[done : match.start()]) or (BREAK if done else ""), span]
            done = match.end()
    return _BLOCK_START.sub(r"\1\\\2", "".join(parts) + _escape(text[done:]))


def prose(text: str) -> str:
    """Escape text, but keep its paragraphs, flat lists and fenced code.

    Nothing may follow the result in the same paragraph.
    """
    return "\n".join(_blocks(iter(re.split(r"\r\n|\r|\n", text.strip())))).rstrip()


def fit(markdown: str, limit: int) -> str:
    """Shorten what the functions above built, leaving no fence or `<details>` open."""
    if len(markdown) <= limit:
        return markdown
    kept: list[str] = []
    ticks, details = "", False
    room = limit - len(_CUT_NOTE) - len("\n\n</details>")
    for line in markdown.split("\n"):
        opening = None if ticks else _OUR_FENCE.match(line)
        after = opening[0] if opening else "" if line == ticks else ticks
        if len(line) + len(after) + 2 > room:
            if after and ticks:
                kept.append(line[: max(0, room - len(ticks) - 2)])
            break
        if not ticks and line.startswith(("<details", "</details")):
            details = line.startswith("<details")
        kept.append(line)
        ticks, room = after, room - len(line) - 1
    return "\n".join([*kept, ticks]).rstrip() + ("\n\n</details>" if details else "") + _CUT_NOTE


def _blocks(lines: Iterator[str]) -> Iterator[str]:
    for line in lines:
        if opening := _FENCE.fullmatch(line):
            indent, ticks, _ = opening.groups()
            inside = []
            for held in lines:
                if held.strip().startswith(ticks) and not held.strip().strip(ticks[0]):
                    break
                inside.append(held.removeprefix(indent))
            # We drop the language, because GitHub acts on some, such as `suggestion` and `mermaid`.
            yield f"\n{fence(chr(10).join(inside))}\n"
        else:
            line = spaced(line)
            item = _LIST_ITEM.match(line)
            bullet = f"{item[0].strip()} " if item else ""
            text = inline(line[item.end() if item else 0 :])
            yield bullet + _without_keywords_at_end(text)


def _escape(text: str) -> str:
    return _MENTION.sub(f"@{BREAK}", _MARKUP.sub(r"\\\g<0>", text))


def _without_keywords(text: str) -> str:
    return _CLOSING_KEYWORD.sub(rf"\1{BREAK}", text)


def _without_keywords_at_end(line: str) -> str:
    """Break a closing keyword that ends the line, since the next line could start with `#12`."""
    return _without_keywords(f"{line} #1").removesuffix(" #1")


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall(r"`+", text)), default=0)
