"""Push a checked commit and open its pull request. No other code pushes."""

import re
from contextlib import suppress
from urllib.parse import quote

from msgspec.structs import replace

from lib.base.clock import parse_time
from lib.base.errors import TryAgain, Wait
from lib.effects.kinds import Guard, Opening, Propose
from lib.git.command import GitFailed
from lib.git.commit import Commit
from lib.git.remote import PushNotAllowed, PushRefused
from lib.git.writing import CannotMerge, CannotUndo, build
from lib.github.auto_merge import SetToMerge
from lib.github.branch_rules import branch_rules, require_signatures, signs_for
from lib.github.client import Client
from lib.github.errors import Forbidden, Invalid, Missing, Moved, RateLimited
from lib.github.posts import Post
from lib.github.records import Json
from lib.github.tokens import Access
from lib.publishing.signed_commits import NotAsChecked, signed_copy, with_real_sha
from lib.publishing.writer import Writer
from lib.repo.repo import Repo
from lib.repo.stops import description_says_stop, says_stop

_TO_OPEN = {"pull_requests": "write", "contents": "read"}
"""In a private repository, GitHub opens a pull request only for a token that can read its refs."""
_NEVER_OPENS = re.compile(r"No commits between|no history in common|not permitted to create")
_BASE_IS_GONE = "base is invalid"
BRANCH_MOVED = "someone changed the branch meanwhile"
BASE_REWRITTEN = "the history of its base was rewritten meanwhile"
"""A later run finds these two in our note, and knows that the work can go on."""
_UNSIGNED = re.compile(r"verified signatures?|signed commits", re.IGNORECASE)
_NOT_SIGNED = (
    "the branch takes only signed commits, and GitHub does not sign mine. It signs for an App or "
    "an Action, and on Enterprise Server only if web commit signing is on"
)
_NO_DRAFTS = "Draft pull requests are not supported"
_ALREADY_OPEN = "A pull request already exists"


class Withdrawn(Exception):
    """Why a change is not proposed, or a run is not re-run, after all."""


class WouldMerge(Wait):
    """The change waits, because a push now could be merged with nobody reading it."""

    def __init__(self, pull: SetToMerge) -> None:
        super().__init__(f"{pull}, so nothing is pushed to it")
        self.pull = pull


def may_push(repo: Repo, access: Access) -> bool:
    """Find out by a dry run, for a token that does not say what it may do."""
    with suppress(PushRefused):
        if tip := repo.default_tip():
            repo.remote.push(tip, f"agents-probe-{tip.sha}", _pusher(access), "--dry-run")
        return True
    return False


def propose(effect: Propose, repo: Repo, access: Access) -> tuple[str, Json | None]:
    """Returns the commit's id on GitHub, and the pull request if the effect opens one."""
    if found := _opened(effect, repo):
        return found.marker.data.get("sha", effect.sha), found.item
    sha = _tip(effect, repo)
    is_pushed = _is_the_commit(sha, effect, repo)
    if not is_pushed or effect.opening:
        check_guard(effect.guard, repo)
    if not is_pushed:
        sha = _push(effect, sha, repo, access)
    if not effect.opening:
        return sha, None
    return sha, _open(effect, with_real_sha(effect.opening, effect.sha, sha), repo, access)


def check_guard(guard: Guard, repo: Repo) -> None:
    for number in guard.threads:
        try:
            thread = repo.threads.thread(number)
        except (Missing, Moved):
            if repo.is_gone(f"issues/{number}"):
                raise Withdrawn(f"#{number} was deleted or moved") from None
            raise
        if not thread.open and not guard.merged:
            raise Withdrawn(f"#{number} was closed")
        if guard.label and number == guard.threads[0] and guard.label not in thread.labels:
            raise Withdrawn(f"the label {guard.label} was removed")
        since = parse_time(guard.since)
        posts = repo.threads.every_comment(thread)
        if thread.is_pull:
            posts += [*repo.threads.every_inline_comment(number), *repo.threads.reviews(number)]
        if says_stop(posts, since, guard.after, repo) or description_says_stop(thread, since, repo):
            raise Withdrawn("I was told to stop")
    if guard.halt and repo.threads.labelled(guard.halt):
        raise Withdrawn(f"an open issue has the label {guard.halt}")


def _push(effect: Propose, tip: str, repo: Repo, access: Access) -> str:
    """Returns the commit's id, which is GitHub's choice if GitHub had to sign it."""
    if effect.branch == repo.info.default_branch:
        raise Withdrawn("the branch is the default branch")
    if tip != effect.tip:
        raise Withdrawn(BRANCH_MOVED)
    _check_base(effect, repo)
    commit = _built(effect, repo)
    # If GitHub will not sign, we push all the same: a rule on the base only holds up the merge.
    is_wanted = signs_for(repo.login) and _must_be_signed(effect, repo)
    if is_wanted and (sha := _push_signed(commit, effect, repo, access)):
        return sha
    repo.client.connection.write_pace.wait()
    try:
        repo.remote.push(
            commit, effect.branch, _pusher(access), before_each_try=lambda: _hold(effect, repo)
        )
    except (PushRefused, GitFailed) as error:
        if _tip(effect, repo) == effect.sha:  # only the reply was lost
            return effect.sha
        _hold(effect, repo)  # a merge queue refuses pushes, and may have been joined just now
        if isinstance(error, GitFailed):
            raise
        if isinstance(error, PushNotAllowed):
            raise Forbidden(
                f"GitHub allows no push ({error}). Check that the repository is not "
                "archived, and that Contents: write is granted."
            ) from None
        if not _UNSIGNED.search(str(error)):
            raise Withdrawn(f"GitHub refused the push ({error})") from None
        # Classic branch protection shows itself only by this refusal.
        may_sign = signs_for(repo.login) and not is_wanted
        if may_sign and (sha := _push_signed(commit, effect, repo, access)):
            return sha
        raise Withdrawn(_NOT_SIGNED) from None
    return effect.sha


def _built(effect: Propose, repo: Repo) -> Commit:
    commits = {sha: repo.remote.commit(sha) for sha in effect.draft.needs}
    start = commits[effect.draft.start]
    if not start or not all(commits.values()):
        raise Withdrawn("the commit that it builds on is gone")
    try:
        commit = build(effect.draft, start)
    except CannotUndo as error:  # another version of git made the stored change
        raise Withdrawn(f"the revert cannot be built again, since {error}") from None
    except CannotMerge as error:
        raise Withdrawn(f"the merge cannot be built again, since {error}") from None
    if commit.sha != effect.sha:
        raise Withdrawn("the stored change is not the one that was checked")
    return commit


def _is_the_commit(sha: str, effect: Propose, repo: Repo) -> bool:
    """Whether this is the effect's commit, or a signed copy that an earlier run had made."""
    if sha in ("", effect.tip, effect.sha):
        return sha == effect.sha
    with suppress(Withdrawn):
        return bool((found := repo.remote.commit(sha)) and found.is_copy_of(_built(effect, repo)))
    return False


def _must_be_signed(effect: Propose, repo: Repo) -> bool:
    """A rule on the base would block the merge. So would one on the default branch, where a change
    into another branch is likely to end up."""
    branches = dict.fromkeys([_base_of(effect, repo), repo.info.default_branch, effect.branch])
    return any(require_signatures(branch_rules(repo.client, repo.name, b)) for b in branches)


def _push_signed(commit: Commit, effect: Propose, repo: Repo, access: Access) -> str:
    """Returns the id of GitHub's commit. If it is not signed, no branch moves and this is empty."""
    pusher = _pusher(access)
    sources = [Commit(commit.git, sha) for sha in dict.fromkeys(effect.draft.needs)]
    try:
        sha = signed_copy(commit, sources, Writer(pusher, repo.name))
    except NotAsChecked:
        raise Withdrawn("the commit that GitHub made is not the one that was checked") from None
    except Invalid as error:
        raise Withdrawn(f"GitHub would not make the commit ({error})") from None
    if not sha:
        return ""
    check_guard(effect.guard, repo)  # sending the files has taken time

    def look() -> None:
        if _tip(effect, repo) not in (effect.tip, sha):
            raise Withdrawn(BRANCH_MOVED)
        _hold(effect, repo)

    refs, default = f"/repos/{repo.name}/git/refs", repo.info.default_branch
    request: tuple[str, str, Json] = (
        "POST",
        refs,
        {"ref": f"refs/heads/{effect.branch}", "sha": sha},
    )
    if effect.tip:
        request = "PATCH", f"{refs}/heads/{quote(effect.branch)}", {"sha": sha, "force": False}
    try:
        pusher.write(*request, repeatable=True, before_each_try=look, default_branch=default)
    except RateLimited:
        raise
    except (TryAgain, WouldMerge) as error:
        if _tip(effect, repo) != sha:  # or else only the reply was lost
            _hold(effect, repo)
            if isinstance(error, Invalid):
                raise Withdrawn(f"GitHub refused the push ({error})") from None
            raise
    return sha


def _check_base(effect: Propose, repo: Repo) -> None:
    """A commit that starts a branch, or merges its base in, must not publish again what that base
    has lost since the commit was made."""
    if not effect.opening and not effect.draft.parents[1:]:
        return
    base, beneath = _base_of(effect, repo), effect.draft.parents[-1]
    tip = repo.remote.heads(base).get(base, beneath)
    if tip != beneath and not repo.remote.contains(tip, beneath):
        raise Withdrawn(BASE_REWRITTEN)


def _base_of(effect: Propose, repo: Repo) -> str:
    opening = effect.opening
    return opening.base if opening else repo.threads.pull(effect.guard.threads[-1]).base_branch


def _hold(effect: Propose, repo: Repo) -> None:
    """Raise WouldMerge if a push now could merge itself. A new branch has no pull request yet. For
    any other branch, its pull request is the guard's last thread."""
    if effect.tip and (pull := repo.set_to_merge(effect.branch, effect.guard.threads[-1])):
        raise WouldMerge(pull)


def _open(effect: Propose, opening: Opening, repo: Repo, access: Access) -> Json:
    branch = effect.branch
    content: Json = {"head": branch, "base": opening.base, "title": opening.title}
    content |= {"body": opening.body, **({"draft": True} if opening.draft else {})}
    writer = access.client(_TO_OPEN)
    try:
        # It may be repeated, since GitHub refuses a second pull request between two branches.
        return dict(writer.write("POST", f"/repos/{repo.name}/pulls", content, repeatable=True))
    except RateLimited:
        raise
    except (TryAgain, Forbidden) as error:
        if opening.draft and _NO_DRAFTS in str(error):
            return _open(effect, replace(opening, draft=False), repo, access)
        is_taken = isinstance(error, Invalid) and _ALREADY_OPEN in str(error)
        if is_taken:
            repo.threads.wait_for_open_pull(branch)
        if found := _opened(effect, repo):
            return found.item
        pushed = f"the branch {branch} is pushed, but"
        if _BASE_IS_GONE in str(error):
            raise Withdrawn(f"{pushed} {opening.base} was renamed or deleted") from None
        if is_taken or _NEVER_OPENS.search(str(error)):
            raise Withdrawn(f"{pushed} {str(error).rstrip('.')}") from None
        raise


def _opened(effect: Propose, repo: Repo) -> Post | None:
    if not effect.opening:
        return None
    for post in repo.posts.ours(repo.threads.pulls_from(effect.branch)):
        sha = str(post.marker.data.get("sha", ""))
        marker = with_real_sha(effect.opening, effect.sha, sha).marker
        if post.marker.says_the_same_as(marker) and _is_the_commit(sha, effect, repo):
            return post
    return None


def _tip(effect: Propose, repo: Repo) -> str:
    return repo.remote.heads(effect.branch).get(effect.branch, "")


def _pusher(access: Access) -> Client:
    return access.client({"contents": "write"})
