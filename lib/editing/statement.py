"""Say which of the repository's commands were run on a commit, and with what result."""

from msgspec import structs

from lib.editing.trial import Trial
from lib.effects.kinds import STATEMENT_END, STATEMENT_START, AmendPull, Comment
from lib.github.records import Pull
from lib.task.task import Task

_FAILED = "\n- ❌ "
"""How a statement's line about a failed command starts."""


def for_description(trial: Trial | None, task: Task) -> str:
    """The end of a new pull request's description. A later push replaces it."""
    return f"\n\n{STATEMENT_START}\n\n{_text(trial, task)}\n\n{STATEMENT_END}" if trial else ""


def with_statement(note: Comment, trial: Trial | None, task: Task) -> Comment:
    return structs.replace(note, body=f"{note.body}\n\n{_text(trial, task)}") if trial else note


def restated(pull: Pull, trial: Trial, task: Task) -> AmendPull:
    """Our pull request is a draft while the commands fail. If it is one for any other reason, a
    person has made it so, and it stays one."""
    was_red = _FAILED in pull.body.rpartition(STATEMENT_START)[2] and STATEMENT_START in pull.body
    has_changed = bool(trial.results) and trial.is_red != was_red
    draft = trial.is_red if has_changed else None
    return AmendPull(pull.number, draft=draft, statement=_text(trial, task))


def _text(trial: Trial, task: Task) -> str:
    return task.render("_tried.md", trial=trial)
