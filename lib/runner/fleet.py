"""Many repositories in one run: which are ours, and how they share the model."""

import hashlib
import random
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import suppress
from inspect import GEN_RUNNING, getgeneratorstate
from queue import SimpleQueue

from lib.base.errors import Failure
from lib.config.settings import Settings, repo_names
from lib.github.tokens import Account
from lib.runner.outcome import Outcome

Visit = Generator[Outcome | None, None, None]
"""The turns of all agents on one repository. It yields None where another repository may go
first."""
_Look = tuple[list[Outcome], bool]
_GRACE_SECONDS = 2


def members(settings: Settings, account: Account) -> tuple[list[str], dict[str, Failure]]:
    """The names of this shard's repositories, and the error of each `owner/*` that could not be
    listed."""
    names, failures = dict[str, str](), {}
    for entry in repo_names(settings.repos):
        owner, _, name = entry.partition("/")
        try:
            for each in account.repositories(owner) if name == "*" else [entry]:
                names.setdefault(each.lower(), each)
        except Failure as failure:
            failures[entry] = failure
    ours = [name for key, name in names.items() if _share(key, settings.shards) == settings.shard]
    return ours, failures


def scout(
    visits: Sequence[Visit], workers: int, stopping: threading.Event
) -> Generator[_Look, None, None]:
    """Advance all the visits at once, each until it needs the model. Yields the outcomes of each so
    far, and whether it has more to do."""
    results = [SimpleQueue[_Look | BaseException]() for _ in visits]
    waiting = deque(zip(visits, results, strict=True))

    def work() -> None:
        with suppress(IndexError):
            while not stopping.is_set():
                visit, result = waiting.popleft()
                try:
                    result.put(_advance(visit))
                except BaseException as error:  # noqa: BLE001
                    result.put(error)

    # No ThreadPoolExecutor: its threads hold up the exit for as long as a request hangs.
    threads = [threading.Thread(target=work, daemon=True) for _ in visits[:workers]]
    try:
        for thread in threads:
            thread.start()
        for result in results:
            if isinstance(look := result.get(), BaseException):
                raise look
            yield look
    except BaseException:
        stopping.set()
        _call_back(threads)
        raise


def stop(visit: Visit) -> None:
    """End a visit. If it hangs in another thread we leave it, since its lock and its folders end
    with the process."""
    if getgeneratorstate(visit) != GEN_RUNNING:
        visit.close()


def longest_unserved(names: Sequence[str], last_calls: Mapping[str, int]) -> list[str]:
    """Order the repositories by how long ago they last had a model call, because a cap can end a
    tick before all have had a turn. Ties are drawn by lot, or with no memory the same one would
    always come last."""
    return sorted(random.sample(names, len(names)), key=lambda n: last_calls.get(n.lower(), 0))


def take_turns(visits: Sequence[Visit]) -> Iterator[Outcome]:
    """Let each visit have the model for one subject, and then send it to the back of the queue."""
    queue = deque(visits)
    while queue:
        for outcome in (visit := queue.popleft()):
            if outcome is None:
                queue.append(visit)
                break
            yield outcome


def _advance(visit: Visit) -> _Look:
    outcomes = list[Outcome]()
    for outcome in visit:
        if outcome is None:
            return outcomes, True
        outcomes.append(outcome)
    return outcomes, False


def _call_back(threads: Sequence[threading.Thread]) -> None:
    """Give the threads a moment to end, and kill their git processes, which would otherwise outlive
    us."""
    import psutil  # noqa: PLC0415 - only a run that is being stopped needs it

    ends = time.monotonic() + _GRACE_SECONDS
    while time.monotonic() < ends and (busy := [t for t in threads if t.is_alive()]):
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                if process.name().startswith("git"):
                    process.kill()
        busy[0].join(0.1)


def _share(name: str, shards: int) -> int:
    """The shard of a repository. It depends only on the name, so adding or removing another
    repository never moves it."""
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8]) % shards
