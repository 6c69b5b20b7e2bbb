"""Ask a model, check the answer, and ask once more if it fails."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from lib.base.usage import Usage
from lib.evidence.verify import CheckedAnswer, Consultation, verify
from lib.model.budget import NeverFits
from lib.model.interface import Question

if TYPE_CHECKING:
    from lib.task.task import Task

T = TypeVar("T")


@dataclass(frozen=True)
class Inquiry:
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


def consult(
    task: "Task", inquiry: Inquiry, check: Callable[[dict[str, Any]], T]
) -> Consultation[T]:
    context, prompts, subject = task.context, task.prompts(), task.subject
    form = inquiry.form or inquiry.role
    log, schema = context.log, prompts.schema(form)
    prompts.check()
    opening = prompts.plain(f"{form}.md", **inquiry.values)
    if (task.dossier.folder / "lessons.json").exists():
        opening += "\n" + prompts.plain("_lessons.md")
    attempts: list[CheckedAnswer[T]] = []
    most = 1 if inquiry.edits else 2  # an edit is charged for one call, and leaves the copy changed
    while len(attempts) < most and (not attempts or attempts[-1].faults):
        retry = attempts and prompts.plain("_retry.md", faults=attempts[-1].faults_as_json())
        question = Question(
            agent=inquiry.role,
            model=task.settings.model.names[inquiry.role],
            rules=prompts.read("_rules.md"),
            prompt=f"{opening}\n{retry}" if retry else opening,
            schema=schema,
            folder=task.dossier.folder,
            tools=inquiry.tools,
            timeout=inquiry.seconds or task.settings.model.timeout,
            idle=task.settings.work.idle_grace if inquiry.edits else 0,
            inputs=task.dossier.main_files(),
            progress=lambda text: log.status(f"{context.agent} {subject}: {text}"),
            warn=lambda text: log.warn(f"{subject}: {text}"),
            follows_paid_work=bool(task.usage.calls),
        )
        log.info(f"{subject}: asking {question.model}{' again' * len(attempts)}")
        try:
            reply = context.budget.ask(question, context.memory, task.for_stranger, len(attempts))
        except NeverFits as limit:
            return Consultation(attempts, f"its answer failed our checks, and {limit}")
        finally:
            task.usage += question.meter.usage
        if reply.gave_up:
            log.warn(f"{subject}: {reply.gave_up}")
            return Consultation(attempts, reply.gave_up)
        attempts.append(attempt := verify(reply.answer, schema, inquiry.claims, check))
        task.usage += Usage(
            rejected=int(bool(attempt.faults)),
            quotes=len(attempt.verified) + sum(bool(fault.claim) for fault in attempt.faults),
            verified=len(attempt.verified),
        )
        for fault in attempt.faults:
            log.info(f"{subject}: rejected {fault.where}: {fault.reason}")
    failed = f"{'its answer' if most == 1 else 'two answers'} failed our checks"
    return Consultation(attempts, failed if attempts[-1].faults else "")
