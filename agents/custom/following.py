"""See an agent's pull request through its checks and reviews.

Each step is a comment on the pull request, so the budget holds without memory.
"""

from dataclasses import replace

from agents.custom.changes import add_task, limits_in
from agents.custom.prompt import prompt_of
from agents.custom.proposals import is_followed, proposal_of
from lib.base.clock import stamp
from lib.base.errors import Wait
from lib.base.subject import Kind, Subject
from lib.editing.attempt import add_attempts, attempt
from lib.editing.notes import Note, state_of
from lib.editing.states import WORDING, AttemptData, AttemptState
from lib.effects.kinds import Effect, Guard
from lib.effects.reasons import because
from lib.github.marker import Marker
from lib.github.posts import Post
from lib.github.records import Issue, Pull, author
from lib.pulls import repairs
from lib.pulls.following import Following, follow
from lib.pulls.requests import Follower, ends_repairs
from lib.pulls.rewrites import closing, why_closed
from lib.pulls.steps import Action, RoundState, is_ending, next_step
from lib.repo.repo import Repo
from lib.repo.stops import description_says_stop, says_stop
from lib.task.agent import Work
from lib.task.task import Task


def run(work: Work[Pull], repo: Repo, task: Task) -> list[Effect]:
    """Take the next step, if there is one."""
    opened, policy = repo.posts.numbered(work.item.number), repo.settings.work.worker
    if not opened or not opened.open or opened.locked:
        return because("its pull request is closed or locked")
    task.take_name(work.whose, Subject.of(Kind.PULL, opened.number))
    notes = _notes(task.name, Issue.read(opened.item), repo)
    steps, last = [post.marker.read(AttemptData) for post in notes], _last(notes)
    has_ended = is_ending(last, policy)
    following = follow(opened, notes, limits_in(repo), repo, task, has_ended)
    pull, since = following.pull, opened.created_at
    if last is AttemptState.REWRITTEN:
        return [closing(pull)]
    state = RoundState(
        stopped=says_stop(following.posts, since, 0, repo)
        or description_says_stop(pull, since, repo),
        last=last,
        attempts=max(1, repairs.attempts_made(steps)),
        failures=repairs.failures_repaired(steps),
        pull=following.state,
    )
    step, guard = next_step(state, policy), Guard([pull.number], stamp(since))
    note = repairs.about_the_head(_note(f"note/{len(notes)}", task), following)
    if step.action is Action.ATTEMPT:
        return _repair(state.attempts + 1, following, notes, guard, repo, task)
    if step.action is Action.MERGE:
        return repairs.merge_step(following, guard, note, repo, task)
    if step.action is Action.CLOSE:
        return [why_closed(pull, False, task), closing(pull)]
    if step.detail == AttemptState.STOPPED and ends_repairs(following.posts, repo):
        return because("a maintainer has said `stop`, and has had a reply")
    if step.action is Action.SAY and pull.open:
        task.admit(needs_model=False, writes=["pull_requests"])
        said = AttemptState(step.detail)
        task.has_next_step = said is AttemptState.RESUMED
        return [
            note.say(task, said, most=policy.attempts, **repairs.facts_of(said, following, notes))
        ]
    if step.action is Action.WAIT and following.review:
        raise Wait(step.detail)
    return because(
        f"it is no longer followed: {WORDING[last].status}" if has_ended else step.detail
    )


def author_of(pull: Issue, repo: Repo) -> Follower | None:
    """None unless one of the repository's own agents opened this pull request."""
    if not (name := proposal_of(pull, repo)):
        return None
    notes = _notes(name, pull, repo)
    last = _last(notes)
    has_ended = last is not AttemptState.CHARGED and is_ending(last, repo.settings.work.worker)
    return Follower(name, notes, pull.open and is_followed(name, repo) and not has_ended)


def _notes(name: str, pull: Issue, repo: Repo) -> list[Post]:
    ours = repo.posts.ours(repo.threads.every_comment(pull))
    its = (post for post in ours if post.marker.agent == name and state_of(post))
    # A command on this pull request has a note too, which is about another one.
    return [post for post in its if "thread" not in post.marker.data]


def _last(notes: list[Post]) -> AttemptState:
    steps = [post.marker.read(AttemptData) for post in notes]
    return repairs.last_state(steps) or AttemptState.PUSHED


def _note(part: str, task: Task) -> Note:
    marker = Marker(task.name, task.subject / part)
    return Note(marker, task.subject.number, "change", quiet=repairs.QUIET_STATES)


def _repair(
    number: int, following: Following, notes: list[Post], guard: Guard, repo: Repo, task: Task
) -> list[Effect]:
    prompt = prompt_of(repo.config.custom[task.name], repo)
    task.admit_edit()
    add_task(prompt, ["repair"], task)
    add_attempts(task, notes)
    # A stranger's post stays out, even if a maintainer's request points at it.
    context = [i for i in following.context if repo.posts.ours([i]) or repo.trusts(author(i))]
    following = replace(following, context=context)
    job = repairs.repair_job(following, "own", limits_in(repo), repo, task)
    note = _note(f"attempt/{number}", task)
    note = note.with_data(attempt=number, most=repo.settings.work.worker.attempts)
    charge = repairs.charge_of_repair(note, following, notes)
    target, outcome = repairs.target_of(following), repairs.outcome_of(charge)
    return attempt(job, target, guard, charge, repo, task, outcome)
