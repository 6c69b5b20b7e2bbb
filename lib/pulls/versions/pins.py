"""What a lock file says about one package, in the same terms for every format."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

LOCAL = "local"
"""The version of a package that lives in the repository. Its own number is no dependency's."""
REGISTRY = "registry "
"""The start of a source that is a registry."""


class Unreadable(Exception):
    """A file's versions cannot be listed. The message ends a sentence that starts with "since"."""


@dataclass(frozen=True)
class Pin:
    name: str
    version: str
    source: str = ""
    """Where it is fetched from. It is empty for the package manager's default registry."""
    revision: str = ""
    """Its commit, or whatever else fixes its contents in place of a version."""
    hashes: Mapping[str, str] = field(default_factory=dict)
    """Two hashes can be compared if they have the same key: an algorithm, or a file's name."""
    users: frozenset[str] = frozenset()
    """The workspaces that depend on it directly, where the format tells."""
    day: str = ""
    """The date of a flake's input."""
    is_tag: bool = False
    """Its version is a tag, so `v4` may stand for any 4.x."""
    is_claim: bool = False
    """Its version is only what a comment says about the commit."""
    branch: str = ""
    """The branch or tag that a flake's input tracks, such as a release of NixOS."""


def address(url: str) -> str:
    """A URL without its login, query and fragment, any of which can hold a credential."""
    return re.sub(r"//[^/]*@", "//", re.split(r"[?#]", url)[0], count=1).rstrip("/")


def registry(url: str) -> str:
    return REGISTRY + address(url)


def section(entry: Mapping[str, Any], key: str) -> dict[str, Any]:
    """The mapping under a key that may be missing or have no value."""
    value = entry.get(key, "")
    if value != "" and not isinstance(value, dict):
        raise TypeError(key)
    return value or {}
