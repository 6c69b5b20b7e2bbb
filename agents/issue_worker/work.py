"""Decide the next step of a labelled issue, for the issue-worker and the loop."""

import re

from agents.issue_worker.agent import IssueWork
from agents.issue_worker.executor import StepExecutor
from agents.issue_worker.labels import repository_labels, worker_labels
from agents.issue_worker.progress import Progress, read_progress
from lib.base.clock import BEGINNING
from lib.base.errors import Capped, Wait
from lib.config.policy import Policy
from lib.editing.states import AttemptState
from lib.effects.kinds import Effect
from lib.github.records import Issue
from lib.pulls.following import waits_for_a_commit
from lib.pulls.steps import Action, Step, next_step
from lib.repo.repo import Repo
from lib.task.task import Task, check_unlocked


def run_as_worker(work: IssueWork, repo: Repo, task: Task) -> list[Effect]:
    return _run(work.item, task.settings.work.worker, repo, task)


def run_as_loop(work: IssueWork, repo: Repo, task: Task) -> list[Effect]:
    return _run(work.item, task.settings.work.loop, repo, task)


def _run(issue: Issue | None, policy: Policy, repo: Repo, task: Task) -> list[Effect]:
    if not issue:
        task.admit(needs_model=False)
        return [*worker_labels(policy)]
    agent = task.context.agent
    if not (decided := decide(issue, agent, policy, repo, task)):
        return []
    progress, step = decided
    acts = step.action in (Action.ATTEMPT, Action.SAY, Action.TIDY)
    can_block = not policy.strict or (acts and policy.blocked in repository_labels(repo))
    executor = StepExecutor(issue, progress, agent, policy, repo, task, can_block)
    match step.action:
        case Action.WAIT:
            raise Wait(step.detail)
        case Action.CAPPED:
            raise Capped(step.detail)
        case Action.ATTEMPT:
            return executor.attempt()
        case Action.SAY:
            return executor.say(AttemptState(step.detail))
        case Action.MERGE:
            return executor.merge()
        case Action.CLOSE:
            return executor.close()
        case Action.TIDY:
            effects = executor.labels_after(AttemptState(step.detail), issue.labels)
            if not effects and policy.blocked not in issue.labels and _waits_for_a_push(progress):
                raise Wait("its pull request waits for someone's commit")
            return effects
    return []


def decide(
    issue: Issue, agent: str, policy: Policy, repo: Repo, task: Task
) -> tuple[Progress, Step] | None:
    """None if no round is under way. This only reads, so `agent status` calls it too."""
    check_unlocked(issue)
    if policy.strict and issue.open:
        _check_turn(policy, repo, issue.number)  # first, so that a long queue costs nothing
    if not (progress := read_progress(issue, agent, policy, repo, task)):
        return None
    step = next_step(progress.state, policy)
    if step.action is Action.ATTEMPT and policy.strict and not progress.following:
        _check_turn(policy, repo)
    return progress, step


def _waits_for_a_push(progress: Progress) -> bool:
    """A push gives new work only to an issue with the blocked label, which the loop may lack."""
    following = progress.following
    return bool(following and following.pull.open and waits_for_a_commit(progress.notes[-1]))


def _check_turn(policy: Policy, repo: Repo, number: int | None = None) -> None:
    """Raise Wait if the loop already has an open pull request, unless it is the one for the issue
    `number`."""
    name = re.compile(rf"{re.escape(policy.branch)}([0-9]*)")
    pulls = {
        found[1]: pull.number
        for pull in repo.threads.open_pulls(BEGINNING)
        if not pull.from_fork and (found := name.match(pull.branch))
    }
    if pulls and str(number) not in pulls:
        raise Wait(f"pull request #{min(pulls.values())} is open, and the loop has one at a time")
