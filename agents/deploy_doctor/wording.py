"""The text of a diagnosis."""

from agents.deploy_doctor.reports import Repeat
from lib.ci.diagnosis import Diagnosis
from lib.github.runs import Run
from lib.task.task import Task


def report_text(
    diagnosis: Diagnosis,
    task: Task,
    run: Run | None = None,
    repeat: Repeat | None = None,
    ask: str = "",
) -> str:
    """`ask` is our name, if `@name rerun` would work."""
    values = {**vars(diagnosis), "run": run, "repeat": repeat, "notes": task.dossier.notes}
    return task.render("deploy-doctor.report.md", ask=ask, **values)
