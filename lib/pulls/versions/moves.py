"""Compare the pins of two versions of a file, and say how much each difference matters."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum

from lib.pulls.versions.numbers import number
from lib.pulls.versions.pairing import by_name, pairs
from lib.pulls.versions.pins import LOCAL, REGISTRY, Pin


class Kind(Enum):
    """The headings of the table, in its order."""

    MAJOR = "Major"
    BEFORE_1 = "Before 1.0, so it may break"
    DOWNGRADE = "Downgraded"
    SOURCE = "From another source"
    CONTENTS = "Same version, other contents"
    INPUT = "Inputs that moved"
    UNORDERED = "Another commit, branch or date"
    ADDED = "Added"
    REMOVED = "Removed"
    MINOR = "Minor"
    PATCH = "Patch"
    RESTATED = "Same version, pinned in another way"


@dataclass(frozen=True)
class Move:
    lock: str
    name: str
    old: str
    """Its version, commit and date, as far as it has them. It is empty where it was absent."""
    new: str
    kind: Kind
    notes: tuple[str, ...] = ()
    is_direct: bool = False
    is_claim: bool = False


def compare(lock: str, old_pins: Iterable[Pin], new_pins: Iterable[Pin]) -> Iterator[Move]:
    old, new = by_name(old_pins), by_name(new_pins)
    for name in sorted({*old, *new}):
        before, after = old.get(name, []), new.get(name, [])
        for was, now in pairs(before, after) if before != after else ():
            both = [pin for pin in (was, now) if pin]
            if all(pin.version == LOCAL for pin in both):
                continue
            kind, notes = _judge(was, now) if was and now else (_alone(both[0], bool(now)), [])
            if not kind:
                continue
            staying = {pin.version for pin in before} & {pin.version for pin in after}
            if was and now:
                staying &= {was.version} - {now.version}
            elif was:  # one of its versions is removed, and the package is not
                staying = {pin.version for pin in after}
            if staying:
                notes.append(f"still has {', '.join(sorted(staying))}")
            is_direct, is_claim = any(p.users for p in both), any(p.is_claim for p in both)
            yield Move(lock, name, _shown(was), _shown(now), kind, (*notes,), is_direct, is_claim)


def _alone(pin: Pin, is_new: bool) -> Kind:
    if pin.day:
        return Kind.INPUT
    return Kind.ADDED if is_new else Kind.REMOVED


def _judge(old: Pin, new: Pin) -> tuple[Kind | None, list[str]]:
    kind, notes = _same_version(old, new) if _is_same_version(old, new) else (_jump(old, new), [])
    if kind and old.branch != new.branch:
        was, now = (pin.branch or "the default branch" for pin in (old, new))
        notes.append(f"was on {was}, now on {now}")
    if _source(old) != _source(new):
        notes.append(f"was from {_origin(old)}, now from {_origin(new)}")
        if kind not in (Kind.MAJOR, Kind.BEFORE_1, Kind.DOWNGRADE):
            kind = Kind.SOURCE
    return kind, notes


def _is_same_version(old: Pin, new: Pin) -> bool:
    if old.revision and old.revision == new.revision:
        return True
    return bool(old.version == new.version and (old.version or not old.revision))


def _same_version(old: Pin, new: Pin) -> tuple[Kind | None, list[str]]:
    shared = old.hashes.keys() & new.hashes.keys()
    if any(old.hashes[key] != new.hashes[key] for key in shared):
        return Kind.CONTENTS, ["its hash changed"]
    if old.revision != new.revision:
        return Kind.RESTATED if new.is_tag and not old.revision else Kind.CONTENTS, []
    if old.hashes and not new.hashes:
        return Kind.CONTENTS, ["its hash was removed"]
    if old.version != new.version:
        return Kind.RESTATED, ["the commit is the same"]
    if old.hashes and not shared:
        return Kind.RESTATED, ["its hashes cannot be compared"]
    if old.hashes and new.hashes.keys() - shared:
        return Kind.RESTATED, ["it has more files or hashes"]
    return None, []


def _jump(old: Pin, new: Pin) -> Kind:
    if old.day and new.day:
        return Kind.DOWNGRADE if new.day < old.day else Kind.INPUT
    before, after = number(old.version), number(new.version)
    if not before or not after:
        return Kind.UNORDERED
    if new.is_tag and old.version.startswith(f"{new.version}."):  # v4.1.0 became any v4
        return Kind.UNORDERED
    if after < before:
        return Kind.DOWNGRADE
    if before.is_date and after.is_date:  # a new year breaks nothing
        return Kind.UNORDERED
    if before.series != after.series:
        return Kind.MAJOR if after.release[0] or after.epoch else Kind.BEFORE_1
    if not any(after.release):  # Go's v0.0.0-<time>-<commit>
        return Kind.UNORDERED
    return Kind.MINOR if before.release[:2] != after.release[:2] else Kind.PATCH


def _source(pin: Pin) -> str:
    """Without the parts of a URL that change with every release."""
    source = re.sub(r"[0-9a-f]{32,}", "", pin.source).removesuffix(".git")
    if source.startswith(REGISTRY) or not pin.version:
        return source
    # Never in the host or the owner, where a digit makes it someone else's.
    *owner, path = source.split("/", 4)
    return "/".join([*owner, path.replace(pin.version, "")])


def _origin(pin: Pin) -> str:
    unsaid = "this repository" if pin.version == LOCAL else "the default registry"
    return pin.source.removeprefix(REGISTRY) or unsaid


def _shown(pin: Pin | None) -> str:
    if not pin:
        return ""
    first, *rest = [part for part in (pin.version, pin.revision[:7], pin.day) if part] or ["?"]
    return f"{first} ({', '.join(rest)})" if rest else first
