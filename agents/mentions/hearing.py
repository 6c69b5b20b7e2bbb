"""Decide whether a remark asks anything of us. Code decides this, never a model."""

import re
from dataclasses import replace

from agents.mentions.agent import Heard, finding_id
from agents.mentions.own_pulls import request_on_ours
from lib.base.errors import Wait
from lib.base.quoting import own_words
from lib.base.subject import Kind
from lib.github.marker import read_marker
from lib.github.posts import Post
from lib.github.records import Json, Remark
from lib.repo.descriptions import mention_in_description
from lib.repo.replies import is_for_someone_else, is_only_thanks, turns_before
from lib.repo.repo import Repo
from lib.repo.request import Request, name_pattern, read_request
from lib.repo.stops import command_in, is_our_pull


def request_in(heard: Heard, repo: Repo) -> tuple[Remark, Request] | None:
    """The request, and the remark as the person who makes it wrote it."""
    remark, name = heard.remark, name_pattern(repo.mention_names)
    if heard.may_be_on_ours and is_our_pull(pull := repo.threads.thread(remark.number), repo):
        found = request_on_ours(heard, pull, repo)
        return (
            None if found and found[1].command == "help" and _thanks_us(found[0], repo) else found
        )
    request = read_request(remark.body, name, repo.config.commands)
    if request and remark.subject.is_a(Kind.DESCRIPTION):
        said = mention_in_description(repo.threads.issue(remark.number), repo)
        if not said or said.time < heard.new_since:
            return None
        remark = replace(
            remark, author=said.editor, body=said.body, created_at=said.time, updated_at=said.time
        )
        request = read_request(remark.body, name, repo.config.commands)
    elif not request and remark.created_at >= heard.new_since and _wants_an_answer(remark, repo):
        request = None if _goes_on(remark, repo) else Request("")
    elif request and request.command in ("", "help") and _thanks_us(remark, repo):
        return None
    return (remark, request) if request else None


def may_be_trusted(remark: Remark, repo: Repo) -> bool:
    """Our own description is under our name, whoever has added to it."""
    is_ours = remark.subject.is_a(Kind.DESCRIPTION) and remark.author.lower() == repo.login.lower()
    return is_ours or repo.trusts(remark.author)


def finding_above(before: list[Json], repo: Repo) -> Post | None:
    """Our reviewer's finding, if one begins the inline thread whose earlier posts are `before`."""
    return next(filter(finding_id, repo.posts.ours(before[:1])), None)


def _thanks_us(remark: Remark, repo: Repo) -> bool:
    """Names alone are no thanks. They ask for help, or about what the remark quotes."""
    if not re.sub(r"@[\w/-]+(?:\[bot\])?|[\s,.:!*_]", "", own_words(remark.body)):
        return False
    if not is_only_thanks(remark.body, repo, on_finding=bool(remark.inline_root)):
        return False
    if is_only_thanks(remark.body, repo, on_finding=False):
        return True
    before = turns_before(remark, repo.threads.every_inline_comment(remark.number))
    return bool(finding_above(before, repo))


def _goes_on(reply: Remark, repo: Repo) -> bool:
    """Whether the thread's next post is more of the same person's reply. That one gets the answer
    to both."""
    inline = repo.threads.every_inline_comment(reply.number)
    later = (Remark.read(item) for item in inline if item["id"] > reply.id)
    in_thread = (remark for remark in later if remark.inline_root == reply.inline_root)
    after = min(in_thread, key=lambda remark: remark.id, default=None)
    if not after or after.author != reply.author or read_marker(after.body):
        return False
    return not command_in(after.body, repo) and _wants_an_answer(after, repo)


def _wants_an_answer(reply: Remark, repo: Repo) -> bool:
    """Whether a remark without our name replies to a finding, is for us, and is not just thanks."""
    if reply.inline_root in (0, reply.id):
        return False
    inline = repo.threads.every_inline_comment(reply.number)
    before = turns_before(reply, inline)
    if not finding_above(before, repo) or is_for_someone_else(reply, before, repo):
        return False
    if is_only_thanks(reply.body, repo, on_finding=True):
        return False
    # A person's token also sees the review that they have not yet submitted.
    drafts = {
        item["id"] for item in repo.threads.reviews(reply.number) if item["state"] == "PENDING"
    }
    if any(item["id"] == reply.id and item["pull_request_review_id"] in drafts for item in inline):
        raise Wait("its review has not been submitted")
    return True
