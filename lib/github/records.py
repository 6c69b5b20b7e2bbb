"""The parts of GitHub's replies that we use."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from lib.clock import parse_time

Json = dict[str, Any]


def author(item: Json, key: str = "user") -> str:
    """A deleted account is null, or `ghost`."""
    return str((item.get(key) or {}).get("login") or "ghost")


def label_names(item: Json) -> list[str]:
    """In lower case, since GitHub tells no two apart by it."""
    return [label["name"].lower() for label in item.get("labels") or ()]


def thread_number(item: Json) -> int:
    """Of an issue or pull request, or of the one that a comment or review is on."""
    parent = item.get("issue_url") or item.get("pull_request_url") or ""
    return int(item.get("number") or parent.rpartition("/")[2])


@dataclass(frozen=True)
class Repository:
    html_url: str
    clone_url: str
    default_branch: str
    private: bool
    has_issues: bool
    archived: bool
    read_only: bool
    """The token is that of a person who can read here and not write."""

    @classmethod
    def read(cls, item: Json) -> Self:
        role = item.get("permissions") or {}  # absent, or all false, for a bot
        return cls(
            html_url=item["html_url"],
            clone_url=item["clone_url"],
            default_branch=item["default_branch"],
            private=item["private"],
            has_issues=item.get("has_issues", True),
            archived=item.get("archived", False),
            read_only=bool(role.get("pull")) and not role.get("push"),
        )


@dataclass(frozen=True)
class Pull:
    number: int
    title: str
    body: str
    author: str
    head: str
    base_branch: str
    from_fork: bool
    draft: bool
    locked: bool
    created_at: datetime
    updated_at: datetime

    @classmethod
    def read(cls, item: Json) -> Self:
        head_repo, base_repo = (item[side].get("repo") or {} for side in ("head", "base"))
        return cls(
            number=item["number"],
            title=item["title"],
            body=item.get("body") or "",
            author=author(item),
            head=item["head"]["sha"],
            base_branch=item["base"]["ref"],
            from_fork=not head_repo or head_repo.get("full_name") != base_repo.get("full_name"),
            draft=item.get("draft", False),
            locked=item.get("locked", False),
            created_at=parse_time(item["created_at"]),
            updated_at=parse_time(item["updated_at"]),
        )


@dataclass(frozen=True)
class Run:
    id: int
    attempt: int
    workflow: str
    workflow_id: int
    path: str
    event: str
    conclusion: str
    branch: str
    sha: str
    title: str
    url: str
    created_at: datetime
    updated_at: datetime

    @property
    def by_pull_request(self) -> bool:
        return self.event.startswith("pull_request") or self.event == "merge_group"

    @property
    def line(self) -> tuple[str, str]:
        """Runs follow one another within a workflow and a branch."""
        return self.path, self.branch

    @classmethod
    def read(cls, item: Json) -> Self:
        path = (item.get("path") or "").partition("@")[0]
        return cls(
            id=item["id"],
            attempt=item.get("run_attempt", 1),
            workflow=item.get("name") or path,
            workflow_id=item["workflow_id"],
            path=path,
            event=item["event"],
            conclusion=item.get("conclusion") or "",
            branch=item.get("head_branch") or "",
            sha=item["head_sha"],
            title=item.get("display_title") or "",
            url=item["html_url"],
            created_at=parse_time(item["created_at"]),
            updated_at=parse_time(item["updated_at"]),
        )


@dataclass(frozen=True)
class Job:
    id: int
    name: str
    conclusion: str
    url: str
    seconds: float
    failed_steps: tuple[str, ...]

    @classmethod
    def read(cls, item: Json) -> Self:
        start, end = item.get("started_at"), item.get("completed_at")
        return cls(
            id=item["id"],
            name=item["name"],
            conclusion=item.get("conclusion") or "",
            url=item.get("html_url") or "",
            seconds=(parse_time(end) - parse_time(start)).total_seconds() if start and end else 0,
            failed_steps=tuple(
                step["name"]
                for step in item.get("steps") or ()
                if step.get("conclusion") in ("failure", "timed_out", "cancelled")
            ),
        )
