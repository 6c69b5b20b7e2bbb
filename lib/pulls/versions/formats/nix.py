"""flake.lock."""

import json
from collections import deque
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from lib.pulls.versions.pins import Pin, address

_LONGEST_PATH = 1000


def read(text: str) -> Iterator[Pin]:
    """Each input is named by its path from the root. Node names such as `nixpkgs_2` are of no use,
    since Nix renumbers them."""
    graph = json.loads(text)
    nodes = graph["nodes"]
    queue, seen = deque([("", graph["root"])]), {graph["root"]}
    while queue:
        prefix, parent = queue.popleft()
        if len(prefix) > _LONGEST_PATH:
            raise RecursionError
        for name, key in sorted(nodes[parent].get("inputs", {}).items()):
            if isinstance(key, list):  # it follows another input, which is listed itself
                continue
            yield _pin(prefix + name, nodes[key]["locked"], nodes[key].get("original", {}))
            if key not in seen:
                seen.add(key)
                queue.append((f"{prefix}{name}/", key))


def _pin(name: str, locked: dict[str, Any], asked: dict[str, Any]) -> Pin:
    time, digest = locked.get("lastModified"), locked.get("narHash", "")
    day = f"{datetime.fromtimestamp(0, UTC) + timedelta(seconds=time):%Y-%m-%d}" if time else ""
    if "owner" in locked:
        host = locked.get("host", locked.get("type"))
        source = f"{host}:{locked['owner']}/{locked['repo']}".lower()
    elif locked.get("type") in ("tarball", "file"):  # its path changes with each release
        source = "/".join(address(locked["url"]).split("/")[:3])
    else:
        source = address(locked.get("url") or locked.get("path", ""))
    revision = str(locked.get("rev") or digest or "local").removeprefix("sha256-")
    hashes = {"nar": digest} if digest else {}
    return Pin(name, "", source, revision, hashes, day=day, branch=str(asked.get("ref", "")))
