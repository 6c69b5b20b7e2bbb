"""Take over a review by the first release, whose marker has only a head and brief findings."""

import re
from dataclasses import replace

from agents.pr_reviewer.findings import Finding, Place, Touch, finding_id
from agents.pr_reviewer.reading import Reading
from agents.pr_reviewer.record import MOST_CALLS, Brief, Record, ReviewData
from agents.pr_reviewer.status import Status
from lib.evidence.change import Change
from lib.memory.store import Memory
from lib.pulls.heads import ReviewedHead
from lib.repo.repo import Repo

_NEW_BASE = ("base_ref_changed", "automatic_base_change_succeeded")
_FORMAT_WITH_BASES = 4
_INCOMPLETE = re.compile(r"(Partly|Not) reviewed|Checked by code only")
_SEVERITY = re.compile(r"\*\*(High|Medium|Low)\*\* · ")


def status_of(body: str) -> Status:
    """What the comment's first line says, for a check run. The comment itself stays as it is."""
    first_line = body.partition("\n")[0]
    gravest = "high" if "🔴" in first_line else "medium" if "🟠" in first_line else ""
    return Status(first_line, "", not _INCOMPLETE.search(first_line), gravest)


def was_retargeted(reviewed: ReviewedHead, repo: Repo, memory: Memory) -> bool:
    """The marker names no base, so only the events show that the pull request has another now.
    An upgrade must not pay for what happened before it."""
    since = max(reviewed.edited_at, memory.upgraded_at(_FORMAT_WITH_BASES) or reviewed.edited_at)
    changed_at = reviewed.pull.updated_at
    has_changed = changed_at >= since and changed_at > reviewed.edited_at  # by more than our post
    return has_changed and any(
        event.kind in _NEW_BASE and event.time >= since
        for event in repo.threads.events(reviewed.pull.number)
    )


def record_of(data: ReviewData, body: str, change: Change | None, html_url: str) -> Record:
    """`change` is the one that was reviewed, or None if its commits are gone."""
    # The comment lists its findings in the marker's order, before those that it carried over.
    severities = iter(_SEVERITY.findall(body))
    findings = [
        _finding(brief, next(severities, "high").lower(), change, html_url)
        for brief in data.findings or ()
    ]
    if not change:
        return Record(findings=findings)
    reading = Reading.nothing_of(change)
    if not status_of(body).is_complete:
        no_answer = "an earlier release reviewed this only in part"
        return Record(reading, findings=findings, calls=MOST_CALLS, no_answer=no_answer)
    lines = {file.path: range(len(list(file.lines()))) for file in change.read}
    return Record(reading.with_lines(lines, change), findings=findings, calls=1)


def _finding(brief: Brief, severity: str, change: Change | None, html_url: str) -> Finding:
    finding = Finding(brief.id, brief.file, 0, 0, False, "", severity, brief.problem, None, "")
    for file in change.read if change else ():
        for line in file.lines():
            if change and finding_id(file.path, line) == brief.id:
                place = Place(file, line.sign == "-", [line])
                return replace(finding, quote=line.text).at(place, change, html_url)
    return replace(finding, touch=Touch.GONE)
