"""Which inputs moved in a Nix flake.lock."""

import json
from collections import deque
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from lib.evidence.change import Change

_MALFORMED = (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError)


@dataclass(frozen=True)
class Move:
    lock: str
    name: str
    old: str
    """Its revision and date; empty where the input was absent."""
    new: str


def moved_inputs(change: Change) -> tuple[list[Move], list[str]]:
    """The moves in every flake.lock that changed, and the locks that could not be read."""
    moves, unreadable = [], []
    for path, old_path in change.paths.items():
        if path.rpartition("/")[2] != "flake.lock":
            continue
        before, after = change.base.read(old_path), change.head.read(path)
        try:
            old, new = _pins(before), _pins(after)
        except (*_MALFORMED, OSError):  # the last is a date that the system cannot hold
            unreadable.append(path)
            continue
        moves += [
            Move(path, name, _describe(old.get(name)), _describe(new.get(name)))
            for name in sorted({*old, *new})
            if old.get(name) != new.get(name)
        ]
    return moves, unreadable


def _pins(lock: bytes | None) -> dict[str, tuple[str, str]]:
    """The revision and date of each input, by its path from the root. Node names such as
    `nixpkgs_2` are of no use, since Nix renumbers them."""
    if lock is None:
        return {}
    graph = json.loads(lock)
    nodes, pins = graph["nodes"], {}
    queue, seen = deque([("", graph["root"])]), {graph["root"]}
    while queue:
        prefix, parent = queue.popleft()
        for name, key in sorted(nodes[parent].get("inputs", {}).items()):
            if isinstance(key, list):  # it follows another input, which is listed itself
                continue
            pins[prefix + name] = _pin(nodes[key]["locked"])
            if key not in seen:
                seen.add(key)
                queue.append((f"{prefix}{name}/", key))
    return pins


def _pin(locked: dict[str, Any]) -> tuple[str, str]:
    time = locked.get("lastModified")
    day = datetime.fromtimestamp(time, UTC).date().isoformat() if time else ""
    return str(locked.get("rev") or locked.get("narHash") or "local"), day


def _describe(pin: tuple[str, str] | None) -> str:
    if not pin:
        return ""
    revision = pin[0].removeprefix("sha256-")[:7]
    return f"{revision} ({pin[1]})" if pin[1] else revision
