"""Each permission, and what stops or is turned off without it."""

from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import quote

from lib.base.check_lines import CheckLine, ok, problem, unknown
from lib.config.repository import RepoConfig
from lib.github.errors import Invalid, Missing, MissingPermission
from lib.github.records import Repository
from lib.github.tokens import READ_ONLY, Access
from lib.task.agent import Agent

NEEDED = {"actions": "read", "contents": "write", "issues": "write", "pull_requests": "write"}
"""All that any agent uses, besides Metadata, which every App has, and the optional ones."""
_TO_PUSH = ("contents", "pull_requests")
_LISTS = {"actions": "actions/workflows", "issues": "issues", "pull_requests": "pulls"}


def permission_lines(
    repo: str, access: Access, info: Repository, agents: Sequence[Agent[Any]], ticking: set[str]
) -> Iterator[CheckLine]:
    if info.read_only:
        yield problem(
            "permissions",
            "The token's owner cannot write here, so only --dry-run works. Use the token of "
            "someone who can.",
        )
    for permission, needed in NEEDED.items():
        name, level = f"permission {permission}", _level(repo, access, permission)
        if level == needed:
            yield ok(name, level)
        elif level and not access.knows_permissions:
            yield unknown(name, "The token can read. Only a write would show whether it can write.")
        else:
            yield _lacking(name, permission, level, agents, ticking)


def check_run_lines(
    repo: str, access: Access, info: Repository, blocks: bool
) -> Iterator[CheckLine]:
    """`blocks` says that the reviewer works here under `review.block`, which needs a check run."""
    name = "permission checks"
    if access.allows("checks", "write"):
        if access.knows_permissions:
            yield ok(name, "write")
            return
        if _may_read(
            access, f"/repos/{repo}/commits/{quote(info.default_branch, safe='')}/check-runs"
        ):
            yield unknown(name, "The token can read. Only a write would show whether it can write.")
            return
        fix = "add checks: write to the workflow's permissions"
    elif access.knows_permissions:
        fix = "grant checks: write to the App, and accept it on the installation"
    else:
        fix = "use an App or an Action, since a person's token cannot post one"
    if blocks:
        said = "review.block is set, but no check run can be posted, so nothing is blocked."
        yield problem(name, f"{said} Take it out of config.yml, or {fix}.")
    else:
        yield ok(name, f"The reviewer's check run is off. To have it, {fix}.")


def rerun_lines(access: Access, config: RepoConfig) -> Iterator[CheckLine]:
    """Re-running is optional, so it is a problem only where config.yml asks for it."""
    name = "re-runs"
    if not access.knows_permissions:
        yield unknown(
            name, "They need actions: write. Only a re-run would show if the token has it."
        )
    elif access.allows("actions", "write"):
        yield ok(name, "failed jobs can be re-run")
    else:
        fix = "grant actions: write to the App, and accept it on the installation"
        if config.deploy.rerun or config.ci.rerun_flaky:
            key = "deploy.rerun" if config.deploy.rerun else "ci.rerun_flaky"
            said = f"{key} is set, but nothing can be re-run."
            yield problem(name, f"{said} Take it out of config.yml, or {fix}.")
        else:
            yield ok(name, f"The command rerun is off. To have it, {fix}.")


def other_ci_lines(repo: str, access: Access, info: Repository) -> Iterator[CheckLine]:
    """Whether the checks of CI other than GitHub Actions can be read. That is optional."""
    commit = f"/repos/{repo}/commits/{quote(info.default_branch, safe='')}"
    lacking = [
        permission
        for permission, path in (("checks", "check-runs"), ("statuses", "status"))
        if not (
            access.allows(permission, "read")
            if access.knows_permissions and info.private
            else _may_read(access, f"{commit}/{path}")
        )
    ]
    if not lacking:
        yield ok("other CI", "its check runs and commit statuses are read")
        return
    if "checks" in lacking:
        yield ok(
            "job annotations",
            "They go unread, so a deploy that GitHub refuses to start, as for an unpaid bill, "
            "gets no report. To have them read, grant checks: read.",
        )
    kinds = {"checks": "check runs", "statuses": "commit statuses"}
    yield ok(
        "other CI",
        f"Its {' and '.join(kinds[name] for name in lacking)} go unseen, so a pull request may "
        f"count as green while they fail. To have them read, grant "
        f"{' and '.join(f'{name}: read' for name in lacking)} (for an App, then accept it on the "
        "installation).",
    )


def _level(repo: str, access: Access, permission: str) -> str:
    if access.knows_permissions:
        levels = (NEEDED[permission], "read")
        return next((level for level in levels if access.allows(permission, level)), "")
    path = _LISTS.get(permission, "branches")
    return "read" if _may_read(access, f"/repos/{repo}/{path}") else ""


def _may_read(access: Access, path: str) -> bool:
    try:
        access.client(READ_ONLY).get(path, per_page=1)
    except MissingPermission:
        return False
    except (Missing, Invalid):  # issues are disabled, or there is no commit yet
        pass
    return True


def _lacking(
    name: str, permission: str, level: str, agents: Sequence[Agent[Any]], ticking: set[str]
) -> CheckLine:
    """A problem only if the tick would fail: an App that cannot push is a fair choice."""
    stopped = [
        agent.name
        for agent in agents
        if permission in agent.writes or (not level and permission in agent.reads)
    ]
    pushers = [a.name for a in agents if a.pushes]
    off = stopped.copy()
    if permission in _TO_PUSH:
        off += [*pushers, "deploy-doctor's fixes", "changes asked for in a mention"]
        off.append("resolving review threads")
        stopped = [agent for agent in stopped if agent not in pushers]
    off += [
        f"some replies of {a.name}" for a in agents if permission in a.may_write and not a.writes
    ]
    message = (
        f"{level or 'none'}, which turns off {', '.join(dict.fromkeys(off))}. To have those, grant "
        f"{permission}: {NEEDED[permission]} (for an App, then accept it on the installation)."
    )
    if failing := [agent for agent in stopped if agent in ticking]:
        return problem(name, f"{message} Or take {', '.join(failing)} out of TICK_AGENTS.")
    return ok(name, message)
