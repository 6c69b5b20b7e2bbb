"""Make a commit of the model's edit and of what `lock` and `format` add, checking each in turn."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from lib.base.clock import now
from lib.editing.checks import PROTECTED, check_diff, check_paths, check_size
from lib.editing.commands import FORMAT, LOCK, SETUP, TEST, CommandsRun
from lib.editing.copy import Refusal, WorkingCopy
from lib.editing.credentials import around_credentials, check_credentials
from lib.editing.files import file_edits
from lib.editing.job import EditJob, Result
from lib.editing.merging import check_edits, check_resolved
from lib.editing.patch import patch_of
from lib.editing.states import AttemptState
from lib.editing.tree_checks import check_lfs, check_names
from lib.editing.trial import Trial, Trials
from lib.editing.unchecked import UncheckedEdit, kept_meanwhile, take_up
from lib.effects.sealing import commit_title
from lib.evidence.diff import FileDiff, file_diffs
from lib.git.commit import Commit
from lib.git.writing import Draft, FileEdit, build
from lib.isolation.interface import NoIsolation
from lib.repo.repo import Repo
from lib.task.task import Task

_BY_A_COMMAND = "after `changes.lock` or `changes.format` ran, "


@dataclass(frozen=True)
class Change:
    """A commit that has passed our checks."""

    answer: dict[str, Any]
    draft: Draft
    commit: Commit
    files: list[FileDiff]
    """Its diff, without renewed lock files."""
    by_the_model: Draft
    """The same, without what the commands have changed."""
    trial: Trial | None = None


class Maker:
    def __init__(
        self, job: EditJob, copy: WorkingCopy, trials: Trials | None, repo: Repo, task: Task
    ) -> None:
        self._job, self.copy, self._repo, self._task = job, copy, repo, task
        self.trials = trials
        self.touched: set[str] = set()
        """The files that the model has changed in any round."""
        self.kept = take_up(job.start, task)
        """The edit that an earlier run has left, which is now in the copy."""

    def make(
        self, answer: dict[str, Any], rounds: int, after: Change | None = None
    ) -> Change | Result:
        """`rounds` is how often a failure has gone back to the model. `after` is the change of the
        round before, which this one must differ from."""
        edits, refusals = self.copy.edits(answer.get("delete", ()))
        edits = around_credentials(edits, self._job.start, self._task.secrets)
        self.touched.update(each.path for each in edits)
        self._task.topics.update(self.touched)
        if after and edits == after.by_the_model.files and not refusals:
            return Result(AttemptState.UNCHANGED, answer)
        why = "only `changes.lock` may change a lock file"
        refusals += (Refusal(why, each.path) for each in edits if self._is_lock_file(each.path))
        if merge := self._job.merge:
            refusals += check_edits(merge, edits)
            answer = answer | {"title": merge.title}
        answer = answer | {
            "title": commit_title(answer["title"], self._task.secrets),
            "delete": [each.path for each in edits if not each.mode],  # those of every round
        }
        change = self._checked(answer, edits, refusals)
        # With no edit at all, renewing a lock file or formatting may be the whole task.
        is_for_a_title = bool(answer.get("pull_title"))
        may_add = (
            not is_for_a_title and self.trials and {LOCK, FORMAT} & {*self.trials.commands.lines}
        )
        if isinstance(change, Change) and self.trials and (edits or may_add or merge):
            kept = self.kept or UncheckedEdit(answer, change.draft, 0)
            kept = replace(kept, answer=answer, draft=change.draft, rounds=rounds)
            with kept_meanwhile(kept, self._job.start, self._task):
                change = self._tried(change, self.trials, rounds)
        if isinstance(change, Change) and not self._differs(change):
            return Result(AttemptState.UNCHANGED, answer)
        return change

    def _differs(self, change: Change) -> bool:
        job = self._job
        return bool(job.merge or (change.draft.files and change.commit.changed_since(job.without)))

    def _is_lock_file(self, path: str) -> bool:
        return self.trials is not None and self.trials.commands.is_lock_file(path)

    def _checked(
        self, answer: dict[str, Any], edits: list[FileEdit], refusals: list[Refusal]
    ) -> Change | Result:
        """A fix that is refused only for a protected path is still built, for its patch."""
        job, paths = self._job, [each.path for each in edits]
        refusals = [
            *refusals,
            *check_paths(edits, job.limits, self._repo.rules, self._locks(paths)),
        ]
        if refusals and (job.kind != "fix" or any(each.reason != PROTECTED for each in refusals)):
            return Result(AttemptState.REFUSED, answer, refusals)
        draft = self._draft(answer["title"], edits)
        commit, before = build(draft, job.start), job.fork or job.start
        files = list(file_diffs(before, commit, in_full=True)) if edits or job.merge else []
        faults = self._faults(commit, files, edits)
        if refusals:
            patch = patch_of(job.start, commit, paths, bool(faults), self._task.secrets)
            return Result(AttemptState.REFUSED, answer, refusals + faults, patch=patch)
        if faults:
            return Result(AttemptState.REFUSED, answer, faults)
        return Change(answer, draft, commit, self._without_lock_files(files, paths), draft)

    def _draft(self, title: str, edits: list[FileEdit]) -> Draft:
        job, message = self._job, self._repo.commit_message(title)
        committer, time = self._repo.committer(), int(now().timestamp())
        if job.merge:
            return job.merge.draft(committer, time, message, edits)
        parents = list(dict.fromkeys(filter(None, (job.tip, job.start.sha))))
        return Draft(job.start.sha, parents, committer, time, message, edits)

    def _faults(
        self, commit: Commit, files: list[FileDiff], edits: list[FileEdit]
    ) -> list[Refusal]:
        job, locks = self._job, self._locks([file.path for file in files])
        faults = [
            *check_diff(files, commit, job.limits, self._repo.rules, {*locks, *job.shared}),
            *check_credentials(files, edits, commit, self._task.secrets),
            *check_names(files, commit),
            *check_lfs(files, job.start, commit),
            *(check_resolved(job.merge, commit) if job.merge else ()),
        ]
        # Above, a file that others have changed too counts for nothing. Our edit of it must count.
        if any(each.path in job.shared for each in edits):
            own = file_diffs(job.start, commit, in_full=True)
            faults += [each for each in check_size(own, job.limits, locks) if each not in faults]
        return faults

    def _without_lock_files(self, files: list[FileDiff], edited: list[str]) -> list[FileDiff]:
        """Leave out those that `lock` has renewed, and those that only others have changed."""
        theirs = {*filter(self._repo.rules.paths("lock-files.txt"), self._job.shared)} - {*edited}
        return [f for f in files if f.path not in theirs and not self._is_lock_file(f.path)]

    def _locks(self, paths: Collection[str]) -> set[str]:
        return set(filter(self._is_lock_file, paths))

    def _tried(self, change: Change, trials: Trials, rounds: int) -> Change | Result:
        try:
            run = trials.commands.run(change.commit)
            whole = self._with_what_they_changed(change, run)
            if not isinstance(whole, Change) or not self._differs(whole):
                return whole
            # What we say was tested must be the commit that we push.
            if run.has_left_out or _has_lost_crlf(run.changed, whole.commit):
                again = trials.commands.run(whole.commit, names=(SETUP, TEST))
                run.ran = {name: ran for name, ran in run.ran.items() if name != TEST} | again.ran
            return replace(whole, trial=trials.judge(run, whole.commit, rounds))
        except NoIsolation as reason:
            have_begun = trials.commands.have_begun
            what = "the commands were cut off" if have_begun else "no command was run"
            self._task.log.warn(f"{self._task.subject}: {what}: {reason}")
            return replace(change, trial=Trial(was_cut_off=have_begun))

    def _with_what_they_changed(self, change: Change, run: CommandsRun) -> Change | Result:
        whole = self._with_files(change, run.changed, run.unreadable)
        if isinstance(whole, Change) or not any(each.is_for_size for each in whole.refusals):
            return whole
        # The code was not formatted before, and it is not this change's job to format all of it.
        edited = {each.path for each in change.draft.files}
        own = {p: new for p, new in run.changed.items() if p in edited or self._is_lock_file(p)}
        run.has_left_out = True
        return self._with_files(change, own, [])

    def _with_files(
        self, change: Change, files: Mapping[str, bytes | None], unreadable: Collection[str]
    ) -> Change | Result:
        if not files and not unreadable:
            return change
        start, earlier = self._job.start, change.draft.files
        contents = {each.path: change.commit.read(each.path) for each in earlier} | {**files}
        edits, refused = file_edits(start, contents, earlier, exact=True)
        refusals = [Refusal("it is a link, no plain file, or too large", p) for p in unreadable]
        refusals += (Refusal(refused[path], path) for path in sorted(refused))
        edits = around_credentials(edits, start, self._task.secrets)
        whole = self._checked(change.answer, edits, refusals)
        if isinstance(whole, Change):
            return replace(whole, by_the_model=change.by_the_model)
        said = [replace(each, reason=_BY_A_COMMAND + each.reason) for each in whole.refusals]
        return replace(whole, refusals=said, patch=None, is_for_a_command=True)


def _has_lost_crlf(files: Mapping[str, bytes | None], commit: Commit) -> bool:
    """.gitattributes can have us store LF where a command wrote CRLF."""
    return any(new and b"\r\n" in new and commit.read(path) != new for path, new in files.items())
