"""Read an issue's text together with who edited it. Only the GraphQL API has the editors."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime

from lib.base.clock import parse_time
from lib.base.errors import TryAgain
from lib.github.client import Client
from lib.github.endpoints import DESCRIPTION_HISTORY, ISSUE_EDITS
from lib.github.records import Event, Issue, Pull, author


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


@dataclass(frozen=True)
class Revision:
    """A description as one person left it."""

    editor: str
    time: datetime
    body: str
    """Empty if someone has deleted this revision from the history."""


def revisions(client: Client, repo: str, thread: Issue | Pull) -> list[Revision]:
    """List the revisions of a description, from the original to the present one."""
    owner, name = repo.split("/")
    data = client.graphql(DESCRIPTION_HISTORY, owner=owner, name=name, number=thread.number)
    if not (found := ((data or {}).get("repository") or {}).get("issueOrPullRequest")):
        raise TryAgain(
            f"GitHub's GraphQL API would not say who edited #{thread.number}. Try again later."
        )
    edits = filter(None, (found.get("userContentEdits") or {}).get("nodes") or ())
    newest_first = [
        Revision(author(edit, "editor"), parse_time(edit["editedAt"]), edit.get("diff") or "")
        for edit in edits
    ] or [Revision(thread.author, thread.created_at, "")]
    return [*newest_first[:0:-1], replace(newest_first[0], body=found.get("body") or "")]


def edited_by_stranger(
    text: IssueText | None, events: list[Event], since: datetime, trusts: Callable[[str], bool]
) -> bool:
    """Return whether someone who is not trusted edited the body or the title from `since` on."""
    renames = ((event.actor, event.time) for event in events if event.kind == "renamed")
    edits = [*(text.edits if text else ()), *renames]
    return any(time >= since and not trusts(who) for who, time in edits)
