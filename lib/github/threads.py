"""Read pull requests, issues and what was said on them."""

import re
from collections.abc import Iterator
from datetime import datetime

from lib.base.clock import now
from lib.base.errors import NeedsPerson
from lib.github.client import Client
from lib.github.errors import Deleted, Invalid, Missing, MissingPermission, Moved
from lib.github.lag import Lag, pull_list
from lib.github.listing import PullListing
from lib.github.records import Event, Issue, Json, Pull, explain_labels

_LINK = (
    r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+"
    r"(?:(?:{repo})?#|https?://[^/\s]+/{repo}/issues/)([0-9]{{1,9}})\b"
)
_MOST_LINKED = 3
_MOST_UNLISTED = 100
_DECISIONS = ("APPROVED", "CHANGES_REQUESTED")


class Threads:
    def __init__(self, client: Client, repo: str, lag: Lag) -> None:
        self._client, self._repo, self._path = client, repo, f"/repos/{repo}"
        self._lag = lag
        self._open_pulls = PullListing(client, f"{self._path}/pulls", "open")
        self._closed_pulls = PullListing(client, f"{self._path}/pulls", "closed")

    def open_pulls(self, since: datetime) -> list[Pull]:
        """List the open pull requests that changed from `since` on, the longest waiting first."""
        pulls = self._open_pulls.pulls_back_to(since)
        recent = (pull for pull in pulls if pull.updated_at >= since)
        return sorted(recent, key=lambda pull: (pull.updated_at, pull.number))

    def merged_pulls(self, since: datetime) -> list[Pull]:
        """List the pull requests that were merged from `since` on, and some earlier ones."""
        return [pull for pull in self._closed_pulls.pulls_back_to(since) if pull.merged]

    def pulls_from(self, branch: str) -> list[Json]:
        """List the pull requests, open or closed, that come from a branch of this repository."""
        head = f"{self._repo.partition('/')[0]}:{branch}"
        listed = self._client.all(f"{self._path}/pulls", state="all", head=head)
        return self._lag.with_own_posts(pull_list(branch), listed)

    def wait_for_open_pull(self, branch: str) -> None:
        """Wait until GitHub lists the open pull request that it says this branch has.

        Raise Wait if the list still lacks it after a few seconds.
        """
        self._lag.read_whole(
            lambda: self.pulls_from(branch),
            lambda pulls: any(pull["state"] == "open" for pull in pulls),
            now(),
            f"the pull request from {branch}",
        )

    def pull(self, number: int) -> Pull:
        return Pull.read(self._client.get(f"{self._path}/pulls/{number}"))

    def open_pull(self, number: int) -> Pull:
        """Read a pull request that a person named. Raise NeedsPerson unless it is open."""
        try:
            item = self._client.get(f"{self._path}/pulls/{number}")
        except Missing:
            raise NeedsPerson(
                f"{self._repo} has no pull request #{number}. Check the number."
            ) from None
        if item["state"] != "open":
            state = "merged" if item.get("merged_at") else "closed"
            raise NeedsPerson(f"Pull request #{number} is {state}. Name an open one.")
        return Pull.read(item)

    def merged_pull(self, sha: str) -> Pull | None:
        """The merged pull request that a commit came from."""
        return next(iter(self.merged_pulls_of(sha)), None)

    def merged_pulls_of(self, sha: str) -> list[Pull]:
        """Several can have merged one commit, each into another branch."""
        try:
            items = self._client.all(f"{self._path}/commits/{sha}/pulls")
        except (Missing, Invalid):  # the commit is gone
            return []
        merged = [item for item in items if item.get("merged_at")]
        merged.sort(key=lambda item: item.get("merge_commit_sha") != sha)
        return [*map(Pull.read, merged)]

    def issue(self, number: int) -> Issue:
        """Read an issue. The number may also be that of a pull request."""
        return Issue.read(self.record_of(number))

    def record_of(self, number: int) -> Json:
        return dict(self._client.get(f"{self._path}/issues/{number}"))

    def labelled(self, label: str, state: str = "open", since: str | None = None) -> list[Issue]:
        """The issues that have this label now. Pull requests are left out."""
        items = self._client.all(f"{self._path}/issues", labels=label, state=state, since=since)
        return [issue for issue in map(Issue.read, items) if not issue.is_pull]

    def issues_above(self, number: int) -> Iterator[Json]:
        """Read each newer issue or pull request directly, since GitHub numbers them in order."""
        for higher in range(number + 1, number + 1 + _MOST_UNLISTED):
            try:
                yield self._client.get(f"{self._path}/issues/{higher}")
            except (Deleted, Moved, MissingPermission):
                continue
            except Missing:
                return

    def reviews(self, number: int) -> list[Json]:
        return self._posts(f"pulls/{number}/reviews")

    def comments(self, number: int) -> list[Json]:
        return self._posts(f"issues/{number}/comments")

    def inline_comments(self, number: int) -> list[Json]:
        return self._posts(f"pulls/{number}/comments")

    def every_comment(self, thread: Issue) -> list[Json]:
        """Read as many comments as the thread says that it has. Raise Wait if the list lags."""
        return self._every(f"issues/{thread.number}/comments", thread.comments, thread)

    def every_inline_comment(self, number: int) -> list[Json]:
        pull = self._client.get(f"{self._path}/pulls/{number}")
        return self._every(f"pulls/{number}/comments", pull["review_comments"], Issue.read(pull))

    def thread(self, number: int) -> Issue:
        """An issue or a pull request, even for a token that may read only pull requests."""
        try:
            return self.issue(number)
        except MissingPermission:
            return Issue.read(self._client.get(f"{self._path}/pulls/{number}"))

    def labels(self) -> list[Json]:
        return self._client.all(f"{self._path}/labels")

    def thumbs_down(self, path: str) -> list[Json]:
        return self._client.all(f"{self._path}/{path}/reactions", content="-1")

    def events(self, number: int) -> list[Event]:
        """Oldest first."""
        events = map(Event.read, self._client.all(f"{self._path}/issues/{number}/events"))
        return sorted(events, key=lambda event: (event.time, event.id))

    def events_with_labels(self, issue: Issue, *labels: str) -> list[Event]:
        """List the issue's events, once they show who added those of `labels` that it has.

        GitHub shows a label on the issue before it lists the event.
        """
        return self._lag.read_whole(
            lambda: self.events(issue.number),
            lambda events: explain_labels(events, set(labels).intersection(issue.labels)),
            issue.updated_at,
            f"who labelled #{issue.number}",
        )

    def conversation(self, number: int) -> list[Json]:
        """A pull request's comments, reviews and inline comments, oldest first."""
        items = [*self.comments(number), *self.reviews(number), *self.inline_comments(number)]
        # A person's token also sees the review that they have not yet submitted.
        drafts = {item["id"] for item in items if item.get("state") == "PENDING"}
        items = [
            item
            for item in items
            if item.get("state") != "PENDING" and item.get("pull_request_review_id") not in drafts
        ]
        return sorted(
            (item for item in items if item.get("body") or item.get("state") in _DECISIONS),
            key=lambda item: item.get("created_at") or item.get("submitted_at") or "",
        )

    def linked_issues(self, pull: Pull) -> list[Json]:
        """The issues of this repository that a pull request says it closes."""
        numbers = re.findall(_LINK.format(repo=re.escape(self._repo)), pull.body)
        issues = []
        for number in list(dict.fromkeys(numbers))[:_MOST_LINKED]:
            try:
                issues.append(self._client.get(f"{self._path}/issues/{number}"))
            except (Missing, Moved):
                issues.append({"number": int(number), "title": "(deleted, moved or not visible)"})
        return issues

    def _posts(self, path: str) -> list[Json]:
        """Oldest first."""
        items = self._lag.with_own_posts(path, self._client.all(f"{self._path}/{path}"))
        return sorted(items, key=lambda item: item["id"])

    def _every(self, path: str, expected: int, thread: Issue) -> list[Json]:
        return self._lag.read_whole(
            lambda: self._posts(path),
            lambda items: len(items) >= expected,
            thread.updated_at,
            f"all the comments on #{thread.number}",
        )
