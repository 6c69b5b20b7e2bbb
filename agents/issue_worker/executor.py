"""Turn the next step of a labelled issue into effects."""

from collections.abc import Sequence
from dataclasses import dataclass

from agents.issue_worker.labels import worker_labels
from agents.issue_worker.markers import RoundData
from agents.issue_worker.progress import Progress
from lib.base.clock import stamp
from lib.base.errors import Wait
from lib.base.subject import Kind, Subject
from lib.config.policy import Policy
from lib.editing.attempt import add_attempts, add_posts, attempt
from lib.editing.checks import Limits
from lib.editing.job import EditJob
from lib.editing.notes import Note
from lib.editing.opening import Target
from lib.editing.states import AttemptState
from lib.effects.kinds import Effect, Guard, Relabel
from lib.github.marker import Marker
from lib.github.records import Issue
from lib.pulls.following import Following
from lib.pulls.repairs import QUIET_STATES, charge_of_repair, facts_of, outcome_of, repair_job
from lib.pulls.steps import STRICT_RETRIES, is_ending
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
        following, notes = self.progress.following, self.progress.notes
        note = self._note(f"note/{len(notes)}")
        note = note.with_data(at=following.pull.head) if following else note
        values = facts_of(state, following, notes, self.repo) | {"most": self.policy.attempts}
        return [note.say(self.task, state, **values), *self.labels_after(state)]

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
        number, names, go = self.issue.number, self.issue.labels, progress.go
        threads = [number, target.number] if target.number else [number]
        guard = Guard(threads, stamp(go.time), go.heard, policy.working, policy.halt)
        stale = [n for n in (policy.go, policy.blocked) if n in names and n != policy.working]
        taken = [] if policy.working in names else [policy.working]
        claim: list[Effect] = [*worker_labels(policy)] if taken else []
        claim.append(Relabel(number, taken, stale))
        return attempt(job, target, guard, charge, repo, task, outcome, self.labels_after, claim)

    def labels_after(self, state: AttemptState, known: Sequence[str] | None = None) -> list[Effect]:
        """Given the labels that the issue is `known` to have, only what differs is returned."""
        policy = self.policy
        if not is_ending(state, policy):
            return []
        add = [] if state in NEEDS_NOBODY else [policy.blocked]
        # The loop's go label stays while it waits for an answer: only an approver can put it back.
        keeps_label = policy.strict and state is AttemptState.ASKED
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

    def _first(self) -> tuple[EditJob, Target]:
        repo, number = self.repo, self.issue.number
        if not (start := repo.default_tip()):
            raise Wait("the repository has no commit to start from")
        branch = repo.remote.free_branch(f"{self.policy.branch}{number}")
        job = EditJob("issue", start, self._limits(), branch, seconds=self.policy.timeout)
        return job, Target(base=repo.info.default_branch, closes=number)

    def _repair(self, following: Following) -> tuple[EditJob, Target]:
        limits, seconds = self._limits(), self.policy.timeout
        job = repair_job(following, "issue", limits, self.repo, self.task, seconds)
        return job, Target(following.pull.number)

    def _limits(self) -> Limits:
        return Limits(self.policy.files, self.policy.lines, self.policy.strict)

    def _charge(self) -> Note:
        """The note that announces the next attempt, and by which it is counted."""
        number, following = self.progress.state.attempts + 1, self.progress.following
        note = self._note(f"attempt/{number}").with_data(attempt=number, most=self.policy.attempts)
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
