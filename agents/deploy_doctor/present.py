"""The first lines of an issue, which give the present state.

Code writes them, so that a report from PROMPTS_DIR has them too.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Self

from msgspec import UNSET, structs

from agents.deploy_doctor.reverts import OwnReverts
from lib.base.clock import parse_time, stamp
from lib.base.markdown import code
from lib.base.text import duration
from lib.ci.outages import History
from lib.ci.reports import Report
from lib.effects.kinds import Recovery, Restate
from lib.github.runs import Run
from lib.repo.repo import Repo

_FAILING, _RECOVERED = "🔴 **Failing since", "✅ **Recovered"
_PASSED_UNCHANGED = (
    "That is the commit that had failed. Either something outside the repository was mended, "
    "or the diagnosis was wrong."
)
_LONGEST_TIMELINE = 10


@dataclass(frozen=True)
class Present:
    reports: Sequence[Report]
    """All that one issue holds, oldest first."""
    ends: dict[str, tuple[Report, Run | None]]
    """For each branch, its latest failure and the pass that has followed that, if one has."""
    reverts: Mapping[int, int]
    """For each suspect that a pull request has reverted, the number of that."""
    repo: Repo

    @classmethod
    def of(
        cls, reports: Sequence[Report], history: History, reverts: Mapping[int, int], repo: Repo
    ) -> Self:
        ends: dict[str, tuple[Report, Run | None]] = {}
        for report in sorted(reports, key=lambda each: each.run_id):
            passed = history.recovery(report.run_id, report.branch)
            # Different jobs can have failed, and one run need not run them all.
            if passed and (end := ends.get(report.branch)) and end[0].since >= report.since:
                passed = end[1] and max(passed, end[1], key=lambda run: run.id)
            ends[report.branch] = report, passed
        return cls(reports, ends, reverts, repo)

    @property
    def recovery(self) -> Run | None:
        """None while any branch is failing."""
        return self._shown[1]

    @property
    def since(self) -> datetime:
        return self._shown[0].since

    @property
    def lasted(self) -> str:
        """Empty if the deploy that passed had ended before the one that failed."""
        length = self.recovery and self.recovery.updated_at - self.since
        return duration(length) if length and length.total_seconds() > 0 else ""

    @property
    def suspect(self) -> int:
        """The last one that the issue has named in this outage, or 0."""
        named = [each.data.suspect for each in self.reports if each.since >= self.since]
        return next((number for number in reversed(named) if number), 0)

    def text(self) -> str:
        return "\n".join([self._state(), *self._doubt(), *self._suspect(), *self._timeline()])

    def restate(
        self, state: Literal["", "open", "closed"], notice: str = "", as_recovered: bool = True
    ) -> list[Restate]:
        """Only the work on a pass marks an issue `as_recovered`, since it has more to do then. An
        issue that it has marked for this very pass stays so."""
        issue, was = self.reports[0].issue, self.reports[0].data
        passed = stamp(self.recovery.updated_at) if self.recovery else UNSET
        data = structs.replace(
            was,
            failures=len(self.reports),
            reverted_by=self._reverted_by or UNSET,
            recovered=passed if as_recovered or was.recovered == passed else UNSET,
        )
        marker, starts = issue.marker.holding(data), [_FAILING, _RECOVERED]
        ends = [
            Recovery(
                was.workflow, "" if r.data.tag else r.branch, stamp(r.since), stamp(run.updated_at)
            )
            for r, run in self.ends.values()
            if run and r.data.since  # the first release did not record when an outage began
        ]
        return [Restate(marker, issue.number, self.text(), starts, state, notice, ends)]

    @property
    def _shown(self) -> tuple[Report, Run | None]:
        return max(self.ends.values(), key=lambda end: (not end[1], end[0].run_id))

    @property
    def _reverted_by(self) -> int:
        """A person's revert is on record only in the issue that its own deploy got."""
        was = self.reports[0].data
        known = was.reverted_by if was.suspect == self.suspect else 0
        return self.reverts.get(self.suspect) or known or 0

    def _state(self) -> str:
        report, recovery = self._shown
        where = "tags" if report.data.tag else code(report.branch or report.data.sha[:7])
        if not recovery:
            return f"{_FAILING} {_time(self.since)}** on {where}."
        how = "a re-run of " if recovery.id == report.run_id else ""
        after = f", after {self.lasted}" if self.lasted else ""
        by = f"{how}[{code(recovery.sha[:7])}]({self._url(recovery.id)})"
        return f"{_RECOVERED}** on {where} with {by} at {_time(recovery.updated_at)}{after}."

    def _doubt(self) -> list[str]:
        """The report below still says that a re-run will not help, or blames a pull request."""
        report, recovery = self._shown
        is_blamed = report.data.verdict == "real" or self.suspect
        is_unchanged = recovery and recovery.sha == report.data.sha
        return [_PASSED_UNCHANGED] if is_blamed and is_unchanged else []

    def _suspect(self) -> list[str]:
        if not (number := self.suspect):
            return []
        if by := self._reverted_by:
            return [f"**Suspect:** #{number}, which #{by} reverted."]
        may_revert = self.repo.may("contents", "write") and not self.recovery
        hints = [
            f" Write {code(f'@{name} revert')} to undo it." for name in self.repo.mention_names
        ]
        return [f"**Suspect:** #{number}.{hints[0] if hints and may_revert else ''}"]

    def _timeline(self) -> list[str]:
        lines = [self._event(each) for each in self.reports]
        if (more := len(lines) - _LONGEST_TIMELINE) > 1:
            lines[1 : more + 1] = [f"- {more} more failures"]
        return lines if lines[1:] else []

    def _event(self, report: Report) -> str:
        data, first = report.data, self.reports[0]
        time = parse_time(data.time) if data.time else report.post.created_at
        run = f"[{code(data.sha[:7]) if data.sha else 'A run'}]({self._url(report.run_id)})"
        same = (each.data for each in self.reports if each.data.fingerprint == data.fingerprint)
        run += f", attempt {data.attempt}," if data.attempt > 1 else ""
        if report is first:
            what = "failed as described below"
        elif not report.is_repeat:
            what = f"failed, and a comment has the diagnosis: {code(data.title)}"
        elif next(same).verdict == "transient" != data.verdict:
            what = "failed again, so this is not transient"
        else:
            what = "failed again"
        return f"- {_time(time)}: {run} {what}"

    def _url(self, run_id: int) -> str:
        return f"{self.repo.info.html_url}/actions/runs/{run_id}"


def reverted_suspects(reports: Sequence[Report], repo: Repo) -> dict[int, int]:
    if not repo.may("contents", "read") or not repo.may("pull_requests", "read"):
        return {}
    named = {r.data.suspect: "" if r.data.tag else r.branch for r in reports if r.data.suspect}
    merged = {number: OwnReverts(number, repo).merged_into(base) for number, base in named.items()}
    ours = {number: revert.number for number, revert in merged.items() if revert}
    return {r.data.reverts: r.data.pull for r in reports if r.data.reverts and r.data.pull} | ours


def _time(time: datetime) -> str:
    return time.strftime("%Y-%m-%d %H:%M UTC")
