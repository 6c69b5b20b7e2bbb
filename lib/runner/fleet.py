"""Which repositories are this run's."""

import hashlib

from lib.base.errors import Failure, as_failure
from lib.config.settings import Settings, repo_names
from lib.github.tokens import Account


def members(settings: Settings, account: Account) -> tuple[list[str], dict[str, Failure]]:
    """The names of this shard's repositories, and the error of each `owner/*` that could not be
    listed."""
    names, failures = dict[str, str](), {}
    for entry in repo_names(settings.repos):
        owner, _, name = entry.partition("/")
        try:
            for each in account.repositories(owner) if name == "*" else [entry]:
                names.setdefault(each.lower(), each)
        except Exception as error:  # noqa: BLE001 - one owner stops no other
            failures[entry] = as_failure(error)
    ours = [name for key, name in names.items() if _share(key, settings.shards) == settings.shard]
    return ours, failures


def _share(name: str, shards: int) -> int:
    """The shard of a repository. It depends only on the name, so adding or removing another
    repository never moves it."""
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8]) % shards
