"""From the facts of a failure to a verdict: by rule, by a verified answer, or `unclear`."""

from dataclasses import dataclass
from typing import Any

from agents.deploy_doctor.repeats import Repeat
from lib.ci.facts import JobFacts, transient_causes
from lib.evidence.quotes import Citation
from lib.github.records import Run
from lib.task.asking import ask
from lib.task.task import Task


@dataclass(frozen=True)
class Diagnosis:
    verdict: str
    jobs: list[JobFacts]
    evidence: list[Citation]
    by_rule: bool
    answer: dict[str, Any] | None = None
    no_answer: str = ""


def diagnose(jobs: list[JobFacts], task: Task) -> Diagnosis:
    if not any(job.log for job in jobs):
        return facts_only(jobs, "there is no log to read")
    causes = transient_causes(jobs)
    asked = ask(task, "evidence", task.dossier.check, transient=[cause.file for cause in causes])
    if not (accepted := asked.accepted) or not accepted.answer:
        return facts_only(jobs, asked.failure)
    verdict = "transient" if causes else accepted.answer["verdict"]
    evidence = list({(c.file, c.line): c for c in (*causes, *accepted.verified)}.values())
    return Diagnosis(verdict, jobs, evidence, bool(causes), accepted.answer)


def facts_only(jobs: list[JobFacts], why: str) -> Diagnosis:
    causes = transient_causes(jobs)
    return Diagnosis("transient" if causes else "unclear", jobs, causes, bool(causes), None, why)


def report(
    diagnosis: Diagnosis, task: Task, run: Run | None = None, repeat: Repeat | None = None
) -> str:
    values = {**vars(diagnosis), "run": run, "repeat": repeat, "notes": task.dossier.notes}
    return task.render("deploy-doctor.report.md", **values)
