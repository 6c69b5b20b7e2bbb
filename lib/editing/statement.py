"""Say which of the repository's commands were run on a commit, and with what result."""

from msgspec import structs

from lib.editing.trial import Trial
from lib.effects.kinds import STATEMENT_END, STATEMENT_START, AmendPull, Comment
from lib.task.task import Task


def for_description(trial: Trial | None, task: Task) -> str:
    """The end of a new pull request's description. A later push replaces it."""
    if not trial:
        return ""
    return f"\n\n{STATEMENT_START}\n\n{_text(trial, task, in_description=True)}\n\n{STATEMENT_END}"


def with_statement(note: Comment, trial: Trial | None, task: Task) -> Comment:
    return structs.replace(note, body=f"{note.body}\n\n{_text(trial, task)}") if trial else note


def restated(number: int, trial: Trial, task: Task) -> AmendPull:
    """Our pull request is a draft while the commands fail."""
    draft = trial.is_red if trial.results else None
    return AmendPull(number, draft=draft, statement=_text(trial, task, in_description=True))


def _text(trial: Trial, task: Task, in_description: bool = False) -> str:
    return task.render("_tried.md", trial=trial, in_description=in_description)
