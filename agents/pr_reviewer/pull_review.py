"""One pull request's review as it stands on GitHub, and the effects that bring it up to date."""

from dataclasses import replace
from functools import cached_property

from msgspec import UNSET, UnsetType, structs

from agents.pr_reviewer import first_release
from agents.pr_reviewer.agent import HAS_OPEN_FINDINGS, NAME, settings_hash
from agents.pr_reviewer.change_review import ChangeReview, change_between
from agents.pr_reviewer.context import add_context
from agents.pr_reviewer.findings import State
from agents.pr_reviewer.record import Progress, Record, ReviewData
from agents.pr_reviewer.report import Report
from agents.pr_reviewer.status import Hold, Status, not_reviewed
from agents.pr_reviewer.threads import FindingThreads
from lib.effects.kinds import Effect
from lib.github.records import Json, Pull
from lib.pulls.heads import ReviewedHead
from lib.repo.repo import Repo
from lib.repo.stops import reviews_are_paused
from lib.task.task import Task


class PullReview:
    def __init__(self, pull: Pull, repo: Repo, task: Task) -> None:
        self.pull, self._repo, self._task = pull, repo, task
        self.reviewed = ReviewedHead.read(NAME, pull, repo)
        self.data = self.reviewed.marker.read(ReviewData)
        self._stored = self.data.unpacked()
        self._threads = FindingThreads(pull, repo, task)

    @property
    def is_by_first_release(self) -> bool:
        return bool(self.data.head) and not self.data.record

    @property
    def has_been_reviewed(self) -> bool:
        return self.is_by_first_release or self._stored.reading is not None

    @property
    def is_under_way(self) -> bool:
        """The model has read a part of this very change, so the rest is no new review."""
        reading, is_same_base = self._stored.reading, self._stored.base == self.pull.base_branch
        return bool(
            reading and reading.head == self.pull.head and is_same_base and self._stored.calls
        )

    @property
    def is_current(self) -> bool:
        """Whether nothing has happened since the comment was written."""
        now = self.pull.base_branch, settings_hash(self._repo)
        is_same = self.is_by_first_release or (self.data.base, self.data.settings) == now
        return self.reviewed.is_current and is_same and not self.closed

    @cached_property
    def closed(self) -> dict[str, State]:
        """The findings that people have closed, and that the comment still shows."""
        self._watch(bool(self.open_ids))
        return self._threads.closed_by_people(self.open_ids)

    @property
    def open_ids(self) -> list[str]:
        if self.is_by_first_release:
            return [brief.id for brief in self.data.findings or ()]
        return [finding.id for finding in self._stored.open_findings]

    @property
    def is_paused(self) -> bool:
        return reviews_are_paused(self._conversation, self.pull, self._repo)

    @property
    def needs_model(self) -> bool:
        return self.change_review is not None and self.change_review.needs_model

    @cached_property
    def change_review(self) -> ChangeReview | None:
        """None if the branch shares no history with its base."""
        remote, pull = self._repo.remote, self.pull
        fork, head = remote.pull(pull)
        if not fork:
            return None
        review = ChangeReview(remote.branch(pull.base_branch) or fork, fork, head, self._task)
        review.go_on_from(self._earlier, remote.commit)
        if self._earlier.base != pull.base_branch:
            review.start_over(reconsider=False)
        return review

    def read_next_part(self, asked_in: int | UnsetType = UNSET) -> list[Effect]:
        """`asked_in` is the id of the comment that asked for this review."""
        review = self.change_review
        assert review
        add_context(self._task.dossier, self.pull, self._conversation, self._repo)
        is_new_review = not review.record.calls
        review.ask_about_next_part()
        self._task.has_next_step = review.needs_model
        hold = Hold(Progress.READING if review.needs_model else Progress.DONE)
        report = Report(review, self._task, hold, self._name)
        return self._posts(report, review.record, asked_in, counts=is_new_review)

    def without_model(self, hold: Hold, asked_in: int | UnsetType = UNSET) -> list[Effect]:
        """Run our own checks, and say how things stand. `hold` counts only if lines are unread."""
        if not (review := self.change_review):
            status = not_reviewed(self.pull.head, Hold(why="it shares no history with its base"))
            body = self._task.render("_unrelated.md")
            return self._comment(body, status, self._earlier, Hold(), asked_in)
        if not review.needs_model:
            return self._posts(Report(review, self._task), review.record, asked_in)
        # We keep the earlier record, so that the model will be shown all that changed since then.
        was = self._earlier.reading
        last_read = was.head if was and was.paths and was.head != self.pull.head else ""
        report = Report(review, self._task, hold, self._name, last_read)
        return self._comment(report.text(), report.status, self._earlier, hold, asked_in)

    def check_run(self, status: Status) -> list[Effect]:
        block = self._task.config.review.block
        return [status.check_run(self.pull, block)] if self._repo.may_run_checks() else []

    def _posts(
        self, report: Report, record: Record, asked_in: int | UnsetType, counts: bool = False
    ) -> list[Effect]:
        were_open = {finding.id for finding in self._earlier.open_findings}
        ended = [each for each in record.findings if each.id in were_open and not each.is_open]
        record = replace(record, base=self.pull.base_branch)
        return [
            *self._threads.open(report.findings),
            *self._threads.close(ended),
            *self._comment(report.text(), report.status, record, report.hold, asked_in, counts),
        ]

    def _comment(
        self,
        body: str,
        status: Status,
        record: Record,
        hold: Hold,
        asked_in: int | UnsetType,
        counts: bool = False,
    ) -> list[Effect]:
        """The comment goes last, since it is what says that the rest is done."""
        secrets = self._task.open_dossier().secrets
        data = structs.replace(
            self.data,
            findings=record.briefs(secrets),
            comment=self.data.comment if asked_in is UNSET else asked_in,
            base=self.pull.base_branch,
            settings=settings_hash(self._repo),
            progress=hold.progress,
            why=hold.why,
            record=record.packed(secrets),
        )
        self._watch(bool(record.open_findings))
        conceded = [f for f in record.findings if self.closed.get(f.id) is State.WITHDRAWN]
        return [
            *self._threads.close(conceded, say_so=False),
            *self.check_run(status),
            self.reviewed.comment(body, data, counts),
        ]

    @cached_property
    def _earlier(self) -> Record:
        record = self._stored
        if self.is_by_first_release:
            remote, branch, change = self._repo.remote, self.pull.base_branch, None
            fork, head = remote.earlier_head(self.data.head, self.pull)
            if fork and head:
                change = change_between(remote.branch(branch) or fork, fork, head, self._task)
            url = self._repo.info.html_url
            record = first_release.record_of(self.data, self.reviewed.body, change, url)
            record = replace(record, base=branch)
        return record.closing(self.closed)

    @cached_property
    def _conversation(self) -> list[Json]:
        return self._repo.threads.conversation(self.pull.number)

    @property
    def _name(self) -> str:
        return next(iter(self._repo.mention_names), "")

    def _watch(self, has_open_findings: bool) -> None:
        drafts, name = self._task.memory.drafts, HAS_OPEN_FINDINGS + self.reviewed.marker.subject
        if has_open_findings:
            drafts.keep(name, {})
        else:
            drafts.take(name)
