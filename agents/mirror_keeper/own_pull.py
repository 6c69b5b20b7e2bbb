"""Our pull request with the mirrors, and what has happened to its branch and to its base."""

from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from typing import Self

from msgspec import structs

from lib.base.clock import now
from lib.base.errors import Wait
from lib.editing.checks import Limits
from lib.editing.merging import BaseMerge
from lib.editing.notes import state_of
from lib.editing.states import AttemptData
from lib.github.posts import Post
from lib.github.records import Pull
from lib.pulls.ownership import PUSHES, HelpKind, Ownership
from lib.pulls.rewrites import is_base_rewritten, was_given_up
from lib.pulls.updates import merge_for
from lib.repo.repo import Repo
from lib.task.task import Task

LIMITS = Limits(files=20, lines=2000)
_LONGEST_LAG = timedelta(minutes=10)


@dataclass(frozen=True)
class OwnPull:
    opened: Post
    pull: Pull
    note: AttemptData
    """Our note on the first pull request, which names our last push."""
    repo: Repo

    @classmethod
    def latest(cls, branch: str, note: AttemptData, repo: Repo) -> Self | None:
        """None if there is none, or if it was merged."""
        for post in repo.posts.ours(repo.threads.pulls_from(branch))[-1:]:
            if not (pull := Pull.read(post.item)).merged:
                return cls(post, pull, note, repo)
        return None

    @property
    def is_base_rewritten(self) -> bool:
        is_lost = self.pull.open and is_base_rewritten(self._ownership, ask_git=True)
        return is_lost and not self.is_replaced

    @cached_property
    def is_replaced(self) -> bool:
        """Whether we closed it, because its base was rewritten."""
        return was_given_up(self.pull, self._comments, self.repo)

    @property
    def is_theirs(self) -> bool:
        """Our next commit writes the mirrors anew. It would undo what a person has put there, even
        through a suggestion or `change <what>`."""
        helps = self._ownership.help_from_others
        if not helps:
            return helps is None
        inline = self.repo.posts.ours(self.repo.threads.inline_comments(self.pull.number))
        changed = {
            data.sha
            for post in (*self._comments, *inline)
            if state_of(post) in PUSHES and not (data := post.marker.read(AttemptData)).base
        }
        return any(each.kind is HelpKind.ASKED_FOR or each.after in changed for each in helps)

    def needed_merge(self, first: Pull, task: Task) -> BaseMerge | None:
        """None unless it conflicts with the `first` pull request, or must be up to date with it."""
        merge = merge_for(self.pull, LIMITS, self.repo, task)
        if not merge or merge.files:
            return merge
        pull = self.repo.threads.pull(self.pull.number)
        if pull.mergeable is None and now() - first.updated_at < _LONGEST_LAG:
            raise Wait(f"GitHub has yet to work out whether #{pull.number} can be merged")
        return replace(merge, pull=pull) if pull.is_behind or pull.mergeable is False else None

    @cached_property
    def _comments(self) -> list[Post]:
        return self.repo.posts.ours(self.repo.threads.comments(self.pull.number))

    @cached_property
    def _ownership(self) -> Ownership:
        records = (self.opened.marker.read(AttemptData), self.note)
        pushed = [structs.replace(each, parent="") for each in records if each.sha]
        return Ownership(self.pull, pushed, [], LIMITS, self.repo)
