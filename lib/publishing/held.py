"""The comment that says why a change has not been pushed yet."""

from lib.effects.kinds import Comment
from lib.github.auto_merge import SetToMerge
from lib.github.marker import Marker
from lib.repo.repo import Repo


def held_by_merge(pull: SetToMerge, attempt: Marker, reply_to: int, repo: Repo) -> Comment:
    """It goes on the pull request, where whoever can turn auto-merge off will see it."""
    body = _render(repo, pull=pull, error="")
    marker = Marker(attempt.agent, f"{attempt.subject}/held/{pull.number}")
    return Comment(marker, pull.number, body, is_report=False, reply_to=reply_to)


def held_by_error(error: str, outcome: Comment, repo: Repo) -> Comment:
    """It goes where the attempt's `outcome` would have gone."""
    marker = Marker(outcome.marker.agent, f"{outcome.marker.subject}/parked")
    body = _render(repo, error=error)
    return Comment(marker, outcome.number, body, is_report=False, reply_to=outcome.reply_to)


def _render(repo: Repo, **values: object) -> str:
    from lib.publishing.render import Renderer  # an idle tick does not need it

    return Renderer(repo.log.secrets, repo.settings.prompts_dir).report("_held.md", **values)
