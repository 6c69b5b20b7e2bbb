"""Turn a task into a checked and tried commit, or say why there is none. Nothing is pushed here."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from lib.base.errors import Failure, Wait
from lib.editing.change import Change, Maker
from lib.editing.checker import objection_to
from lib.editing.commands import LOCK
from lib.editing.copy import WorkingCopy
from lib.editing.job import EditJob, Result
from lib.editing.states import WORDING, AttemptState
from lib.editing.trial import Trial, Trials
from lib.editing.unchecked import UncheckedEdit, keep, restore
from lib.effects.kinds import Guard
from lib.model.interface import EDITING, ModelFailure
from lib.publishing.proposals import BRANCH_MOVED, Withdrawn, check_guard
from lib.repo.repo import Repo
from lib.task.asking import ask_with_lessons
from lib.task.calls import Inquiry
from lib.task.task import Task

MOST_ROUNDS = 3
_MOST_FAILED_CHECKS = 3


def edit(job: EditJob, guard: Guard, copy: WorkingCopy, repo: Repo, task: Task) -> Result:
    trials = Trials.if_any(job.baseline or job.without, job.limits.only is None, task)
    maker = Maker(job, copy, trials, repo, task)
    kept = maker.kept
    answer = kept.answer if kept else _answer_by_code(job) or _ask(job, maker, task)
    rounds = kept.rounds if kept else 0
    change = answer if isinstance(answer, Result) else maker.make(answer, rounds)
    while isinstance(change, Change) and (trial := change.trial) and _deserves_a_round(trial):
        if why := _why_no_round(job, guard, repo):
            change = replace(change, trial=replace(trial, why_no_more=why))
        else:
            change = _next_round(change, trial, job, maker, task)
    if isinstance(change, Result):
        return change
    if job.merge and job.merge.lock_files and not (change.trial and change.trial.has_passed(LOCK)):
        # The merge has the base's lock file, which lacks what the branch had added to it.
        why = "`changes.lock` did not renew the lock file, and the run's log says why"
        return Result(AttemptState.CONFLICT, change.answer, why=why)
    return _past_the_checker(change, kept.failed_checks if kept else 0, job, task)


def _answer_by_code(job: EditJob) -> dict[str, Any] | None:
    """If only lock files conflict, there is no file that the model may edit."""
    if not job.merge or job.merge.for_the_model:
        return None
    summary = "Only lock files conflicted. I took those of the base, and had them renewed."
    return {"status": "done", "title": job.merge.title, "summary": summary}


def _ask(job: EditJob, maker: Maker, task: Task, is_again: bool = False) -> dict[str, Any] | Result:
    """Return the answer of a model that says it is done, or else how the attempt ends."""
    trials = maker.trials
    # A model that knows the limits wastes fewer attempts, but our code enforces them either way.
    values = {
        "kind": job.kind,
        "languages": task.settings.work.languages,
        "files": job.limits.files,
        "lines": job.limits.lines,
        "strict": job.limits.strict,
        "commands": list(trials.commands.lines) if trials else [],
        "is_again": is_again,
    }
    addition = "_commands.md" if trials else ""
    inquiry = Inquiry(task.role, "", list(EDITING), values, "edit", job.seconds, addition=addition)
    try:
        with maker.copy.with_short_notebooks():
            asked = ask_with_lessons(task, inquiry, task.dossier.check)
    except ModelFailure as error:
        if not task.usage.calls:  # it cost nothing, so the caller gives the attempt back
            raise
        # The service's words can name an account or a budget, so they go to the log alone.
        task.trouble = error
        return Result(AttemptState.INTERRUPTED)
    if not asked.accepted or not (answer := asked.accepted.answer):
        return Result(AttemptState.FAILED, why=asked.failure)
    return Result(AttemptState.ASKED, answer) if answer["status"] == "blocked" else answer


def _deserves_a_round(trial: Trial) -> bool:
    return trial.is_to_blame and trial.rounds < MOST_ROUNDS and not trial.why_no_more


def _why_no_round(job: EditJob, guard: Guard, repo: Repo) -> str:
    """Commands take minutes, and no round is worth paying for once the push would be withdrawn."""
    if _answer_by_code(job):
        return "a merge may change only the files that conflict"
    with suppress(Failure, Wait):  # the edit is paid for, and the push looks again
        try:
            check_guard(guard, repo)
        except Withdrawn as reason:
            return str(reason)
        if job.tip and repo.remote.heads(job.branch).get(job.branch) != job.tip:
            return BRANCH_MOVED
    return ""


def _next_round(
    change: Change, trial: Trial, job: EditJob, maker: Maker, task: Task
) -> Change | Result:
    """Show the model what failed. If no better change comes of it, the one that we have stands."""
    task.log.info(f"{task.subject}: {trial.complaint}, so the model is asked again")
    task.dossier.add("tried.md", task.describe("_tried.for-model.md", trial=trial))
    try:
        task.admit_edit()
        answer = _ask(replace(job, seconds=0), maker, task, is_again=True)
    except (Wait, ModelFailure) as reason:
        why = str(reason) if isinstance(reason, Wait) else "the model could not be asked"
        return replace(change, trial=replace(trial, why_no_more=why))
    trial = replace(trial, rounds=trial.rounds + 1)
    later = answer if isinstance(answer, Result) else maker.make(answer, trial.rounds, after=change)
    if isinstance(later, Change) or later.state is AttemptState.ASKED:
        return later
    restore(change.by_the_model, maker.touched, job.start, task)
    return replace(change, trial=replace(trial, why_no_more=_why_it_came_to_nothing(later)))


def _why_it_came_to_nothing(result: Result) -> str:
    if result.refusals:
        return f"the model's next edit was refused, because {result.refusals[0].reason}"
    if result.state is AttemptState.UNCHANGED:
        return WORDING[result.state].status
    return result.why or "the call to the model failed"


def _past_the_checker(change: Change, failed_checks: int, job: EditJob, task: Task) -> Result:
    calls, answer = task.usage.calls, change.answer
    try:
        objection = objection_to(answer, change.files, task)
    except (Failure, Wait) as error:
        failed_checks += task.usage.calls > calls
        if task.memory.lasts and failed_checks < _MOST_FAILED_CHECKS:
            rounds = change.trial.rounds if change.trial else 0
            keep(UncheckedEdit(answer, change.by_the_model, failed_checks, rounds), job.start, task)
            task.has_kept_its_edit = True
            raise
        # If we gave the attempt back now, every run would pay for the edit or the checker again.
        task.trouble = error if isinstance(error, Failure) else None
        return Result(
            AttemptState.UNCHECKED, answer, why="it could not be asked; the run's log says why"
        )
    return objection or Result(
        AttemptState.PUSHED, answer, draft=change.draft, sha=change.commit.sha, trial=change.trial
    )
