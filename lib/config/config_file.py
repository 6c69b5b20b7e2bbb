"""A repository's config.yml once it has been read. Nothing here needs a YAML library."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from lib.base.errors import NeedsPerson
from lib.config.rules import REPO_FOLDER

PATHS = (f"{REPO_FOLDER}/config.yml", f"{REPO_FOLDER}/config.yaml")
"""If both exist, the first is read."""
SCHEMA = "config.schema.json"
"""In rules/."""


class BrokenConfig(NeedsPerson):
    """The repository waits until its own people mend the file. The operator need do nothing."""


@dataclass(frozen=True)
class ConfigFile:
    path: str = ""
    """Empty if there is no file."""
    values: dict[str, Any] = field(default_factory=dict)
    """The known keys that it sets, in the types of the schema."""
    warnings: tuple[str, ...] = ()
    error: str = ""
    """Why it cannot be understood, with the line and the fix."""
    edition: str = ""
    """The state of the repository in which it was read. Empty if a copy could go stale unseen."""

    def check(self) -> None:
        if self.error:
            raise BrokenConfig(self.error)

    @classmethod
    def parse(cls, path: str, content: bytes) -> "ConfigFile":
        from lib.config.config_yaml import parse  # noqa: PLC0415 - an idle tick loads no yaml

        return parse(path, content)

    @classmethod
    def find(cls, read: Callable[[str], bytes | None]) -> "ConfigFile":
        """`read` gives the content of a path in a repository, or None if there is no such file."""
        found = {path: content for path in PATHS if (content := read(path)) is not None}
        if not found:
            return cls()
        path, *others = found
        file = cls.parse(path, found[path])
        unread = (f"{other} is not read, since {path} exists. Keep one." for other in others)
        return cls(path, file.values, (*file.warnings, *unread), file.error)
