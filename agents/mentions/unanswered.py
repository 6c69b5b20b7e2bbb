"""Give the next reply that is owed on our pull request, in place of `mentions`."""

from agents.mentions.agent import NAME, Heard
from agents.mentions.own_pulls import follower_of
from agents.mentions.standing_in import WAIT_FOR_MENTIONS
from agents.mentions.work import respond
from lib.base.clock import BEGINNING, now
from lib.base.subject import Kind
from lib.editing.states import AttemptData
from lib.effects.kinds import Comment, Effect
from lib.effects.reasons import because
from lib.github.marker import Marker
from lib.github.posts import Post
from lib.github.records import Issue, Pull, Remark
from lib.pulls.requests import Conversation, Owner, has_answered, replies_to
from lib.repo.repo import Repo
from lib.repo.stops import command_in
from lib.task.agent import Work
from lib.task.task import Task


def run(work: Work[Pull], repo: Repo, task: Task) -> list[Effect]:
    """One step gives one reply."""
    record = repo.threads.record_of(work.item.number)
    pull, posts = Issue.read(record), repo.threads.conversation(work.item.number)
    ours, follower = repo.posts.ours(posts), follower_of(pull, repo)
    marker = repo.posts.marker_of(work.item)
    assert marker
    conversation = Conversation(marker.read(AttemptData), posts, follower.notes, repo)
    owed, for_a_repair = [], []
    for remark in (Remark.read(i) for i in repo.by_trusted(posts) if not repo.posts.ours([i])):
        if any(has_answered(reply, remark) for reply in replies_to(remark, ours)):
            continue
        owner = conversation.owner_of(remark, follower.goes_on)
        if owner is Owner.REPLY:
            owed.append(remark)
        elif owner is Owner.REPAIR and not conversation.has_an_outcome(remark):
            for_a_repair.append(remark)
    # What waits for a repair raises Wait, so it comes last.
    for remark in (*owed, Remark.read(record), *for_a_repair):
        if (effects := _reply(remark, pull, ours, repo, task)) or task.calls:
            task.has_next_step = True
            return effects
    return because("nobody on its pull request is owed a reply")


def _reply(remark: Remark, pull: Issue, ours: list[Post], repo: Repo, task: Task) -> list[Effect]:
    oldest = repo.settings.ignore_before or BEGINNING
    is_overdue = now() - remark.updated_at >= WAIT_FOR_MENTIONS
    if remark.updated_at < oldest or (repo.ticks(NAME) and not is_overdue):
        return []
    if command_in(remark.body, repo) in repo.config.commands:
        return []
    if remark.subject.is_a(Kind.DESCRIPTION) or command_in(remark.body, repo) in (None, "", "stop"):
        task.take_role(NAME, remark.subject)
        return respond(Heard(remark, oldest, may_be_on_ours=True), repo, task, stands_in=True)
    # A `mentions` that is scheduled apart from the tick may still come. This marker lets it obey.
    marker = Marker(NAME, remark.subject / "unheard")
    is_off = not repo.config.allows(NAME) or (is_overdue and not repo.ticks(NAME))
    if not is_off or any(post.marker == marker for post in ours):
        return []
    task.admit(pull, needs_model=False, writes=["pull_requests"])
    body = task.render("mentions.unheard.md")
    return [Comment(marker, remark.number, body, False, remark.inline_root)]
