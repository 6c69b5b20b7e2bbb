"""Why each issue is or is not picked up: the worker's own decision, put in words."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from agents.issue_worker.executor import NEEDS_NOBODY
from agents.issue_worker.markers import round_of
from agents.issue_worker.progress import notes_in
from agents.issue_worker.work import decide
from cli.status.entries import QueueEntry, Verdict, held_in_memory, why_it_cannot_post
from cli.status.reading import Reader
from lib.base.errors import Off, Wait
from lib.base.subject import Kind, Subject
from lib.config.policy import Policy
from lib.editing.states import WORDING, AttemptState
from lib.github.records import Issue
from lib.model.budget import Budget
from lib.publishing.proposals import WouldMerge
from lib.pulls.steps import Action, most_attempts
from lib.repo.repo import Repo
from lib.task.agent import Agent, Search, Work
from lib.task.task import TaskContext, open_task


@dataclass(frozen=True)
class Queue:
    """The labelled issues of one worker in one repository."""

    agent: Agent[Any]
    policy: Policy
    repo: Repo
    search: Search
    budget: Budget
    reader: Reader

    def entries(self, named: Issue | None) -> list[QueueEntry]:
        """List the issues in the order that the worker takes them, or only the `named` one."""
        if why := why_it_cannot_post(self.agent, self.repo):
            return [self._entry(named, "off", why)]
        try:
            found = self.agent.find_work(self.repo, self.search)
        except Off as reason:
            return [self._entry(named, "off", str(reason))]
        works = [work for work in found if isinstance(work.item, Issue)]
        numbers = [work.item.number for work in works]
        if named and named.number not in numbers:
            return [self._entry(named, *self._outside(named))]
        if named:
            return self._in_order(works[: numbers.index(named.number) + 1])[-1:]
        # The loop does not look at what it has blocked.
        blocked = self.repo.threads.labelled(self.policy.blocked) if self.policy.strict else []
        others = [self._entry(i, *self._outside(i)) for i in blocked if i.number not in numbers]
        return [entry for entry in self._in_order(works) if entry.status != "idle"] + others

    def _in_order(self, works: list[Work[Issue]]) -> list[QueueEntry]:
        entries, first = [], 0
        for work in works:
            what = f"{self.agent.name} {work.subject}"
            verdict = self.reader.ask_github(what, partial(self._verdict, work))
            entry = self._entry(work.item, *verdict or ("unknown", "it could not be read"))
            if entry.status == "next" and first:
                why = f"a run takes one step, and #{first} comes first"
                entry = replace(entry, status="waiting", why=why)
            elif entry.status == "next":
                first = work.item.number
            entries.append(entry)
        return entries

    def _verdict(self, work: Work[Issue]) -> Verdict:
        name, policy, repo = self.agent.name, self.policy, self.repo
        settings, memory = self.search.settings, self.search.memory
        if held := held_in_memory(memory.recall([work.subject]).get(work.subject), work):
            return held
        context = TaskContext(
            name, settings, self.search.log, self.budget, repo.rules, repo.config, memory
        )
        run = f"the next run of `agent {name}`"
        try:
            with open_task(context, work.subject) as task:
                if not (decided := decide(work.item, name, policy, repo, task)):
                    return self._outside(work.item)
            progress, step = decided
            if step.action is Action.ATTEMPT:
                pull = progress.following and progress.following.pull
                if pull and (merging := repo.set_to_merge(pull.branch, pull.number)):
                    raise WouldMerge(merging)
                calls = settings.model.calls_of_an_edit(name, policy.timeout)
                if refusal := self.budget.refusal(memory.calls.today(), False, calls):
                    raise refusal
                attempt, most = progress.state.attempts + 1, most_attempts(progress.state, policy)
                return (
                    "next",
                    f"{run} makes attempt {attempt} of {most}",
                )
        except Wait as reason:
            return "waiting", str(reason)
        match step.action, step.detail:
            case Action.WAIT | Action.CAPPED, why:
                return "blocked" if why == progress.state.not_allowed else "waiting", why
            # A running attempt looks the same to us, since we do not hold the lock.
            case Action.SAY, AttemptState.DIED:
                return "waiting", f"an attempt is under way; if its run has died, {run} says so"
            case Action.SAY, state:
                return "next", f"{run} reports that {WORDING[AttemptState(state)].status}"
            case Action.MERGE, _:
                return "next", f"{run} merges the base into its pull request"
            case Action.CLOSE, _:
                return "next", f"{run} closes its pull request, whose base was rewritten"
        return self._outside(work.item, progress.state.last)

    def _outside(self, issue: Issue, last: AttemptState | None = None) -> Verdict:
        """Return the status and the reason for an issue on which no round is under way.

        `last` is how its last round ended, if we know that.
        """
        policy, repo, names = self.policy, self.repo, issue.labels
        if issue.is_pull:
            return "idle", "it is a pull request, and only issues are picked up"
        if not issue.open:
            return "idle", "it is closed"
        who = "one of LOOP_APPROVERS" if policy.strict else "someone who can write here"
        fix = f"{who} must {'remove and add' if policy.go in names else 'add'} {policy.go}"
        if policy.blocked not in names and not last:
            status = "blocked" if policy.working in names else "idle"
            return status, f"it has not been given the label: {fix}"
        if not last:
            notes = notes_in(repo.posts.ours(repo.threads.comments(issue.number)), self.agent.name)
            last = round_of(notes[-1]).state if notes else None
        why = (last and WORDING[last].status) or f"it has the label {policy.blocked}"
        if last in NEEDS_NOBODY and policy.blocked not in names:
            return "idle", why
        if last is AttemptState.ASKED:
            return "blocked", f"{why}; someone who can write here must answer it"
        if last is AttemptState.CONFLICT:
            return "blocked", f"{why}; someone must resolve that and push"
        return "blocked", f"{why}; to start over, {fix}"

    def _entry(self, issue: Issue | None, status: str, why: str) -> QueueEntry:
        if not issue:
            return QueueEntry(self.agent.name, "", status, why)
        subject = Subject.of(Kind.ISSUE, issue.number)
        return QueueEntry(self.agent.name, subject, status, why, issue.title, issue.url)
