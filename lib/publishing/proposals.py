"""Push a checked commit and open its pull request. No other code holds a token that can push."""

from contextlib import suppress

from lib.clock import parse_time
from lib.errors import TryAgain
from lib.git.command import GitFailed
from lib.git.remote import PushRefused
from lib.git.writing import build
from lib.github.client import Client, Credential
from lib.github.errors import Forbidden, Invalid, RateLimited
from lib.github.records import Json, label_names
from lib.harness.repo import Repo
from lib.publishing.effects import Guard, Opening, Propose
from lib.talk.stops import says_stop


class Withdrawn(Exception):
    """Why a change is not proposed after all."""


def may_push(repo: Repo) -> bool:
    """For a token that does not say what it may do. Nothing is sent."""
    with suppress(PushRefused):
        if tip := repo.default_tip():
            repo.remote.push(tip, f"agents-probe-{tip.sha}", _credential(repo), "--dry-run")
        return True
    return False


def propose(effect: Propose, repo: Repo, writer: Client) -> Json | None:
    """The pull request, if it opens one."""
    if effect.opening and (found := _opened(effect.branch, effect.opening, repo)):
        return found
    tip = _tip(effect, repo)
    if tip != effect.sha or effect.opening:
        _check(effect.guard, repo)
    if tip != effect.sha:
        _push(effect, tip, repo)
    return _open(effect.branch, effect.opening, repo, writer) if effect.opening else None


def _check(guard: Guard, repo: Repo) -> None:
    for number in guard.threads:
        thread = repo.threads.issue(number)
        if thread["state"] != "open":
            raise Withdrawn(f"#{number} was closed")
        if guard.label and number == guard.threads[0] and guard.label not in label_names(thread):
            raise Withdrawn(f"the label {guard.label} was removed")
        since = parse_time(guard.since)
        inline = repo.threads.inline_comments(number) if "pull_request" in thread else []
        if says_stop(repo.threads.comments(number), since, guard.after, repo) or says_stop(
            inline, since, 0, repo
        ):
            raise Withdrawn("I was told to stop")
    if guard.halt and repo.threads.labelled(guard.halt):
        raise Withdrawn(f"an open issue has the label {guard.halt}")


def _push(effect: Propose, tip: str, repo: Repo) -> None:
    if effect.branch == repo.info.default_branch:
        raise Withdrawn("the branch is the default branch")
    if tip != effect.tip:
        raise Withdrawn("someone changed the branch meanwhile")
    commits = {sha: repo.remote.commit(sha) for sha in (effect.draft.start, *effect.draft.parents)}
    start = commits[effect.draft.start]
    if not start or not all(commits.values()):
        raise Withdrawn("the commit that it builds on is gone")
    if (commit := build(effect.draft, start)).sha != effect.sha:
        raise Withdrawn("the stored change is not the one that was checked")
    repo.client.connection.pace()
    try:
        repo.remote.push(commit, effect.branch, _credential(repo))
    except (PushRefused, GitFailed) as error:
        if _tip(effect, repo) == effect.sha:  # only the reply was lost
            return
        if isinstance(error, GitFailed):
            raise
        raise Withdrawn(f"GitHub refused the push ({error})") from None


def _open(branch: str, opening: Opening, repo: Repo, writer: Client) -> Json:
    content = {"head": branch, "base": opening.base, "title": opening.title, "body": opening.body}
    try:
        return dict(writer.write("POST", f"/repos/{repo.name}/pulls", content))
    except RateLimited:
        raise
    except (TryAgain, Forbidden) as error:
        if found := _opened(branch, opening, repo):
            return found
        if isinstance(error, Invalid | Forbidden):
            raise Withdrawn(f"the branch {branch} is pushed, but {error}") from None
        raise


def _opened(branch: str, opening: Opening, repo: Repo) -> Json | None:
    posts = repo.posts.ours(repo.threads.pulls_from(branch))
    return next((post.item for post in posts if post.marker.line() == opening.marker.line()), None)


def _tip(effect: Propose, repo: Repo) -> str:
    return repo.remote.heads(effect.branch).get(effect.branch, "")


def _credential(repo: Repo) -> Credential:
    return repo.access.client({"contents": "write"}).credential
