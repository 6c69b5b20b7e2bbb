"""Read an issue's text together with who edited it. Only the GraphQL API has the editors."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from lib.base.clock import parse_time
from lib.base.errors import TryAgain
from lib.github.client import Client
from lib.github.endpoints import ISSUE_EDITS
from lib.github.records import Event, author


@dataclass(frozen=True)
class IssueText:
    title: str
    body: str
    edits: list[tuple[str, datetime]]
    """Who changed the body, and when."""


def issue_text(client: Client, repo: str, number: int) -> IssueText:
    """Read the text and its history in one request, so that no edit can fall between the two."""
    owner, name = repo.split("/")
    data = client.graphql(ISSUE_EDITS, owner=owner, name=name, number=number)
    if not (issue := ((data or {}).get("repository") or {}).get("issue")):
        raise TryAgain(f"GitHub's GraphQL API would not say who edited #{number}. Try again later.")
    # The oldest entry is the original text.
    edits = [*filter(None, (issue.get("userContentEdits") or {}).get("nodes") or ())][:-1]
    if issue.get("lastEditedAt"):
        edits.append({"editedAt": issue["lastEditedAt"], "editor": issue.get("editor")})
    history = [(author(edit, "editor"), parse_time(edit["editedAt"])) for edit in edits]
    return IssueText(issue["title"], issue.get("body") or "", history)


def edited_by_stranger(
    text: IssueText | None, events: list[Event], since: datetime, trusts: Callable[[str], bool]
) -> bool:
    """Return whether someone who is not trusted edited the body or the title from `since` on."""
    renames = ((event.actor, event.time) for event in events if event.kind == "renamed")
    edits = [*(text.edits if text else ()), *renames]
    return any(time >= since and not trusts(who) for who, time in edits)
