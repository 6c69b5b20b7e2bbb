"""Tell what a person wrote in a comment from what they only quoted."""

import re

from lib.base import commonmark

_HTML_QUOTE = re.compile(
    r"<blockquote\b.*</blockquote>|<blockquote\b.*|<!--.*?(?:-->|\Z)", re.I | re.S
)
# GitHub folds these away in a reply that was sent by e-mail, but they are in the comment's text.
_MAIL_LINES = re.compile(
    r"^On [^\n]{5,200}(?:\n[^\n>]{0,100})?\bwrote: *\n(?=\s*>)"
    r"|^(?:Sent from my|Get Outlook for) [^\n]{1,40}$"
    r"|^(?:_{10,}|-{2,} ?Original Message ?-{2,})\s*\nFrom: .*",
    re.M | re.S,
)


def without_mail_history(body: str) -> str:
    """The comment, with LF between its lines, less what a mail program adds outside of quotes."""
    return _MAIL_LINES.sub("", re.sub(r"\r\n?", "\n", body.removeprefix("\ufeff")))


def own_words(body: str) -> str:
    """The comment without its quotes, and without what GitHub does not show."""
    own, _ = _split(body)
    return re.sub(r"\n{3,}", "\n\n", _HTML_QUOTE.sub("", "\n".join(own))).strip()


def sentences(body: str) -> list[str]:
    """The comment's own sentences, without its blocks of code. A line's end ends a sentence."""
    lines = own_words(body).split("\n")
    blocks = commonmark.parser().disable("inline").parse("\n".join(lines))
    spans = (block.map for block in blocks if block.type in ("fence", "code_block") and block.map)
    code = {number for span in spans for number in range(*span)}
    prose = "\n".join(line for number, line in enumerate(lines) if number not in code)
    return [each.strip() for each in re.split(r"(?<=[.!?])\s|\n", prose) if each.strip()]


def quotes(body: str, other: str) -> bool:
    """Whether a comment quotes from another. GitHub's "Quote reply" may drop or add formatting, so
    only the words are compared."""
    source = _words(own_words(other))
    lines = map(_words, _split(body)[1])
    return any(len(line) > 10 and line in source for line in lines)


def _split(body: str) -> tuple[list[str], list[str]]:
    """The lines outside block quotes, and those inside."""
    lines = without_mail_history(body).split("\n")
    blocks = commonmark.parser().disable("inline").parse("\n".join(lines))
    spans = (block.map for block in blocks if block.type == "blockquote_open" and block.map)
    quoted = {number for span in spans for number in range(*span)}
    own = [line for number, line in enumerate(lines) if number not in quoted]
    return own, [lines[number] for number in sorted(quoted)]


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.lower()))
