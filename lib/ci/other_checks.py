"""What CI other than GitHub Actions says of a commit: its check runs and its commit statuses."""

import re
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from urllib.parse import urlsplit

from lib.base.clock import parse_time
from lib.base.text import printable, spaced
from lib.github.errors import MissingPermission
from lib.github.records import Json
from lib.repo.repo import Repo

_PERMISSIONS = {"checks": "Checks: read", "statuses": "Commit statuses: read"}
_WEB_ADDRESS = re.compile(r"https?://[a-z0-9.-]+(:[0-9]+)?([/?#][!-~]{0,1000})?", re.IGNORECASE)
_HEADLINE_CHARS = 200


class CheckState(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    PENDING = "pending"
    WAITING = "waiting for a person"
    """Such as for an approval or a signed CLA. No change to the code can make it pass."""
    SKIPPED = "skipped"
    """It has nothing to say, and GitHub lets a merge go ahead."""
    CANCELLED = "cancelled"
    """It ended before it had a result."""


_STATES = {
    "success": CheckState.PASSED,
    **dict.fromkeys(("failure", "error", "timed_out", "startup_failure"), CheckState.FAILED),
    "action_required": CheckState.WAITING,
    **dict.fromkeys(("neutral", "skipped"), CheckState.SKIPPED),
    **dict.fromkeys(("cancelled", "stale"), CheckState.CANCELLED),
}


@dataclass(frozen=True)
class OtherCheck:
    """Another service wrote its name and its texts, so they are data and never Markdown of ours."""

    name: str
    state: CheckState
    summary: str
    """One line: a status's description, or a check run's title."""
    details: str
    """All that a check run reports, which can be long. A status has none."""
    url: str
    """A plain web address with no credentials in it, or empty. Post it with the `link` filter."""
    updated_at: datetime | None = None
    """When it ended, or for a status when it was posted."""


@dataclass(frozen=True)
class OtherChecks:
    checks: tuple[OtherCheck, ...] = ()
    """The latest of each, by name."""
    missing: tuple[str, ...] = ()
    """The permissions for lack of which there may be more, as GitHub's settings name them."""

    def that_are(self, *states: CheckState) -> list[OtherCheck]:
        return [check for check in self.checks if check.state in states]

    @property
    def unseen(self) -> str:
        """A sentence for a report about what could not be seen, or "" if everything could."""
        if not self.missing:
            return ""
        lacking = " and ".join(self.missing)
        return f"Checks from outside GitHub Actions may have gone unseen, for lack of {lacking}."


def other_checks(sha: str, repo: Repo) -> OtherChecks:
    """Read both kinds, with one request for each. A failed read raises, unless a permission is
    missing."""
    runs = _listed(f"{sha}/check-runs", "check_runs", "checks", repo)
    statuses = _listed(f"{sha}/status", "statuses", "statuses", repo)
    # GitHub gives the latest run of each name in each suite, and an App can have several suites.
    latest = {
        (_app(item), item["name"]): item
        for item in sorted(runs or (), key=lambda item: item["id"])
        if not _is_job(item) and not _is_ours(item)
    }
    checks = [*map(_from_check_run, latest.values()), *map(_from_status, statuses or ())]
    read = {"checks": runs, "statuses": statuses}
    return OtherChecks(
        tuple(sorted((_with_waiting(check, repo) for check in checks), key=lambda c: c.name)),
        tuple(_PERMISSIONS[name] for name, items in read.items() if items is None),
    )


def yet_to_report(before: str, others: OtherChecks, repo: Repo) -> list[str]:
    """The names of the checks that failed on the commit `before`, and are not among `others`."""
    failed = other_checks(before, repo).that_are(CheckState.FAILED)
    return sorted({check.name for check in failed} - {check.name for check in others.checks})


def _listed(path: str, key: str, permission: str, repo: Repo) -> list[Json] | None:
    """None if we may not see the list. That of a public repository needs no permission."""
    if repo.info.private and not repo.may(permission, "read"):
        return None
    try:
        return repo.client.all(f"/repos/{repo.name}/commits/{path}", key)
    except MissingPermission:  # a plain token's permissions are known only by trying
        return None


def _app(item: Json) -> str:
    return (item.get("app") or {}).get("slug") or ""


def _is_job(item: Json) -> bool:
    """A check run that a workflow posts, such as a test report, is no job and can fail alone."""
    return _app(item) == "github-actions" and "/actions/runs/" in (item.get("html_url") or "")


def _is_ours(item: Json) -> bool:
    return (item.get("external_id") or "").startswith("tick-agents:")


def _from_check_run(item: Json) -> OtherCheck:
    output = item.get("output") or {}
    title, summary, text = (output.get(key) or "" for key in ("title", "summary", "text"))
    link = _safe(item.get("details_url"))
    is_home_page = urlsplit(link)[2:4] in (("", ""), ("/", ""))  # GitHub's default for an App
    return OtherCheck(
        name=spaced(item["name"]),
        state=_STATES.get(item.get("conclusion") or "", CheckState.PENDING),
        summary=_headline(title or summary),
        details=printable(f"{summary}\n\n{text}").strip(),
        url=_safe(item.get("html_url")) if is_home_page else link,
        updated_at=parse_time(item["completed_at"]) if item.get("completed_at") else None,
    )


def _from_status(item: Json) -> OtherCheck:
    return OtherCheck(
        name=spaced(item["context"]),
        state=_STATES.get(item["state"], CheckState.PENDING),
        summary=_headline(item.get("description") or ""),
        details="",
        url=_safe(item.get("target_url")),
        updated_at=parse_time(item["updated_at"]),
    )


def _headline(text: str) -> str:
    """The first line, cut between words: the scrubber would not recognise half of a secret."""
    line = spaced(text.strip().partition("\n")[0])
    if len(line) <= _HEADLINE_CHARS:
        return line
    return line[:_HEADLINE_CHARS].rpartition(" ")[0] + "…"


def _safe(url: str | None) -> str:
    return url if url and _WEB_ADDRESS.fullmatch(url) else ""


def _with_waiting(check: OtherCheck, repo: Repo) -> OtherCheck:
    """A status has no state for "a person must act", so its name and summary have to tell."""
    if check.state not in (CheckState.FAILED, CheckState.PENDING):
        return check
    if repo.may("contents", "read"):
        repo.paths(repo.info.default_branch)  # then git runs only if the repository has such rules
    said = f"{check.name}: {check.summary}"
    if any(rule.search(said) for rule in repo.rules.patterns("waits-for-person.txt")):
        return replace(check, state=CheckState.WAITING)
    return check
