"""See an open fix through its checks and reviews, until the deploy recovers.

Each step is a comment on the pull request, so the budget holds without memory.
"""

from dataclasses import dataclass

from agents.deploy_doctor.agent import NAME
from agents.deploy_doctor.fix_task import LIMITS, add_task, recovery_of, task_text
from agents.deploy_doctor.fixes import fix as make_fix
from agents.deploy_doctor.open_fixes import FixData, followed_fix, follows_fixes
from agents.deploy_doctor.reports import diagnosed_run
from lib.base.clock import parse_time
from lib.base.errors import Wait
from lib.base.subject import Kind, Subject
from lib.ci.deploys import as_deploys, with_its_deploy_jobs
from lib.editing.attempt import add_attempts, attempt
from lib.editing.notes import Note, state_of
from lib.editing.states import WORDING, AttemptData, AttemptState
from lib.effects.kinds import AmendPull, Comment, Effect, Guard
from lib.effects.reasons import because
from lib.github.errors import Missing, Moved
from lib.github.marker import Marker
from lib.github.posts import Post
from lib.github.records import Issue, Json, Pull
from lib.github.runs import Run
from lib.pulls.following import Following, follow
from lib.pulls.repairs import (
    QUIET_STATES,
    about_the_head,
    attempts_made,
    charge_of_repair,
    facts_of,
    failures_repaired,
    last_state,
    merge_step,
    outcome_of,
    repair_job,
    target_of,
)
from lib.pulls.requests import Follower, ends_repairs
from lib.pulls.rewrites import closing, why_closed
from lib.pulls.steps import Action, RoundState, is_ending, next_step
from lib.repo.repo import Repo
from lib.repo.stops import description_says_stop, says_stop
from lib.task.task import Task


@dataclass(frozen=True)
class _Fix:
    """A fix's pull request, and what we have said on it."""

    pull: Issue
    data: FixData
    ours: list[Post]
    repo: Repo

    @classmethod
    def read(cls, pull: Issue, data: FixData, repo: Repo) -> "_Fix":
        ours = repo.posts.ours(repo.threads.every_comment(pull))
        return cls(pull, data, [post for post in ours if post.marker.agent == NAME], repo)

    @property
    def notes(self) -> list[Post]:
        return [post for post in self.ours if state_of(post)]

    @property
    def steps(self) -> list[AttemptData]:
        return [post.marker.read(AttemptData) for post in self.notes]

    @property
    def last(self) -> AttemptState:
        return last_state(self.steps) or AttemptState.PUSHED

    @property
    def before_last(self) -> AttemptState:
        return last_state(self.steps[:-1]) or AttemptState.PUSHED

    @property
    def guard(self) -> Guard:
        return Guard([self.data.report, self.pull.number], self.data.since, self.data.heard)

    @property
    def has_ended(self) -> bool:
        """An attempt that is under way, or whose death we have yet to tell, is no end."""
        is_over = is_ending(self.last, self.repo.settings.work.worker) or self.has("recovered")
        return is_over and self.last is not AttemptState.CHARGED

    def marker(self, name: str) -> Marker:
        return Marker(NAME, Subject.of(Kind.PULL, self.pull.number) / name)

    def has(self, name: str) -> bool:
        return any(post.marker == self.marker(name) for post in self.ours)

    def note(self, name: str) -> Note:
        return Note(self.marker(name), self.pull.number, "change", quiet=QUIET_STATES)

    def next_note(self, following: Following | None) -> Note:
        return about_the_head(self.note(f"note/{len(self.notes)}"), following)

    def is_stopped(self, comments: list[Json], following: Following) -> bool:
        """`comments` are those on its issue."""
        since, repo = parse_time(self.data.since), self.repo
        is_said = says_stop([*comments, *following.posts], since, self.data.heard, repo)
        return is_said or description_says_stop(following.pull, since, repo)

    def open_issue(self) -> Issue | None:
        try:
            issue = self.repo.threads.issue(self.data.report)
        except (Missing, Moved):
            return None
        return issue if issue.open else None

    def recovery(self) -> Run | None:
        try:
            runs = [self.repo.actions.run(self.data.run)] if self.data.run else []
        except Missing:  # someone has deleted the run
            return None
        deploys = (with_its_deploy_jobs(run, self.repo) for run in runs)
        return next((recovery_of(run, self.repo) for run in as_deploys(deploys, self.repo)), None)


def follow_fix(listed: Pull, repo: Repo, task: Task) -> list[Effect]:
    """Take the next step, if there is one."""
    data, opened = followed_fix(listed, repo), repo.posts.numbered(listed.number)
    if not data or not opened or not opened.open or opened.locked:
        return because("its fix is closed or locked")
    fix = _Fix.read(Issue.read(opened.item), data, repo)
    if fix.last is AttemptState.CHARGED:
        return [_say(AttemptState.DIED, fix, None, task)]
    if fix.has_ended or fix.last is AttemptState.REWRITTEN:
        return _after_the_end(opened, fix, task)
    if recovery := fix.recovery():
        return [_unneeded("recovered", fix, recovery, task)]
    if not (issue := fix.open_issue()):
        if fix.has("issue-closed"):
            said = _after_the_end(opened, fix, task)
        else:
            said = [_unneeded("issue-closed", fix, None, task)]
        return because(f"its report, #{data.report}, is closed", said)

    following, since = follow(opened, fix.notes, LIMITS, repo, task), parse_time(data.since)
    comments = repo.threads.every_comment(issue)
    text = task_text(issue.number, data.cause, comments, since, repo)
    state = RoundState(
        stopped=fix.is_stopped(comments, following),
        edited=not text,
        last=fix.last,
        attempts=max(1, attempts_made(fix.steps)),
        failures=failures_repaired(fix.steps),
        pull=following.state,
    )
    step = next_step(state, repo.settings.work.worker)
    if step.action is Action.ATTEMPT:
        return _repair(state.attempts + 1, text, comments, fix, following, task)
    if step.action is Action.MERGE:
        return merge_step(following, fix.guard, fix.next_note(following), repo, task)
    if step.action is Action.CLOSE:
        return _replace(following.pull, None if state.stopped else issue, fix, task)
    if step.detail == AttemptState.STOPPED and ends_repairs(following.posts, repo):
        return because("a maintainer has said `stop`, and has had a reply")
    if step.action is Action.SAY and following.pull.open:
        return [_say(AttemptState(step.detail), fix, following, task)]
    if step.action is Action.WAIT and following.review:
        raise Wait(step.detail)
    # Whatever else we wait for gives the work a new version.
    return because(step.detail if step.action is Action.WAIT else "its fix needs no repair")


def doctor_of(pull: Issue, repo: Repo) -> Follower | None:
    """None unless this pull request is a fix of the doctor's."""
    if not (data := followed_fix(pull, repo)):
        return None
    fix = _Fix.read(pull, data, repo)
    is_followed = pull.open and follows_fixes(repo) and repo.config.allows(NAME)
    return Follower(NAME, fix.notes, is_followed and not fix.has_ended and bool(fix.open_issue()))


def _after_the_end(opened: Post, fix: _Fix, task: Task) -> list[Effect]:
    """A fix that we no longer repair must still bring back nothing that its base has lost. And if
    it has waited for someone's commit, that may have come."""
    following = follow(opened, fix.notes, LIMITS, fix.repo, task, has_ended=True)
    is_given_up = fix.last is AttemptState.REWRITTEN and following.pull.open
    issue = fix.open_issue() if is_given_up or following.state.helped else None
    comments = fix.repo.threads.every_comment(issue) if issue else []
    if issue and (fix.has("recovered") or fix.is_stopped(comments, following)):
        issue = None
    if is_given_up or following.state.rewritten:
        was_promised = is_given_up and not is_ending(fix.before_last, task.settings.work.worker)
        return _replace(following.pull, issue if was_promised else None, fix, task)
    if issue:
        task.has_next_step = True
        return [_say(AttemptState.RESUMED, fix, following, task)]
    if fix.has("recovered"):
        return because("the deploy has recovered without this fix")
    return because(f"it no longer follows this fix: {WORDING[fix.last].status}")


def _replace(pull: Pull, issue: Issue | None, fix: _Fix, task: Task) -> list[Effect]:
    """Close a fix whose base was rewritten. Given its `issue`, make a fresh one first, since a
    closed fix is never looked at again. Until then it is a draft, so that nobody merges it."""
    repo = fix.repo
    run = diagnosed_run(issue, repo) if issue else None
    said = why_closed(pull, run is not None, task)
    if not issue or not run:
        return [said, closing(pull)]
    if fix.last is not AttemptState.REWRITTEN or not pull.draft:
        task.claim(said, AmendPull(pull.number, draft=True))
    marker = Marker(NAME, Subject.of(Kind.FIX, run.id) / "replaces" / pull.number)
    note = Note(marker, issue.number, "fix", data=FixData())
    earlier = repo.posts.find(marker, repo.threads.every_comment(issue))
    if earlier and state_of(earlier) is AttemptState.CHARGED:
        return [note.died(task, earlier), closing(pull)]
    if earlier and state_of(earlier) is not AttemptState.RETURNED:
        return [closing(pull)]
    fresh = make_fix(issue, run, note, repo, task, replaces=(pull.number, fix.data))
    return [said, *fresh, closing(pull)]


def _say(state: AttemptState, fix: _Fix, following: Following | None, task: Task) -> Comment:
    task.admit(needs_model=False, writes=["pull_requests"])
    note, values = fix.next_note(following), facts_of(state, following, fix.notes)
    return note.say(task, state, most=task.settings.work.worker.attempts, **values)


def _unneeded(name: str, fix: _Fix, recovery: Run | None, task: Task) -> Comment:
    task.admit(needs_model=False, writes=["pull_requests"])
    body = task.render(f"{NAME}.unneeded.md", run=recovery, report=fix.data.report)
    return Comment(fix.marker(name), fix.pull.number, body, is_report=False)


def _repair(
    number: int, text: str, comments: list[Json], fix: _Fix, following: Following, task: Task
) -> list[Effect]:
    repo = fix.repo
    task.admit_edit()
    add_task(text, comments, repo, task)
    add_attempts(task, fix.notes)
    job = repair_job(following, "fix", LIMITS, repo, task)
    note = fix.note(f"attempt/{number}")
    note = note.with_data(attempt=number, most=repo.settings.work.worker.attempts)
    charge = charge_of_repair(note, following, fix.notes)
    outcome = outcome_of(charge)
    task.take_role(NAME, outcome.marker.subject)
    return attempt(job, target_of(following), fix.guard, charge, repo, task, outcome)
