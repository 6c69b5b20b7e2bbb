"""What responds to each post on our pull request: a repair, a reply, or nothing.

Both sides ask `Conversation.owner_of`. It goes first by what GitHub records as answered or
attempted, so whichever side comes second leaves the post alone, with or without memory.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum, auto

from lib.base.clock import BEGINNING, now
from lib.base.subject import Kind
from lib.editing.states import MENDED, UNFINISHED, AttemptData, AttemptState
from lib.github.marker import MarkerData
from lib.github.posts import Post
from lib.github.records import Json, Remark, api_path, author
from lib.pulls.wishes import Wish, count_words, wish_in
from lib.repo.replies import pointed_at, says_more_than, turns_before
from lib.repo.repo import Repo
from lib.repo.stops import command_in


class Owner(Enum):
    NOBODY = auto()
    """It asks for nothing, or it has had its response."""
    REPAIR = auto()
    REPLY = auto()


class AnswerData(MarkerData, frozen=True, kw_only=True, omit_defaults=True):
    """The marker of an answer on our pull request."""

    answered_words: int = 0
    """How many words the post had. An earlier release did not count them."""
    ends_repairs: bool = False
    """It obeys `stop` on a pull request that has no label whose removal would end the work."""


@dataclass(frozen=True)
class Follower:
    """The agent that repairs a pull request, as the agent that replies sees it."""

    name: str = ""
    notes: Sequence[Post] = ()
    goes_on: bool = False


@dataclass(frozen=True)
class Requests:
    review: dict[str, Json]
    """The posts that the next repair acts on, by their keys in markers."""
    context: list[Json]
    """The earlier posts that those answer."""
    age: timedelta | None
    """How long ago the last of them was written."""


@dataclass(frozen=True)
class Conversation:
    """All that was written on our pull request."""

    opened: AttemptData
    """The marker of the pull request."""
    posts: list[Json]
    """Its comments, reviews and inline comments."""
    notes: Sequence[Post]
    """The notes of the agent that repairs it."""
    repo: Repo
    round_began: datetime = BEGINNING
    """When someone last gave the work new attempts."""

    def owner_of(self, remark: Remark, is_followed: bool) -> Owner:
        """`is_followed` says whether a repair can still come. The author must be trusted."""
        wish = wish_in(remark, self.posts, self.repo)
        if wish is Wish.COMMAND:
            return Owner.REPLY
        attempts = self.attempts_at(remark)
        is_for_a_repair = is_followed and self._calls_for_a_repair(remark, wish)
        is_answered = any(
            has_answered(reply, remark) and not (is_for_a_repair and self._is_overruled(reply))
            for reply in replies_to(remark, self.repo.posts.ours(self.posts))
        )
        if wish is Wish.NOTHING or is_answered or any(each in MENDED for each in attempts):
            return Owner.NOBODY
        return Owner.REPAIR if attempts or is_for_a_repair else Owner.REPLY

    def attempts_at(self, remark: Remark) -> list[AttemptState]:
        """The states of the attempts that read it, as it is now, and were not given back."""
        key, words = key_of(remark), count_words(remark.body)
        return [
            data.state
            for data in (post.marker.read(AttemptData) for post in self.notes)
            if data.state and data.state is not AttemptState.RETURNED
            if key in (data.review or ()) and (data.words or {}).get(key, words) >= words
        ]

    def has_an_outcome(self, remark: Remark) -> bool:
        return any(state not in UNFINISHED for state in self.attempts_at(remark))

    def is_a_draft(self, remark: Remark) -> bool:
        """A person's token also sees the review that they have not yet submitted."""
        return self._review_of(remark).get("state") == "PENDING"

    def requests(self) -> Requests:
        """What the next repair reads."""
        published = (item for item in self.posts if item.get("state") != "PENDING")
        review, times = {}, []
        for item in self.repo.by_trusted(i for i in published if not self.repo.posts.ours([i])):
            remark = Remark.read(item)
            if not self.is_a_draft(remark) and self.owner_of(remark, True) is Owner.REPAIR:
                review[key_of(remark)] = item
                # An inline comment is dated when it was drafted, and seen when it is submitted.
                times += [
                    remark.updated_at,
                    Remark.read(self._review_of(remark) or item).updated_at,
                ]
        context = _context(review.values(), self.posts, self.repo)
        return Requests(review, context, now() - max(times) if times else None)

    def _is_overruled(self, reply: Post) -> bool:
        """A request gets a reply once the attempts are used. Whoever then starts a new round wants
        it carried out after all, unless we have pushed something since."""
        ours = (*self.notes, *self.repo.posts.ours(self.posts))
        later = (post for post in ours if post.created_at > reply.created_at)
        has_pushed = any(
            post.marker.read(AttemptData).state is AttemptState.PUSHED for post in later
        )
        return reply.created_at < self.round_began and not has_pushed

    def _calls_for_a_repair(self, remark: Remark, wish: Wish) -> bool:
        """In doubt the post gets an answer, which uses no attempt and blocks nothing."""
        state = self._review_of(remark).get("state")
        if wish is Wish.QUESTION or remark.subject.is_a(Kind.DESCRIPTION):
            return False
        if state in ("APPROVED", "DISMISSED"):  # the approval would cover a commit that nobody saw
            return False
        is_unnamed = command_in(remark.body, self.repo) is None
        if not remark.comment_id and (is_unnamed or state == "CHANGES_REQUESTED"):
            return True
        return wish is Wish.CHANGE and self.opened.hears_all

    def _review_of(self, remark: Remark) -> Json:
        """The review that it is, or is a part of. Empty for any other post."""
        item = next((item for item in self.posts if api_path(item) == remark.path), {})
        number = item.get("pull_request_review_id")
        path = f"pulls/{remark.number}/reviews/{number}" if number else remark.path
        return next((i for i in self.posts if "state" in i and api_path(i) == path), {})


def key_of(remark: Remark) -> str:
    """How the marker of a repair names a post."""
    return f"inline/{remark.id}" if remark.inline_root else remark.subject.root


def replies_to(remark: Remark, ours: Sequence[Post]) -> list[Post]:
    """Our replies to any wording of it. An inline comment may have the id of another comment."""
    wordings = re.compile(rf"{remark.subject.root}(?:/(?:words|edit)/[0-9]+)?")
    return [
        post
        for post in ours
        if wordings.fullmatch(post.marker.subject) and post.inline_root == remark.inline_root
    ]


def has_answered(reply: Post, remark: Remark) -> bool:
    """Whether a reply still covers the remark, to which an edit may have added words."""
    if remark.subject.is_a(Kind.DESCRIPTION):
        return reply.marker.subject == remark.subject
    return not 0 < reply.marker.read(AnswerData).answered_words < count_words(remark.body)


def ends_repairs(posts: Sequence[Json], repo: Repo) -> bool:
    return any(post.marker.read(AnswerData).ends_repairs for post in repo.posts.ours(posts))


def asks_something(item: Json, repo: Repo) -> bool:
    """Whether a comment on an issue wants something: it is more than thanks, and is no command."""
    text = item.get("body") or ""
    return not command_in(text, repo) and says_more_than(text, repo, "pleasantries.txt")


def _context(review: Collection[Json], posts: list[Json], repo: Repo) -> list[Json]:
    """An untrusted post is included only if a trusted person points at it."""
    published = [item for item in posts if item.get("state") != "PENDING"]
    trusts = repo.trust_among(map(author, published))
    found: dict[str, Json] = {}
    for remark in map(Remark.read, review):
        found |= {api_path(item): item for item in pointed_at(remark, published)}
        for item in turns_before(remark, published):
            if repo.posts.ours([item]) or trusts(author(item)):
                found[api_path(item)] = item
    asking = {api_path(item) for item in review}
    return [item for path, item in found.items() if path not in asking]
