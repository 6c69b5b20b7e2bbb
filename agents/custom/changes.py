"""Make an agent's change through the engine, and open a pull request with it."""

from msgspec import structs

from agents.custom import posts
from agents.custom.occasion import Occasion
from agents.custom.proposals import BRANCH, ProposalData, open_proposals
from agents.custom.reads import Reads
from lib.base.clock import stamp
from lib.base.errors import Off
from lib.editing.attempt import attempt
from lib.editing.checks import Limits
from lib.editing.job import EditJob
from lib.editing.notes import Note, state_of
from lib.editing.opening import Target
from lib.editing.states import AttemptData, AttemptState
from lib.effects.kinds import Comment, Effect, Guard, Propose
from lib.effects.reasons import because
from lib.github.marker import Marker
from lib.github.posts import Post
from lib.github.records import Issue
from lib.publishing.proposals import Withdrawn, check_guard
from lib.repo.repo import Repo
from lib.task.task import Task


def limits_in(repo: Repo) -> Limits:
    policy = repo.settings.work.worker
    return Limits(policy.files, policy.lines)


def propose(occasion: Occasion, prompt: str, reads: Reads, repo: Repo, task: Task) -> list[Effect]:
    thread, asked = occasion.thread, occasion.asked
    number, note = thread.number if thread else 0, _note(occasion)
    if thread and not asked and repo.posts.listed_comment(note.marker, number, occasion.time):
        return because("it has made its attempt here")
    try:
        repo.check_may_push()
    except Off as reason:
        return _decline(occasion, task, "declined", why=str(reason))
    for pull in open_proposals(occasion.name, number, repo):
        if thread and repo.posts.marker_of(pull) == note.marker:  # only its note is missing
            note = note.with_data(branch=pull.branch)
            return [note.say(task, AttemptState.PUSHED, into=f"#{pull.number}", opened=True)]
        return _decline(occasion, task, "still open", where=f"#{pull.number}")
    guard = _guard(occasion)
    try:
        check_guard(guard, repo)
    except Withdrawn as reason:
        return _decline(occasion, task, "declined", why=str(reason))
    if not (start := repo.default_tip()):
        return _decline(occasion, task, "declined", why="the default branch has no commit")
    place = posts.InItsIssue(occasion, None, repo, task)
    if thread:
        task.admit(thread, needs_model=False, writes=[posts.permission_for(thread)])
    else:
        place.admit(False)
    task.admit(needs_model=False, writes=["pull_requests"])
    task.admit_edit()
    posts.show_seen(occasion, task)
    add_task(prompt, reads.gather(), task)
    branch = repo.remote.free_branch(f"{BRANCH}{occasion.name}{f'-{number}' if number else ''}")
    job, target = (
        EditJob("own", start, limits_in(repo), branch),
        Target(base=repo.info.default_branch),
    )
    *first, said = attempt(job, target, guard, note, repo, task, is_announced=bool(asked))
    assert isinstance(said, Comment)
    if not asked and said.marker.read(AttemptData).state is AttemptState.UNCHANGED:
        task.log.info(f"{occasion.subject}: {occasion.name} has nothing to change")
        return []
    if thread:
        return [*first, said]
    # With no thread, the pull request speaks for itself. Why there is none goes in the issue.
    pushes = [structs.replace(each, otherwise=[]) for each in first if isinstance(each, Propose)]
    return [*pushes] or place.tell(said.body)


def add_task(prompt: str, inputs: list[str], task: Task) -> None:
    text = task.describe("custom.task.md", instructions=prompt, inputs=inputs)
    task.open_dossier().add("task.md", text)


def if_interrupted(occasion: Occasion, earlier: Post, task: Task) -> list[Effect] | None:
    """What a command is still owed, given our `earlier` reply. None if that is a whole attempt."""
    if (state := state_of(earlier)) is AttemptState.CHARGED:
        return [_note(occasion).died(task, earlier)]
    return None if state is AttemptState.RETURNED else []


def _note(occasion: Occasion) -> Note:
    """A label gets an attempt each time that it is added, and a pull request only one."""
    when, asked, thread = occasion.agent.when, occasion.asked, occasion.thread
    marker, number = occasion.marker, thread.number if thread else 0
    if occasion.key and not occasion.start:
        marker = Marker(occasion.name, occasion.subject / occasion.key)
    again = next((key for key in ("command", "label", "schedule") if getattr(when, key)), "never")
    reply_to, data = asked.inline_root if asked else 0, ProposalData(thread=number)
    return Note(marker, number, again, reply_to, data)


def _guard(occasion: Occasion) -> Guard:
    thread, asked = occasion.thread, occasion.asked
    is_closed = isinstance(thread, Issue) and not thread.open
    return Guard(
        [thread.number] if thread else [],
        stamp(occasion.time),
        asked.comment_id if asked else 0,
        label="" if occasion.is_by_hand else occasion.agent.when.label.lower(),
        merged=is_closed,
    )


def _decline(occasion: Occasion, task: Task, outcome: str, **values: str) -> list[Effect]:
    why = values.get("why") or f"its pull request {values['where']} is still open"
    task.log.info(f"{occasion.subject}: {occasion.name} changes nothing: {why}")
    return because(why, [posts.reply(occasion, task, outcome, **values)] if occasion.asked else [])
