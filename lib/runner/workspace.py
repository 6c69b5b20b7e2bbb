"""What the threads that work in one repository share: its clone, and the right to run our code."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from lib.repo.repo import Repo


class Workspace:
    def __init__(self) -> None:
        self.repo: Repo | None = None
        self.alone = threading.Lock()
        """A thread holds this for all of its work except the wait for the model. So calls run side
        by side, and nothing that an agent reads or writes needs to be safe for threads."""
        self._users, self._counting = 0, threading.Lock()
        self._cleanup, self._folder = ExitStack(), Path()

    @contextmanager
    def folder(self) -> Iterator[Path]:
        """The folder for the clone. It lasts only as long as some work is under way here."""
        with self._counting:
            if not self._users:
                made = self._cleanup.enter_context(TemporaryDirectory(prefix="agent-repo-"))
                self._folder = Path(made)
                if self.repo:
                    self.repo.move_to(self._folder)
            self._users += 1
        try:
            yield self._folder
        finally:
            with self._counting:
                self._users -= 1
                if not self._users:
                    self._cleanup.close()

    @contextmanager
    def letting_others_work(self) -> Iterator[None]:
        self.alone.release()
        try:
            yield
        finally:
            self.alone.acquire()
