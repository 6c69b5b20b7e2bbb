"""Carry out the next step of a labelled issue, for the issue-worker and the loop."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from agents.issue_worker.progress import Progress, read_progress
from lib.base.clock import BEGINNING, now, stamp
from lib.base.errors import Capped, NeedsPerson, Off, Wait
from lib.config.policy import Policy
from lib.config.settings import Settings
from lib.editing.attempt import Note, Target, add_attempts, add_posts, attempt
from lib.editing.checks import Limits
from lib.editing.engine import EditJob, time_limits
from lib.effects.kinds import Effect, Guard, Relabel
from lib.effects.labels import worker_labels
from lib.evidence.diff import file_diffs
from lib.github.marker import Marker
from lib.github.records import Json, label_names
from lib.pulls.steps import Step, is_ending, next_step
from lib.repo.repo import Repo
from lib.task.agent import Agent, Options, Work
from lib.task.task import Task

_RECENTLY = timedelta(days=2)
_FOR_THE_HARNESS = 600
_LABELS = "labels"
NEEDS_NOBODY = ("merged", "theirs")


def worker(
    name: str, summary: str, policy: Callable[[Settings], Policy], **more: Any
) -> Agent[Json]:
    return Agent(
        name,
        summary,
        lambda repo, options: _find(policy(repo.settings), repo, options),
        lambda work, repo, task: _run(work, name, policy(repo.settings), repo, task),
        reads=("issues",),
        writes=("issues",),
        may_write=("pull_requests",),
        picks="issue",
        one_step=True,
        seconds=lambda s: sum(time_limits(s, policy(s).timeout)) + _FOR_THE_HARNESS,
        **more,
    )


def _find(policy: Policy, repo: Repo, options: Options) -> list[Work[Json]]:
    repo.check_may_push()
    threads = repo.threads
    for issue in threads.labelled(policy.halt) if policy.halt else ():
        raise Off(f"halted: #{issue['number']} has the label {policy.halt}")
    labels = dict.fromkeys([policy.go, policy.working, *[policy.blocked] * (not policy.strict)])
    issues = {issue["number"]: issue for label in labels for issue in threads.labelled(label)}
    closed = threads.labelled(policy.working, "closed", stamp(now() - _RECENTLY))

    def order(issue: Json) -> tuple[object, ...]:
        """What is under way comes before what is new."""
        names = label_names(issue)
        return issue["state"] == "open", policy.go in names, policy.urgency(names), issue["number"]

    found = sorted([*closed, *issues.values()], key=order)
    if options.only and not (found := [i for i in found if i["number"] == options.only]):
        raise NeedsPerson(f"Issue #{options.only} is not open with the label {policy.go}. Add it.")
    works = [Work(f"issue/{issue['number']}", _version(issue), issue) for issue in found]
    if not (policy.strict or options.only or set(labels) <= _repository_labels(repo)):
        works.append(Work(_LABELS, stamp(now()), {}))  # or nobody could add the go label
    return works


def _repository_labels(repo: Repo) -> set[str]:
    return set(label_names({"labels": repo.threads.labels()}))


def _version(issue: Json) -> str:
    return " ".join(
        [issue["updated_at"], issue["state"], str(issue["comments"]), *label_names(issue)]
    )


def _run(work: Work[Json], agent: str, policy: Policy, repo: Repo, task: Task) -> list[Effect]:
    if work.subject == _LABELS:
        task.admit(needs_model=False)
        return [*worker_labels(policy)]
    issue = work.item
    if not (decided := decide(issue, agent, policy, repo, task)):
        return []
    progress, step = decided
    acts = step.action in ("attempt", "say", "tidy")
    can_block = not policy.strict or (acts and policy.blocked in _repository_labels(repo))
    executor = StepExecutor(issue, progress, agent, policy, repo, task, can_block)
    match step.action:
        case "wait":
            raise Wait(step.detail)
        case "capped":
            raise Capped(step.detail)
        case "attempt":
            return executor.attempt()
        case "say":
            return executor.say(step.detail)
        case "tidy":
            return executor.labels_after(step.detail, label_names(issue))
    return []


def decide(
    issue: Json, agent: str, policy: Policy, repo: Repo, task: Task
) -> tuple[Progress, Step] | None:
    """Only reads, so `agent status` asks it too. None if no round is under way; may raise Wait."""
    if issue.get("locked"):
        raise Wait("its conversation is locked; unlock it")
    if policy.strict and issue["state"] == "open":
        _check_turn(policy, repo, issue["number"])  # first, so that a long queue costs nothing
    if not (progress := read_progress(issue, agent, policy, repo, task)):
        return None
    step = next_step(progress.state, policy)
    if step.action == "attempt" and policy.strict and not progress.following:
        _check_turn(policy, repo)
    return progress, step


def _check_turn(policy: Policy, repo: Repo, number: int | None = None) -> None:
    """One open pull request at a time. With a `number`, that issue's may be the one."""
    name = re.compile(rf"{re.escape(policy.branch)}([0-9]*)")
    pulls = {
        found[1]: pull.number
        for pull in repo.threads.open_pulls(BEGINNING)
        if not pull.from_fork and (found := name.match(pull.branch))
    }
    if pulls and str(number) not in pulls:
        raise Wait(f"pull request #{min(pulls.values())} is open, and the loop has one at a time")


@dataclass(frozen=True)
class StepExecutor:
    issue: Json
    progress: Progress
    agent: str
    policy: Policy
    repo: Repo
    task: Task
    can_block: bool
    """The label is there, or may be made. Known early: no request may lose an edit that is paid."""

    def say(self, state: str) -> list[Effect]:
        self.task.admit(needs_model=False)
        following, data = self.progress.following, dict[str, Any]()
        values: dict[str, Any] = {"most": self.policy.attempts, "into": "", "files": []}
        if following:
            data["at"], values["into"] = following.pull.head, f"#{following.pull.number}"
        if state == "died":
            branches = (post.marker.data.get("branch") for post in reversed(self.progress.notes))
            values["branch"] = next(filter(None, branches))
        if following and state == "conflict":
            _, head = self.repo.remote.pull(following.pull)
            base = self.repo.remote.branch(following.pull.base_branch)
            values["files"] = head.conflicts_with(base) if base else []
        note = self._note(f"note/{len(self.progress.notes)}", data)
        return [note.say(self.task, state, **values), *self.labels_after(state)]

    def attempt(self) -> list[Effect]:
        progress, policy, repo, task = self.progress, self.policy, self.repo, self.task
        task.admit(writes=["contents"], limits=time_limits(repo.settings, policy.timeout))
        assert progress.text
        task.dossier.add("task.md", f"{progress.text.title}\n\n{progress.text.body}")
        add_posts(task, "replies.md", progress.replies)
        add_attempts(task, progress.notes)
        job, target, data = self._repair() if progress.following else self._first()

        data |= {"attempt": progress.state.attempts + 1, "most": policy.attempts}
        charge = self._note(f"attempt/{data['attempt']}", data)
        outcome = self._note(f"attempt/{data['attempt']}/outcome", data)
        task.take_role(self.agent, outcome.marker.subject)
        number, names = self.issue["number"], label_names(self.issue)
        threads = [number, *filter(None, [target.number])]
        guard = Guard(
            threads, stamp(progress.go.time), progress.go.heard, policy.working, policy.halt
        )
        stale = [n for n in (policy.go, policy.blocked) if n in names and n != policy.working]
        taken = [policy.working] * (policy.working not in names)
        claim: list[Effect] = [*worker_labels(policy)] if taken else []
        claim.append(Relabel(number, taken, stale))
        return attempt(job, target, guard, charge, repo, task, outcome, self.labels_after, claim)

    def labels_after(self, state: str, known: list[str] | None = None) -> list[Effect]:
        """With the issue's `known` labels, only what would change."""
        policy = self.policy
        if not is_ending(state, policy):
            return []
        add = [policy.blocked] * (state not in NEEDS_NOBODY)
        # The loop's go label stays while it waits for an answer: only an approver can put it back.
        remove = [] if policy.strict and state == "asked" else sorted({policy.go, policy.working})
        if add and not self.can_block:
            self.repo.log.warn(f"the loop creates no labels: create {policy.blocked} yourself")
            add = []
        if known is not None:
            add, remove = [n for n in add if n not in known], [n for n in remove if n in known]
        if not add and not remove:
            return []
        created = worker_labels(policy) if add and not policy.strict else []
        return [*created, Relabel(self.issue["number"], add, remove)]

    def _first(self) -> tuple[EditJob, Target, dict[str, Any]]:
        repo, number = self.repo, self.issue["number"]
        if not (start := repo.default_tip()):
            raise Wait("the repository has no commit to start from")
        branch = repo.remote.free_branch(f"{self.policy.branch}{number}")
        job = EditJob("issue", start, self._limits(), branch, seconds=self.policy.timeout)
        return job, Target(base=repo.info.default_branch, closes=number), {}

    def _repair(self) -> tuple[EditJob, Target, dict[str, Any]]:
        following = self.progress.following
        assert following
        pull, task = following.pull, self.task
        fork, head = self.repo.remote.pull(pull)
        if fork:
            task.dossier.add("changes.diff", "\n".join(f.patch() for f in file_diffs(fork, head)))
        add_posts(task, "review.md", following.review.values())
        job = EditJob(
            "issue", head, self._limits(), pull.branch, head.sha, fork, self.policy.timeout
        )
        data = {"failure": following.state.failure, "review": list(following.review)}
        return job, Target(pull.number), data

    def _limits(self) -> Limits:
        return Limits(self.policy.files, self.policy.lines, self.policy.strict)

    def _note(self, name: str, data: dict[str, Any]) -> Note:
        number, go = self.issue["number"], self.progress.go.id
        fields = {"issue": number, "go": go, "label": self.policy.go, **data}
        again = "loop" if self.policy.strict else "worker"
        return Note(Marker(self.agent, f"issue/{number}/go/{go}/{name}", fields), number, again)
