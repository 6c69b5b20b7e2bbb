"""Ask a model, check the answer, and ask once more if it fails."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from lib.evidence.verify import Attempt, Consultation, verify
from lib.model.budget import NeverFits
from lib.model.interface import Question, Usage

if TYPE_CHECKING:
    from lib.harness.desk import Desk

T = TypeVar("T")


@dataclass(frozen=True)
class Task:
    """With the dossier, all that a replay needs. It is stored, so it is plain data."""

    role: str
    """Whose prompt, schema and model it takes."""
    claims: str
    """The answer's list whose items are checked."""
    tools: list[str]
    values: dict[str, Any]
    """They fill the prompt, so they must be our own words and never foreign text."""
    form: str = ""
    """The name of a prompt and schema to take in place of the role's."""
    seconds: int = 0
    """In place of MODEL_TIMEOUT."""

    @property
    def edits(self) -> bool:
        return "Edit" in self.tools


def consult(desk: "Desk", task: Task, check: Callable[[dict[str, Any]], T]) -> Consultation[T]:
    office, prompts, subject = desk.office, desk.prompts(), desk.subject
    form = task.form or task.role
    log, schema = office.log, prompts.schema(form)
    prompts.check()
    opening = prompts.plain(f"{form}.md", **task.values)
    if (desk.dossier.folder / "lessons.json").exists():
        opening += "\n" + prompts.plain("_lessons.md")
    attempts: list[Attempt[T]] = []
    most = 1 if task.edits else 2  # an edit is charged for one call, and leaves the copy changed
    while len(attempts) < most and (not attempts or attempts[-1].faults):
        retry = attempts and prompts.plain("_retry.md", faults=attempts[-1].faults_as_json())
        question = Question(
            agent=task.role,
            model=desk.settings.model.names[task.role],
            rules=prompts.read("_rules.md"),
            prompt=f"{opening}\n{retry}" if retry else opening,
            schema=schema,
            folder=desk.dossier.folder,
            tools=task.tools,
            timeout=task.seconds or desk.settings.model.timeout,
            idle=desk.settings.work.idle_grace if task.edits else 0,
            inputs=desk.dossier.main_files(),
            progress=lambda text: log.status(f"{office.agent} {subject}: {text}"),
            warn=lambda text: log.warn(f"{subject}: {text}"),
            follows_paid_work=bool(desk.usage.calls),
        )
        log.info(f"{subject}: asking {question.model}{' again' * len(attempts)}")
        try:
            reply = office.budget.ask(question, office.memory, desk.for_stranger, len(attempts))
        except NeverFits as limit:
            return Consultation(attempts, f"its answer failed our checks, and {limit}")
        finally:
            desk.usage += question.meter.usage
        if reply.gave_up:
            log.warn(f"{subject}: {reply.gave_up}")
            return Consultation(attempts, reply.gave_up)
        attempts.append(attempt := verify(reply.answer, schema, task.claims, check))
        desk.usage += Usage(
            rejected=int(bool(attempt.faults)),
            quotes=len(attempt.verified) + sum(bool(fault.claim) for fault in attempt.faults),
            verified=len(attempt.verified),
        )
        for fault in attempt.faults:
            log.info(f"{subject}: rejected {fault.where}: {fault.reason}")
    failed = f"{'its answer' if most == 1 else 'two answers'} failed our checks"
    return Consultation(attempts, failed if attempts[-1].faults else "")
