"""Turn the next step of a labelled issue into effects."""

from collections.abc import Sequence
from dataclasses import dataclass

from agents.issue_worker.labels import worker_labels
from agents.issue_worker.markers import RoundData
from agents.issue_worker.progress import Progress, limits_of
from lib.base.clock import stamp
from lib.base.errors import Wait
from lib.base.subject import Kind, Subject
from lib.config.policy import Policy
from lib.editing.attempt import add_attempts, add_posts, attempt
from lib.editing.job import EditJob
from lib.editing.notes import Note
from lib.editing.opening import Target
from lib.editing.states import AttemptState
from lib.effects.kinds import Effect, Guard, Relabel
from lib.github.marker import Marker
from lib.github.records import Issue
from lib.pulls.following import Following, waits_for_a_commit
from lib.pulls.repairs import (
    QUIET_STATES,
    about_the_head,
    charge_of_repair,
    facts_of,
    merge_step,
    next_note_name,
    outcome_of,
    repair_job,
    target_of,
)
from lib.pulls.rewrites import closing, say_rewritten, why_closed
from lib.pulls.steps import STRICT_RETRIES, gets_a_successor, is_ending, most_attempts
from lib.repo.repo import Repo
from lib.task.task import Task

NEEDS_NOBODY = (AttemptState.MERGED, AttemptState.THEIRS)


@dataclass(frozen=True)
class StepExecutor:
    issue: Issue
    progress: Progress
    agent: str
    policy: Policy
    repo: Repo
    task: Task
    can_block: bool
    """Whether the blocked label exists or may be created. Read this before the model runs: if the
    request failed afterwards, we would lose a paid edit."""

    def say(self, state: AttemptState) -> list[Effect]:
        self.task.admit(needs_model=False)
        following, notes, policy = self.progress.following, self.progress.notes, self.policy
        values = facts_of(state, following, notes) | {"most": policy.attempts}
        said = self._next_note().say(self.task, state, **values)
        # A new round can begin with a note, if it takes over a pull request that needs no repair.
        our_labels = {policy.go, policy.working, policy.blocked}.intersection(self.issue.labels)
        is_taken = our_labels == {policy.working}
        if not is_ending(state, policy) and (state is AttemptState.RESUMED or not is_taken):
            # The labels come first: without them we would not return.
            return [*self._taking(), said]
        return [said, *self.labels_after(state)]

    def merge(self) -> list[Effect]:
        following = self.progress.following
        assert following
        guard = self._guard(following.pull.number)
        effects = merge_step(following, guard, self._next_note(), self.repo, self.task)
        is_taken = self.policy.working in self.issue.labels  # a new round can begin with a merge
        return effects if is_taken else [*self._taking(), *effects]

    def close(self) -> list[Effect]:
        assert self.progress.following
        pull, task = self.progress.following.pull, self.task
        goes_on = gets_a_successor(self.progress.state, self.policy)
        on_pull, note = why_closed(pull, goes_on, task), self._note(f"rewritten/{pull.number}")
        on_issue = [say_rewritten(note, pull, True, task)] if goes_on else []
        return [on_pull, *on_issue, closing(pull)]

    def attempt(self) -> list[Effect]:
        progress, policy, repo, task = self.progress, self.policy, self.repo, self.task
        task.admit_edit(policy.timeout)
        assert progress.text
        task.open_dossier().add("task.md", f"{progress.text.title}\n\n{progress.text.body}")
        add_posts(task, "replies.md", progress.replies)
        add_attempts(task, progress.notes)
        job, target = self._repair(progress.following) if progress.following else self._first()

        charge = self._charge()
        outcome = outcome_of(charge)
        task.take_role(self.agent, outcome.marker.subject)
        guard, claim = self._guard(target.number), self._taking()
        return attempt(job, target, guard, charge, repo, task, outcome, self.labels_after, claim)

    def labels_after(self, state: AttemptState, known: Sequence[str] | None = None) -> list[Effect]:
        """Given the labels that the issue is `known` to have, only what differs is returned."""
        policy = self.policy
        if not is_ending(state, policy):
            return []
        add = [] if state in NEEDS_NOBODY else [policy.blocked]
        # The loop's go label stays while the round may go on: only an approver can put it back.
        keeps_label = policy.strict and self._may_go_on_after(state, is_new=known is None)
        remove = [] if keeps_label else sorted({policy.go, policy.working})
        if add and not self.can_block:
            self.task.log.warn(f"the loop creates no labels: create {policy.blocked} yourself")
            add = []
        if known is not None:
            add, remove = [n for n in add if n not in known], [n for n in remove if n in known]
        if not add and not remove:
            return []
        created = worker_labels(policy) if add and not policy.strict else []
        return [*created, Relabel(self.issue.number, add, remove)]

    def _may_go_on_after(self, state: AttemptState, is_new: bool) -> bool:
        """Why a push is withdrawn is not known beforehand, so the next run decides about that."""
        following = self.progress.following
        if following and state is AttemptState.WITHDRAWN:
            return is_new or (following.pull.open and waits_for_a_commit(self.progress.notes[-1]))
        return state in (AttemptState.ASKED, AttemptState.CONFLICT)

    def _taking(self) -> list[Effect]:
        """Give the issue the labels of one that is being worked on."""
        policy, names = self.policy, self.issue.labels
        stale = [n for n in (policy.go, policy.blocked) if n in names and n != policy.working]
        taken = [] if policy.working in names else [policy.working]
        return [*(worker_labels(policy) if taken else ()), Relabel(self.issue.number, taken, stale)]

    def _guard(self, pull: int) -> Guard:
        policy, go = self.policy, self.progress.go
        threads = [self.issue.number, pull] if pull else [self.issue.number]
        return Guard(threads, stamp(go.time), go.heard, policy.working, policy.halt)

    def _first(self) -> tuple[EditJob, Target]:
        repo, number = self.repo, self.issue.number
        if not (start := repo.default_tip()):
            raise Wait("the repository has no commit to start from")
        branch = repo.remote.free_branch(f"{self.policy.branch}{number}")
        job = EditJob("issue", start, limits_of(self.policy), branch, seconds=self.policy.timeout)
        return job, Target(base=repo.info.default_branch, closes=number)

    def _repair(self, following: Following) -> tuple[EditJob, Target]:
        limits, seconds = limits_of(self.policy), self.policy.timeout
        job = repair_job(following, "issue", limits, self.repo, self.task, seconds)
        return job, target_of(following)

    def _next_note(self) -> Note:
        note = self._note(next_note_name(self.progress.notes))
        return about_the_head(note, self.progress.following)

    def _charge(self) -> Note:
        """The note that announces the next attempt, and by which it is counted."""
        number, following = self.progress.state.attempts + 1, self.progress.following
        most = most_attempts(self.progress.state, self.policy)
        note = self._note(f"attempt/{number}").with_data(attempt=number, most=most)
        return charge_of_repair(note, following, self.progress.notes) if following else note

    def _note(self, name: str) -> Note:
        policy, number, go = self.policy, self.issue.number, self.progress.go.id
        return Note(
            Marker(self.agent, Subject.of(Kind.ISSUE, number) / "go" / go / name),
            number,
            again="loop" if policy.strict else "worker",
            data=RoundData(issue=number, go=go, label=policy.go),
            quiet=(*QUIET_STATES, *STRICT_RETRIES) if policy.strict else QUIET_STATES,
        )
