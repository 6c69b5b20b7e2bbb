"""uv.lock, poetry.lock and Cargo.lock, each of which is a list of packages in TOML."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import re2  # type: ignore[import-untyped]

from lib.pulls.versions.pins import LOCAL, Pin, address, registry, section

# tomllib's time and memory grow with the square of the number of parts in a dotted key.
_ENDLESS_KEY = re2.compile(r"""(\.[ \t]*([\w-]+|"([^"\\\n]|\\.)*"|'[^'\n]*')[ \t]*){40}""")
_UV_FOLDERS = ("editable", "virtual", "directory")


def read_uv(text: str) -> Iterator[Pin]:
    packages, users = _parsed(text, "version").get("package", []), _Users()
    for package in packages:
        if package["source"].keys() & _UV_FOLDERS:
            groups = [package.get("dependencies", [])]
            for kind in ("optional-dependencies", "dev-dependencies"):
                groups += section(package, kind).values()
            for each in (each for group in groups for each in group):
                users.add(package["name"], each["name"], each.get("version", ""))
    for package in packages:
        name, (kind, url) = package["name"], next(iter(package["source"].items()), ("", ""))
        if kind in _UV_FOLDERS:
            yield Pin(name, LOCAL, url)
            continue
        files = [section(package, "sdist"), *package.get("wheels", [])]
        hashes = _hashes((f.get("url") or f.get("path", ""), f.get("hash")) for f in files)
        source = registry(url) if kind == "registry" else address(url)
        commit = url.partition("#")[2] if kind == "git" else ""
        version = package.get("version", "")
        yield Pin(name, version, source, commit, hashes, users.of(name, version))


def read_poetry(text: str) -> Iterator[Pin]:
    lock = _parsed(text, "metadata")
    files_before_2 = section(lock["metadata"], "files")
    for package in lock.get("package", []):
        name, source = re.sub(r"[-_.]+", "-", package["name"]).lower(), section(package, "source")
        kind, url = source.get("type"), source.get("url", "")
        if kind == "directory":
            yield Pin(name, LOCAL, url)
            continue
        files = package.get("files") or files_before_2.get(package["name"], [])
        hashes = _hashes((file["file"], file["hash"]) for file in files)
        commit = source.get("resolved_reference", source.get("reference")) if kind == "git" else ""
        where = registry(url) if kind == "legacy" else address(url)
        yield Pin(name, package["version"], where, commit or "", hashes)


def read_cargo(text: str) -> Iterator[Pin]:
    lock, users = _parsed(text, "package"), _Users()
    for package in lock["package"]:
        if "source" not in package:
            for each in package.get("dependencies", []):
                users.add(package["name"], *each.split()[:2])
    for package in lock["package"]:
        name, version = package["name"], package["version"]
        if not (source := package.get("source")):
            yield Pin(name, LOCAL)
            continue
        in_version_1 = section(lock, "metadata").get(f"checksum {name} {version} ({source})")
        hashes = _hashes([("crate", package.get("checksum", in_version_1))])
        kind, _, url = source.partition("+")
        where = address(url) if kind == "git" else registry(url)
        yield Pin(name, version, where, url.partition("#")[2], hashes, users.of(name, version))


class _Users:
    """Who depends on what. uv and Cargo name a version only if the package has several."""

    def __init__(self) -> None:
        self._users: dict[tuple[str, str], set[str]] = defaultdict(set)

    def add(self, user: str, name: str, version: str = "") -> None:
        self._users[name, version].add(user)

    def of(self, name: str, version: str) -> frozenset[str]:
        return frozenset(self._users[name, version] | self._users.pop((name, ""), set()))


def _parsed(text: str, required: str) -> dict[str, Any]:
    if _ENDLESS_KEY.search(text.encode()):
        raise RecursionError
    lock = tomllib.loads(text)
    # The first releases of uv called a package a distribution.
    if required not in lock or "distribution" in lock:
        raise ValueError
    return lock


def _hashes(files: Iterable[tuple[str, str | None]]) -> dict[str, str]:
    return {
        f"{address(file).rpartition('/')[2]} {digest.rpartition(':')[0]}": digest
        for file, digest in files
        if digest
    }
