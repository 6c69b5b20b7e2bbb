"""Prepare a diff for review: run the checks that need no model, and pick what the model reads."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from lib.base.secrets import Secrets
from lib.config.rules import Rules
from lib.evidence.credentials import CredentialFinder
from lib.evidence.diff import FileDiff, file_diffs
from lib.git.commit import Commit

LARGE_LINES = 1000
LARGE_FILES = 50
_CONFLICT = re.compile(r"(<{7}|>{7})( |$)")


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
    """The diffs that the model is shown, with secrets removed."""
    unread: dict[str, list[str]] = field(default_factory=dict)
    """The paths that the model is not shown, by reason: `skipped`, `generated`, `binary` or
    `over_budget`."""
    checks: dict[str, list[FilePlace]] = field(default_factory=dict)
    """The places that each check found: `protected`, `credential` or `conflict`."""
    files: int = 0
    lines: int = 0
    """The counts of changed files and lines. Neither includes skipped or generated files."""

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
) -> Change:
    """Read the change from `base` to `head`, and run our checks on every file.

    The model's diff takes whole files for as long as they fit in `budget` bytes.
    """
    protected, generated = rules.paths("protected.txt"), rules.generated()
    credentials = CredentialFinder(secrets, rules)
    change = Change(base, head, secrets)
    for file in file_diffs(base, head):
        change.paths[file.path] = file.old_path
        for check, place in _check(file, protected, credentials):
            change.checks.setdefault(check, []).append(place)
        reason = "generated"
        if is_skipped(file.path) and is_skipped(file.old_path):
            reason = "skipped"
        elif with_generated or not (generated(file.path) and generated(file.old_path)):
            change.files += 1
            change.lines += sum(line.sign != " " for line in file.lines())
            size = len(file.patch().encode(errors="replace"))
            if file.kind != "binary" and size <= budget:
                budget -= size
                change.read.append(_scrubbed(file, secrets))
                continue
            reason = "binary" if file.kind == "binary" else "over_budget"
        change.unread.setdefault(reason, []).append(file.path)
    return change


def _check(
    file: FileDiff, protected: Callable[[str], bool], credentials: CredentialFinder
) -> list[tuple[str, FilePlace]]:
    found = [
        ("protected", FilePlace(path))
        for path in sorted({file.old_path, file.path})
        if protected(path)
    ]
    added = [line for line in file.lines() if line.sign == "+"]
    text = "\n".join(line.text for line in added)
    if (start := credentials.first_in(text, file.path)) is not None:
        found.append(("credential", FilePlace(file.path, added[text.count("\n", 0, start)].new)))
    if conflict := next((line for line in added if _CONFLICT.match(line.text)), None):
        found.append(("conflict", FilePlace(file.path, conflict.new)))
    return found


def _scrubbed(file: FileDiff, secrets: Secrets) -> FileDiff:
    for hunk in file.hunks:
        texts = secrets.scrub("\n".join(line.text for line in hunk.lines)).split("\n")
        hunk.lines = [
            line._replace(text=text) for line, text in zip(hunk.lines, texts, strict=True)
        ]
    return file
