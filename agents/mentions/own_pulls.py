"""Hear what people write on our own pull requests, where it needs no name."""

from dataclasses import replace
from datetime import timedelta

from agents.custom.following import author_of
from agents.deploy_doctor.fix_following import doctor_of
from agents.issue_worker.reviews import worker_of
from agents.mentions.agent import Heard
from lib.base.clock import now
from lib.base.errors import Wait
from lib.base.subject import Kind
from lib.editing.notes import state_of
from lib.editing.states import AttemptData, AttemptState
from lib.github.records import Issue, Remark
from lib.pulls.requests import Conversation, Follower, Owner, ends_repairs, has_answered, replies_to
from lib.pulls.wishes import Wish, count_words, wish_in
from lib.repo.descriptions import added_to_ours
from lib.repo.repo import Repo
from lib.repo.request import Request, is_bare_stop, name_pattern, read_request
from lib.repo.stops import command_in
from lib.task.task import Task

_LONGEST_WAIT_FOR_A_REPAIR = timedelta(hours=1)
"""We cannot know whether the agent that makes repairs is scheduled at all."""


def request_on_ours(heard: Heard, pull: Issue, repo: Repo) -> tuple[Remark, Request] | None:
    """The request, and the remark with the subject that its reply is to have."""
    is_description = heard.remark.subject.is_a(Kind.DESCRIPTION)
    remark = _in_description(heard, pull, repo) if is_description else heard.remark
    if not remark:
        return None
    request = read_request(remark.body, name_pattern(repo.mention_names), repo.config.commands)
    if not request and remark.updated_at < heard.new_since:
        return None
    is_bare = not request or not request.command
    if is_bare and is_bare_stop(remark.body):
        request = Request("stop")
    elif is_bare and wish_in(remark, [], repo) is Wish.NOTHING:
        return None
    return remark if is_description else _as_edited(remark, repo), request or Request("")


def follower_of(pull: Issue, repo: Repo) -> Follower:
    return author_of(pull, repo) or worker_of(pull, repo) or doctor_of(pull, repo) or Follower()


def follower_has_obeyed(stop: Remark, pull: Issue, repo: Repo) -> bool:
    """The doctor and custom agents write their notes on the pull request, so such a note is the
    reply to a `stop` there."""
    follower = doctor_of(pull, repo) or author_of(pull, repo)
    notes = follower.notes if follower else ()
    return any(
        state_of(n) is AttemptState.STOPPED and n.created_at >= stop.updated_at for n in notes
    )


def is_ours_to_answer(asked: Remark, pull: Issue, repo: Repo, task: Task) -> bool:
    """Raises Wait while a repair may still be the response."""
    follower = follower_of(pull, repo)
    threads, marker = repo.threads, repo.posts.marker_of(pull)
    assert marker
    inline = threads.every_inline_comment(pull.number)
    posts = [*threads.comments(pull.number), *threads.reviews(pull.number), *inline]
    conversation = Conversation(marker.read(AttemptData), posts, follower.notes, repo)
    if conversation.is_a_draft(asked):
        raise Wait("its review has not been submitted")
    may_wait = _may_wait(asked, follower, repo, task)
    goes_on = follower.goes_on and not ends_repairs(posts, repo)
    owner = conversation.owner_of(asked, goes_on and may_wait)
    # An attempt that has no outcome yet may still be given back.
    if owner is Owner.REPAIR and may_wait and not conversation.has_an_outcome(asked):
        raise Wait(f"{follower.name} takes it up with its next repair")
    return owner is Owner.REPLY


def _may_wait(asked: Remark, follower: Follower, repo: Repo, task: Task) -> bool:
    """Without memory, the answer must come while the post is still within the lookback."""
    if not task.memory.lasts:
        longest = min(_LONGEST_WAIT_FOR_A_REPAIR, repo.settings.mentions_lookback / 2)
        return now() - asked.updated_at < longest
    last_sign = max([asked.updated_at, *(note.created_at for note in follower.notes)])
    return now() - last_sign < _LONGEST_WAIT_FOR_A_REPAIR


def _as_edited(remark: Remark, repo: Repo) -> Remark:
    """An edit that adds words to an answered post gets a reply of its own."""
    if not (replies := replies_to(remark, repo.posts.replies_near(remark))):
        return remark
    if has_answered(replies[-1], remark):
        return replace(remark, subject=replies[-1].marker.subject)
    return replace(remark, subject=remark.subject / "words" / count_words(remark.body))


def _in_description(heard: Heard, pull: Issue, repo: Repo) -> Remark | None:
    """What people have added for us since our last reply to the description. People also edit
    a description for its readers, so a mere statement there is not for us."""
    edits = {
        heard.remark.subject / "edit" / number: said
        for number, said in added_to_ours(pull, repo).items()
        if said.time >= heard.new_since
        if (wish := wish_in(replace(heard.remark, body=said.body), [], repo)) is not Wish.NOTHING
        if wish is not Wish.UNCLEAR or command_in(said.body, repo) is not None
    }
    if not edits:
        return None
    answered = {post.marker.subject for post in repo.posts.replies_near(heard.remark)}
    subject, last = edits.popitem()
    body = last.body
    for earlier, said in reversed(edits.items()):
        if earlier in answered:
            break
        body = f"{said.body}\n\n{body}"
    return replace(
        heard.remark,
        subject=subject,
        author=last.editor,
        body=body,
        created_at=last.time,
        updated_at=last.time,
    )
