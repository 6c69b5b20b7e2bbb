"""The only way to write to GitHub. Each effect is looked for just before it is written."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from msgspec.structs import replace

from lib.base.errors import Wait
from lib.base.log import Log
from lib.base.markdown import inline
from lib.base.text import one_line
from lib.effects.kinds import (
    THE_ISSUE,
    THE_REASON,
    AmendPull,
    Assign,
    CheckRun,
    Comment,
    Effect,
    Label,
    Learn,
    Propose,
    React,
    Relabel,
    Rerun,
    ResolveThread,
    Restate,
    Retire,
)
from lib.effects.sealing import filled, seal
from lib.github.errors import (
    Forbidden,
    Invalid,
    Locked,
    Missing,
    Moved,
)
from lib.github.tokens import Access, Permissions
from lib.memory.lessons import Standing
from lib.memory.store import Memory
from lib.publishing.amending import amend
from lib.publishing.check_runs import CheckRuns
from lib.publishing.held import held_by_error, held_by_merge
from lib.publishing.labelling import Labeller
from lib.publishing.looking import look_for
from lib.publishing.posting import NewsOf, Poster
from lib.publishing.proposals import Withdrawn, WouldMerge, propose
from lib.publishing.render import Renderer
from lib.publishing.rerunning import rerun
from lib.publishing.resolving import Resolver
from lib.publishing.rights import Rights
from lib.publishing.signed_commits import with_real_sha
from lib.publishing.writer import Writer
from lib.repo.repo import Repo
from lib.scorecard.observing import observe_effect


class Publisher:
    def __init__(
        self,
        repo: Repo,
        access: Access,
        permissions: Permissions,
        memory: Memory,
        log: Log,
        news_of: NewsOf,
    ) -> None:
        self._repo, self._access, self._memory, self._log = repo, access, memory, log
        self._writer = writer = Writer(access.client(permissions), repo.name)
        self._poster = Poster(repo, writer, memory, log, news_of)
        self._labeller = Labeller(repo, writer)
        self._checks, self._resolver = CheckRuns(repo, access, log), Resolver(repo, access, log)
        self._gone: list[str] = []
        self._real_shas: dict[str, str] = {}
        """The id that each commit of ours has on GitHub, which differs if GitHub signed it."""
        self.check = Rights(repo, access, writer).check
        self.quiet_writes = 0
        """How many writes had no address, such as check runs, resolved threads and re-runs."""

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
                    applied = _linked(self._with_real_shas(effect), issue)
                    post = self._apply(applied)
                    observe_effect(applied, post, self._memory.outcomes)
                    if post:
                        self._memory.posts.keep(post)
                        issue = post.get("number", issue)
                        urls.append(post["html_url"])
            except Withdrawn as reason:
                assert isinstance(effect, Propose | Rerun | AmendPull)
                urls += self._withdraw(effect, str(reason))
                if effect.otherwise:
                    break
        return urls

    def say_parked(self, effects: Iterable[Effect], error: str) -> None:
        """Someone was told that we are working on a change, and must hear that it is stuck."""
        for effect in effects:
            if isinstance(effect, Propose | AmendPull) and effect.otherwise:
                self._say(held_by_error(error, _outcome_note(effect), self._renderer()))

    def _apply(self, effect: Effect) -> Any:
        """Returns GitHub's record of the post, if the effect makes one."""
        match effect:
            case Label():
                self._labeller.create(effect)
            case Relabel():
                self._labeller.relabel(effect)
            case Assign():
                path = f"issues/{effect.number}/assignees"
                with suppress(Forbidden, Locked, Invalid):  # they are told in a comment too
                    self._writer.repeatable("POST", path, assignees=[effect.login])
            case Restate():
                if post := self._poster.restate(effect):
                    self._repo.lists.wrote(post)
                return post
            case CheckRun():
                self.quiet_writes += self._checks.publish(effect)
            case ResolveThread():
                self.quiet_writes += self._resolver.resolve(effect)
            case React():
                with suppress(Forbidden, Locked, Invalid):  # only a courtesy
                    self._writer.repeatable("POST", f"{effect.path}/reactions", content="eyes")
            case Propose():
                return self._propose(effect)
            case AmendPull():
                self._check_not_withdrawn(effect)
                self.quiet_writes += amend(effect, self._repo, self._access, self._log)
            case Rerun():
                self._check_not_withdrawn(effect)
                self.quiet_writes += rerun(effect, self._repo, self._access)
            case Learn():
                self._memory.lessons.learn(effect.lesson)
            case Retire():
                self._memory.lessons.end(effect.source, Standing.RETIRED)
            case _:
                if post := self._poster.post(effect):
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
        self._check_not_withdrawn(effect)
        try:
            self._real_shas[effect.sha], pull = propose(effect, self._repo, self._access)
        except Forbidden as refusal:
            if self._memory.lasts:  # the change is kept, and goes out once we are allowed again
                raise
            raise Withdrawn(f"GitHub would not take it ({str(refusal).rstrip('.')})") from None
        except WouldMerge as held:
            if not self._memory.lasts:
                why = f"{held.pull}, and I have no memory to keep the change in until that ends"
                raise Withdrawn(why) from None
            note = _outcome_note(effect)
            reply_to = note.reply_to if note.number == held.pull.number else 0
            self._say(held_by_merge(held.pull, note.marker, reply_to, self._renderer()))
            raise
        return pull

    def _with_real_shas(self, effect: Effect) -> Effect:
        if not isinstance(effect, Propose):
            for ours, real in self._real_shas.items():
                effect = with_real_sha(effect, ours, real)
        return effect

    def _check_not_withdrawn(self, effect: Propose | Rerun | AmendPull) -> None:
        """Once we have said that we did not do it, that must stay true."""
        note = next((each for each in effect.otherwise if isinstance(each, Comment)), None)
        if note and self._is_posted(note):
            raise Withdrawn("an earlier run withdrew it")

    def _renderer(self) -> Renderer:
        return Renderer(self._log.secrets, self._repo.settings.prompts_dir)

    def _say(self, comment: Comment) -> None:
        self.publish([seal(comment, self._log.secrets, "")])

    def _withdraw(self, effect: Propose | Rerun | AmendPull, reason: str) -> list[str]:
        match effect:
            case Propose():
                what = effect.branch
            case Rerun():
                what = f"the re-run of {effect.run}"
            case AmendPull():
                what = f"the new title of #{effect.number}"
        self._log.info(f"{what}: withdrawn: {reason}")
        said = inline(one_line(self._log.secrets.scrub(reason), 400))
        return self.publish(
            replace(each, body=filled(each.body, THE_REASON, said))
            if isinstance(each, Comment)
            else each
            for each in effect.otherwise
        )

    def _is_posted(self, comment: Comment) -> bool:
        with self._unless_gone(comment):
            return self._poster.is_posted(comment)
        return False


def _outcome_note(effect: Propose | AmendPull) -> Comment:
    """The comment that would say that the change was withdrawn."""
    return next(each for each in effect.otherwise if isinstance(each, Comment))


def _place_of(effect: Effect) -> str:
    """The issue or comment that an effect needs and that a person can delete, if there is one."""
    match effect:
        case Comment() if effect.reply_to:
            return f"pulls/comments/{effect.reply_to}"
        case Comment() | Relabel() | Restate() | Assign() | AmendPull() if effect.number:
            return f"issues/{effect.number}"
        case React():
            return effect.path
    return ""


def _linked(effect: Effect, issue: int) -> Effect:
    if isinstance(effect, Assign):
        return replace(effect, number=effect.number or issue)
    if not issue or not isinstance(effect, Comment):
        return effect
    body = filled(effect.body, THE_ISSUE, f"#{issue}")
    return replace(effect, number=effect.number or issue, body=body)
