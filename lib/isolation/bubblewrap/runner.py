"""Make a box with bubblewrap, and prove that it works before anything is run in it."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from lib.base.check_lines import CheckLine, ok, problem
from lib.config.settings import Settings
from lib.git.commit import Commit
from lib.isolation.bubblewrap.box import BubblewrapBox
from lib.isolation.bubblewrap.scratch import scratch_folder
from lib.isolation.bubblewrap.view import View
from lib.isolation.interface import Box, NoIsolation
from lib.isolation.tree import write_folder

_TRIAL_SECONDS = 60


class Bubblewrap:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    @contextmanager
    def box(self, commit: Commit) -> Iterator[Box]:
        with self._empty_box() as box:
            try:
                write_folder(commit, box.scratch.tree, self._settings.runner.disk_mb)
            except OSError as error:
                raise NoIsolation(
                    f"The repository's files could not be written ({error.strerror}). Make room "
                    f"in {box.scratch.folder.parent}, or set TMPDIR to a folder on another disk."
                ) from None
            box.scratch.hand_over()
            yield box

    def inspect(self) -> Iterator[CheckLine]:
        try:
            with self._empty_box() as box:
                view, scratch = box.view, box.scratch
        except NoIsolation as refusal:
            yield problem("runner", str(refusal))
            return
        yield ok("runner", f"bubblewrap works. A command's PATH is {view.path}")
        if view.tools:
            yield ok("runner", f"commands can also read {', '.join(map(str, view.tools))}")
        if view.out_of_reach:
            yield ok(
                "runner",
                f"commands cannot use {', '.join(view.out_of_reach)}. If they need a tool from "
                "there, name the folder that it is installed in with RUNNER_TOOLS.",
            )
        if (room_mb := scratch.room >> 20) < self._settings.runner.disk_mb:
            yield ok(
                "runner",
                f"warning: {scratch.folder.parent} has room for only {room_mb} MB, which is less "
                "than RUNNER_DISK_MB. If commands need more, set TMPDIR to a larger disk.",
            )
        if self._settings.runner.network:
            reach = "this machine's own services and its cloud identity"
            yield ok("runner", f"warning: with RUNNER_NETWORK, lock and setup can reach {reach}.")

    @contextmanager
    def _empty_box(self) -> Iterator[BubblewrapBox]:
        program, view = self._program(), View(self._settings)
        with scratch_folder(self._settings.runner.disk_mb) as scratch:
            box = BubblewrapBox(program, view, scratch, self._settings)
            scratch.hand_over()
            trial = box.run("true", _TRIAL_SECONDS, wants_network=False)
            if not trial.passed:
                raise NoIsolation(
                    f"Even `true` fails under bubblewrap, with exit code {trial.exit_code}. "
                    "Check RUNNER_MEMORY_MB and RUNNER_DISK_MB."
                )
            yield box

    def _program(self) -> str:
        if sys.platform != "linux":
            raise NoIsolation(
                "bubblewrap works only on Linux. Run the agents in a Linux virtual machine, or set "
                "RUNNER to kubernetes or none."
            )
        if program := shutil.which("bwrap", path=self._settings.path):
            return os.path.realpath(program)
        if self._settings.in_pod:
            raise NoIsolation("bwrap is not on the PATH. In a pod, set RUNNER=kubernetes.")
        raise NoIsolation("bwrap is not on the PATH. Install the package bubblewrap.")
