"""GitHub's own record of who pushed to a branch. Unlike a commit's author, nobody can type it."""

from dataclasses import dataclass
from datetime import datetime

from lib.base.clock import parse_time
from lib.github.client import Client
from lib.github.errors import Missing, MissingPermission


@dataclass(frozen=True)
class Push:
    before: str
    after: str
    actor: str
    time: datetime
    is_forced: bool


def pushes_to(client: Client, repo: str, branch: str, forced: bool = False) -> list[Push] | None:
    """The latest 100 pushes, or only the `forced` ones, newest first. None if GitHub does not list
    them, as an old Enterprise Server does not."""
    only = {"activity_type": "force_push"} if forced else {}
    try:
        items = client.get(
            f"/repos/{repo}/activity", ref=f"refs/heads/{branch}", per_page=100, **only
        )
    except (Missing, MissingPermission):
        return None
    return [
        Push(
            item["before"],
            item["after"],
            (item["actor"] or {}).get("login", ""),
            parse_time(item["timestamp"]),
            item["activity_type"] == "force_push",
        )
        for item in items
        if item["activity_type"] not in ("branch_creation", "branch_deletion")
    ]
