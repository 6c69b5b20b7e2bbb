"""Give our pull request a new title, when a check or a person has objected to the old one."""

import re

from lib.base.text import decoded
from lib.editing.job import Result
from lib.editing.states import AttemptState
from lib.effects.sealing import commit_title
from lib.task.task import Task

_WHAT_FAILED = ("runs.md", "excerpts/*", "checks/*")
_ABOUT_A_TITLE = re.compile(
    r"(?<![a-z<./-])(title|t[ií]tulo|semantic|conventional|commitlint)(?![a-z=])|pr.title",
    re.IGNORECASE,
)


def new_title(old: str, result: Result, task: Task) -> str:
    """The title that the model asks for in the place of `old`, or "".

    Every answer has a `title`, for its commit. That stands in for `pull_title` only if there is no
    commit, and a failed check speaks of a title.
    """
    if not old or result.state not in (AttemptState.PUSHED, AttemptState.UNCHANGED):
        return ""
    wanted = result.answer.get("pull_title", "")
    if not wanted and result.state is AttemptState.UNCHANGED and _a_check_speaks_of_it(task):
        wanted = result.answer["title"]
    title = commit_title(wanted, task.secrets)
    return "" if title == old else title


def _a_check_speaks_of_it(task: Task) -> bool:
    files = (file for pattern in _WHAT_FAILED for file in task.dossier.folder.glob(pattern))
    return any(_ABOUT_A_TITLE.search(decoded(file.read_bytes())) for file in files)
