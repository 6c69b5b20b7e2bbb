"""Decide which old version of a package became which new one, when it has several."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from lib.pulls.versions.numbers import Number, number
from lib.pulls.versions.pins import Pin, Unreadable

_MOST_VERSIONS = 200
_NO_NUMBER = Number(-1, (0, 0, 0), 0, ())

Pair = tuple[Pin | None, Pin | None]


def by_name(pins: Iterable[Pin]) -> dict[str, list[Pin]]:
    """Each package's pins, the lowest version first. Copies that are alike become one."""
    copies: dict[str, dict[tuple[str, ...], list[Pin]]] = defaultdict(lambda: defaultdict(list))
    for pin in pins:
        copies[pin.name][_identity(pin)].append(pin)
    if any(len(versions) > _MOST_VERSIONS for versions in copies.values()):
        raise Unreadable(f"it has over {_MOST_VERSIONS} versions of one package")
    return {name: sorted(map(_joined, each.values()), key=_order) for name, each in copies.items()}


def pairs(old: Sequence[Pin], new: Sequence[Pin]) -> Iterator[Pair]:
    """Pair the pins of one package, the surest match first. An unchanged pin is a pair too."""
    gone, came = list(old), list(new)

    def paired(before: Pin, after: Pin) -> Pair:
        gone[:] = [pin for pin in gone if pin is not before]
        came[:] = [pin for pin in came if pin is not after]
        return before, after

    was, now = ({_identity(pin): pin for pin in side} for side in (old, new))
    for key, before in was.items():
        if key in now:
            yield paired(before, now[key])
    # A workspace can move between two versions that both stay in the lock file for others.
    joined = [(pin, pin.users - _users(was.get(key))) for key, pin in now.items()]
    for key, before in was.items():
        left = before.users - _users(now.get(key))
        yield from (paired(before, after) for after, users in joined if left & users)
    arrived = [pin for key, pin in now.items() if key not in was]
    for before in gone[::-1]:
        series = [pin for pin in arrived if _order(pin).series == _order(before).series]
        alike = [pin for pin in new if pin.version == before.version]
        if match := alike or series:
            yield paired(before, match[-1])
    for after in came[::-1]:
        if alike := [pin for pin in old if pin.version == after.version]:
            yield paired(alike[0], after)
        elif lower := [pin for pin in gone if _order(pin) <= _order(after)]:
            yield paired(lower[-1], after)
        elif old and _order(after) > _order(old[-1]):
            yield paired(old[-1], after)
    # An older copy that joins a newer one is no downgrade, unless the newest is gone.
    if gone and came and gone[-1] is old[-1]:
        yield paired(gone[-1], came[-1])
    yield from ((pin, None) for pin in gone)
    yield from ((None, pin) for pin in came)


def _identity(pin: Pin) -> tuple[str, ...]:
    return pin.version, pin.source, pin.revision


def _users(pin: Pin | None) -> frozenset[str]:
    return pin.users if pin else frozenset()


def _order(pin: Pin) -> Number:
    return number(pin.version) or _NO_NUMBER


def _joined(copies: list[Pin]) -> Pin:
    """If copies disagree about a hash, all are kept, so that a change to one of them shows."""
    if len(copies) == 1:
        return copies[0]
    digests = defaultdict(set)
    for key, digest in (each for pin in copies for each in pin.hashes.items()):
        digests[key].add(digest)
    hashes = {key: " ".join(sorted(each)) for key, each in digests.items()}
    return replace(copies[0], hashes=hashes, users=frozenset().union(*(c.users for c in copies)))
