"""yarn.lock, both Yarn 1's own format and the YAML of later versions, which are called Berry."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from lib.pulls.versions.formats.node import integrity, origin, split_name
from lib.pulls.versions.formats.plain_yaml import documents
from lib.pulls.versions.pins import LOCAL, Pin, section


def read(text: str) -> Iterator[Pin]:
    if re.search(r'(?m)^"?__metadata"?:', text):
        (lock,) = documents(text)
        return _berry(lock)
    return _classic(text)


def _classic(text: str) -> Iterator[Pin]:
    entries: list[tuple[str, dict[str, str]]] = []
    for match in re.finditer(r"(?m)^(  )?([^\s#].*)", text):
        line = match[2].rstrip()
        if match[1]:
            key, _, value = line.partition(" ")
            entries[-1][1][key.strip('"')] = value.strip('"')
        elif line.endswith(":"):
            entries.append((line[:-1].split(",")[0].strip('"'), {}))
        else:
            raise ValueError
    for wanted, entry in entries:
        name, rest = split_name(wanted)
        if re.match(r"npm:[@a-zA-Z]", rest):  # an alias of another package
            name = split_name(rest.removeprefix("npm:"))[0]
        version, url = entry["version"], entry.get("resolved", "")
        if not url and rest.startswith(("file:", "link:")):
            yield Pin(name, LOCAL, rest[5:])
            continue
        hashes = integrity(entry.get("integrity", ""))
        if ".tgz#" in url:
            hashes["fragment"] = url.rpartition("#")[2]
        yield Pin(name, version, *origin(name, version, url), hashes)


def _berry(lock: dict[str, Any]) -> Iterator[Pin]:
    # A checksum is of Yarn's own archive, so it changes with the cache's key.
    cache_key = lock.pop("__metadata").get("cacheKey", "")
    users = defaultdict(set)
    for entry in lock.values():
        if "@workspace:" in entry["resolution"]:
            for name, wanted in section(entry, "dependencies").items():
                users[f"{name}@{wanted.removeprefix('npm:')}"].add(entry["resolution"])
    for key, entry in lock.items():
        name, place = split_name(entry["resolution"])
        place, _, options = place.partition("::")
        version, source, revision = entry["version"], "", ""
        if place.startswith(("workspace:", "link:", "portal:")):
            yield Pin(name, LOCAL, place.partition(":")[2])
            continue
        if place.startswith("patch:"):  # the package that it patches has an entry of its own
            if "builtin<" in place:
                continue
            name, revision = f"{name} (patched)", "".join(re.findall(r"hash=(\w+)", options)[:1])
        elif not place.startswith("npm:"):
            source, revision = origin(name, version, place)
        else:
            version = place.removeprefix("npm:")  # this, and not `version`, is what Yarn fetches
            source, revision = origin(name, version, unquote(options.partition("Url=")[2]))
        prefix, _, checksum = entry.get("checksum", "").rpartition("/")
        hashes = {f"yarn {prefix or cache_key}": checksum} if checksum else {}
        wanted_as = (each.replace("@npm:", "@", 1) for each in key.split(", "))
        used_by = frozenset(user for each in wanted_as for user in users.pop(each, ()))
        yield Pin(name, version, source, revision, hashes, used_by)
