"""Read environment variables as people type them. A wrong value gets a one-line error."""

import os
import re
from collections.abc import Mapping
from datetime import datetime
from fnmatch import fnmatchcase
from pathlib import Path

from lib.base.clock import parse_time
from lib.base.errors import NeedsPerson

YES = ("1", "true", "yes", "on")
NO = ("0", "false", "no", "off")


def words(text: str) -> list[str]:
    """Split a list written with commas or white space, dropping repeats."""
    return list(dict.fromkeys(re.findall(r"[^\s,]+", text)))


def logins(text: str) -> frozenset[str]:
    return frozenset(words(text.lower().replace("@", "")))


def labels(text: str) -> list[str]:
    """Split a list of labels, and put them in lower case.

    A label may hold spaces, so `help wanted` with no comma counts both as one label and as two.
    """
    entries = re.split(r"[,\n]", text.lower())
    if len(entries) == 1:
        entries += entries[0].split()
    return list(dict.fromkeys(filter(None, (entry.strip(" \t\r\"'") for entry in entries))))


def home_expanded(name: str) -> Path:
    """Expand a leading `~`. Unlike `Path.expanduser`, this does not raise for an unknown user."""
    return Path(os.path.expanduser(name))  # noqa: PTH111


class Environment:
    """Reads each variable as a given type, such as a number, a switch or an address."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._variables = variables

    def text(self, name: str, default: str = "") -> str:
        """Return the value without the spaces, quotes or BOM that an env file leaves around it.

        An empty variable counts as unset.
        """
        value = self._variables.get(name, "").replace("\ufeff", "").strip()
        quoted = re.fullmatch(r"\"([^\"]*)\"|'([^']*)'", value)
        return (value[1:-1].strip() if quoted else value) or default

    def some(self, *names: str) -> dict[str, str]:
        """Return those of the named variables that are set, with their values."""
        return {name: value for name in names if (value := self.text(name))}

    def matching(self, *patterns: str) -> dict[str, str]:
        """Return the variables whose names match these patterns, such as `AWS_*`.

        Use this for variables that other programs define: `agent check` does not report a similar
        name as a typo.
        """
        names = (n for n in self._variables if any(fnmatchcase(n, each) for each in patterns))
        return self.some(*names)

    def path(self, name: str) -> Path | None:
        return home_expanded(value).absolute() if (value := self.text(name)) else None

    def token(self, name: str) -> str:
        value = self.text(name)
        if not re.fullmatch(r"[!-~]*", value):
            raise NeedsPerson(
                f"{name} holds a space, a line break or a character that no token has. "
                "Paste it again, on one line."
            )
        return value

    def url(self, name: str) -> str:
        url = self.text(name).rstrip("/")
        if url and not re.fullmatch(r"(?i)https?://[^\s/?#]+[^\s?#]*", url):
            raise NeedsPerson(f"{name} is no address. Write it in full, starting with https://.")
        return url

    def number(self, name: str, default: int, ceiling: int, least: int = 1) -> int:
        value = self.text(name, str(default))
        if not re.fullmatch(r"[0-9]{1,12}", value) or not least <= int(value) <= ceiling:
            raise NeedsPerson(
                f"{name} is {value!r}. Set it to a whole number from {least} to its ceiling of "
                f"{ceiling}, or unset it for {default}."
            )
        return int(value)

    def dollars(self, name: str, meaning: str) -> float | None:
        """None if it is unset. `meaning` ends the message about a value that is no amount."""
        if not (value := self.text(name)):
            return None
        amount = value.removeprefix("$").strip()
        if not re.fullmatch(r"[0-9]{1,6}|[0-9]{0,6}\.[0-9]{1,9}", amount):
            raise NeedsPerson(f"{name} is {value!r}. Set it to dollars {meaning}.")
        return float(amount)

    def choice(self, name: str, options: tuple[str, ...], default: str = "") -> str:
        value = self.text(name, default).lower()
        if value and value not in options:
            raise NeedsPerson(f"{name} is {value!r}. Set it to one of: {', '.join(options)}.")
        return value

    def switch(self, name: str, default: bool) -> bool:
        return self.choice(name, YES + NO, "1" if default else "0") in YES

    def time(self, name: str) -> datetime | None:
        value = self.text(name)
        try:
            return parse_time(value.upper()) if value else None
        except (ValueError, OverflowError):
            raise NeedsPerson(
                f"{name} is {value!r}. Write the time like 2026-01-31 or 2026-01-31T09:00:00Z."
            ) from None
