"""Prepare a diff for review: run the checks that need no model, and pick what the model reads."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from lib.base.secrets import Secrets
from lib.config.rules import Rules
from lib.evidence.attributes import marked_generated
from lib.evidence.changed_files import ChangedFile, changed_files
from lib.evidence.comparing import MOST_LINES, compare
from lib.evidence.file_diff import FileDiff
from lib.evidence.file_kinds import role_of
from lib.evidence.patches import Binary, Patch
from lib.git.commit import Commit

LARGE_LINES = 1000
LARGE_FILES = 50
# Each starts with plain text, which is many times faster to search for than the start of a line.
_CONFLICTS = [re.compile(rf"{mark * 7}(?<![^\n].{{7}})(?![^ \n])") for mark in "<>"]
_UNREADABLE = {
    "over_budget": "over_budget",
    "stored_elsewhere": "stored_elsewhere",
    "binary": "not_text",
}


@dataclass(frozen=True)
class FilePlace:
    file: str
    line: int | None = None


@dataclass
class Change:
    """The difference between two commits, with the results of our own checks."""

    base: Commit
    head: Commit
    secrets: Secrets
    paths: dict[str, str] = field(default_factory=dict)
    """Maps the path of every changed file to the path that it had before."""
    read: list[FileDiff] = field(default_factory=list)
    """The diffs that the model is shown, with secrets removed: code, tests, prose, then data."""
    unread: dict[str, list[str]] = field(default_factory=dict)
    """The paths that the model is not shown, by reason: `skipped`, `generated`, `binary` (or
    over 5 MB), `stored_elsewhere` or `over_budget`."""
    checks: dict[str, list[FilePlace]] = field(default_factory=dict)
    """The places that each check found: `protected`, `credential` or `conflict`."""
    files: int = 0
    lines: int = 0
    """The counts of changed files and lines. Neither includes skipped or generated files."""
    only_named: set[str] = field(default_factory=set)
    """The paths that need no reading: pictures and the like, deletions, and pure renames."""

    @property
    def unreadable(self) -> dict[str, list[str]]:
        """The paths whose changes no model can be shown, so that no review of them is complete.

        The keys are `over_budget`, `stored_elsewhere` and `not_text`. No list is empty.
        """
        found = {
            key: [path for path in self.unread.get(reason, ()) if path not in self.only_named]
            for reason, key in _UNREADABLE.items()
        }
        return {key: paths for key, paths in found.items() if paths}

    @property
    def large(self) -> bool:
        return self.lines > LARGE_LINES or self.files > LARGE_FILES

    @property
    def all_paths(self) -> set[str]:
        """Every changed path. A file that was renamed is there under both its names."""
        return {*self.paths, *self.paths.values()}

    @property
    def has_lines_to_read(self) -> bool:
        return any(file.hunks for file in self.read)

    def diff(self) -> str:
        return "\n".join(file.patch() for file in self.read)


def read_change(
    base: Commit,
    head: Commit,
    rules: Rules,
    secrets: Secrets,
    budget: int,
    with_generated: bool = False,
    is_skipped: Callable[[str], bool] = lambda path: False,
    attributes_from: Commit | None = None,
) -> Change:
    """Read the change from `base` to `head`, and run our checks on every file.

    The model's diff takes whole files, in reading order, for as long as they fit in `budget` bytes.
    `attributes_from` is the commit whose .gitattributes count, and is `base` if not given.
    """
    protected, listed = rules.paths("protected.txt"), rules.paths("generated.txt")
    files = changed_files(base, head)
    change = Change(base, head, secrets, {file.path: file.old.path for file in files})
    generated = set[str]()
    if not with_generated:
        generated = marked_generated(attributes_from or base, change.all_paths)
        generated.update(filter(listed, change.all_paths))
    room = _Room(budget)
    for file, patch in compare(head, sorted(files, key=lambda file: role_of(file.path))):
        for check, place in _check(file, patch, protected, secrets):
            change.checks.setdefault(check, []).append(place)
        if is_skipped(file.path) and is_skipped(file.old.path):
            change.unread.setdefault("skipped", []).append(file.path)
        elif generated.issuperset((file.path, file.old.path)):
            change.unread.setdefault("generated", []).append(file.path)
        else:
            _take(file, patch, change, room)
    for paths in change.unread.values():
        paths.sort()
    for places in change.checks.values():
        places.sort(key=lambda place: place.file)
    return change


@dataclass
class _Room:
    """What is left for the model's diff."""

    size: int
    rows: int = MOST_LINES

    def build(self, file: ChangedFile, patch: Patch) -> FileDiff | None:
        """Return the diff if it fits. The lines of a patch that clearly does not are not built."""
        if patch.size > self.size or patch.rows > self.rows:
            return None
        self.rows -= patch.rows
        diff = file.diff(patch)
        if (size := len(diff.patch().encode(errors="replace"))) > self.size:
            return None
        self.size -= size
        return diff


def _take(file: ChangedFile, patch: Patch, change: Change, room: _Room) -> None:
    """Add a file to what the model reads, or record why we cannot."""
    change.files += 1
    change.lines += patch.changed
    if patch.is_pointer:
        reason = "stored_elsewhere"
    elif isinstance(patch, Binary):
        reason = "binary"
        if patch.is_media:
            change.only_named.add(file.path)
    elif diff := room.build(file, patch):
        change.read.append(_scrubbed(diff, change.secrets))
        return
    else:
        reason = "over_budget"
    change.unread.setdefault(reason, []).append(file.path)
    if file.is_deleted_or_only_renamed:
        change.only_named.add(file.path)


def _check(
    file: ChangedFile, patch: Patch, protected: Callable[[str], bool], secrets: Secrets
) -> list[tuple[str, FilePlace]]:
    found = [
        ("protected", FilePlace(path))
        for path in sorted({file.old.path, file.path})
        if protected(path)
    ]

    def place(index: int) -> FilePlace:
        return FilePlace(file.path, patch.number_of_added(text.count("\n", 0, index)))

    text = patch.added().decode(errors="replace").replace("\r\n", "\n")
    if (start := secrets.first_in(text)) is not None:
        found.append(("credential", place(start)))
    if marks := [mark.start() for conflict in _CONFLICTS if (mark := conflict.search(text))]:
        found.append(("conflict", place(min(marks))))
    return found


def _scrubbed(file: FileDiff, secrets: Secrets) -> FileDiff:
    for hunk in file.hunks:
        texts = secrets.scrub("\n".join(line.text for line in hunk.lines)).split("\n")
        hunk.lines = [
            line._replace(text=text) for line, text in zip(hunk.lines, texts, strict=True)
        ]
    return file
