"""Edit our own open pull request: its title, its statement of results and its draft state."""

from lib.base.log import Log
from lib.effects.kinds import STATEMENT_END, STATEMENT_START, AmendPull
from lib.github.endpoints import CONVERT_TO_DRAFT, MARK_READY
from lib.github.errors import Invalid, Locked, MissingPermission
from lib.github.records import Json
from lib.github.tokens import Access
from lib.repo.repo import Repo

_TO_EDIT = {"pull_requests": "write"}
_TO_CHANGE_DRAFT = {"contents": "write", "pull_requests": "write"}
"""GitHub demands both."""
_LONGEST_BODY = 65_536


def amend(effect: AmendPull, repo: Repo, access: Access, log: Log) -> bool:
    """Returns whether anything was written. The pull request is read just before it is written, so
    that no edit of a person's is lost."""
    path = f"/repos/{repo.name}/pulls/{effect.number}"
    pull = repo.client.get(path)
    if pull["state"] != "open" or not repo.posts.ours([pull]):
        return False
    wrote = False
    try:
        if changes := _changes(effect, pull):
            access.client(_TO_EDIT).write("PATCH", path, changes, repeatable=True)
            wrote = True
        if effect.draft not in (None, pull.get("draft", False)):
            mutation = CONVERT_TO_DRAFT if effect.draft else MARK_READY
            access.client(_TO_CHANGE_DRAFT).mutate(mutation, pull=pull["node_id"])
            wrote = True
    except (Locked, Invalid, MissingPermission) as refusal:
        log.warn(f"GitHub refused an edit of #{effect.number}: {refusal}")
    return wrote


def _changes(effect: AmendPull, pull: Json) -> dict[str, str]:
    wanted = {}
    if effect.title and pull["title"] == effect.old_title:
        wanted["title"] = effect.title
    if effect.statement is not None:
        body = _with_statement(pull["body"], effect.statement)
        wanted["body"] = body if len(body) <= _LONGEST_BODY else pull["body"]
    return {name: text for name, text in wanted.items() if text != pull[name]}


def _with_statement(body: str, statement: str) -> str:
    """Only whole lines count, and the last pair of them, since ours follow all quoted text."""
    lines = body.split("\n")
    bare = [line.rstrip() for line in lines]
    ends = [n for n, line in enumerate(bare) if line == STATEMENT_END]
    starts = [n for n in range(ends[-1] if ends else 0) if bare[n] == STATEMENT_START]
    if not starts or "\n".join(bare[starts[-1] + 1 : ends[-1]]).strip() == statement:
        return body
    return "\n".join([*lines[: starts[-1] + 1], "", statement, "", *lines[ends[-1] :]])
