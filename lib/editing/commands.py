"""Run the repository's own commands on one commit, and collect the files that they have changed."""

import time
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

from lib.editing.new_files import NewFiles
from lib.git.commit import Commit
from lib.isolation.interface import NO_PLAIN_FILE, Box, Ran, Runner
from lib.task.task import Task

LOCK, SETUP, FORMAT, TEST = "lock", "setup", "format", "test"
WITH_NETWORK = (LOCK, SETUP)
"""They may have the network and can run build code, so only the operator sees what they print."""
_SECONDS_TO_PUBLISH = 30


@dataclass
class CommandsRun:
    ran: dict[str, Ran] = field(default_factory=dict)
    changed: dict[str, bytes | None] = field(default_factory=dict)
    """What `lock` and `format` left in each file that they changed, or None if they deleted it."""
    unreadable: list[str] = field(default_factory=list)
    """The files that they turned into links, or made too large to read."""
    has_left_out: bool = False
    """Whether they may have changed the tree in a way that we do not take."""

    @property
    def failed(self) -> list[str]:
        return [name for name, ran in self.ran.items() if not ran.passed]


class Commands:
    def __init__(self, runner: Runner, lines: Mapping[str, str], task: Task) -> None:
        self._runner, self.lines, self._task = runner, lines, task
        self.have_begun = False
        self.is_lock_file: Callable[[str], bool] = (
            task.rules.paths("lock-files.txt") if LOCK in lines else lambda path: False
        )

    def run(self, commit: Commit, names: Collection[str] | None = None) -> CommandsRun:
        """Run those in `names`, or all."""
        run = CommandsRun()
        paths = [entry.path for entry in commit.files()]
        with self._runner.box(commit) as box:
            original = box.digests(paths) if {LOCK, FORMAT} & {*(names or self.lines)} else {}
            for name in (name for name in self.lines if names is None or name in names):
                if name == LOCK:
                    self._lock(box, commit, original, run)
                elif name == FORMAT:
                    self._format(box, commit, original, run)
                else:
                    run.ran[name] = self._run_one(box, name)
                if SETUP in run.failed:
                    break
        return run

    def _lock(self, box: Box, commit: Commit, digests: dict[str, str], run: CommandsRun) -> None:
        new_files = NewFiles(box, commit, with_network=True)
        run.ran[LOCK] = self._run_one(box, LOCK)
        paths = [*digests, *new_files.paths()]
        after = box.digests(paths)
        changed = [path for path in paths if after.get(path) != digests.get(path)]
        taken = changed if run.ran[LOCK].passed else []
        run.has_left_out |= taken != changed or not new_files.is_complete
        _collect(box, taken, after, run)
        digests |= {path: after[path] for path in taken if path in after}

    def _format(self, box: Box, commit: Commit, digests: dict[str, str], run: CommandsRun) -> None:
        """`digests` are those of the files that we mean to commit."""
        before, new_files = box.digests([*digests]), NewFiles(box, commit, with_network=False)
        ran = run.ran[FORMAT] = self._run_one(box, FORMAT)
        if not ran.passed and not ran.limit and box.digests([*digests]) != before:
            # Some, such as pre-commit, fail whenever they have changed a file.
            run.ran[FORMAT] = self._run_one(box, FORMAT)
        paths = list(dict.fromkeys([*digests, *new_files.paths()]))
        after = box.digests(paths)
        changed = [path for path in paths if after.get(path) != before.get(path)]
        # If `setup` wrote to a file, taking the formatter's version would commit that too.
        taken = [p for p in changed if before.get(p) == digests.get(p) and not self.is_lock_file(p)]
        run.has_left_out |= taken != changed or not new_files.is_complete
        _collect(box, taken, after, run)

    def _run_one(self, box: Box, name: str) -> Ran:
        task = self._task
        left = task.context.budget.ends - time.monotonic() - _SECONDS_TO_PUBLISH
        task.log.info(f"{task.subject}: running changes.{name}")
        self.have_begun = True
        with task.context.letting_others_work():
            seconds = max(1, min(task.settings.runner.timeout, left))
            ran = box.run(self.lines[name], seconds, name in WITH_NETWORK)
        if ran.limit == "time" and seconds < task.settings.runner.timeout:
            ran = replace(ran, limit="run")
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
