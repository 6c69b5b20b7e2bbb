"""Child processes that never outlive the block that started them."""

import os
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psutil

_GRACE_SECONDS = 2


class Child:
    """A running process that we can end together with every process that it started."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        self.process = process
        self._descendants: set[Any] = set()

    def note_descendants(self) -> None:
        """Remember the processes that the child has started, while their parents are alive.

        Once its parent has ended, we cannot find a process that left the child's process group.
        """
        if self.process.poll() is None:
            with suppress(psutil.Error):
                self._descendants.update(psutil.Process(self.process.pid).children(recursive=True))

    def end(self) -> None:
        try:
            self._signal(signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(_GRACE_SECONDS)
        finally:  # a signal may stop us while we wait, and the child must still end
            self._signal(signal.SIGKILL)

    def _signal(self, number: int) -> None:
        self.note_descendants()
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, number)
        for descendant in self._descendants:
            with suppress(psutil.Error):
                descendant.send_signal(number)


@contextmanager
def child(argv: Sequence[str], **options: Any) -> Iterator[Child]:
    with subprocess.Popen(argv, start_new_session=True, **options) as process:
        started = Child(process)
        try:
            yield started
        finally:
            started.end()
