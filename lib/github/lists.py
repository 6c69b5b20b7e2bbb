"""The repository-wide lists that all agents share in a tick."""

from datetime import datetime

from lib.base.clock import stamp
from lib.github.client import Client
from lib.github.listing import CommentListing, Listing
from lib.github.records import Json, label_names


class Lists:
    """Reads each list once and keeps it. To see newer data, make a new Lists."""

    def __init__(self, client: Client, repo: str) -> None:
        self._client, self._path = client, f"/repos/{repo}"
        self.comments = CommentListing(client, f"{self._path}/issues/comments")
        self.inline_comments = CommentListing(client, f"{self._path}/pulls/comments")
        self._issues: dict[tuple[str, str], Listing] = {}

    def issues(self, label: str = "", state: str = "all") -> Listing:
        """List issues and pull requests, the newest first. An empty `label` means any label."""
        query = {"state": state, "labels": label or None, "sort": "created", "direction": "desc"}
        fresh = Listing(self._client, f"{self._path}/issues", "created_at", "", **query)
        return self._issues.setdefault((label.lower(), state), fresh)

    def changed_since(self, since: datetime) -> Listing:
        """List the issues and pull requests in which anything has happened, the latest first."""
        query = {"state": "all", "since": stamp(since), "sort": "updated", "direction": "desc"}
        return Listing(self._client, f"{self._path}/issues", "updated_at", "", **query)

    def wrote(self, item: Json) -> None:
        """Add an issue or a comment that we have just posted to the lists that it belongs in."""
        if "number" in item:
            for label in ("", *label_names(item)):
                self.issues(label).add(item)
        elif "issue_url" in item:
            self.comments.add(item)
        elif "diff_hunk" in item:
            self.inline_comments.add(item)
