"""The comment that tells people about an attempt, and that records it on GitHub."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

from msgspec import structs

from lib.editing.states import ABOUT_THE_BRANCH, DRAFT_NOTICE, WORDING, AttemptData, AttemptState
from lib.effects.kinds import Comment
from lib.github.marker import Marker
from lib.github.posts import Post
from lib.task.task import Task


@dataclass(frozen=True)
class Note:
    """The comment is edited whenever its state changes."""

    marker: Marker
    number: int
    again: str
    """How a person gets another attempt: a key of prompts/_again.md."""
    reply_to: int = 0
    data: AttemptData = field(default_factory=AttemptData)
    quiet: Collection[AttemptState] = (AttemptState.CHARGED,)
    """The states that the team's channel is not told about."""

    def with_data(self, **changes: object) -> "Note":
        return replace(self, data=structs.replace(self.data, **changes))

    def say(self, task: Task, state: AttemptState, **values: Any) -> Comment:
        marker = self.marker.holding(structs.replace(self.data, state=state))
        template = "_branch.md" if state in ABOUT_THE_BRANCH else "_attempt.md"
        body = task.render(template, **{**marker.data, "again": self.again, **values})
        notice = "" if state in self.quiet else WORDING[state].notice
        if notice and values.get("is_draft"):
            notice = DRAFT_NOTICE
        return Comment(marker, self.number, body, reply_to=self.reply_to, notice=notice)

    def died(self, task: Task, charge: Post) -> Comment:
        """If a later run finds a note that still says `charged`, the attempt's run was killed."""
        charged = replace(self, data=charge.marker.read(type(self.data)))
        said = charged.say(task, AttemptState.DIED)
        whole = replace(said.marker, data=charge.marker.data | said.marker.data)
        return structs.replace(said, marker=whole)


def state_of(post: Post) -> AttemptState | None:
    """None if the post is no note about an attempt."""
    return post.marker.read(AttemptData).state
