"""Look at the files in a pod. Nothing of the repository's runs meanwhile, so they hold still."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from lib.isolation.interface import LARGEST_READ, NO_PLAIN_FILE, NoIsolation
from lib.isolation.kubernetes.manifest import OBSERVER, TREE
from lib.isolation.kubernetes.pod import Pod

_PATHS_AT_ONCE = 2000
_FILE, _FOLDER, _OTHER = "f", "d", "o"
_KIND = """for path; do
  if [ -L "$path" ]; then printf o
  elif [ -f "$path" ] && [ -r "$path" ]; then printf f
  elif [ -d "$path" ] && [ -x "$path" ]; then printf d
  elif [ -e "$path" ]; then printf o
  else printf n; fi
done"""


def digests(pod: Pod, paths: Sequence[str]) -> dict[str, str]:
    inside = [p for p in paths if "\0" not in p and not {"", ".", ".."} & {*p.split("/")}]
    folders = {path: [str(f) for f in PurePosixPath(path).parents][:-1] for path in inside}
    kinds = _kinds(pod, sorted({*inside, *(f for each in folders.values() for f in each)}))
    found = {
        path: NO_PLAIN_FILE
        for path in inside
        if kinds[path] in (_FOLDER, _OTHER) or any(kinds[f] == _OTHER for f in folders[path])
    }
    plain = [path for path in inside if path not in found and kinds[path] == _FILE]
    for some in _batches(plain):
        found.update(_checksums(pod, some))
    return found


def read(pod: Pod, path: str, digest: str) -> bytes | None:
    """Read a plain file, unless it is too large."""
    content = _for_each(pod, "read a file", [path], "head", "-c", str(LARGEST_READ + 1))
    if len(content) > LARGEST_READ:
        return None
    if hashlib.sha256(content).hexdigest() != digest:  # `exec` can lose the end of its output
        raise NoIsolation(f"{path!r} did not arrive whole from the pod. Check the cluster.")
    return content


def used_bytes(pod: Pod) -> int:
    """What the tree, HOME and the temp folder take together."""
    script = "du -sk /box 2>/dev/null | tail -n 1"
    return int(pod.output(OBSERVER, "measure its files", script).split()[0]) << 10


def _kinds(pod: Pod, paths: list[str]) -> dict[str, str]:
    letters = "".join(
        _for_each(pod, "list its files", some, "sh", "-c", _KIND, "sh").decode()
        for some in _batches(paths)
    )
    if len(letters) != len(paths):
        raise NoIsolation("The list of files did not arrive whole from the pod. Check the cluster.")
    return dict(zip(paths, letters, strict=True))


def _checksums(pod: Pod, paths: Sequence[str]) -> Iterator[tuple[str, str]]:
    """GNU escapes an odd name and marks its line with a backslash. BusyBox prints it as it is."""
    listing, at = _for_each(pod, "compare its files", paths, "sha256sum"), 0
    for path in paths:
        is_escaped = listing.startswith(b"\\", at)
        at += is_escaped
        yield path, listing[at : at + 64].decode(errors="replace")
        at = listing.find(b"\n", at if is_escaped else at + 66 + len(_in_pod(path))) + 1
        if not at:
            raise NoIsolation("The checksums did not arrive whole from the pod. Check the cluster.")


def _for_each(pod: Pod, what: str, paths: Sequence[str], *command: str) -> bytes:
    names = b"".join(_in_pod(path) + b"\0" for path in paths)
    return pod.output(OBSERVER, what, 'xargs -0 "$@"', *command, stdin=names)


def _in_pod(path: str) -> bytes:
    return os.fsencode(f"{TREE}/{path}")


def _batches(paths: list[str]) -> Iterator[list[str]]:
    """The client reads nothing until it has written everything, so neither may be long."""
    for start in range(0, len(paths), _PATHS_AT_ONCE):
        yield paths[start : start + _PATHS_AT_ONCE]
