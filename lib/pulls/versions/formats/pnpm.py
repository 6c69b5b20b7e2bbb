"""pnpm-lock.yaml, in versions 5 to 9."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from lib.pulls.versions.formats.node import DEPENDENCIES, integrity, origin, split_name
from lib.pulls.versions.formats.plain_yaml import documents
from lib.pulls.versions.pins import LOCAL, Pin, address, section

_KEY_OF_5 = re.compile(r"[^/]*/((?:@[^/]+/)?[^/@]+)/(\d[^/_]*)(?:_.*)?")


def read(text: str) -> Iterator[Pin]:
    # pnpm locks itself and its plugins in a first document, and the project in a second.
    if not (locks := documents(text)) or not all(lock["lockfileVersion"] for lock in locks):
        raise ValueError
    for lock in locks:
        users = defaultdict(set)
        for workspace, name, version in _direct(lock):
            if version.startswith("link:"):
                yield Pin(name, LOCAL)
            users[name, re.split("[(_]", version)[0]].add(workspace)
        packages, patches = section(lock, "packages"), section(lock, "patchedDependencies")
        for key in packages:
            entry = section(packages, key)
            name, version = _name_and_version(key)
            name, version = entry.get("name", name), entry.get("version", version)
            resolution = section(entry, "resolution")
            if "directory" in resolution:
                yield Pin(name, LOCAL, resolution["directory"])
                continue
            source, commit = origin(name, version, resolution.get("tarball", ""))
            if "repo" in resolution:
                source, commit = address(resolution["repo"]), resolution["commit"]
            patch = patches.get(f"{name}@{version}") or patches.get(name, "")
            commit = commit or (patch["hash"] if isinstance(patch, dict) else patch)
            hashes = integrity(resolution.get("integrity", ""))
            yield Pin(name, version, source, commit, hashes, frozenset(users[name, version]))


def _direct(lock: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
    """Each workspace, with the name and version of each of its own dependencies."""
    importers = section(lock, "importers") or {".": lock}
    for workspace in importers:
        for kind in DEPENDENCIES:
            for name, entry in section(section(importers, workspace), kind).items():
                yield workspace, name, entry if isinstance(entry, str) else entry["version"]


def _name_and_version(key: str) -> tuple[str, str]:
    """A key is `/name/1.0.0_peers` in version 5, `/name@1.0.0(peers)` in 6, `name@1.0.0` in 9."""
    key = key.partition("(")[0]
    if old := _KEY_OF_5.fullmatch(key):
        return old[1], old[2]
    name, version = split_name(key.removeprefix("/"))
    return name, "" if ":" in version else version
