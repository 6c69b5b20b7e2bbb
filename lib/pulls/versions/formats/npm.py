"""package-lock.json and npm-shrinkwrap.json, in versions 1 to 3."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from lib.pulls.versions.formats.node import DEPENDENCIES, integrity, origin, split_name
from lib.pulls.versions.pins import LOCAL, REGISTRY, Pin, section


def read(text: str) -> list[Pin]:
    lock = json.loads(text)
    if not lock.keys() & {"lockfileVersion", "packages", "dependencies"}:
        raise ValueError
    # Version 2 has both forms, and npm installs from `packages`.
    pins = list(_by_folder(lock["packages"]) if "packages" in lock else _nested(lock))
    # npm leaves `resolved` out now and then, which is no change of source.
    registries = Counter(pin.source for pin in pins if pin.source.startswith(REGISTRY))
    usual = registries.most_common(1)[0][0] if registries else ""
    return [pin if pin.source else replace(pin, source=usual) for pin in pins]


def _by_folder(packages: dict[str, Any]) -> Iterator[Pin]:
    users = _users(packages)
    for folder, entry in packages.items():
        _, is_installed, name = folder.rpartition("node_modules/")
        if is_installed and entry.get("link"):
            yield Pin(name, LOCAL, entry.get("resolved", ""))
        elif is_installed:  # `name` is there if the folder has the name of an alias
            pin = _pin(entry.get("name", name), entry.get("version", ""), entry)
            yield replace(pin, users=frozenset(users[folder]))


def _users(packages: dict[str, Any]) -> dict[str, set[str]]:
    """The workspaces that use each folder. As Node does, we take the nearest copy above each."""
    users = defaultdict(set)
    for workspace, entry in packages.items():
        if "node_modules/" in workspace:
            continue
        parts = workspace.split("/", 20)
        above = ["/".join(parts[:n]) + "/" for n in range(len(parts), 0, -1)] + [""]
        for name in (name for kind in DEPENDENCIES for name in section(entry, kind)):
            folders = (f"{parent}node_modules/{name}" for parent in above)
            users[next((each for each in folders if each in packages), "")].add(workspace)
    return users


def _nested(parent: dict[str, Any]) -> Iterator[Pin]:
    for name, entry in section(parent, "dependencies").items():
        version = entry.get("version", "")
        if version.startswith("npm:"):
            yield _pin(*split_name(version.removeprefix("npm:")), entry)
        elif version.startswith("file:") and "integrity" not in entry:
            yield Pin(name, LOCAL, version.removeprefix("file:"))
        elif ":" in version:  # version 1 has a repository's or a tarball's URL there
            yield _pin(name, "", entry | {"resolved": version})
        else:
            yield _pin(name, version, entry)
        yield from _nested(entry)


def _pin(name: str, version: str, entry: dict[str, Any]) -> Pin:
    source, commit = origin(name, version, entry.get("resolved") or "")
    return Pin(name, version, source, commit, integrity(entry.get("integrity") or ""))
