"""The settings that the manual's examples give, so that a test runs what a reader would paste."""

import re
import shlex
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def exported(page, heading, secret):
    """The variables of the first shell block under `heading`, with `secret` in place of `...`."""
    section = re.split(rf"(?m)^#+ {re.escape(heading)}\n", (DOCS / page).read_text())[1]
    block = re.search(r"(?s)```sh\n(.*?)```", section)[1]
    lines = re.findall(r"(?m)^export (.*)", block.replace("...", secret))
    return dict(word.split("=", 1) for line in lines for word in shlex.split(line, comments=True))


def served_at(url, address):
    """The manual's `address`, with the stand-in's scheme, host and port in place of its own."""
    return re.sub(r"^https?://[^/]+", url, address)


def blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", (DOCS / page).read_text())
