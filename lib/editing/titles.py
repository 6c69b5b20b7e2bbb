"""Repair a failed check on the title of our pull request with a new title, and no commit."""

import re

from lib.base.text import decoded
from lib.editing.engine import Result
from lib.editing.states import AttemptState
from lib.effects.sealing import commit_title
from lib.task.task import Task

_WHAT_FAILED = ("runs.md", "excerpts/*", "checks/*")
_ABOUT_A_TITLE = re.compile(
    r"(?<![a-z])(title|t[ií]tulo|semantic|conventional|commitlint)(?![a-z=])", re.IGNORECASE
)


def may_be_about_the_title(task: Task) -> bool:
    """Whether the runs and checks in the dossier speak of a title."""
    files = (file for pattern in _WHAT_FAILED for file in task.dossier.folder.glob(pattern))
    return any(_ABOUT_A_TITLE.search(decoded(file.read_bytes())) for file in files)


def new_title(old: str, result: Result, task: Task) -> str:
    """The title that the model asks for by changing no file, or "". Every answer has a title, so
    one counts only if a check can have objected to the old one."""
    if not old or result.state is not AttemptState.UNCHANGED or not may_be_about_the_title(task):
        return ""
    title = commit_title(result.answer["title"], task.secrets)
    return "" if title == old else title
