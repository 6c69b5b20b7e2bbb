"""The only code that writes to GitHub. Each effect is looked for just before it is written."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import quote

from msgspec.structs import asdict, replace

from lib.base.errors import TryAgain, Wait
from lib.base.log import Log
from lib.base.markdown import inline
from lib.base.text import one_line
from lib.effects.kinds import (
    THE_ISSUE,
    THE_REASON,
    Comment,
    Effect,
    Inline,
    Label,
    Learn,
    NewIssue,
    Propose,
    React,
    Relabel,
    Retire,
    Review,
)
from lib.effects.sealing import filled, seal
from lib.github.errors import (
    Forbidden,
    Invalid,
    Locked,
    Missing,
    MissingPermission,
    Moved,
    RateLimited,
)
from lib.github.posts import Post
from lib.github.tokens import Access, Permissions
from lib.memory.lessons import Standing
from lib.memory.store import Memory
from lib.publishing.held import held_by_error, held_by_merge
from lib.publishing.looking import Posting, look_for
from lib.publishing.notices import notify
from lib.publishing.proposals import Withdrawn, WouldMerge, propose
from lib.publishing.render import Renderer
from lib.publishing.rights import Rights
from lib.repo.repo import Repo


class Publisher:
    def __init__(
        self, repo: Repo, access: Access, permissions: Permissions, memory: Memory, log: Log
    ) -> None:
        self._repo, self._access, self._memory, self._log = repo, access, memory, log
        self._writer = access.client(permissions)  # its token is minted at the first write
        self._labels: set[str] = set()
        self._gone: list[str] = []
        self.check = Rights(repo, access, self._write).check

    def resume(self, effects: Sequence[Effect]) -> list[str]:
        """Publish what an earlier run stored, and may have published in part.

        Labels have no marker. If the comment that follows them is there, they were changed too,
        and changing them again could undo what a person has done since.
        """
        last = effects[-1] if any(isinstance(effect, Relabel) for effect in effects) else None
        if isinstance(last, Comment) and last.number and self._is_posted(last):
            effects = [effect for effect in effects if not isinstance(effect, Relabel)]
        return self.publish(effects)

    def claim(self, effects: Iterable[Effect]) -> None:
        """Publish what comes before a model call. If the thread is gone, the call is not made."""
        known = len(self._gone)
        self.publish(effects)
        if len(self._gone) > known:
            raise Wait(f"{self._gone[-1]} was deleted or moved")

    def take_back(self, undo: Iterable[Effect]) -> None:
        """Replace what `claim` published. A comment that never arrived needs no correction."""
        for effect in undo:
            with self._unless_gone(effect):
                if not isinstance(effect, Comment) or look_for(effect, self._repo):
                    self.publish([effect])

    def publish(self, effects: Iterable[Effect]) -> list[str]:
        """Returns the addresses of the posts."""
        urls, issue = list[str](), 0
        for effect in effects:
            self._memory.confirm_lock()
            try:
                with self._unless_gone(effect):
                    if post := self._apply(_linked(effect, issue)):
                        self._memory.posts.keep(post)
                        issue = post.get("number", issue)
                        urls.append(post["html_url"])
            except Withdrawn as reason:
                assert isinstance(effect, Propose)
                return urls + self._withdraw(effect, str(reason))
        return urls

    def say_parked(self, effects: Iterable[Effect], error: str) -> None:
        """Someone was told that we are working on a change, and must hear that it is stuck."""
        for effect in effects:
            if isinstance(effect, Propose):
                self._say(held_by_error(error, _outcome_note(effect), self._renderer()))

    def _apply(self, effect: Effect) -> Any:
        """Returns GitHub's record of the post, if the effect makes one."""
        match effect:
            case Label():
                self._label(effect)
            case Relabel():
                self._relabel(effect)
            case React():
                with suppress(Forbidden, Locked, Invalid):  # only a courtesy
                    self._repeat("POST", f"{effect.path}/reactions", content="eyes")
            case Propose():
                return self._propose(effect)
            case Learn():
                self._memory.lessons.learn(effect.lesson)
            case Retire():
                self._memory.lessons.end(effect.source, Standing.RETIRED)
            case _:
                if post := self._post_unless_refused(effect):
                    self._repo.lists.wrote(post)
                return post
        return None

    @contextmanager
    def _unless_gone(self, effect: Effect) -> Iterator[None]:
        """Skip an effect if the issue or comment that it belongs to was deleted or moved. The other
        effects go on."""
        try:
            yield
        except (Missing, Moved):
            place = _place_of(effect)
            if not place or not self._repo.is_gone(place):
                raise
            self._gone.append(place)
            self._log.info(f"{place} was deleted or moved, so nothing more is written there")

    def _propose(self, effect: Propose) -> Any:
        note = _outcome_note(effect)
        if self._is_posted(note):
            raise Withdrawn("an earlier run withdrew it")
        try:
            return propose(effect, self._repo, self._access)
        except Forbidden as refusal:
            if self._memory.lasts:  # the change is kept, and goes out once we are allowed again
                raise
            raise Withdrawn(f"GitHub would not take it ({str(refusal).rstrip('.')})") from None
        except WouldMerge as held:
            if not self._memory.lasts:
                why = f"{held.pull}, and I have no memory to keep the change in until that ends"
                raise Withdrawn(why) from None
            reply_to = note.reply_to if note.number == held.pull.number else 0
            self._say(held_by_merge(held.pull, note.marker, reply_to, self._renderer()))
            raise

    def _renderer(self) -> Renderer:
        return Renderer(self._log.secrets, self._repo.settings.prompts_dir)

    def _say(self, comment: Comment) -> None:
        self.publish([seal(comment, self._log.secrets, "")])

    def _withdraw(self, effect: Propose, reason: str) -> list[str]:
        self._log.info(f"{effect.branch}: withdrawn: {reason}")
        said = inline(one_line(self._log.secrets.scrub(reason), 400))
        return self.publish(
            replace(each, body=filled(each.body, THE_REASON, said))
            if isinstance(each, Comment)
            else each
            for each in effect.otherwise
        )

    def _post_unless_refused(self, effect: Posting) -> Any:
        try:
            return self._post(effect)
        except (Locked, MissingPermission) as refusal:
            if not isinstance(effect, Comment) or effect.is_report:
                raise
            self._log.warn(f"#{effect.number} gets no note: {refusal}")
            return None

    def _relabel(self, effect: Relabel) -> None:
        """Labels are added before others are removed. If we are killed in between, the issue then
        has both, and is not lost with neither."""
        path = f"issues/{effect.number}/labels"
        if effect.add:
            self._repeat("POST", path, labels=effect.add)
        for name in effect.remove:
            with suppress(Missing):
                self._repeat("DELETE", f"{path}/{quote(name, safe='')}")

    def _post(self, effect: Posting) -> Any:
        found = look_for(effect, self._repo)
        if not found or (_outdated(found, effect) and not self._is_overtaken(effect, found)):
            try:
                return self._announce(effect, self._write_post(effect, found))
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
                self._announce(effect, found.item)
        return found.item

    def _announce(self, effect: Posting, post: Any) -> Any:
        if not isinstance(effect, Review) and effect.notice:
            text = f"{self._repo.name}: {effect.notice}"
            notify(text, self._repo.settings, self._log, post["html_url"], self._memory.outbox)
        return post

    def _is_overtaken(self, effect: Posting, found: Post) -> bool:
        """Two agents can write one comment. One that was held up must not undo the other's work."""
        basis = effect.basis if isinstance(effect, Comment) else None
        if not basis or basis.marker_data == found.marker.data:
            return False
        return self._repo.threads.pull(found.number).head != basis.head

    def _is_posted(self, comment: Comment) -> bool:
        with self._unless_gone(comment):
            found = look_for(comment, self._repo)
            return found is not None and not _outdated(found, comment)
        return False

    def _write_post(self, effect: Posting, found: Post | None) -> Any:
        match effect:
            case NewIssue():
                return self._write(
                    "POST", "issues", title=effect.title, body=effect.body, labels=effect.labels
                )
            case Comment():
                if found:
                    return self._repeat("PATCH", found.path, body=effect.body)
                path = f"issues/{effect.number}/comments"
                if effect.reply_to:
                    path = f"pulls/{effect.number}/comments/{effect.reply_to}/replies"
                return self._write("POST", path, body=effect.body)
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
        return self._write("POST", path, commit_id=review.commit, event="COMMENT", **content)

    def _label(self, label: Label) -> None:
        if label.name not in self._labels and not self._has_label(label):
            try:
                self._write("POST", "labels", **asdict(label))
            except TryAgain as error:  # someone made it meanwhile, or the reply was lost
                if isinstance(error, RateLimited) or not self._has_label(label):
                    raise
        self._labels.add(label.name)

    def _has_label(self, label: Label) -> bool:
        try:
            self._repo.client.get(f"/repos/{self._repo.name}/labels/{quote(label.name, safe='')}")
        except Missing:
            return False
        return True

    def _write(self, method: str, path: str, /, **body: Any) -> Any:
        return self._writer.write(method, f"/repos/{self._repo.name}/{path}", body)

    def _repeat(self, method: str, path: str, /, **body: Any) -> Any:
        """A write that does no harm if it is applied twice."""
        return self._writer.write(method, f"/repos/{self._repo.name}/{path}", body, repeatable=True)


def _outcome_note(effect: Propose) -> Comment:
    """The comment that would say that the change was withdrawn."""
    return next(each for each in effect.otherwise if isinstance(each, Comment))


def _place_of(effect: Effect) -> str:
    """The issue or comment that an effect needs and that a person can delete, if there is one."""
    match effect:
        case Comment() if effect.reply_to:
            return f"pulls/comments/{effect.reply_to}"
        case Comment() | Relabel() if effect.number:
            return f"issues/{effect.number}"
        case React():
            return effect.path
    return ""


def _linked(effect: Effect, issue: int) -> Effect:
    if not issue or not isinstance(effect, Comment):
        return effect
    body = filled(effect.body, THE_ISSUE, f"#{issue}")
    return replace(effect, number=effect.number or issue, body=body)


def _outdated(found: Post, effect: Effect) -> bool:
    """Whether a report must be edited, because its new marker says something else, such as a new
    head."""
    return (
        isinstance(effect, Comment)
        and effect.is_report
        and not found.marker.says_the_same_as(effect.marker)
    )


def _inline(comment: Inline) -> dict[str, Any]:
    place = {"path": comment.path, "line": comment.last_line, "side": comment.side}
    if comment.line != comment.last_line:
        place |= {"start_line": comment.line, "start_side": comment.side}
    return {**place, "body": comment.body}
