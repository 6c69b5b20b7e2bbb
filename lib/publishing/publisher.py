"""The only code that writes to GitHub. Each effect is looked for just before it is written."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from lib.clock import parse_time
from lib.errors import TryAgain
from lib.github.errors import (
    Forbidden,
    Invalid,
    Locked,
    Missing,
    MissingPermission,
    RateLimited,
)
from lib.github.lists import Lists
from lib.github.posts import Post, Posts
from lib.github.tokens import Permissions
from lib.harness.repo import Repo
from lib.memory.lessons import Standing
from lib.publishing.effects import (
    THE_ISSUE,
    THE_REASON,
    Comment,
    Effect,
    Eyes,
    Inline,
    Issue,
    Label,
    Learn,
    Propose,
    Relabel,
    Retire,
    Review,
    filled,
)
from lib.publishing.notices import announce, news
from lib.publishing.proposals import Withdrawn, propose
from lib.publishing.rights import Rights
from lib.text.markdown import inline
from lib.text.plain import one_line

Posting = Issue | Comment | Review


class Publisher:
    def __init__(self, repo: Repo, permissions: Permissions) -> None:
        self._repo = repo
        self._writer = repo.access.client(permissions)  # its token is minted at the first write
        self._labels: set[str] = set()
        self.check = Rights(repo, self._write).check

    def resume(self, effects: Sequence[Effect]) -> list[str]:
        """Labels bear no marker. If the comment after them is there, so were they, and whoever
        has changed them since must not be undone."""
        last = effects[-1] if any(isinstance(effect, Relabel) for effect in effects) else None
        if isinstance(last, Comment) and last.number and self._is_posted(last):
            effects = [effect for effect in effects if not isinstance(effect, Relabel)]
        return self.publish(effects)

    def publish(self, effects: Iterable[Effect]) -> list[str]:
        """The addresses of the posts."""
        urls, issue = list[str](), 0
        for effect in effects:
            self._repo.memory.confirm_lock()
            match effect:
                case Label():
                    self._label(effect)
                case Relabel():
                    self._relabel(effect)
                case Eyes():
                    with suppress(Forbidden, Missing, Locked, Invalid):  # only a courtesy
                        self._write("POST", f"{effect.path}/reactions", content="eyes")
                case Propose():
                    try:
                        pull = self._propose(effect)
                    except Withdrawn as reason:
                        return urls + self._withdraw(effect, str(reason))
                    if pull:
                        issue = pull["number"]
                        urls.append(pull["html_url"])
                case Learn():
                    self._repo.memory.lessons.learn(effect.lesson)
                case Retire():
                    self._repo.memory.lessons.end(effect.source, Standing.RETIRED)
                case _:
                    if post := self._post_unless_refused(_linked(effect, issue)):
                        self._repo.lists.wrote(post)
                        issue = post["number"] if isinstance(effect, Issue) else issue
                        urls.append(post["html_url"])
        return urls

    def _propose(self, effect: Propose) -> Any:
        if any(self._is_posted(each) for each in effect.otherwise if isinstance(each, Comment)):
            raise Withdrawn("an earlier run withdrew it")
        return propose(effect, self._repo, self._writer)

    def _withdraw(self, effect: Propose, reason: str) -> list[str]:
        self._repo.log.info(f"{effect.branch}: withdrawn: {reason}")
        said = inline(one_line(self._repo.log.secrets.scrub(reason), 400))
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
            self._repo.log.warn(f"#{effect.number} gets no note: {refusal}")
            return None

    def _relabel(self, effect: Relabel) -> None:
        """Adding comes first, so that a kill between the two leaves both and not neither."""
        path = f"issues/{effect.number}/labels"
        if effect.add:
            self._write("POST", path, labels=effect.add)
        for name in effect.remove:
            with suppress(Missing):
                self._write("DELETE", f"{path}/{quote(name, safe='')}")

    def _post(self, effect: Posting) -> Any:
        found = self._look(effect)
        is_new = not found
        if not found or (_outdated(found, effect) and not self._is_overtaken(effect, found)):
            try:
                return self._announce(effect, self._write_post(effect, found), is_new)
            except RateLimited:
                raise
            except TryAgain as error:
                # The write may have been applied all the same. If it is not there yet it may
                # still land, so it is sent again only by the next run, after another look.
                found = self._look(effect)
                if isinstance(error, Invalid) and isinstance(effect, Review):
                    return self._review_without_inline(effect, found)
                if not found or _outdated(found, effect):
                    raise
                self._announce(effect, found.item, is_new)
        return found.item

    def _announce(self, effect: Posting, post: Any, is_new: bool) -> Any:
        repo = self._repo
        if said := news(effect.marker, post.get("title", ""), is_new):
            announce(f"{repo.name}: {said}", repo, post["html_url"])
        return post

    def _is_overtaken(self, effect: Posting, found: Post) -> bool:
        """Two agents write the review comment. One that was held up must not undo the other."""
        ours, theirs = effect.marker.data, found.marker.data
        if {"head", "day", "count"} - ours.keys() or theirs.get("head") in (None, ours["head"]):
            return False
        if (theirs.get("day", ""), theirs.get("count", 0)) < (ours["day"], ours["count"]):
            return False
        return bool(self._repo.threads.pull(found.number).head == theirs["head"])

    def _is_posted(self, comment: Comment) -> bool:
        found = self._look(comment)
        return found is not None and not _outdated(found, comment)

    def _look(self, effect: Posting) -> Post | None:
        posts = Posts(Lists(self._repo.client, self._repo.name), self._repo.access)
        match effect:
            case Issue():
                return posts.issue(effect.marker, parse_time(effect.since))
            case Comment():
                return posts.comment(effect.marker, effect.number, bool(effect.reply_to))
            case Review():
                reviews = posts.reviews(effect.number)
                return next((post for post in reviews if post.marker == effect.marker), None)

    def _write_post(self, effect: Posting, found: Post | None) -> Any:
        match effect:
            case Issue():
                return self._write(
                    "POST", "issues", title=effect.title, body=effect.body, labels=effect.labels
                )
            case Comment():
                if found:
                    return self._write("PATCH", found.path, body=effect.body)
                path = f"issues/{effect.number}/comments"
                if effect.reply_to:
                    path = f"pulls/{effect.number}/comments/{effect.reply_to}/replies"
                return self._write("POST", path, body=effect.body)
            case Review():
                return self._review(
                    effect, body=effect.body, comments=[*map(_inline, effect.comments)]
                )

    def _review_without_inline(self, review: Review, left_behind: Post | None) -> Any:
        self._repo.log.info("GitHub refused the inline comments, so the review's body holds them")
        if left_behind:
            return left_behind.item
        return self._review(review, body=review.body_alone)

    def _review(self, review: Review, **content: Any) -> Any:
        path = f"pulls/{review.number}/reviews"
        return self._write("POST", path, commit_id=review.commit, event="COMMENT", **content)

    def _label(self, label: Label) -> None:
        if label.name not in self._labels and not self._has_label(label):
            try:
                self._write("POST", "labels", **vars(label))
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


def _linked(effect: Posting, issue: int) -> Posting:
    if not issue or not isinstance(effect, Comment):
        return effect
    body = filled(effect.body, THE_ISSUE, f"#{issue}")
    return replace(effect, number=effect.number or issue, body=body)


def _outdated(found: Post, effect: Effect) -> bool:
    """A report is edited when its marker has more to say, such as a new head."""
    return (
        isinstance(effect, Comment)
        and effect.is_report
        and found.marker.line() != effect.marker.line()
    )


def _inline(comment: Inline) -> dict[str, Any]:
    place = {"path": comment.path, "line": comment.last_line, "side": comment.side}
    if comment.line != comment.last_line:
        place |= {"start_line": comment.line, "start_side": comment.side}
    return {**place, "body": comment.body}
