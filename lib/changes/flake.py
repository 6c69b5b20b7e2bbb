"""Which inputs moved in a Nix flake.lock."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from lib.changes.change import Change


@dataclass(frozen=True)
class Move:
    lock: str
    name: str
    old: str
    """Its revision and date; empty where the input was absent."""
    new: str


def moved_inputs(change: Change) -> tuple[list[Move], list[str]]:
    """The moves in every flake.lock that changed, and the locks that could not be read."""
    paths = [file.path for file in change.read]
    paths += [path for unread in change.unread.values() for path in unread]
    moves, unreadable = [], []
    for path in (path for path in paths if path.rpartition("/")[2] == "flake.lock"):
        try:
            old, new = _pins(change.base.read(path)), _pins(change.head.read(path))
        except (ValueError, KeyError, TypeError, AttributeError, OverflowError, OSError):
            unreadable.append(path)
            continue
        moves += [
            Move(path, name, _describe(old.get(name)), _describe(new.get(name)))
            for name in sorted({*old, *new})
            if old.get(name) != new.get(name)
        ]
    return moves, unreadable


def _pins(lock: bytes | None) -> dict[str, tuple[str, str]]:
    nodes: dict[str, Any] = json.loads(lock)["nodes"] if lock is not None else {}
    pins = {}
    for name, node in nodes.items():
        if locked := node.get("locked"):
            time = locked.get("lastModified")
            day = datetime.fromtimestamp(time, UTC).date().isoformat() if time else ""
            pins[name] = str(locked.get("rev") or locked.get("narHash") or "local"), day
    return pins


def _describe(pin: tuple[str, str] | None) -> str:
    if not pin:
        return ""
    revision = pin[0].removeprefix("sha256-")[:7]
    return f"{revision} ({pin[1]})" if pin[1] else revision
