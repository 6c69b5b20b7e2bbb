"""Write a job's log as a person sees it: no colour codes, no timestamps, no secrets.

The work is done on blocks of whole lines, since going line by line is several times slower.
"""

import codecs
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from io import BufferedReader, TextIOWrapper
from itertools import chain
from pathlib import Path

from lib.base.secrets import Secrets
from lib.base.text import clip, without_colour, without_controls

MOST_BYTES = 256_000_000
LONGEST_LINE = 2000
_BLOCK = 1 << 20
_SAMPLE = 1 << 16
_LONGEST_SECRET = 1 << 15
_LONG_LINE_START = 1 << 17  # far more than is shown, since redaction shortens it
_BOM = "\ufeff"

_ISO = r"\d\d\d\d-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.[0-9]++)?+Z"
_WEB = r"[MTWFS][a-z][a-z], \d\d [A-Z][a-z][a-z] \d{4} \d\d:\d\d:\d\d GMT"
_TIME = rf"(?:{_ISO}|\[{_ISO}\]|{_WEB}) ?+"
# `gh run view --log` puts the job and step first. PowerShell garbles the BOM after them.
_COLUMNS = r"[^\t\r\n]*+\t[^\t\r\n]*+\t(?:∩╗┐|ï»¿)?+"
# A newline is found much faster than ^.
_PREFIX = re.compile(rf"\n{_TIME}", re.ASCII)
_GH_PREFIX = re.compile(rf"\n(?:{_TIME}|{_COLUMNS}(?:{_TIME})?+)", re.ASCII)
_GH_LINE = re.compile(rf"(?!{_TIME}){_COLUMNS}({_ISO})?", re.ASCII)


@dataclass(frozen=True)
class Cleaned:
    """Facts about the cleaned log that `clean_log` wrote."""

    first_line: int  # the number, in the raw log, of the first line kept
    lines: int
    is_blank: bool
    note: str  # a sentence for the report when only the end was read


def clean_log(raw: Path, target: Path, secrets: Secrets, most_bytes: int = MOST_BYTES) -> Cleaned:
    """Write one line to `target` for each line in the last `most_bytes` of `raw`."""
    size = raw.stat().st_size
    skipped, lines, is_blank = 0, 0, True
    with raw.open("rb") as source, _as_text(source) as file, target.open("wb") as out:
        prefix = _GH_PREFIX if _is_from_gh(file.read(_SAMPLE)) else _PREFIX
        file.seek(0)
        blocks = _blocks(file)
        before, first, start = "", next(blocks, ""), 0
        while start < size - most_bytes:
            start = source.tell()
            if not (following := next(blocks, "")):
                break
            skipped += first.count("\n")
            before, first = first, following
        shown = (_shown(block, prefix) for block in chain([first], blocks))
        for text in _redacted(_shown(before, prefix), shown, secrets):
            out.write(_clipped(text).encode())
            lines += text.count("\n")
            is_blank = is_blank and not text.strip()
    note = (
        f"The log has {size / 1e6:,.0f} MB, so only its end was read: "
        f"at most {most_bytes / 1e6:,.0f} MB, from line {skipped + 1:,}."
    )
    return Cleaned(skipped + 1, lines, is_blank, note if skipped else "")


def _as_text(source: BufferedReader) -> TextIOWrapper:
    """Open the log as text.

    A carriage return redraws its line and does not end it, unless the file has no other line ends.
    """
    is_utf16 = source.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    has_newline = any(b"\n" in block for block in iter(lambda: source.read(_SAMPLE), b""))
    source.seek(0)
    encoding = "utf-16" if is_utf16 else "utf-8"
    return TextIOWrapper(source, encoding, errors="replace", newline="\n" if has_newline else None)


def _is_from_gh(sample: str) -> bool:
    lines = sample.replace(_BOM, "").removesuffix("\n").split("\n")
    matches = [match for match in map(_GH_LINE.match, lines) if match]
    return 2 * len(matches) >= len(lines) and any(
        match[1] or "\tUNKNOWN STEP\t" in match[0] for match in matches
    )


def _blocks(file: TextIOWrapper) -> Iterator[str]:
    """Read the file in blocks of whole lines. Every line ends with a newline."""
    while block := file.read(_BLOCK):
        if not block.endswith("\n"):
            block += file.readline(_BLOCK)
        if not block.endswith("\n"):
            whole, newline, line = block.rpartition("\n")
            block = f"{whole}{newline}{_long_line(line, file)}\n"
        yield block


def _long_line(piece: str, file: TextIOWrapper) -> str:
    """Read on to the end of a line, and keep only what may be shown of it."""
    drawn, line = "", ""
    while piece:
        is_full = len(line) >= _LONG_LINE_START
        line += piece.removesuffix("\n")
        if not is_full or "\r" in piece:
            # A colour code that is cut short here is completed by the next piece.
            line = without_controls(without_colour(line), keep="\r\x1b").replace(_BOM, "")
            earlier, redraw, line = line.rpartition("\r")
            if redraw:
                earlier = drawn + without_colour(earlier).replace("\x1b", "")
                # Only the first drawing has a timestamp, so a later one keeps a \r before it.
                lead = "\r" if "\r" in earlier.rstrip() else ""
                drawn = f"{lead}{_start_and_end(_last_drawn(earlier))}\r"
        line = _start_and_end(line)
        piece = "" if piece.endswith("\n") else file.readline(_BLOCK)
    return drawn + line


def _start_and_end(line: str) -> str:
    """Cut the middle out of a huge line.

    We keep the start to show it, and the end because a private key may begin there and go on in the
    next lines.
    """
    if len(line) <= _LONG_LINE_START + _LONGEST_SECRET:
        return line
    return line[:_LONG_LINE_START] + line[-_LONGEST_SECRET:]


def _shown(block: str, prefix: re.Pattern[str]) -> str:
    """Return the lines as a terminal would show them, without their timestamps."""
    text = without_controls(without_colour(block.replace(_BOM, "")), keep="\r")
    text = prefix.sub("\n", "\n" + text)[1:]
    if "\r" in text:
        text = text.replace("\r\n", "\n")
    if "\r" in text:
        text = "\n".join([_last_drawn(line) if "\r" in line else line for line in text.split("\n")])
    # Some programs take these two characters for line ends.
    return text.replace("\u2028", " ").replace("\u2029", " ")


def _last_drawn(line: str) -> str:
    """Return the last state of a line that carriage returns redraw, such as a progress bar."""
    start = line.rstrip().rfind("\r") + 1
    return line[start:].partition("\r")[0]


def _redacted(before: str, blocks: Iterable[str], secrets: Secrets) -> Iterator[str]:
    """Remove the secrets from each block.

    A secret may span lines, so we search each block together with the text before and after it.
    """
    held = ""
    for block in chain(blocks, [None]):
        held += block or ""
        end = held.rfind("\n", 0, None if block is None else -_LONGEST_SECRET) + 1
        if end:
            before = before[-_LONGEST_SECRET:]
            ready, held = held[:end], held[end:]
            window = before + ready + held
            redacted = secrets.redact(window)
            if redacted == window:
                yield ready
            else:
                rest = redacted.split("\n", before.count("\n"))[-1]
                yield rest.rsplit("\n", held.count("\n") + 1)[0] + "\n"
            before += ready


def _clipped(text: str) -> str:
    parts, done, start = [], 0, 0
    while start < len(text):
        end = text.rfind("\n", start, start + LONGEST_LINE + 1)
        if end < 0:
            end = text.index("\n", start)
            parts += [text[done:start], clip(text[start:end], LONGEST_LINE)]
            done = end
        start = end + 1
    return "".join(parts) + text[done:]
