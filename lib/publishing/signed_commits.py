"""Have GitHub make a commit that we have built and checked, so that GitHub signs it."""

import base64
import re
from typing import Any, TypeVar

from lib.base.conversion import from_plain, to_plain
from lib.effects.kinds import Effect, Opening
from lib.git.commit import Commit
from lib.github.records import Json
from lib.publishing.writer import Writer

_ENTRIES_PER_REQUEST = 100
_DELETED, _SUBMODULE = "000000", "160000"
_Renamed = TypeVar("_Renamed", bound=Effect | Opening)


class NotAsChecked(Exception):
    """The commit that GitHub made must not go on a branch."""


def signed_copy(commit: Commit, sources: list[Commit], writer: Writer) -> str:
    """Return the id of a verified commit with the same tree and parents, or "" if GitHub did not
    sign it. No branch has it yet.

    GitHub already has the files of `sources`. A request that is repeated leaves at most an object
    that nothing refers to.
    """
    parents = commit.parents()
    # With an author or a committer in the request, GitHub would not sign.
    made = writer.repeatable(
        "POST",
        "git/commits",
        message=commit.message(),
        tree=_upload_tree(commit, sources, writer),
        parents=parents,
    )
    if made["tree"]["sha"] != commit.tree() or [p["sha"] for p in made["parents"]] != parents:
        raise NotAsChecked
    return str(made["sha"]) if made["verification"]["verified"] else ""


def with_real_sha(stored: _Renamed, ours: str, real: str) -> _Renamed:
    """Put the id that GitHub gave a commit in the place of the one that we had worked out, in
    markers and in text, where it may be shortened."""
    if ours == real:
        return stored

    def swap(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: swap(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [*map(swap, value)]
        if not isinstance(value, str):
            return value
        return re.sub(
            rf"\b{ours[:7]}[0-9a-f]*\b",
            lambda found: real[: len(found[0])] if ours.startswith(found[0]) else found[0],
            value,
        )

    return from_plain(swap(to_plain(stored)), type(stored))


def _upload_tree(commit: Commit, sources: list[Commit], writer: Writer) -> str:
    """We may not write a workflow file, not even one that a merge brings from the base. So the tree
    is built on a source that has the same workflows, and among those on the nearest."""
    changes = {source.tree(): _changes(source, commit) for source in sources}

    def cost(tree: str) -> tuple[bool, int]:
        paths = [entry["path"] for entry in changes[tree]]
        return any(path.startswith(".github/workflows/") for path in paths), len(paths)

    entries = changes[tree := min(changes, key=cost)]
    known = {file.sha for source in sources for file in source.files()}
    blobs = {entry["sha"] for entry in entries if entry["sha"] and entry["type"] == "blob"}
    for sha in sorted(blobs - known):
        content = base64.b64encode(commit.git("cat-file", "blob", sha)).decode()
        writer.repeatable("POST", "git/blobs", content=content, encoding="base64")
    for start in range(0, len(entries), _ENTRIES_PER_REQUEST):
        some = entries[start : start + _ENTRIES_PER_REQUEST]
        tree = writer.repeatable("POST", "git/trees", base_tree=tree, tree=some)["sha"]
    return tree


def _changes(old: Commit, new: Commit) -> list[Json]:
    """Deletions go first, so that a new file can take the path of a deleted folder."""
    rows = new.git("diff-tree", "-r", "-z", old.sha, new.sha).decode(errors="replace").split("\0")
    entries = []
    for head, path in zip(rows[::2], rows[1::2], strict=False):
        old_mode, mode, _, sha, _ = head.removeprefix(":").split()
        entry = {"mode": old_mode, "sha": None} if mode == _DELETED else {"mode": mode, "sha": sha}
        kind = "commit" if entry["mode"] == _SUBMODULE else "blob"
        entries.append({"path": path, "type": kind, **entry})
    return sorted(entries, key=lambda entry: bool(entry["sha"]))
