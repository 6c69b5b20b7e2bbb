"""Edit our own open pull request: its title, its statement of results and its state."""

import re

from lib.base.log import Log
from lib.effects.kinds import STATEMENT_END, STATEMENT_START, AmendPull
from lib.github.endpoints import CONVERT_TO_DRAFT, MARK_READY
from lib.github.errors import Invalid, Locked, MissingPermission
from lib.github.records import Json
from lib.github.tokens import Access
from lib.publishing.proposals import Withdrawn, check_guard
from lib.repo.repo import Repo

_TO_EDIT = {"pull_requests": "write"}
_TO_CHANGE_DRAFT = {"contents": "write", "pull_requests": "write"}
"""GitHub demands both."""
_LONGEST_BODY = 65_536
_DRAFT_EVENTS = ("convert_to_draft", "ready_for_review")
_NO_TESTS = re.compile(
    r"(?m), which ran no tests itself|, que não executou nenhum teste|^I ran no tests\.(?=\r?$)"
)
"""What a description says if its pull request was opened with no runner or no commands."""


def amend(effect: AmendPull, repo: Repo, access: Access, log: Log) -> bool:
    """Returns whether anything was written. The pull request is read just before it is written, so
    that no edit of a person's is lost."""
    path = f"/repos/{repo.name}/pulls/{effect.number}"
    pull = repo.client.get(path)
    is_ours = pull["state"] == "open" and repo.posts.ours([pull])
    changes = {"state": "closed"} if effect.close else {}
    if effect.title not in ("", pull["title"]):
        if not is_ours:
            raise Withdrawn(f"#{effect.number} is no open pull request of mine")
        _check_may_retitle(effect, pull, repo)
        changes["title"] = effect.title
    if not is_ours:
        return False
    if effect.statement is not None:
        body = _with_statement(pull["body"], effect.statement)
        if body != pull["body"] and len(body) <= _LONGEST_BODY:
            changes["body"] = body
    wrote = False
    try:
        if changes:
            access.client(_TO_EDIT).write("PATCH", path, changes, repeatable=True)
            wrote = True
        if effect.draft not in (None, pull.get("draft", False)) and _may_switch(effect, repo):
            mutation = CONVERT_TO_DRAFT if effect.draft else MARK_READY
            access.client(_TO_CHANGE_DRAFT).mutate(mutation, pull=pull["node_id"])
            wrote = True
    except (Locked, Invalid, MissingPermission) as refusal:
        if effect.close:  # it must not stay open unnoticed
            raise
        if "title" in changes and not wrote:
            raise Withdrawn(f"GitHub refused the new title ({refusal})") from None
        log.warn(f"GitHub refused an edit of #{effect.number}: {refusal}")
    return wrote


def _may_switch(effect: AmendPull, repo: Repo) -> bool:
    if effect.statement is None:
        return True
    switches = (e for e in repo.threads.events(effect.number) if e.kind in _DRAFT_EVENTS)
    return all(event.actor.lower() == repo.login.lower() for event in switches)


def _check_may_retitle(effect: AmendPull, pull: Json, repo: Repo) -> None:
    if effect.guard:
        check_guard(effect.guard, repo)
    renamers = {e.actor.lower() for e in repo.threads.events(effect.number) if e.kind == "renamed"}
    if pull["title"] != effect.old_title or renamers - {repo.login.lower()}:
        raise Withdrawn(f"someone else has set the title, so I leave it. I suggest: {effect.title}")
    if merging := repo.set_to_merge(pull["head"]["ref"], effect.number):
        raise Withdrawn(f"{merging}, so a new title could be merged with nobody reading it")


def _with_statement(body: str, statement: str) -> str:
    """Only whole lines count, and the last pair of them, since ours follow all quoted text."""
    lines = body.split("\n")
    bare = [line.rstrip() for line in lines]
    ends = [n for n, line in enumerate(bare) if line == STATEMENT_END]
    starts = [n for n in range(ends[-1] if ends else 0) if bare[n] == STATEMENT_START]
    if not starts:
        before, marker, after = _NO_TESTS.sub("", body).rpartition("<!-- tick-agents:v")
        return f"{before}{STATEMENT_START}\n\n{statement}\n\n{STATEMENT_END}\n\n{marker}{after}"
    if "\n".join(bare[starts[-1] + 1 : ends[-1]]).strip() == statement:
        return body
    return "\n".join([*lines[: starts[-1] + 1], "", statement, "", *lines[ends[-1] :]])
