"""Ask the model, check its answer, and ask once more if the check fails."""

import json
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from lib.base.conversion import to_plain
from lib.base.usage import Usage
from lib.evidence.packing import pack
from lib.evidence.verify import CheckedAnswer, Consultation, verify
from lib.memory.lesson_choice import choose
from lib.model.budget import NeverFits
from lib.model.interface import READING, Question
from lib.task.calls import Inquiry, ModelCall
from lib.task.task import Task

T = TypeVar("T")
Check = Callable[[dict[str, Any]], T]
"""Verifies one claim of an answer and returns what it proves, or raises Rejected."""


def ask(
    task: Task, claims: str, check: Check[T], tools: Sequence[str] = READING, **values: Any
) -> Consultation[T]:
    """Ask with the agent's own prompt, and `check` each item of the answer's list `claims`."""
    return ask_with_lessons(task, Inquiry(task.role, claims, list(tools), values), check)


def ask_with_lessons(task: Task, inquiry: Inquiry, check: Check[T]) -> Consultation[T]:
    """Add the guidance and lessons that bear on the task, and keep the inputs for a replay."""
    task.add_guidance()
    memory, case = task.memory, None
    if lessons := choose(memory.lessons.active(), task.role, task.topics):
        task.dossier.add_view("lessons.json", json.dumps(lessons, indent=1, ensure_ascii=False))
    if memory.lasts and task.settings.keep_inputs:
        case = {"task": task.secrets.scrub_data(to_plain(inquiry)), "dossier": pack(task.dossier)}
    return ask_as_is(task, inquiry, check, case)


def ask_as_is(
    task: Task, inquiry: Inquiry, check: Check[T], case: dict[str, Any] | None = None
) -> Consultation[T]:
    """Ask about the dossier as it stands."""
    prompts, log, subject = task.prompts(), task.log, task.subject
    form = inquiry.form or inquiry.role
    schema = prompts.schema(form)
    prompts.check()
    opening = prompts.plain(f"{form}.md", **inquiry.values)
    if task.dossier.has_guidance:
        opening += "\n" + prompts.plain("_guidance.md")
    if (task.dossier.folder / "lessons.json").exists():
        opening += "\n" + prompts.plain("_lessons.md")
    answers: list[CheckedAnswer[T]] = []
    # An edit gets no retry: its attempt is charged for one call, which has changed the copy.
    most = 1 if inquiry.edits else 2
    while len(answers) < most and (not answers or answers[-1].faults):
        retry = answers and prompts.plain("_retry.md", faults=answers[-1].faults_as_json())
        question = _question(task, inquiry, f"{opening}\n{retry}" if retry else opening, schema)
        log.info(f"{subject}: asking {question.model}{' again' if answers else ''}")
        try:
            reply = task.context.budget.ask(question, task.memory, task.for_stranger, len(answers))
        except NeverFits as limit:
            return Consultation(answers, f"its answer failed our checks, and {limit}")
        finally:
            task.calls.append(call := ModelCall(inquiry, question.meter.usage, case))
        if reply.gave_up:
            log.warn(f"{subject}: {reply.gave_up}")
            return Consultation(answers, reply.gave_up)
        answers.append(checked := verify(reply.answer, schema, inquiry.claims, check))
        call.answer = checked.answer
        call.usage += Usage(
            rejected=int(bool(checked.faults)),
            quotes=len(checked.verified) + sum(bool(fault.claim) for fault in checked.faults),
            verified=len(checked.verified),
        )
        for fault in checked.faults:
            log.info(f"{subject}: rejected {fault.where}: {fault.reason}")
    failed = f"{'its answer' if most == 1 else 'two answers'} failed our checks"
    return Consultation(answers, failed if answers[-1].faults else "")


def _question(task: Task, inquiry: Inquiry, prompt: str, schema: dict[str, Any]) -> Question:
    settings, log = task.settings, task.log
    return Question(
        agent=inquiry.role,
        model=settings.model.names[inquiry.role],
        model_variable=settings.model.variables[inquiry.role],
        rules=task.prompts().read("_rules.md"),
        prompt=prompt,
        schema=schema,
        folder=task.dossier.folder,
        tools=inquiry.tools,
        timeout=inquiry.seconds or settings.model.timeout,
        idle=settings.work.idle_grace if inquiry.edits else 0,
        inputs=task.dossier.main_files(),
        progress=lambda text: log.status(f"{task.context.agent} {task.subject}: {text}"),
        warn=lambda text: log.warn(f"{task.subject}: {text}"),
        follows_paid_work=bool(task.usage.calls),
    )
