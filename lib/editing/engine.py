"""Turn a task into a checked commit, or say why there is none. Nothing is pushed here."""

from dataclasses import dataclass, field
from typing import Any

from lib.base.clock import now
from lib.base.errors import Failure, Wait
from lib.config.models import CHECKER
from lib.editing.checks import PROTECTED, Limits, check_diff, check_paths
from lib.editing.copy import Refusal, WorkingCopy
from lib.editing.patch import Patch, patch_of
from lib.editing.states import AttemptState
from lib.editing.unchecked import UncheckedEdit, keep, take_up
from lib.effects.sealing import commit_title
from lib.evidence.diff import FileDiff, file_diffs
from lib.evidence.dossier import Source
from lib.evidence.quotes import Citation
from lib.git.commit import Commit
from lib.git.writing import Draft, build
from lib.model.interface import EDITING, READING, ModelFailure
from lib.repo.repo import Repo
from lib.task.asking import ask_as_is, ask_with_lessons
from lib.task.calls import Inquiry
from lib.task.task import Task

_MOST_FAILED_CHECKS = 3


@dataclass(frozen=True)
class EditJob:
    kind: str
    """Which part of the prompt applies: `issue`, `fix`, `change` or `mirror`."""
    start: Commit
    """The commit in the dossier's `repo/`."""
    limits: Limits
    branch: str
    tip: str = ""
    """The commit that the branch points to. It is empty if the branch is new."""
    fork: Commit | None = None
    """The branch's merge base. If it is given, the limits hold for the whole branch."""
    seconds: int = 0


@dataclass(frozen=True)
class Result:
    state: AttemptState
    answer: dict[str, Any] = field(default_factory=dict)
    refusals: list[Refusal] = field(default_factory=list)
    objections: list[tuple[str, Citation]] = field(default_factory=list)
    why: str = ""
    draft: Draft | None = None
    sha: str = ""
    patch: Patch | None = None
    """For a fix that was refused for a protected path."""


def edit(job: EditJob, copy: WorkingCopy, repo: Repo, task: Task) -> Result:
    if kept := take_up(job.start, task):
        return _check(kept.answer, kept.failed_checks, job, copy, repo, task)
    values = {"kind": job.kind, "languages": repo.settings.work.languages}
    inquiry = Inquiry(
        task.role, "", list(EDITING), values | _limits_for_prompt(job), "edit", job.seconds
    )
    try:
        asked = ask_with_lessons(task, inquiry, task.dossier.check)
    except ModelFailure as error:
        if not task.usage.calls:  # it cost nothing, so the caller gives the attempt back
            raise
        # The service's words can name an account or a budget, so they go to the log alone.
        task.trouble = error
        return Result(AttemptState.INTERRUPTED)
    if not asked.accepted or not (answer := asked.accepted.answer):
        return Result(AttemptState.FAILED, why=asked.failure)
    if answer["status"] == "blocked":
        return Result(AttemptState.ASKED, answer)
    return _check(answer, 0, job, copy, repo, task)


def _check(
    answer: dict[str, Any],
    failed_checks: int,
    job: EditJob,
    copy: WorkingCopy,
    repo: Repo,
    task: Task,
) -> Result:
    """Make a commit of the edited copy, if it passes our checks and the checker's."""
    edits, refusals = copy.edits(answer.get("delete", ()))
    task.topics.update(each.path for each in edits)
    refusals += check_paths(edits, job.limits, repo.rules)
    if refusals and (job.kind != "fix" or any(each.reason != PROTECTED for each in refusals)):
        return Result(AttemptState.REFUSED, answer, refusals)
    if not edits:
        return Result(AttemptState.UNCHANGED, answer)

    parents = list(dict.fromkeys(filter(None, (job.tip, job.start.sha))))
    answer = answer | {"title": commit_title(answer["title"], task.secrets)}
    message = answer["title"]
    draft = Draft(job.start.sha, parents, repo.committer(), int(now().timestamp()), message, edits)
    commit = build(draft, job.start)
    files = list(file_diffs(job.fork or job.start, commit, in_full=True))
    faults = list(check_diff(files, commit, job.limits, repo.rules, task.secrets))
    if refusals:
        paths = [each.path for each in edits]
        patch = patch_of(job.start, commit, paths, bool(faults), task.secrets)
        return Result(AttemptState.REFUSED, answer, refusals + faults, patch=patch)
    if not files:
        return Result(AttemptState.UNCHANGED, answer)
    if faults:
        return Result(AttemptState.REFUSED, answer, faults)
    calls = task.usage.calls
    try:
        objection = _objection(answer, files, task)
    except (Failure, Wait) as error:
        failed_checks += task.usage.calls > calls
        if task.memory.lasts and failed_checks < _MOST_FAILED_CHECKS:
            keep(UncheckedEdit(answer, draft, failed_checks), job.start, task)
            task.has_kept_its_edit = True
            raise
        # If we gave the attempt back now, every run would pay for the edit or the checker again.
        task.trouble = error if isinstance(error, Failure) else None
        return Result(
            AttemptState.UNCHECKED, answer, why="it could not be asked; the run's log says why"
        )
    return objection or Result(AttemptState.PUSHED, answer, draft=draft, sha=commit.sha)


def _limits_for_prompt(job: EditJob) -> dict[str, Any]:
    """Return the limits for the prompt.

    A model that knows them wastes fewer attempts, but our code enforces them either way.
    """
    return {"files": job.limits.files, "lines": job.limits.lines, "strict": job.limits.strict}


def _objection(answer: dict[str, Any], files: list[FileDiff], task: Task) -> Result | None:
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
