"""Many repositories in one run: which are ours, and how they share the model."""

import hashlib
import threading
from collections import deque
from collections.abc import Generator, Iterator, Sequence

from lib.errors import Failure
from lib.github.tokens import Account
from lib.harness.outcome import Outcome
from lib.settings import Settings, repo_names

Visit = Generator[Outcome | None, None, None]
"""All the turns on one repository. It yields None where it can give way to another."""


def members(settings: Settings, account: Account) -> tuple[list[str], dict[str, Failure]]:
    """This shard's repositories, and each `owner/*` that could not be listed."""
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
) -> Generator[tuple[list[Outcome], bool], None, None]:
    """Take all the visits at once as far as they go with no model. Says which have more to do."""
    from concurrent.futures import ThreadPoolExecutor  # one repository needs no threads

    def advance(visit: Visit) -> tuple[list[Outcome], bool]:
        outcomes = list[Outcome]()
        for outcome in visit:
            if outcome is None:
                return outcomes, True
            outcomes.append(outcome)
        return outcomes, False

    pool = ThreadPoolExecutor(workers)
    try:
        yield from pool.map(advance, visits)
    except BaseException:
        stopping.set()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def take_turns(visits: Sequence[Visit]) -> Iterator[Outcome]:
    """Each has the model for one subject, and then goes to the back."""
    queue = deque(visits)
    while queue:
        for outcome in (visit := queue.popleft()):
            if outcome is None:
                queue.append(visit)
                break
            yield outcome


def _share(name: str, shards: int) -> int:
    """By the name alone, so that no other repository's coming or going moves it."""
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8]) % shards
