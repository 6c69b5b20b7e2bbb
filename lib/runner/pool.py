"""The CONCURRENT_CALLS threads that work through the queue. Ticks that overlap share them."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from lib.base.stopping import raise_if_stopping
from lib.runner.work_queue import Job, WorkQueue


class Pool:
    def __init__(self, size: int) -> None:
        self._size, self._threads = size, ThreadPoolExecutor(size)
        self._queue = WorkQueue({}, 0)
        self._changed = threading.Condition()
        self._working, self._is_paused = 0, False
        self._crash: BaseException | None = None

    @contextmanager
    def filling(self, empty_queue: WorkQueue) -> Iterator[None]:
        """An idle pool starts only when this block ends, since the most urgent work may be found
        last. A busy pool goes on."""
        with self._changed:
            if not self._working:
                self._queue, self._is_paused = empty_queue, True
        try:
            yield
        finally:
            with self._changed:
                self._is_paused = False
                self._start_threads()

    def add(self, jobs: Iterable[Job]) -> None:
        with self._changed:
            for job in jobs:
                self._queue.add(job)
            self._start_threads()

    def take_over(self, repo: str) -> list[Job]:
        """Drop the jobs that earlier ticks have queued there, and return those under way."""
        with self._changed:
            queued, under_way = self._queue.withdraw(repo), self._queue.under_way(repo)
        for job in queued:
            job.drop()
        return under_way

    def wait_for(self, has_happened: Callable[[], bool], seconds: float | None = None) -> bool:
        """Wait for what a job's end brings about. An error that no job handled is raised here."""
        with self._changed:
            self._changed.wait_for(lambda: self._crash or has_happened(), seconds)
            if self._crash:
                raise self._crash
            return has_happened()

    def close(self) -> None:
        """Wait for the threads to end."""
        self._threads.shutdown()

    def _start_threads(self) -> None:
        while not self._is_paused and self._working < self._size and (job := self._queue.take()):
            self._working += 1
            self._threads.submit(self._work, job)

    def _work(self, job: Job | None) -> None:
        held = ExitStack()
        try:
            try:
                while job:
                    raise_if_stopping()
                    # What the last job held is let go only now. So one job after another in the
                    # same repository keeps its lock and its clone.
                    with held.pop_all():
                        take_step = job.prepare(held)
                    self._tell()
                    step = take_step()
                    with self._changed:
                        self._queue.end(job, step)
                        if not (job := self._queue.take()):
                            self._working -= 1
                        self._start_threads()
            finally:
                held.close()
        except BaseException as error:  # noqa: BLE001 - `wait_for` raises it
            self._crash = self._crash or error
        self._tell()

    def _tell(self) -> None:
        with self._changed:
            self._changed.notify_all()
