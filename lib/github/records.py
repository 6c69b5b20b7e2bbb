"""The parts of GitHub's replies that we use."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from lib.base.clock import parse_time
from lib.base.subject import Kind, Subject

Json = dict[str, Any]


def author(item: Json, key: str = "user") -> str:
    """Return the login of an item's author. A deleted account is `ghost`.

    We end every bot's login in `[bot]`. GitHub leaves that suffix off for Copilot, and for all bots
    in GraphQL, where the bare name may also be a person's.
    """
    account = item.get(key) or {}
    login = str(account.get("login") or "ghost")
    is_bot = "Bot" in (account.get("type"), account.get("__typename"))
    return f"{login.removesuffix('[bot]')}[bot]" if is_bot else login


def label_names(item: Json) -> list[str]:
    """Return an item's labels in lower case, since GitHub ignores the case of labels."""
    return [label["name"].lower() for label in item.get("labels") or ()]


def written_at(item: Json) -> datetime:
    """GitHub gives a review only the time at which it was submitted."""
    return parse_time(item.get("created_at") or item["submitted_at"])


def thread_number(item: Json) -> int:
    """Return the number of an issue or pull request, or of the one that a comment is on."""
    parent = item.get("issue_url") or item.get("pull_request_url") or ""
    return int(item.get("number") or parent.rpartition("/")[2])


def inline_root(item: Json) -> int:
    """Return the id of the first comment in an inline comment's thread, or 0 for other posts."""
    return int(item.get("in_reply_to_id") or item["id"]) if "diff_hunk" in item else 0


def api_path(item: Json) -> str:
    """Return the API path of a post of any kind, relative to its repository."""
    if "number" in item:
        return f"{'pulls' if 'head' in item else 'issues'}/{item['number']}"
    if "pull_request_url" in item and "diff_hunk" not in item:
        return f"pulls/{thread_number(item)}/reviews/{item['id']}"
    return f"{'pulls' if inline_root(item) else 'issues'}/comments/{item['id']}"


def subject_of(item: Json) -> Subject:
    """Name a post of any kind. Each kind has its own ids, so an id alone could name several."""
    if "number" in item:
        return Subject.of(Kind.DESCRIPTION, item["number"])
    return Subject.of(Kind.COMMENT if "created_at" in item else Kind.REVIEW, item["id"])


@dataclass(frozen=True)
class Remark:
    """Something that was said: a comment, an inline one, a review's summary or a description."""

    id: int
    subject: Subject
    number: int
    path: str
    url: str
    author: str
    body: str
    created_at: datetime
    updated_at: datetime
    inline_root: int
    file: str
    hunk: str

    @property
    def version(self) -> str:
        return hashlib.sha256(self.body.encode(errors="replace")).hexdigest()[:12]

    @property
    def comment_id(self) -> int:
        """The id of a comment in the conversation, and 0 for any other kind. Only such ids tell
        which of two remarks came first."""
        return self.id if self.subject.is_a(Kind.COMMENT) and not self.inline_root else 0

    @classmethod
    def read(cls, item: Json) -> Self:
        """A review must have been submitted. GitHub does not say when one was edited."""
        return cls(
            id=item["id"],
            subject=subject_of(item),
            number=thread_number(item),
            path=api_path(item),
            url=item["html_url"],
            author=author(item),
            body=item.get("body") or "",
            created_at=written_at(item),
            updated_at=parse_time(item.get("updated_at") or item["submitted_at"]),
            inline_root=inline_root(item),
            file=item.get("path", ""),
            hunk=item.get("diff_hunk", ""),
        )


@dataclass(frozen=True)
class Issue:
    """An issue, or what a pull request has in common with one."""

    id: int
    number: int
    title: str
    body: str
    author: str
    url: str
    open: bool
    locked: bool
    labels: tuple[str, ...]
    """In lower case."""
    comments: int
    is_pull: bool
    merged: bool
    created_at: datetime
    updated_at: datetime

    @property
    def state(self) -> str:
        return "open" if self.open else "closed"

    @classmethod
    def read(cls, item: Json) -> Self:
        return cls(
            id=item["id"],
            number=item["number"],
            title=item["title"],
            body=item.get("body") or "",
            author=author(item),
            url=item["html_url"],
            open=item["state"] == "open",
            locked=bool(item.get("locked")),
            labels=tuple(label_names(item)),
            comments=item["comments"],
            is_pull="pull_request" in item or "head" in item,
            merged=bool((item.get("pull_request") or item).get("merged_at")),
            created_at=parse_time(item["created_at"]),
            updated_at=parse_time(item["updated_at"]),
        )


@dataclass(frozen=True)
class Event:
    """Something that was done to an issue, such as `labeled`."""

    id: int
    kind: str
    actor: str
    time: datetime
    label: str

    @classmethod
    def read(cls, item: Json) -> Self:
        label = (item.get("label") or {}).get("name", "").lower()
        time = parse_time(item["created_at"])
        return cls(item["id"], item["event"], author(item, "actor"), time, label)


@dataclass(frozen=True)
class Repository:
    id: int
    html_url: str
    clone_url: str
    default_branch: str
    pushed_at: datetime | None
    """The last push to any branch."""
    private: bool
    has_issues: bool
    has_pull_requests: bool
    archived: bool
    read_only: bool
    """True if the token belongs to a person who can read here but not write."""

    @classmethod
    def read(cls, item: Json) -> Self:
        role = item.get("permissions") or {}  # absent, or all false, for a bot
        return cls(
            id=item["id"],
            html_url=item["html_url"],
            clone_url=item["clone_url"],
            default_branch=item["default_branch"],
            pushed_at=parse_time(item["pushed_at"]) if item.get("pushed_at") else None,
            private=item["private"],
            has_issues=item.get("has_issues", True),
            has_pull_requests=item.get("has_pull_requests", True),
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
    url: str
    open: bool
    labels: tuple[str, ...]
    mergeable: bool | None
    """GitHub leaves this None in a list of pull requests, and while it works the answer out."""
    base_sha: str
    base_branch: str
    branch: str
    merged_at: datetime | None
    merge_sha: str
    """Once it is merged, the last commit that this put on its base."""
    from_fork: bool
    draft: bool
    locked: bool
    created_at: datetime
    updated_at: datetime
    is_behind: bool = False
    """A rule wants it up to date with its base, and it is not. A list does not say."""

    @property
    def merged(self) -> bool:
        return self.merged_at is not None

    @classmethod
    def read(cls, item: Json) -> Self:
        head_repo, base_repo = (item[side].get("repo") or {} for side in ("head", "base"))
        return cls(
            number=item["number"],
            title=item["title"],
            body=item.get("body") or "",
            author=author(item),
            head=item["head"]["sha"],
            url=item["html_url"],
            open=item["state"] == "open",
            labels=tuple(label_names(item)),
            mergeable=item.get("mergeable"),
            is_behind=item.get("mergeable_state") == "behind",
            base_sha=item["base"]["sha"],
            base_branch=item["base"]["ref"],
            branch=item["head"]["ref"],
            merged_at=parse_time(item["merged_at"]) if item.get("merged_at") else None,
            merge_sha=item.get("merge_commit_sha") or "",
            from_fork=not head_repo or head_repo.get("full_name") != base_repo.get("full_name"),
            draft=item.get("draft", False),
            locked=item.get("locked", False),
            created_at=parse_time(item["created_at"]),
            updated_at=parse_time(item["updated_at"]),
        )


def last_added(events: list[Event], label: str) -> Event | None:
    wanted = "labeled", label.lower()
    return next((e for e in reversed(events) if (e.kind, e.label) == wanted), None)


def explain_labels(events: list[Event], labels: Iterable[str]) -> bool:
    """Whether the events end with each of these labels added, as they must if an issue has them."""
    last = {event.label: event.kind for event in events if event.kind in ("labeled", "unlabeled")}
    return all(last.get(label) == "labeled" for label in labels)
