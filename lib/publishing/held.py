"""The comment that says why a change has not been pushed yet."""

from lib.effects.kinds import Comment
from lib.github.auto_merge import SetToMerge
from lib.github.marker import Marker
from lib.publishing.render import Renderer


def held_by_merge(pull: SetToMerge, attempt: Marker, reply_to: int, renderer: Renderer) -> Comment:
    """It goes on the pull request, where whoever can turn auto-merge off will see it."""
    body = renderer.report("_held.md", pull=pull, error="")
    marker = Marker(attempt.agent, attempt.subject / "held" / pull.number)
    return Comment(marker, pull.number, body, is_report=False, reply_to=reply_to)


def held_by_error(error: str, outcome: Comment, renderer: Renderer) -> Comment:
    """It goes where the attempt's `outcome` would have gone."""
    marker = Marker(outcome.marker.agent, outcome.marker.subject / "parked")
    body = renderer.report("_held.md", error=error)
    return Comment(marker, outcome.number, body, is_report=False, reply_to=outcome.reply_to)
