"""Read the state of a pull request's review threads. Only the GraphQL API has it."""

from dataclasses import dataclass

from lib.github.client import Client
from lib.github.endpoints import REVIEW_THREADS
from lib.github.records import Json, author


@dataclass(frozen=True)
class ReviewThread:
    comment: int
    """The id of its first comment."""
    resolved_by: str
    """Empty while it is unresolved, and `ghost` if GitHub does not say who resolved it."""
    thumbs_down: list[str]
    """Who gave its first comment a 👎."""
    node_id: str = ""


def review_threads(client: Client, repo: str, number: int) -> list[ReviewThread]:
    owner, name = repo.split("/")
    threads, after = list[ReviewThread](), None
    while True:
        data = client.whole_graphql(
            REVIEW_THREADS, owner=owner, name=name, number=number, after=after
        )
        page = data["repository"]["pullRequest"]["reviewThreads"]
        threads += [
            ReviewThread(
                int(first["fullDatabaseId"]),
                author(thread, "resolvedBy") if thread["isResolved"] else "",
                _thumbs_down(client, repo, first),
                thread["id"],
            )
            for thread in filter(None, page["nodes"])
            for first in filter(None, thread["comments"]["nodes"])
        ]
        if not page["pageInfo"]["hasNextPage"]:
            return threads
        after = page["pageInfo"]["endCursor"]


def _thumbs_down(client: Client, repo: str, comment: Json) -> list[str]:
    """If a crowd has reacted, we read them all, since only the last may be someone we trust."""
    reactions = comment["reactions"]["nodes"]
    if comment["reactions"]["pageInfo"]["hasNextPage"]:
        path = f"/repos/{repo}/pulls/comments/{comment['fullDatabaseId']}/reactions"
        reactions = client.all(path, content="-1")
    return [author(reaction) for reaction in reactions if reaction]
