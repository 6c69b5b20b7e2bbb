"""Write an issue, a comment or a review, unless it is there already."""

import re
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from lib.base.errors import TryAgain
from lib.base.log import Log
from lib.base.secrets import Secrets
from lib.effects.kinds import (
    Comment,
    Effect,
    Inline,
    NewIssue,
    Restate,
    Review,
)
from lib.github.errors import (
    Invalid,
    Locked,
    MissingPermission,
    RateLimited,
)
from lib.github.marker import with_marker
from lib.github.posts import Post
from lib.memory.store import Memory
from lib.publishing.carried import LONGEST_BODY, carrying, messages_of
from lib.publishing.looking import Posting, look_for
from lib.publishing.notices import notify
from lib.publishing.writer import Writer
from lib.repo.repo import Repo
from lib.slack.records import Message
from lib.slack.sending import Sender

NewsOf = Callable[[Effect, Repo, Secrets], Message | None]
"""What Slack is to hear of an effect."""


class Poster:
    def __init__(
        self, repo: Repo, writer: Writer, memory: Memory, log: Log, news_of: NewsOf
    ) -> None:
        self._news_of = news_of
        self._repo, self._writer, self._memory, self._log = repo, writer, memory, log

    def is_posted(self, comment: Comment) -> bool:
        found = look_for(comment, self._repo)
        return found is not None and not _outdated(found, comment)

    def post(self, effect: Posting) -> Any:
        """Returns GitHub's record of the post, or None for a note that GitHub would not take."""
        try:
            return self._post(effect)
        except (Locked, MissingPermission) as refusal:
            if not isinstance(effect, Comment) or effect.is_report:
                raise
            self._log.warn(f"#{effect.number} gets no note: {refusal}")
            return None

    def restate(self, effect: Restate) -> Any:
        """The issue is read just before it is written, so that no edit of a person's is lost."""
        found = self._repo.posts.numbered(effect.number)
        if not found or found.marker != effect.marker:  # a person has taken our marker out
            return None
        if found.marker.says_the_same_as(effect.marker):
            return self._tell_slack(found.item)
        body = _restated(found.item["body"], effect.text, effect)
        if len(body) > LONGEST_BODY:
            body = _restated(found.item["body"], effect.text.partition("\n")[0], effect)
        news = self._news_of(effect, self._repo, self._log.secrets)
        body = carrying(body, found.item["body"], news)
        state = {"state": effect.state} if effect.state else {}
        try:
            return self._announce(
                effect, self._writer.repeatable("PATCH", found.path, body=body, **state), news
            )
        except (Locked, Invalid) as refusal:
            self._log.warn(f"the first lines of #{effect.number} stay as they were: {refusal}")
            return None

    def _post(self, effect: Posting) -> Any:
        found = look_for(effect, self._repo)
        if not found or (_outdated(found, effect) and not self._is_overtaken(effect, found)):
            news = self._news_of(effect, self._repo, self._log.secrets)
            if not isinstance(effect, Review):
                old = found.item["body"] if found else ""
                effect = replace(effect, body=carrying(effect.body, old, news))
            try:
                return self._announce(effect, self._write_post(effect, found), news)
            except RateLimited:
                raise
            except TryAgain as error:
                # The write may have been applied all the same. If it is not there yet it may
                # still land, so it is sent again only by the next run, after another look.
                found = look_for(effect, self._repo)
                if isinstance(error, Invalid) and isinstance(effect, Review):
                    return self._review_without_inline(effect, found)
                if not found or _outdated(found, effect):
                    raise
                return self._announce(effect, found.item, news)
        return self._tell_slack(found.item)  # the run that wrote it may have been killed

    def _announce(self, effect: Posting | Restate, post: Any, news: Message | None) -> Any:
        if not isinstance(effect, Review) and effect.notice:
            text = f"{self._repo.name}: {effect.notice}"
            notify(text, self._repo.settings, self._log, post["html_url"], self._memory.outbox)
        return self._tell_slack(post, news)

    def _tell_slack(self, post: Any, news: Message | None = None) -> Any:
        repo = self._repo
        if repo.settings.slack and (messages := messages_of(post, repo.name, news)):
            sender = Sender(repo.settings, self._memory.outbox, self._log)
            sender.keep(messages)
            sender.send_at_once(repo.name)
        return post

    def _is_overtaken(self, effect: Posting, found: Post) -> bool:
        """Two agents can write one comment. One that was held up must not undo the other's work."""
        basis = effect.basis if isinstance(effect, Comment) else None
        if not basis or basis.marker_data == found.marker.data:
            return False
        return self._repo.threads.pull(found.number).head != basis.head

    def _write_post(self, effect: Posting, found: Post | None) -> Any:
        match effect:
            case NewIssue():
                return self._writer.once(
                    "POST", "issues", title=effect.title, body=effect.body, labels=effect.labels
                )
            case Comment():
                if found:
                    return self._writer.repeatable("PATCH", found.path, body=effect.body)
                path = f"issues/{effect.number}/comments"
                if effect.reply_to:
                    path = f"pulls/{effect.number}/comments/{effect.reply_to}/replies"
                return self._writer.once("POST", path, body=effect.body)
            case Review():
                return self._review(
                    effect, body=effect.body, comments=[*map(_inline, effect.comments)]
                )

    def _review_without_inline(self, review: Review, left_behind: Post | None) -> Any:
        self._log.info("GitHub refused the inline comments, so the review's body holds them")
        if left_behind:
            return left_behind.item
        return self._review(review, body=review.body_alone)

    def _review(self, review: Review, **content: Any) -> Any:
        path = f"pulls/{review.number}/reviews"
        return self._writer.once("POST", path, commit_id=review.commit, event="COMMENT", **content)


def _outdated(found: Post, effect: Effect) -> bool:
    """Whether a report must be edited, because its new marker says something else, such as a new
    head."""
    return (
        isinstance(effect, Comment)
        and effect.is_report
        and not found.marker.says_the_same_as(effect.marker)
    )


def _restated(body: str, text: str, effect: Restate) -> str:
    """People may have written above our paragraph. A quote in a code block is left alone."""
    starts = "|".join(map(re.escape, effect.replaces))
    start, fence, rest = with_marker(body, effect.marker).replace("\r\n", "\n").partition("\n```")
    start, found = re.subn(rf"(?m)^(?:{starts}).*(?:\n.+)*", lambda _: text, start, count=1)
    return ("" if found else f"{text}\n\n") + start + fence + rest


def _inline(comment: Inline) -> dict[str, Any]:
    place = {"path": comment.path, "line": comment.last_line, "side": comment.side}
    if comment.line != comment.last_line:
        place |= {"start_line": comment.line, "start_side": comment.side}
    return {**place, "body": comment.body}
