"""The second model, which must pass a change if the operator has set CHECKER_MODEL."""

from typing import Any

from lib.config.models import CHECKER
from lib.editing.job import Result
from lib.editing.states import AttemptState
from lib.evidence.diff import FileDiff
from lib.evidence.dossier import Source
from lib.model.interface import READING
from lib.task.asking import ask_as_is
from lib.task.calls import Inquiry
from lib.task.task import Task


def objection_to(answer: dict[str, Any], files: list[FileDiff], task: Task) -> Result | None:
    """Ask the checker about the change.

    Return None if there is no checker, or if it says `pass` and raises no objection.
    """
    if CHECKER not in task.settings.model.names:
        return None
    dossier = task.dossier
    dossier.html_url = ""  # repo/ is now in no commit that a link could lead to
    patch = "\n".join(file.patch() for file in files)
    dossier.add("proposed.diff", patch, Source("the proposed change"))
    inquiry = Inquiry(CHECKER, "objections", list(READING), {})
    asked = ask_as_is(task, inquiry, lambda claim: (claim["problem"], dossier.check(claim)))
    said = [checked.answer for checked in asked.readable if checked.answer]
    if asked.accepted and all(a["verdict"] == "pass" and not a.get("objections") for a in said):
        return None
    if objections := next((a.verified for a in asked.readable if a.verified), []):
        return Result(AttemptState.OBJECTED, answer, objections=objections)
    return Result(
        AttemptState.UNCHECKED, answer, why=asked.failure or "it gave no reason that I could verify"
    )
