"""Write a job's log as a person sees it: no colour codes, no timestamps, no secrets."""

import re
from dataclasses import dataclass
from pathlib import Path

from lib.text.plain import clip, printable, without_colour
from lib.text.secrets import Secrets

_TIMESTAMP = re.compile(
    r"^(?:[^\t\n]*\t[^\t\n]*\t)?\[?\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z\]? ?", re.MULTILINE
)


@dataclass(frozen=True)
class Cleaned:
    first_line: int
    lines: int
    is_blank: bool
    note: str


def clean_log(raw: Path, target: Path, secrets: Secrets) -> Cleaned:
    """Write one line to `target` for each line of `raw`."""
    lines, is_blank = 0, True
    with (
        raw.open(encoding="utf-8", errors="replace", newline="\n") as file,
        target.open("w", encoding="utf-8", newline="\n") as out,
    ):
        while block := file.read(1 << 20) + file.readline():
            text = without_colour(_TIMESTAMP.sub("", block.replace("\ufeff", "")))
            shown = (
                x.rstrip("\r").rpartition("\r")[2] for x in text.removesuffix("\n").split("\n")
            )
            for line in secrets.redact(printable("\n".join(shown))).split("\n"):
                out.write(clip(line, 2000) + "\n")
                lines, is_blank = lines + 1, is_blank and not line.strip()
    return Cleaned(1, lines, is_blank, "")
