"""The sandbox's git repository, made quick to put back and to ask the same thing again."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from sandbox.git import Git

_READS = (
    "rev-parse",
    "rev-list",
    "log",
    "diff",
    "ls-tree",
    "merge-base",
    "cat-file",
    "for-each-ref",
)


class SavedStore(Git):
    def __init__(self, store: Git, copy: Path) -> None:
        vars(self).update(vars(store))
        self._copy = shutil.copytree(self.path, copy)
        self._changed = False
        self._answers: dict[str, bytes] = {}

    def restore(self) -> None:
        if self._changed:
            shutil.rmtree(self.path)
            shutil.copytree(self._copy, self.path)
            self._changed = False

    def run(
        self,
        *args: str,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        check: bool = True,
    ) -> bytes:
        """Until something changes it, a question has the answer that it had in the last case."""
        serves = args == ("http-backend",) and not (env or {})["PATH_INFO"].endswith("receive-pack")
        self._changed |= not serves and args[0] not in _READS
        if self._changed:
            return super().run(*args, stdin=stdin, env=env, check=check)
        if (key := repr((args, stdin, env))) not in self._answers:
            self._answers[key] = super().run(*args, stdin=stdin, env=env, check=check)
        return self._answers[key]
