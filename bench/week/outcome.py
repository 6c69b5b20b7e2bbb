"""What came of a week."""

import time
from collections import Counter
from dataclasses import dataclass, field

from sandbox.records import Pull
from week.posts import posts_by
from week.story import Week


@dataclass
class Outcome:
    name: str
    seconds: float = 0
    """Of the first history, without the time that shrinking it took."""
    counts: Counter[str] = field(default_factory=Counter)
    fault: str = ""
    story: list[str] = field(default_factory=list)
    details: str = ""

    @property
    def lines(self) -> list[str]:
        """The story, less the judgement at the end that every story gets."""
        return [line for line in self.story if line != "end"]

    def take(self, week: Week, started: float, fault: str) -> None:
        """Keep the figures of the first history, and the shortest story that fails."""
        if not self.counts:
            self.seconds, self.counts = time.monotonic() - started, week.counts
        if not self.fault or (fault and len(week.lines) <= len(self.story)):
            self.fault, self.story = fault, week.lines
            self.details = _details_of(week) if week.rig else ""


def _details_of(week: Week) -> str:
    """Each line of the story with the runs that followed it, every post, and how things stand."""
    runs, rows = week.rig.record.runs, []
    ends = [*week.first_runs[1:], None]
    for line, first, end in zip(week.lines, week.first_runs, ends, strict=True):
        rows.append(f">>> {line}")
        for run in runs[first:end]:
            memory = "" if run.memory else ", no memory"
            rows.append(f"--- run {run.number}: {run.command}{memory}, exit {run.code}")
            said = [row for row in run.log.splitlines() if not row.endswith(": nothing to do")]
            rows += [*said, *(f"    {write}" for write in run.writes)]
    for post in posts_by(week.rig.hub.bot, week.rig.repo):
        rows += [f"=== {post}", post.body]
        rows += [f"--- earlier: {body}" for body in getattr(post.source, "earlier_bodies", ())]
    rows.append(">>> at the end")
    for thread in sorted(week.rig.repo.threads, key=lambda each: each.number):
        branch = f", {thread.branch} into {thread.base}" if isinstance(thread, Pull) else ""
        rows.append(f"#{thread.number} {thread.title}: {thread.state}{branch}, {thread.labels}")
    for place, each in enumerate(week.rig.repo.runs):
        end = each.conclusion or each.status
        rows.append(f"workflow run {place}: {each.workflow.name} at {each.sha[:7]}, {end}")
    for check in week.rig.repo.check_runs:
        end = check.conclusion or check.status
        rows.append(f"check run at {check.head_sha[:7]}: {end}, {check.title}")
    return "\n".join(rows)
