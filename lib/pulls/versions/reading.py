"""Read both sides of each changed lock file from the commits, within limits of size and time."""

import posixpath
import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from statistics import mode

from lib.base.deadline import TooSlow, within
from lib.base.text import decoded
from lib.git.commit import Commit, Entry
from lib.pulls.versions.formats import MALFORMED, Format, format_of
from lib.pulls.versions.moves import Kind, Move, compare
from lib.pulls.versions.pins import REGISTRY, Pin, Unreadable

MOST_FILES = 200
MOST_MEGABYTES = 10
MOST_MEGABYTES_IN_ALL = 60
MOST_PINS = 50_000
MOST_SECONDS = 30
_LONGEST_VALUE = 2000
_CONFLICT = re.compile(r"(?m)^(<{7}|>{7})( |$)")
_RANK = {kind: rank for rank, kind in enumerate(Kind)}


@dataclass
class Versions:
    moves: list[Move] = field(default_factory=list)
    """The most important first."""
    unreadable: dict[str, str] = field(default_factory=dict)
    """The reason for each file whose versions are not listed."""
    summed_up: set[str] = field(default_factory=set)
    """The generated files for whose diff the moves can stand in."""


@dataclass(frozen=True)
class _File:
    format: Format
    commit: Commit
    entry: Entry

    def text(self) -> str:
        if self.entry.mode == "120000":
            raise Unreadable("it is a symbolic link")
        if self.entry.size > MOST_MEGABYTES << 20:
            raise Unreadable(f"it is over {MOST_MEGABYTES} MB")
        return decoded(self.commit.contents([self.entry])[0])


def read_versions(base: Commit, head: Commit, paths: Mapping[str, str]) -> Versions:
    """`paths` maps each changed file to its old path. With no lock file in it, git is not run."""
    changed = [(new, old) for new, old in paths.items() if format_of(new) or format_of(old)]
    changed.sort(key=lambda pair: (pair[0].count("/"), pair))
    too_many = f"over {MOST_FILES} such files changed"
    versions = Versions(unreadable={new: too_many for new, _ in changed[MOST_FILES:]})
    room, end, read = MOST_MEGABYTES_IN_ALL << 20, time.monotonic() + MOST_SECONDS, []
    for path, old, new in _sides(base, head, changed[:MOST_FILES]):
        files = [file for file in (old, new) if file]
        try:
            if not files:
                raise Unreadable("git does not have it as a file")
            if room < 0 or time.monotonic() > end:
                raise TooSlow
            texts = [file.text() if file else "" for file in (old, new)]
            room -= sum(map(len, texts))
            work = partial(_moves, path, old, new, *texts)
            versions.moves += within(max(0, end - time.monotonic()), work)
            read += [file.entry.path for file in files if file.format.is_generated]
        except TooSlow:
            versions.unreadable[path] = "the lock files took too long to read"
        except Unreadable as reason:
            versions.unreadable[path] = str(reason)
    versions.moves.sort(key=lambda move: (_RANK[move.kind], not move.is_direct, move.name))
    # If nothing moved in a folder, its lock file changed in some way that the moves do not show.
    folders = {posixpath.dirname(move.lock) for move in versions.moves}
    versions.summed_up = {path for path in read if posixpath.dirname(path) in folders}
    return versions


def _sides(
    base: Commit, head: Commit, changed: list[tuple[str, str]]
) -> Iterator[tuple[str, _File | None, _File | None]]:
    """Each path with its old and new file. A lock file that replaces one of another format, as
    uv.lock may replace poetry.lock, is compared with that one."""
    olds, news = _files(base, [old for _, old in changed]), _files(head, [n for n, _ in changed])
    sides = {new: (olds.get(old), news.get(new)) for new, old in changed}
    deleted = {_role(old): path for path, (old, new) in sides.items() if old and not new}
    for path, (old, new) in list(sides.items()):
        if new and not old and new.format.is_generated and _role(new) in deleted:
            sides[path] = sides.pop(deleted.pop(_role(new)))[0], new
    return ((path, *pair) for path, pair in sides.items())


def _files(commit: Commit, paths: list[str]) -> dict[str, _File]:
    entries = commit.files(*paths) if paths else []
    return {e.path: _File(form, commit, e) for e in entries if (form := format_of(e.path))}


def _role(file: _File) -> tuple[str, str]:
    return posixpath.dirname(file.entry.path), file.format.family


def _moves(path: str, old: _File | None, new: _File | None, before: str, after: str) -> list[Move]:
    was = pins_in(old.format, before, "its old version") if old else []
    now = pins_in(new.format, after, "it") if new else []
    if old and new and old.format != new.format:  # one names the default registry, and one does not
        was, now = _without_registries(was), _without_registries(now)
    if any(file and file.format.only_hashes for file in (old, new)):
        was, now = _also_in(was, now), _also_in(now, was)
    return list(compare(path, was, now))


def pins_in(form: Format, text: str, subject: str) -> list[Pin]:
    if text.startswith("version https://git-lfs"):
        raise Unreadable(f"{subject} is stored with Git LFS")
    if _CONFLICT.search(text):
        raise Unreadable(f"{subject} has a merge conflict")
    try:
        pins = list(islice(form.read(text), MOST_PINS + 1))
        for pin in pins:  # joining them also shows that each is text
            if len("".join([pin.name, pin.version, pin.source, pin.revision])) > _LONGEST_VALUE:
                raise ValueError
            "".join(pin.hashes.values())
    except MALFORMED:
        raise Unreadable(f"{subject} is not in a known form") from None
    if len(pins) > MOST_PINS:
        raise Unreadable(f"{subject} has over {MOST_PINS:,} entries")
    return pins


def _without_registries(pins: list[Pin]) -> list[Pin]:
    """Drop the registry that most packages come from. A package from another one keeps it."""
    usual = mode([pin.source for pin in pins] or [""])
    is_registry = usual.startswith(REGISTRY)
    return [replace(pin, source="") if is_registry and pin.source == usual else pin for pin in pins]


def _also_in(pins: list[Pin], others: list[Pin]) -> list[Pin]:
    known = {(pin.name, pin.version, *pin.hashes) for pin in others}
    return [pin for pin in pins if (pin.name, pin.version, *pin.hashes) in known]
