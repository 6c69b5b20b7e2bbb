"""Plain text: colour codes, control characters, lengths."""

import re

# `gh` spells the escape byte as the two characters ^[
_COLOUR = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|\([0B])")
_SPELT_COLOUR = re.compile(r"\^\[\[[0-9;?]*[A-Za-z]")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def without_colour(text: str) -> str:
    return _SPELT_COLOUR.sub("", _COLOUR.sub("", text))


def printable(text: str) -> str:
    """Drop what could steer a terminal. Tabs and newlines stay."""
    return _CONTROL.sub("", _COLOUR.sub("", text))


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def spaced(text: str) -> str:
    """Printable words with one space between them."""
    return " ".join(printable(text.replace("\r", " ")).split())


def one_line(text: str, limit: int) -> str:
    return clip(spaced(text), limit)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
