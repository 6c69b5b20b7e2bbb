"""The first line of the comment, and the check run. Code writes them, so no template can turn a
review green."""

import re
from dataclasses import dataclass

from agents.pr_reviewer.agent import NAME
from agents.pr_reviewer.findings import SEVERITIES, Finding
from agents.pr_reviewer.record import MOST_CALLS, Progress, Record
from lib.base.markdown import code, inline
from lib.base.text import count, one_line
from lib.effects.kinds import CheckRun, Conclusion
from lib.evidence.change import Change
from lib.github.records import Pull

_GRAVE_ALERTS = {"credential", "conflict"}
_WHY_UNREADABLE = {
    "over_budget": "over the limit of one review",
    "stored_elsewhere": "stored outside the repository",
    "not_text": "binary or too large",
}
_WHY_BLOCKED = (
    "Under `review.block`, this check passes once every changed line is reviewed and nothing of "
    "{severity} severity or above is open. A maintainer can dismiss a finding with a 👎 on its "
    "thread, or by resolving that. The check follows within the hour."
)


@dataclass(frozen=True)
class Hold:
    """Why the model has not read all that it could."""

    progress: Progress = Progress.DONE
    why: str = ""


@dataclass(frozen=True)
class Status:
    first_line: str
    next_step: str
    is_complete: bool
    """Every changed line has reached the model, and nothing that it said was dropped."""
    gravest: str = ""
    """The severity of the worst that is open. It is empty if nothing is."""
    progress: Progress = Progress.DONE
    is_superseded: bool = False

    @property
    def is_green(self) -> bool:
        return self.first_line.startswith("✅")

    @property
    def headline(self) -> str:
        return self.first_line + (f"\n**Next:** {self.next_step}." if self.next_step else "")

    def check_run(self, pull: Pull, block: str | None) -> CheckRun:
        title = one_line(re.sub(r"[*`\\]", "", self.first_line[1:]), 200)
        conclusion = self._conclusion(block)
        summary = self.headline
        if block and conclusion == "failure":
            summary += "\n\n" + _WHY_BLOCKED.format(severity=block)
        return CheckRun(pull.number, pull.head, NAME, conclusion, title, summary, pull.url)

    def _conclusion(self, block: str | None) -> Conclusion:
        """GitHub lets `skipped` and `neutral` pass a required check, so `block` cannot use them."""
        if self.is_superseded:
            return "cancelled" if block else "skipped"
        if self.progress in (Progress.WAITING, Progress.READING):
            return ""
        if block:
            is_blocked = self.gravest in SEVERITIES[: SEVERITIES.index(block) + 1]
            return "success" if self.is_complete and not is_blocked else "failure"
        if self.progress is not Progress.DONE:
            return "skipped"
        return (
            "success" if self.is_complete and not self.next_step and not self.gravest else "neutral"
        )


def not_reviewed(head: str, hold: Hold) -> Status:
    """For a pull request of which we have read nothing, not even with our own checks."""
    line = f"⚪ **Not reviewed** at {code(head[:7])}: {inline(hold.why)}."
    return Status(line, "", is_complete=False, progress=hold.progress)


def superseded(new_head: str) -> Status:
    """For an earlier head whose check would otherwise stay queued."""
    line = f"⚪ **Superseded** by {code(new_head[:7])} before its review was done."
    return Status(line, "", is_complete=False, is_superseded=True)


def status_of(
    change: Change, record: Record, shown: list[Finding], hold: Hold, name: str, last_read: str
) -> Status:
    """`change` lists every file that is unread. `name` is the one that we answer to, if any, and
    `last_read` is an earlier head if that is the last that the model saw."""
    at, alerts = code(change.head.sha[:7]), len(change.checks) + change.large
    label, gap, remedy = _gap(change, record, hold, name, last_read)
    severities = {finding.severity for finding in shown}
    severities |= {"high"} if _GRAVE_ALERTS & change.checks.keys() else set()
    gravest = next((each for each in SEVERITIES if each in severities), "")
    if shown or alerts:
        counts = (count(n, noun) for n, noun in ((len(shown), "finding"), (alerts, "alert")) if n)
        line = f"{'🔴' if gravest == 'high' else '🟠'} **{' and '.join(counts)}** at {at}."
        line += f" {label}: {gap}." if gap else ""
        # The push that is unread may be the very fix, so we do not ask for that again.
        if alerts or not (last_read and any(finding.touch for finding in shown)):
            remedy = f"read {'them' if len(shown) + alerts > 1 else 'it'} before you merge"
            remedy = "fix what is marked 🔴 before you merge" if gravest == "high" else remedy
    elif gap:
        line = f"⚪ **{label}** at {at}: {gap}."
    elif change.has_lines_to_read:
        line = f"✅ **No {'serious ' if record.open_findings else ''}problems found** at {at}."
    else:
        line = f"⚪ **No changed lines to review** at {at}."
    return Status(line, remedy, not gap, gravest, hold.progress)


def _gap(
    change: Change, record: Record, hold: Hold, name: str, last_read: str
) -> tuple[str, str, str]:
    """What stands between this review and ✅: a label, the reason, and what a person can do."""
    has_read_some = bool(record.reading and record.reading.paths)
    label = "Partly reviewed" if has_read_some else "Not reviewed"
    if hold.progress is Progress.READING:
        return label, f"it is being read in up to {MOST_CALLS} parts", "wait for the rest"
    if hold.progress is not Progress.DONE:
        waits = hold.progress is Progress.WAITING
        ask = (
            f"write {code(f'@{name} review')} to have it reviewed"
            if name
            else "have a person review it"
        )
        remedy = "wait for the review, or have a person review it" if waits else ask
        remedy = "" if hold.progress is Progress.CLOSED else remedy
        if last_read:
            unread = (
                f"what changed since {code(last_read[:7])} is unread, because {inline(hold.why)}"
            )
            return "Out of date", unread, remedy
        return "Waiting" if waits and not has_read_some else label, inline(hold.why), remedy
    remedy = f"have a person review {'the rest' if has_read_some else 'it'}"
    if record.no_answer:
        return label, "the model gave no usable answer", remedy
    if unreadable := change.unreadable:
        return (
            label,
            "; ".join(_unread(why, paths, change) for why, paths in unreadable.items()),
            remedy,
        )
    if record.dropped:
        return (
            "Partly reviewed",
            f"{count(record.dropped, 'finding')} could not be verified",
            remedy,
        )
    return "", "", ""


def _unread(why: str, paths: list[str], change: Change) -> str:
    first = code(one_line(change.secrets.scrub(paths[0]), 80))
    files = f"{first} and {len(paths) - 1:,} more are" if paths[1:] else f"{first} is"
    return f"{files} unread ({_WHY_UNREADABLE[why]})"
