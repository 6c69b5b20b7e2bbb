"""A pull request that undoes a merged one. Git makes it, and no model is asked."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count

from agents.deploy_doctor.agent import NAME
from agents.deploy_doctor.fix_task import LIMITS
from agents.deploy_doctor.open_fixes import REVERT_BRANCH
from lib.base.subject import Kind, Subject
from lib.editing.pull_template import filled_in
from lib.effects.kinds import Effect, Opening
from lib.effects.reasons import because
from lib.effects.sealing import commit_title
from lib.git.commit import Commit
from lib.git.writing import CannotUndo, Draft, Undo, build
from lib.github.marker import Marker, MarkerData
from lib.github.posts import Post
from lib.github.records import Pull, Remark
from lib.pulls.landings import Landing, landing_of
from lib.pulls.ownership import Ownership
from lib.pulls.rewrites import closing, is_base_rewritten, was_given_up, why_closed
from lib.repo.pull_templates import find_template
from lib.repo.repo import Repo
from lib.task.task import Task


class RevertData(MarkerData, frozen=True, kw_only=True, omit_defaults=True):
    """The marker of a revert's pull request, and of the reply that tells of it."""

    asked: str = ""
    """The subject of the remark that asked for it."""
    sha: str = ""
    hears_all: bool = False
    """As in `AttemptData`."""


@dataclass(frozen=True)
class Revert:
    """A commit that is checked and ready to push."""

    branch: str
    draft: Draft
    sha: str
    opening: Opening
    command: str


@dataclass(frozen=True)
class NoRevert:
    """Why no new pull request is opened."""

    outcome: str
    """A key of prompts/mentions.revert.md."""
    by: str = ""
    """The pull request or the commit that has reverted it, or is about to."""
    command: str = ""
    paths: list[str] = field(default_factory=list)


class OwnReverts:
    """What GitHub has of our reverts of one pull request. Each has the next name of a series of
    branches, and GitHub lists a branch's pull requests even when the branch is gone."""

    def __init__(self, number: int, repo: Repo) -> None:
        self.marker, stem = (
            Marker(NAME, Subject.of(Kind.REVERT, number)),
            f"{REVERT_BRANCH}{number}",
        )
        heads = repo.remote.heads(stem)
        self.pulls: list[Post] = []
        self.without_pull: dict[str, str] = {}
        """The commit of each branch that has never had a pull request."""
        for place in count(1):
            name = stem if place == 1 else f"{stem}-{place}"
            pulls = repo.threads.pulls_from(name)
            self.pulls += [post for post in repo.posts.ours(pulls) if post.marker == self.marker]
            if not pulls and name in heads:
                self.without_pull[name] = heads[name]
            elif not pulls and not any(head.startswith(f"{name}/") for head in heads):
                break
        self.free_branch = name

    def into(self, base: str) -> list[Post]:
        """An empty `base` stands for any branch."""
        return [post for post in self.pulls if base in ("", Pull.read(post.item).base_branch)]

    def merged_into(self, base: str) -> Post | None:
        return next((post for post in reversed(self.into(base)) if post.item["merged_at"]), None)


def open_revert(number: int, repo: Repo) -> int:
    """Our open pull request that reverts the one with this number, or 0."""
    if not number or not repo.may("contents", "read") or not repo.may("pull_requests", "read"):
        return 0
    return next((post.number for post in OwnReverts(number, repo).pulls if post.open), 0)


def revert(
    pull: Pull, base: str, asked: Remark, repo: Repo, task: Task
) -> Revert | NoRevert | Post:
    """Undo the merged `pull` on the branch `base`. If this very request has already led to a pull
    request, return that: only the reply is missing."""
    own = OwnReverts(pull.number, repo)
    for post in own.into(base):
        if post.marker.read(RevertData).asked == asked.subject:
            return post
        if post.open:
            return NoRevert("open", f"#{post.number}")
    # The tick may have fetched this branch minutes ago.
    if not (tip := (sha := repo.remote.heads(base).get(base)) and repo.remote.commit(sha)):
        return NoRevert("no branch")
    if not repo.remote.contains(tip.sha, pull.merge_sha):
        return NoRevert("not on the branch")
    merged = own.merged_into(base)
    by = f"#{merged.number}" if merged else tip.revert_of(pull.merge_sha)
    if not (landing := landing_of(pull, repo)):
        return NoRevert("unknown commits")

    command, draft = landing.revert_command(), _draft(pull, landing, tip, asked, repo, task)
    try:
        commit = build(draft, tip)
    except CannotUndo as error:
        if error.git_is_too_old:
            return NoRevert("old git", by, command)
        return NoRevert("conflict", by, command, error.paths)
    if not (changed := commit.changed_since(tip)):
        return NoRevert("nothing left", by)
    if protected := [*filter(repo.rules.paths("protected.txt"), changed)]:
        return NoRevert("protected", command=command, paths=protected)

    branch, draft, sha = _left_behind(own, draft, repo) or (own.free_branch, draft, commit.sha)
    marker = own.marker.holding(RevertData(asked=asked.subject, sha=sha, hears_all=True))
    body = task.render(f"{NAME}.revert.md", pull=pull.number, asked=asked, command=command)
    body += filled_in(find_template(repo), {}, f"Reverts #{pull.number}.", False, task)
    opening = Opening(marker, base, draft.message.partition("\n")[0], body)
    return Revert(branch, draft, sha, opening, command)


def close_if_rewritten(pull: Pull, repo: Repo, task: Task) -> list[Effect]:
    """We open no other: the rewrite may have removed the very commits that it reverts."""
    opened = repo.posts.numbered(pull.number)
    if not opened or not opened.open or opened.locked:
        return because("its revert is closed or locked")
    if not is_base_rewritten(Ownership.read(opened, pull, [], LIMITS, repo)):
        return because("the base of its revert was not rewritten")
    if was_given_up(pull, repo.posts.ours(repo.threads.comments(pull.number)), repo):
        return because("a person has reopened its revert")
    return [why_closed(pull, False, task), closing(pull)]


def _draft(
    pull: Pull, landing: Landing, tip: Commit, asked: Remark, repo: Repo, task: Task
) -> Draft:
    """The title is the only text that is taken from the original."""
    secrets = task.secrets.with_shapes(repo.rules.credential_shapes())
    title = commit_title(f'Revert "{pull.title}"', secrets)
    undo = Undo(landing.before.sha, landing.after.sha)
    what = f"commit {undo.after}"
    if undo.before != landing.after.parents()[0]:
        what += f" and all before it since {undo.before}"
    message = f"{title}\n\nThis reverts {what}, from pull request #{pull.number}."
    time = int(asked.created_at.timestamp())
    return Draft(tip.sha, [tip.sha], repo.committer(), time, repo.commit_message(message), [], undo)


def _left_behind(own: OwnReverts, draft: Draft, repo: Repo) -> tuple[str, Draft, str] | None:
    """A run with no memory may have been killed between its push and its pull request. A branch is
    that run's only if we can build its commit again."""
    for branch, sha in own.without_pull.items():
        for commit, start in repo.remote.first_parents(sha, "", 1):
            then = replace(draft, start=start.sha, parents=[start.sha], time=commit.time())
            with suppress(CannotUndo):
                built = build(then, start)
                if commit.is_copy_of(built) and repo.remote.contains(draft.start, start.sha):
                    return branch, then, built.sha
    return None
