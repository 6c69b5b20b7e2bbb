"""Whether a branch is still ours after others have pushed to it.

Only people who can write here can push, and we only ever add commits. So the question is not whom
to trust, but whether someone has taken the work over.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum, auto
from functools import cached_property
from typing import Self

from msgspec import structs

from lib.base.clock import now
from lib.base.errors import Wait
from lib.editing.checks import Limits
from lib.editing.merging import is_for_a_person
from lib.editing.notes import state_of
from lib.editing.states import AttemptData, AttemptState
from lib.evidence.diff import FileDiff, file_diffs
from lib.git.commit import Commit
from lib.github.posts import Post
from lib.github.pushes import Push, pushes_to
from lib.github.records import Pull
from lib.repo.repo import Repo

PUSHES = (AttemptState.PUSHED, AttemptState.UPDATED)
_MOST_HELP = 50
_LONGEST_LAG = timedelta(minutes=5)


class HelpKind(Enum):
    BASE = auto()
    """It only brings the branch up to date, by a merge or a rebase."""
    BOT = auto()
    ASKED_FOR = auto()
    """A person changed what we may not, or applied our patch or our suggestion."""


@dataclass(frozen=True)
class Help:
    """A push by someone else that leaves the work with us."""

    kind: HelpKind
    before: str
    after: str
    files: Sequence[str]
    """What it changed, apart from what came with the base."""
    is_by_a_bot: bool


@dataclass(frozen=True)
class Ownership:
    pull: Pull
    pushed: Sequence[AttemptData]
    """The records of our own pushes, oldest first. We look no further back than one that names no
    parent."""
    posts: Sequence[Post]
    """What we have said about this pull request."""
    limits: Limits
    repo: Repo

    @classmethod
    def read(
        cls, opened: Post, pull: Pull, posts: Sequence[Post], limits: Limits, repo: Repo
    ) -> Self:
        """Each of our notes about a push names the commit before it, so what others have pushed
        shows as a gap in that chain."""
        first = structs.replace(opened.marker.read(AttemptData), parent="")
        notes = (
            post.marker.read(AttemptData) for post in sorted(posts, key=lambda p: p.created_at)
        )
        later = [d for d in notes if d.state in PUSHES and d.parent and d.branch == pull.branch]
        return cls(pull, [first, *later], posts, limits, repo)

    @cached_property
    def help_from_others(self) -> list[Help] | None:
        """Walk back from the head, so the newest comes first. None if the branch has someone's own
        work. While every commit is ours, this costs no request."""
        parents = {each.sha: each.parent or "" for each in self.pushed}
        sha, found = self.pull.head, list[Help]()
        while sha:
            if sha in parents:
                sha = parents.pop(sha)
            elif len(found) < _MOST_HELP and (step := self._help_that_made(sha)):
                found.append(step)
                sha = step.before
            elif self._is_record_late():
                raise Wait("GitHub does not say yet who pushed to its pull request")
            else:
                return None
        return found

    def untold_merge(self) -> list[str]:
        """The parents of the head, if that is a clean merge of ours that no note tells of. A run
        with no memory may have been killed between its push and its note."""
        last = next(iter(self.help_from_others or ()), None)
        if not last or last.after != self.pull.head or last.files or not last.is_by_a_bot:
            return []
        fork, head = self.repo.remote.pull(self.pull)
        old_fork, old = self.repo.remote.earlier_head(last.before, self.pull)
        if not (fork and old and old_fork and self.repo.login in head.names()):
            return []
        merge, parents = old.merged_with(fork, base=old_fork), [old.sha, fork.sha]
        return parents if merge and merge.is_clean and head.parents() == parents else []

    def pushed_at(self) -> datetime:
        """When a head that is not ours was pushed."""
        push = self._push_of(self.pull.head)
        return push.time if push else self.pull.updated_at

    @cached_property
    def _pushes(self) -> list[Push] | None:
        return pushes_to(self.repo.client, self.repo.name, self.pull.branch)

    def _push_of(self, sha: str) -> Push | None:
        return next((push for push in reversed(self._pushes or ()) if push.after == sha), None)

    def _is_record_late(self) -> bool:
        is_missing = self._pushes is not None and not self._push_of(self.pull.head)
        return is_missing and now() - self.pull.updated_at < _LONGEST_LAG

    def _help_that_made(self, sha: str) -> Help | None:
        fork, commit = self.repo.remote.earlier_head(sha, self.pull)
        if not fork or not commit or fork == commit:
            return None
        push, parents = self._push_of(sha), commit.parents()
        is_by_a_bot = self._is_by_a_bot(commit, push)
        if push and (push.is_forced or push.actor.endswith("[bot]")):
            earlier = [push.before]
        else:
            earlier = [each for each in parents if len(parents) == 1 or each != fork.sha]
        if len(earlier) != 1:  # it merges something other than the base
            return None
        if self._pushes is None:  # with no record of a rebase, it may be one of our last commit
            earlier.insert(0, self.pushed[-1].sha)
        for before in dict.fromkeys(earlier):
            if (files := self._own_changes(commit, fork, before)) is None:
                continue
            paths = [file.path for file in files]
            if not files or all(map(self._was_asked_for, files)):
                kind = HelpKind.ASKED_FOR if files else HelpKind.BASE
                kind = HelpKind.BOT if files and is_by_a_bot else kind
                return Help(kind, before, sha, paths, is_by_a_bot)
            if is_by_a_bot and before == earlier[-1]:
                return Help(HelpKind.BOT, before, sha, paths, True)
        return None

    def _is_by_a_bot(self, commit: Commit, push: Push | None) -> bool:
        """A formatter often pushes with a person's token, so that CI runs on its commit. A person
        who amends a bot's commit leaves the bot's name on it, but must push by force."""
        if push and (push.is_forced or push.actor.endswith("[bot]")):
            return push.actor.endswith("[bot]")
        return any(name.endswith("[bot]") for name in commit.names() - {self.repo.login})

    def _own_changes(self, commit: Commit, fork: Commit, before: str) -> list[FileDiff] | None:
        """How `commit` differs from `before` once that is brought up to `fork`, its merge base. In
        a file that conflicts, any resolution counts as part of that. None if we cannot tell."""
        old_fork, old = self.repo.remote.earlier_head(before, self.pull)
        if not old_fork or not old:
            return None
        if fork == old_fork:
            return list(file_diffs(old, commit, in_full=True))
        if merge := old.merged_with(fork, base=old_fork):
            expected, open_to_any = Commit(old.git, merge.tree), set(merge.conflicts)
        else:  # this git cannot merge, so any content will do in the files that the base changed
            expected, open_to_any = old, set(fork.changed_since(old_fork))
        return list(file_diffs(expected, commit, only=lambda p: p not in open_to_any, in_full=True))

    def _was_asked_for(self, file: FileDiff) -> bool:
        paths = {file.path, file.old_path or file.path}
        if all(is_for_a_person(path, self.limits, self.repo.rules) for path in paths):
            return True
        changed = [line for line in file.lines() if line.sign != " "]
        refusals = (_rows(post) for post in self.posts if state_of(post) is AttemptState.REFUSED)
        patches = [rows for rows in refusals if f"+++ b/{file.path}" in rows]
        if changed and any({each.sign + each.text for each in changed} <= p for p in patches):
            return True
        suggestions = [
            post
            for post in self.posts
            if post.item.get("path") == file.path and "```suggestion" in post.item["body"]
        ]
        added = {line.text for line in changed if line.sign == "+"}
        suggested = {row for post in suggestions for row in _rows(post)}
        removed = sum(line.sign == "-" for line in changed)
        return bool(changed) and added <= suggested and removed <= sum(map(_span, suggestions))


def _rows(post: Post) -> set[str]:
    return set(post.item["body"].splitlines())


def _span(comment: Post) -> int:
    """How many lines an inline comment is about."""
    last = comment.item.get("original_line") or 0
    return int(last - (comment.item.get("original_start_line") or last) + 1)
