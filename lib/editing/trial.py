"""Try a change with the repository's commands, and find out whether a failure is its fault."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from lib.editing.commands import LOCK, WITH_NETWORK, Commands, CommandsRun
from lib.git.commit import Commit
from lib.isolation.choice import chosen_runner
from lib.isolation.interface import NoIsolation, Ran
from lib.logs.clean import clean_log
from lib.logs.excerpt import DEFAULT_BYTES, scan
from lib.task.task import Task

_POSTED_BYTES = 1500


@dataclass(frozen=True)
class CommandResult:
    name: str
    line: str
    ran: Ran | None
    """None if it was not run, because `setup` had failed."""
    fails_anyway: bool = False
    """It fails without the change too."""
    excerpt: str = ""
    short_excerpt: str = ""
    """Both are empty for a command that passed, or whose output only the operator may see."""

    @property
    def has_failed(self) -> bool:
        return self.ran is not None and not self.ran.passed


@dataclass(frozen=True)
class Trial:
    """What we say about the commands. It comes from code alone."""

    sha: str = ""
    results: list[CommandResult] = field(default_factory=list)
    """Empty if no isolation could be had, so that nothing ran."""
    without: str = ""
    """The commit that stands for the code without the change."""
    rounds: int = 0
    """How often a failure went back to the model."""
    why_no_more: str = ""
    """Why a failure that is the change's fault did not go back once more."""
    was_cut_off: bool = False
    """It has no results though a command was started, because the isolation was then lost."""

    @property
    def is_red(self) -> bool:
        return any(result.has_failed for result in self.results)

    @property
    def is_to_blame(self) -> bool:
        return any(result.has_failed and not result.fails_anyway for result in self.results)

    def has_passed(self, name: str) -> bool:
        return any(each.name == name and each.ran and each.ran.passed for each in self.results)

    @property
    def complaint(self) -> str:
        """One line for the log, about a trial that `is_to_blame`."""
        failed = next(each for each in self.results if each.has_failed and not each.fails_anyway)
        last_line = failed.short_excerpt.strip().rpartition("\n")[2][:200]
        return f"changes.{failed.name} failed" + (f" ({last_line})" if last_line else "")


class Trials:
    """The trials of one attempt."""

    def __init__(self, commands: Commands, without: Commit, task: Task) -> None:
        self.commands, self._without, self._task = commands, without, task

    @classmethod
    def if_any(cls, without: Commit, may_lock: bool, task: Task) -> Self | None:
        """None unless the repository has commands and the operator has chosen a runner."""
        lines = {k: v for k, v in task.config.changes.commands.items() if may_lock or k != LOCK}
        runner = chosen_runner(task.settings) if lines else None
        return cls(Commands(runner, lines, task), without, task) if runner else None

    def judge(self, run: CommandsRun, commit: Commit, rounds: int) -> Trial:
        results = [self._result(name, run.ran.get(name)) for name in self.commands.lines]
        return Trial(commit.sha, results, self._without.sha, rounds)

    @cached_property
    def _failing_anyway(self) -> Collection[str]:
        self._task.log.info(f"{self._task.subject}: trying the commands without the change")
        try:
            run = self.commands.run(self._without)
        except NoIsolation as reason:  # that takes nothing from what we saw with the change
            self._task.log.warn(f"{self._task.subject}: they could not be run: {reason}")
            return ()
        return [name for name in run.failed if run.ran[name].limit != "run"]

    def _result(self, name: str, ran: Ran | None) -> CommandResult:
        line = self.commands.lines[name]
        if not ran or ran.passed:
            return CommandResult(name, line, ran)
        excerpts = ("", "") if name in WITH_NETWORK else self._excerpts(ran.output)
        return CommandResult(name, line, ran, name in self._failing_anyway, *excerpts)

    def _excerpts(self, output: bytes) -> tuple[str, str]:
        with TemporaryDirectory(prefix="agent-output-") as folder:
            raw, cleaned = Path(folder) / "raw", Path(folder) / "cleaned"
            raw.write_bytes(output)
            if clean_log(raw, cleaned, self._task.secrets).is_blank:
                return "", ""
            lines = scan(cleaned, self._task.rules)
            return lines.excerpt(DEFAULT_BYTES).text(), lines.excerpt(_POSTED_BYTES).text()
