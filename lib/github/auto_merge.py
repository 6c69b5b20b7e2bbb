"""Whether a push to a branch could be merged with no person acting again."""

from dataclasses import dataclass

from lib.base.errors import TryAgain
from lib.github.client import Client
from lib.github.endpoints import AUTO_MERGE, AUTO_MERGE_AND_QUEUE
from lib.github.errors import UnknownField


@dataclass(frozen=True)
class SetToMerge:
    """A pull request that GitHub will merge by itself."""

    number: int
    is_queued: bool

    def __str__(self) -> str:
        return f"#{self.number} {'is in a merge queue' if self.is_queued else 'has auto-merge on'}"


def set_to_merge(client: Client, repo: str, number: int) -> SetToMerge | None:
    """Find out whether a pull request has auto-merge on or is in a merge queue.

    We ask GraphQL, because the REST API says nothing about merge queues.
    """
    owner, name = repo.split("/")
    try:
        data = client.graphql(AUTO_MERGE_AND_QUEUE, owner=owner, name=name, number=number)
    except UnknownField:
        data = client.graphql(AUTO_MERGE, owner=owner, name=name, number=number)
    if not (pull := ((data or {}).get("repository") or {}).get("pullRequest")):
        raise TryAgain(
            f"GitHub would not say whether #{number} has auto-merge on, so nothing was pushed."
        )
    is_queued = bool(pull.get("isInMergeQueue"))
    return SetToMerge(number, is_queued) if is_queued or pull["autoMergeRequest"] else None
