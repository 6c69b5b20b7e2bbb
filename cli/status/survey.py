"""The state of every repository as plain data, which `--json`, the text and the board all show."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

from cli.status.reading import Reader
from cli.status.recorded import Recorded
from cli.status.repository import RepositoryStatus
from cli.status.workers import Worker
from lib.base.clock import now, stamp
from lib.base.errors import NeedsPerson
from lib.base.log import Log
from lib.base.stopping import stop_other_threads
from lib.config.settings import Settings
from lib.github.records import Json
from lib.model.interface import Model
from lib.runner.fleet import members


class Survey:
    """Reads the repositories side by side, and adds what they have spent together."""

    def __init__(self, settings: Settings, model: Model, log: Log, reader: Reader) -> None:
        """`reader` keeps the failures that do not belong to any one repository."""
        self._settings, self._model, self._log, self._reader = settings, model, log, reader

    def take(
        self, agents: Sequence[str], workers: Sequence[Worker], issue: int | None, pr: int | None
    ) -> Json:
        """Return the status of everything. Each of `agents` is listed even if it has never run."""
        settings, reader = self._settings, self._reader
        with closing(Recorded(settings, self._log, reader)) as recorded:
            status = RepositoryStatus(settings, self._model, self._log, recorded)
            names, failures = members(settings, status.account)
            reader.failures |= failures
            if (issue or pr) and len(names) > 1:
                flag = "--issue" if issue else "--pr"
                raise NeedsPerson(f"{flag} needs one repository. Name it with --repo.")
            today, pool = recorded.today(), ThreadPoolExecutor(settings.workers)
            try:
                repos = list(pool.map(partial(status.read, agents, workers, issue, pr), names))
            except BaseException:
                stop_other_threads()
                raise
            finally:
                pool.shutdown(cancel_futures=True)
        return {
            "exit_code": max([reader.exit_code, *(repo["exit_code"] for repo in repos)]),
            "time": stamp(now()),
            "memory": recorded.state,
            "today": today,
            "days": [day.isoformat() for day in recorded.days],
            "unknown": reader.unknown,
            "repos": repos,
        }
