"""Plain text: colour codes, control characters, lengths."""

import codecs
import re
from datetime import timedelta

_COLOUR = re.compile(
    r"\x1b(?:\[(?:8mha:[A-Za-z0-9+/=]*+\x1b\[0m|[0-?]*+[ -/]*+[@-~])"  # ha: is Jenkins' hidden data
    r"|\][^\x07\x1b\n]{0,2000}+(?:\x07|\x1b\\)|\([0B]|[=>])"
)
_SPELT_COLOUR = re.compile(r"\^\[\[[0-9;?]*+[A-Za-z]")  # `gh` spells the escape byte as ^[
_CONTROLS = "".join(map(chr, (*range(0x09), *range(0x0B, 0x20), *range(0x7F, 0xA0))))


def decoded(data: bytes) -> str:
    """Decode a text file that is in UTF-8 or UTF-16, and turn CRLF and CR into LF."""
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return re.sub(r"\r\n?", "\n", data.decode("utf-16" if is_utf16 else "utf-8-sig", "replace"))


def without_colour(text: str) -> str:
    if "\x1b" in text:
        text = _COLOUR.sub("", text)
    return _SPELT_COLOUR.sub("", text) if "^" in text else text


def without_controls(text: str, keep: str = "") -> str:
    """Remove control characters, except tabs, newlines and the characters in `keep`."""
    # On a long text, one search for each character is many times faster than a regular expression.
    for control in _CONTROLS:
        if control in text and control not in keep:
            text = text.replace(control, "")
    return text


def printable(text: str) -> str:
    """Remove escape codes and control characters, which a terminal would obey.

    Tabs and newlines stay.
    """
    return without_controls(_COLOUR.sub("", text))


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def ending(text: str, limit: int) -> str:
    """Return the end of the text, cut between words.

    If we cut a secret in half, the scrubber would not recognise the half that is left.
    """
    return text if len(text) <= limit else re.sub(r"^\S*", "…", text[-limit:])


def spaced(text: str) -> str:
    """Return the printable text on one line, with one space between words."""
    return " ".join(printable(text.replace("\r", " ")).split())


def one_line(text: str, limit: int) -> str:
    return clip(spaced(text), limit)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(length: timedelta) -> str:
    """Such as `5 min`, `3 h 20 min` or `2 days 4 h`."""
    hours, minutes = divmod(max(1, round(length.total_seconds() / 60)), 60)
    days, hours = divmod(hours, 24)
    parts = [(days, count(days, "day")), (hours, f"{hours} h"), (minutes, f"{minutes} min")]
    return " ".join(text for number, text in (parts[:2] if days else parts) if number)
