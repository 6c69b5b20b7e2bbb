"""From the facts of a failure to a verdict: by rule, by a verified answer, or `unclear`."""

from dataclasses import dataclass
from typing import Any

from lib.ci.facts import JobFacts, transient_causes
from lib.evidence.quotes import Citation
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

    @property
    def lost_runner(self) -> bool:
        """Whether any failed job's runner was lost or shut down, whichever rule matched."""
        return any(job.lost_runner for job in self.jobs)


def diagnose(
    jobs: list[JobFacts], task: Task, has_recurred: bool = False, **for_prompt: Any
) -> Diagnosis:
    """`has_recurred` says that this very failure came before, with no pass since. Then no rule can
    call it transient."""
    if not any(job.log for job in jobs):
        return facts_only(jobs, "there is no log to read", has_recurred)
    causes = [] if has_recurred else transient_causes(jobs)
    for_prompt |= {"transient": [cause.file for cause in causes], "has_recurred": has_recurred}
    for_prompt["hints"] = [
        f"logs/{job.log.number}.log:{line}" for job in jobs if job.log for line in job.log.hints
    ]
    asked = ask(task, "evidence", task.dossier.check, **for_prompt)
    if not (accepted := asked.accepted) or not accepted.answer:
        return facts_only(jobs, asked.failure, has_recurred)
    verdict = "transient" if causes else accepted.answer["verdict"]
    evidence = list({(c.file, c.line): c for c in (*causes, *accepted.verified)}.values())
    return Diagnosis(verdict, jobs, evidence, bool(causes), accepted.answer)


def facts_only(jobs: list[JobFacts], why: str, has_recurred: bool = False) -> Diagnosis:
    causes = [] if has_recurred else transient_causes(jobs)
    return Diagnosis("transient" if causes else "unclear", jobs, causes, bool(causes), None, why)
