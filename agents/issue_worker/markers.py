"""What the comments on an issue record about the work on it."""

from lib.editing.states import AttemptData
from lib.github.marker import MarkerData
from lib.github.posts import Post


class RoundData(AttemptData, frozen=True, kw_only=True, omit_defaults=True):
    """The marker of the worker's notes and of its pull request."""

    issue: int = 0
    go: int = 0
    """The id of the event that added the go label, which names the round."""
    label: str = ""
    """That go label."""


class QueuedData(MarkerData, frozen=True, kw_only=True):
    """The marker of our reply to `implement` or `retry`, for which we added the go label."""

    queued: str = ""
    """The label."""
    by: str = ""
    time: str = ""
    comment: int = 0
    """The id of the comment that asked."""


def round_of(post: Post) -> RoundData:
    return post.marker.read(RoundData)
