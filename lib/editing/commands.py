"""Run the repository's own commands on one commit, and collect the files that they have changed."""

import posixpath
import shlex
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from lib.config.globs import is_glob, matcher
from lib.git.commit import Commit
from lib.isolation.interface import NO_PLAIN_FILE, Box, Ran, Runner
from lib.task.task import Task

LOCK, SETUP, FORMAT, TEST = "lock", "setup", "format", "test"
WITH_NETWORK = (LOCK, SETUP)
"""They may have the network and can run build code, so only the operator sees what they print."""
_SECONDS_TO_PUBLISH = 30
_LISTING_SECONDS = 60


@dataclass
class CommandsRun:
    ran: dict[str, Ran] = field(default_factory=dict)
    changed: dict[str, bytes | None] = field(default_factory=dict)
    """What `lock` and `format` left in each file that they changed, or None if they deleted it."""
    unreadable: list[str] = field(default_factory=list)
    """The files that they turned into links, or made too large to read."""
    has_left_out: bool = False
    """Whether they changed a file of the commit in a way that we do not take."""

    @property
    def failed(self) -> list[str]:
        return [name for name, ran in self.ran.items() if not ran.passed]


class Commands:
    def __init__(self, runner: Runner, lines: Mapping[str, str], task: Task) -> None:
        self._runner, self.lines, self._task = runner, lines, task
        self.is_lock_file: Callable[[str], bool] = (
            task.rules.paths("lock-files.txt") if LOCK in lines else lambda path: False
        )

    def run(
        self, commit: Commit, edited: Collection[str] = (), names: Collection[str] | None = None
    ) -> CommandsRun:
        """Run those in `names`, or all. New lock files are looked for near what is `edited`."""
        run = CommandsRun()
        paths = [entry.path for entry in commit.files()]
        with self._runner.box(commit) as box:
            original = box.digests(paths) if {LOCK, FORMAT} & {*(names or self.lines)} else {}
            for name in (name for name in self.lines if names is None or name in names):
                if name == LOCK:
                    self._lock(box, commit, original, edited, run)
                elif name == FORMAT:
                    self._format(box, original, run)
                else:
                    run.ran[name] = self._run_one(box, name)
                if SETUP in run.failed:
                    break
        return run

    def _lock(
        self,
        box: Box,
        commit: Commit,
        digests: dict[str, str],
        edited: Collection[str],
        run: CommandsRun,
    ) -> None:
        run.ran[LOCK] = self._run_one(box, LOCK)
        paths = list(dict.fromkeys([*digests, *self._new_lock_files(box, commit, edited)]))
        after = box.digests(paths)
        changed = [path for path in paths if after.get(path) != digests.get(path)]
        if not run.ran[LOCK].passed:
            run.has_left_out |= bool(changed)
            return
        _collect(box, changed, after, run)
        digests |= after

    def _format(self, box: Box, digests: dict[str, str], run: CommandsRun) -> None:
        """`digests` are those of the files that we mean to commit. New files, such as a formatter's
        cache, are not looked at."""
        before = box.digests([*digests])
        run.ran[FORMAT] = self._run_one(box, FORMAT)
        after = box.digests([*digests])
        if after != before and not run.ran[FORMAT].passed and not run.ran[FORMAT].limit:
            # Some, such as pre-commit, fail whenever they have changed a file.
            run.ran[FORMAT] = self._run_one(box, FORMAT)
            after = box.digests([*digests])
        changed = [path for path in digests if after.get(path) != before.get(path)]
        # If `setup` wrote to a file, taking the formatter's version would commit that too.
        taken = [p for p in changed if before.get(p) == digests[p] and not self.is_lock_file(p)]
        run.has_left_out |= taken != changed
        _collect(box, taken, after, run)

    def _new_lock_files(self, box: Box, commit: Commit, edited: Iterable[str]) -> list[str]:
        folders = {".", *(str(up) for path in edited for up in PurePosixPath(path).parents)}
        places = shlex.join(f"./{folder}" for folder in sorted(folders))
        listing = box.run(f"find {places} -maxdepth 1 -type f", _LISTING_SECONDS, True)
        found = map(posixpath.normpath, listing.output.decode(errors="replace").splitlines())
        return [
            path
            for path in found
            if (posixpath.dirname(path) or ".") in folders and self.is_lock_file(path)
            if not _is_ignored(path, commit)
        ]

    def _run_one(self, box: Box, name: str) -> Ran:
        task = self._task
        left = task.context.budget.ends - time.monotonic() - _SECONDS_TO_PUBLISH
        task.log.info(f"{task.subject}: running changes.{name}")
        with task.context.letting_others_work():
            seconds = max(1, min(task.settings.runner.timeout, left))
            ran = box.run(self.lines[name], seconds, name in WITH_NETWORK)
        if not ran.passed and name in WITH_NETWORK:
            end = task.secrets.scrub(ran.output.decode(errors="replace"))[-1500:]
            task.log.warn(f"{task.subject}: changes.{name} failed: {end}")
        return ran


def _collect(box: Box, paths: Iterable[str], digests: Mapping[str, str], run: CommandsRun) -> None:
    for path in paths:
        if path not in digests:
            run.changed[path] = None
        elif digests[path] != NO_PLAIN_FILE and (content := box.read(path)) is not None:
            run.changed[path] = content
        else:
            run.unreadable.append(path)


def _is_ignored(path: str, commit: Commit) -> bool:
    """A library often keeps its lock file out of git."""
    for folder in PurePosixPath(path).parents:
        rules = (commit.read(str(folder / ".gitignore")) or b"").decode(errors="replace")
        if matcher(filter(is_glob, rules.splitlines()))(
            str(PurePosixPath(path).relative_to(folder))
        ):
            return True
    return False
