"""Ask the model, check its answer, and ask once more if the check fails."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from lib.base.conversion import to_plain
from lib.base.usage import Usage
from lib.evidence.guidance import INDEX
from lib.evidence.packing import pack
from lib.evidence.verify import CheckedAnswer, Consultation, verify
from lib.memory.lesson_choice import choose, without_comments
from lib.model.budget import NeverFits
from lib.model.interface import READING, Question
from lib.task.calls import Inquiry, ModelCall
from lib.task.task import Task

T = TypeVar("T")
Check = Callable[[dict[str, Any]], T]
"""Verifies one claim of an answer and returns what it proves, or raises Rejected."""

_LEAST_ROOM = 400
_FAILED = {
    1: "the model's answer failed verification",
    2: "both of the model's answers failed verification",
}


def ask(
    task: Task, claims: str, check: Check[T], tools: Sequence[str] = READING, **values: Any
) -> Consultation[T]:
    """Ask with the agent's own prompt, and `check` each item of the answer's list `claims`."""
    return ask_with_lessons(task, Inquiry(task.role, claims, list(tools), values), check)


def ask_with_lessons(task: Task, inquiry: Inquiry, check: Check[T]) -> Consultation[T]:
    """Add the guidance and lessons that bear on the task, and keep the inputs for a replay."""
    task.add_guidance()
    memory, case = task.memory, None
    active, own = memory.lessons.active(), task.config.custom.get(task.name)
    if own and own.edits:  # it may have written comments before it was told to change code
        active = [*map(without_comments, active)]
    if lessons := choose(active, task.name, task.topics):
        task.dossier.add_view("lessons.json", json.dumps(lessons, indent=1, ensure_ascii=False))
    if memory.lasts and task.settings.keep_inputs:
        case = {"task": task.secrets.scrub_data(to_plain(inquiry)), "dossier": pack(task.dossier)}
    return ask_as_is(task, inquiry, check, case)


def room_for_inputs(task: Task) -> int:
    """Return how many UTF-8 bytes of `must_read` one call of this task's role can carry.

    It makes no call. The figure shrinks when a call finds the model's context smaller than we
    thought, so ask again before each call.
    """
    prompts, dossier = task.prompts(), task.open_dossier()
    names = (f"{task.role}.md", "_guidance.md", "_lessons.md", "_retry.md")
    inquiry = Inquiry(task.role, "", list(READING), {})
    question = _question(
        task, inquiry, "\n".join(map(prompts.read, names)), prompts.schema(task.role)
    )
    guidance = [INDEX] if dossier.has_guidance else []
    return max(_LEAST_ROOM, task.context.budget.room(replace(question, inputs=guidance)))


def ask_as_is(
    task: Task, inquiry: Inquiry, check: Check[T], case: dict[str, Any] | None = None
) -> Consultation[T]:
    """Ask about the dossier as it stands."""
    prompts, log, subject = task.prompts(), task.log, task.subject
    form = inquiry.form or inquiry.role
    schema = prompts.schema(form)
    prompts.check()
    opening = prompts.plain(f"{form}.md", **inquiry.values)
    if inquiry.addition:
        opening += "\n" + prompts.plain(inquiry.addition, **inquiry.values)
    if task.dossier.has_guidance:
        opening += "\n" + prompts.plain("_guidance.md")
    if (task.dossier.folder / "lessons.json").exists():
        opening += "\n" + prompts.plain("_lessons.md")
    answers: list[CheckedAnswer[T]] = []
    cut = ""

    def consultation(failure: str) -> Consultation[T]:
        is_read = bool(inquiry.must_read) and any(checked.answer for checked in answers)
        return Consultation(answers, failure, is_read and not cut, cut)

    # An edit gets no retry: its attempt is charged for one call, which has changed the copy.
    most = 1 if inquiry.edits else max(1, inquiry.most_calls)
    while len(answers) < most and (not answers or answers[-1].faults):
        retry = answers and prompts.plain("_retry.md", faults=answers[-1].faults_as_json())
        question = _question(task, inquiry, f"{opening}\n{retry}" if retry else opening, schema)
        used = sum(call.usage.calls for call in task.calls if call.inquiry.role == inquiry.role)
        try:
            reply = task.call_model(question, used, is_retry=bool(answers))
        except NeverFits as limit:
            return consultation(f"{_FAILED[1]}, and {limit}" if answers else str(limit))
        finally:
            task.calls.append(call := ModelCall(inquiry, question.meter.usage, case))
        if reply.gave_up:
            log.warn(f"{subject}: {reply.gave_up}")
            return consultation(reply.gave_up)
        answers.append(checked := verify(reply.answer, schema, inquiry.claims, check))
        call.answer = checked.answer
        if reply.cut and checked.answer:
            log.warn(f"{subject}: {(cut := reply.cut)}")
        call.usage += Usage(
            rejected=int(bool(checked.faults)),
            quotes=len(checked.verified) + sum(bool(fault.claim) for fault in checked.faults),
            verified=len(checked.verified),
        )
        for fault in checked.faults:
            log.info(f"{subject}: rejected {fault.where}: {fault.reason}")
    failed = _FAILED.get(most, "all of the model's answers failed verification")
    return consultation(failed if answers[-1].faults else "")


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
        inputs=[name for name in task.dossier.main_files() if name not in inquiry.must_read],
        must_read={
            name: (task.dossier.folder / name).read_bytes().decode(errors="replace")
            for name in inquiry.must_read
        },
        progress=lambda text: log.status(f"{task.context.agent} {task.subject}: {text}"),
        warn=lambda text: log.warn(f"{task.subject}: {text}"),
        follows_paid_work=bool(task.usage.calls),
    )
