"""Put the present state of a review into the words of its comment."""

from dataclasses import dataclass, field
from functools import cached_property

from agents.pr_reviewer.change_review import ChangeReview
from agents.pr_reviewer.findings import SEVERITIES, Finding, State
from agents.pr_reviewer.reading import with_unread
from agents.pr_reviewer.record import Record
from agents.pr_reviewer.status import Hold, Status, status_of
from lib.base.text import one_line
from lib.config.config_file import PATHS, ConfigFile
from lib.evidence.change import Change
from lib.publishing.render import Renderer, Safe
from lib.pulls.versions.table import version_table
from lib.task.task import Task


@dataclass(frozen=True)
class _Closed:
    file: str
    problem: str


@dataclass(frozen=True)
class _History:
    """What the latest review closed, under the names that released templates know."""

    gone: list[_Closed]
    withdrawn: list[_Closed]


def shown_severities(task: Task) -> tuple[str, ...]:
    """`review.min_severity` cannot hide what `review.block` is there to stop."""
    config = task.config.review
    least = max(config.min_severity, config.block or "high", key=SEVERITIES.index)
    return SEVERITIES[: SEVERITIES.index(least) + 1]


@dataclass(frozen=True)
class Report:
    review: ChangeReview
    task: Task
    hold: Hold = field(default_factory=Hold)
    name: str = ""
    """The name that we answer to in comments, if we have one."""
    last_read: str = ""
    """An earlier head, if that is the last that the model saw."""

    @property
    def record(self) -> Record:
        return self.review.record

    @cached_property
    def change(self) -> Change:
        change = self.review.change
        return with_unread(change, self.review.reading.unread_files(change))

    @property
    def least_shown(self) -> str:
        return shown_severities(self.task)[-1]

    @cached_property
    def findings(self) -> list[Finding]:
        """The open ones that are grave enough to be shown."""
        shown = shown_severities(self.task)
        return [finding for finding in self.record.open_findings if finding.severity in shown]

    @property
    def hidden(self) -> list[Finding]:
        return [finding for finding in self.record.open_findings if finding not in self.findings]

    @property
    def summary(self) -> str:
        return "" if self.hidden or self.last_read else self.record.summary

    @cached_property
    def status(self) -> Status:
        return status_of(
            self.change, self.record, self.findings, self.hold, self.name, self.last_read
        )

    @cached_property
    def proposed_config(self) -> ConfigFile:
        """The config.yml that this change would bring, if it touches that. It is never obeyed."""
        is_touched = self.change.all_paths.intersection(PATHS)
        return ConfigFile.find(self.change.head.read) if is_touched else ConfigFile()

    def text(self) -> str:
        """What came after the first release has templates of its own, so that a report from
        PROMPTS_DIR has it too."""
        task, proposed = self.task, self.proposed_config
        broken = proposed.error and task.render("_config_broken.md", error=proposed.error)
        notes = task.render(
            "_config_notes.md",
            hidden=len(self.hidden),
            min_severity=self.least_shown,
            skipped=self.change.unread.get("skipped", []),
            warnings=proposed.warnings,
        )
        return "\n\n".join(
            filter(None, (broken, self._body(), version_table(self.change, task), notes))
        )

    def _body(self) -> str:
        """A template from PROMPTS_DIR may not know what is unread, so our own line comes first."""
        status, body = self.status, self._filled(self.task.prompts())
        if "✅" in body and not status.is_green:
            return self._filled(Renderer(self.task.secrets))
        is_said = status.is_complete or body.startswith(status.first_line)
        return body if is_said else f"{status.headline}\n\n{body}"

    def _filled(self, templates: Renderer) -> str:
        record = self.record

        def just(state: State) -> list[_Closed]:
            closed = (f for f in record.findings if f.state is state and f.id in record.just_closed)
            return [
                _Closed(f.file, one_line(self.task.secrets.scrub(f.problem), 100)) for f in closed
            ]

        return templates.report(
            "pr-reviewer.report.md",
            headline=Safe(self.status.headline),
            findings=self.findings,
            hidden=self.hidden,
            summary=self.summary,
            dropped=record.dropped,
            no_answer=record.no_answer,
            change=self.change,
            is_held=bool(self.hold.why) or self.review.needs_model,
            history=_History(just(State.FIXED), just(State.WITHDRAWN)),
            withdrawn=sum(finding.state is State.WITHDRAWN for finding in record.findings),
            dismissed=sum(finding.state is State.DISMISSED for finding in record.findings),
            notes=record.notes,
        )
