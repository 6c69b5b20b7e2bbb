"""The quick look: the fewest reads that show whether anything has changed in a repository.

A comment, a review, a label or a push to a pull request moves its thread to the top of the issues.
A run that starts or ends changes the latest runs. Any push changes the repository itself.
"""

import hashlib
from dataclasses import dataclass, fields, is_dataclass
from datetime import datetime, timedelta
from typing import Any

from lib.base.clock import BEGINNING, now, parse_time
from lib.base.errors import Failure
from lib.config.settings import Settings
from lib.github.client import Client
from lib.github.errors import MissingPermission
from lib.github.records import Repository
from lib.github.tokens import READ_ONLY, Access

_THREADS = {"state": "all", "sort": "updated", "direction": "desc", "per_page": 30}
_RUNS = {"per_page": 100}
_OF_A_RUN = ("id", "run_attempt", "status", "conclusion", "updated_at")


@dataclass(frozen=True)
class Signs:
    digest: str = ""
    """Empty if the same signs later would not prove that nothing has changed."""
    changed_at: datetime = BEGINNING
    """The time of the latest change, by our clock."""
    read_at: datetime = BEGINNING
    """By GitHub's clock."""


def read_signs(
    name: str, info: Repository, access: Access, client: Client, settings: Settings
) -> Signs:
    """A read that fails is left to the visit, which says what is wrong."""
    if not access.allows("issues", "read"):
        return Signs()
    try:
        threads, time = client.get_dated(f"/repos/{name}/issues", **_THREADS)
        runs = _latest_runs(name, access, client)
    except Failure:
        return Signs()
    times = (parse_time(item["updated_at"]) for item in (*threads, *runs))
    latest = max([info.pushed_at or BEGINNING, *times])
    age = time - latest if time else timedelta()
    rights = [access.allows(each, level) for each in READ_ONLY for level in ("read", "write")]
    seen = repr([info, threads, runs, rights, _in_order(settings)]).encode(errors="replace")
    # GitHub's times are whole seconds. Another change in the same one might leave no sign.
    digest = hashlib.sha256(seen).hexdigest()[:32] if age > timedelta() else ""
    return Signs(digest, now() - age, latest + age)


def _latest_runs(name: str, access: Access, client: Client) -> list[dict[str, Any]]:
    if not access.allows("actions", "read"):
        return []
    try:
        runs = client.get(f"/repos/{name}/actions/runs", **_RUNS)["workflow_runs"]
    except MissingPermission:  # a plain token's permissions are known only by trying
        if access.knows_permissions:
            raise
        return []
    return [{key: run.get(key) for key in _OF_A_RUN} for run in runs]


def _in_order(value: Any) -> Any:
    """Settings in a form that is the same in every process, and has no credential in it."""
    if is_dataclass(value):
        return [_in_order(getattr(value, each.name)) for each in fields(value) if each.repr]
    return sorted(value) if isinstance(value, frozenset) else value
