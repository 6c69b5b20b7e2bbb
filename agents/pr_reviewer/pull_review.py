"""One pull request's review as it stands on GitHub, and the effects that bring it up to date."""

from dataclasses import replace
from functools import cached_property

from msgspec import UNSET, UnsetType, structs

from agents.pr_reviewer import first_release
from agents.pr_reviewer.agent import HAS_OPEN_FINDINGS, IS_WAITING, NAME
from agents.pr_reviewer.change_review import ChangeReview, change_between
from agents.pr_reviewer.context import add_context
from agents.pr_reviewer.findings import State, Touch
from agents.pr_reviewer.record import Progress, Record, ReviewData
from agents.pr_reviewer.report import Report, shown_severities
from agents.pr_reviewer.status import Hold, Status, not_reviewed, superseded
from agents.pr_reviewer.surroundings import Surroundings
from agents.pr_reviewer.threads import FindingThreads
from lib.effects.kinds import Effect, FindingState, Verdicts
from lib.github.records import Json, Pull
from lib.pulls.heads import ReviewedHead
from lib.repo.repo import Repo
from lib.repo.stops import latest_review_request, reviews_are_paused
from lib.task.task import Task

_UNRELATED = Hold(why="it shares no history with its base")
_QUEUED = (Progress.WAITING, Progress.READING)


class PullReview:
    def __init__(
        self, pull: Pull, repo: Repo, task: Task, surroundings: Surroundings | None = None
    ) -> None:
        self.pull, self._repo, self._task = pull, repo, task
        self._surroundings = surroundings or Surroundings.of(pull, repo, task.memory.drafts)
        self.reviewed = ReviewedHead.read(NAME, pull, repo)
        self.data = self.reviewed.marker.read(ReviewData)
        self._stored = self.data.unpacked()
        self._threads = FindingThreads(pull, repo, task)

    @property
    def is_by_first_release(self) -> bool:
        return bool(self.data.head) and not self.data.record

    @property
    def has_been_reviewed(self) -> bool:
        """A change that had no lines for the model has not been."""
        reading = self._stored.reading
        return self.is_by_first_release or bool(self._stored.calls or (reading and reading.paths))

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
        if self.is_by_first_release:
            return self.reviewed.is_current and not self.changed and not self._was_retargeted
        now = self.pull.base_branch, self._surroundings.settings
        is_same = (self.data.base, self.data.settings) == now
        return self.reviewed.is_current and is_same and not self.changed and not self._fork_moved

    @cached_property
    def _was_retargeted(self) -> bool:
        return first_release.was_retargeted(self.reviewed, self._repo, self._task.memory)

    @cached_property
    def _fork_moved(self) -> bool:
        """A rewritten base branch can bring lines into the diff that nobody has pushed here."""
        if not self.data.fork or self.data.base_tip == self._surroundings.base_tip:
            return False
        fork, _ = self._repo.remote.pull(self.pull)
        return not fork or fork.sha != self.data.fork

    @cached_property
    def changed(self) -> dict[str, State]:
        """What people have done to findings since the comment was written."""
        dismissed = _may_come_back(self._stored)
        self._watch(HAS_OPEN_FINDINGS, bool(self.open_ids or dismissed))
        return self._threads.changed_by_people(self.open_ids, dismissed)

    @property
    def open_ids(self) -> list[str]:
        if self.is_by_first_release:
            return [brief.id for brief in self.data.findings or ()]
        return [finding.id for finding in self._stored.open_findings]

    @property
    def is_paused(self) -> bool:
        return reviews_are_paused(self._conversation, self.pull, self._repo)

    @property
    def unserved_request(self) -> int:
        """The id of a comment that asks for a review which it has not had, or 0."""
        asked = latest_review_request(self._conversation, self._repo)
        return 0 if asked == self.data.comment else asked

    @property
    def status(self) -> Status:
        """What the comment says, if it is current."""
        if self.is_by_first_release:
            return first_release.status_of(self.reviewed.body)
        if not self.change_review:
            return not_reviewed(self.pull.head, _UNRELATED)
        hold = Hold(self.data.progress, self.data.why)
        return Report(self.change_review, self._task, hold, self._name).status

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
        claimed = self._said_to_be_fixed(review.record)
        review.record = review.record.with_states(dict.fromkeys(claimed, State.OPEN))
        self._threads.read_ahead()
        _ = self._unrecorded
        review.ask_about_next_part()
        unfixed = [each for each in review.record.open_findings if each.id in claimed]
        review.record = review.record.with_states({each.id: State.DISMISSED for each in unfixed})
        self._task.has_next_step = review.needs_model
        hold = Hold(Progress.READING if review.needs_model else Progress.DONE)
        report = Report(review, self._task, hold, self._name)
        posts = self._posts(report, review.record, asked_in, counts=is_new_review)
        confirmed = [each for each in unfixed if not each.touch]  # the model has seen its lines
        return [
            *self._threads.close([replace(f, state=State.DISMISSED) for f in confirmed]),
            *posts,
        ]

    def without_model(self, hold: Hold, asked_in: int | UnsetType = UNSET) -> list[Effect]:
        """Run our own checks, and say how things stand. `hold` counts only if lines are unread."""
        if not (review := self.change_review):
            body = self._task.render("_unrelated.md")
            return self._comment(
                body, not_reviewed(self.pull.head, _UNRELATED), self._earlier, Hold(), asked_in
            )
        if not review.needs_model:
            return self._posts(Report(review, self._task), review.record, asked_in)
        # We keep the earlier record, so that the model will be shown all that changed since then.
        was = self._earlier.reading
        last_read = was.head if was and was.paths and was.head != self.pull.head else ""
        report = Report(review, self._task, hold, self._name, last_read)
        return self._comment(report.text(), report.status, self._earlier, hold, asked_in)

    def renew_promise(self) -> None:
        """Memory forgets after a week that the comment says to wait, and a wait can be longer."""
        self._watch(IS_WAITING, self.data.progress in _QUEUED)

    def check_run(self, status: Status, commit: str = "") -> list[Effect]:
        """It is for the present head, unless another commit is given."""
        pull = replace(self.pull, head=commit or self.pull.head)
        block = self._task.config.review.block
        return [status.check_run(pull, block)] if self._repo.may_run_checks() else []

    def _said_to_be_fixed(self, record: Record) -> list[str]:
        """Whoever changes a finding's lines and resolves its thread most likely means that it is
        fixed. If the model agrees, the fault is not excused for the rest of the pull request."""
        return [
            finding.id
            for finding in record.findings
            if self.changed.get(finding.id) is State.DISMISSED and finding.touch
            if self._threads.is_only_resolved(finding.id)
        ]

    def _posts(
        self, report: Report, record: Record, asked_in: int | UnsetType, counts: bool = False
    ) -> list[Effect]:
        were_open = {finding.id for finding in self._earlier.open_findings}
        ended = [each for each in record.findings if each.id in were_open and not each.is_open]
        record = replace(record, base=self.pull.base_branch)
        return [
            *self._threads.open(report.findings),
            *self._threads.close(ended),
            *self._threads.close_unrecorded(self._not_found_again(report)),
            *self._comment(report.text(), report.status, record, report.hold, asked_in, counts),
        ]

    def _not_found_again(self, report: Report) -> list[str]:
        """Only a whole review can tell, and only for the files that it does not leave out."""
        if not report.status.is_complete:
            return []
        found = {finding.id for finding in report.record.findings}
        left_out = {path for paths in report.change.unread.values() for path in paths}
        unrecorded = self._unrecorded.items()
        return [name for name, file in unrecorded if name not in found and file not in left_out]

    @cached_property
    def _unrecorded(self) -> dict[str, str]:
        return self._threads.unrecorded(self._earlier.findings)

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
            # A closed pull request keeps its old merge base, and gets today's if it is reopened.
            base_tip=self._surroundings.base_tip if self.pull.open else "",
            fork=self.change_review.change.base.sha if self.change_review else "",
            settings=self._surroundings.settings,
            progress=hold.progress,
            why=hold.why,
            record=record.packed(secrets),
        )
        self._watch(HAS_OPEN_FINDINGS, bool(record.open_findings or _may_come_back(record)))
        self._watch(IS_WAITING, hold.progress in _QUEUED)
        conceded = [f for f in record.findings if self.changed.get(f.id) is State.WITHDRAWN]
        is_left_queued = self.data.progress in _QUEUED and not self.reviewed.is_current
        return [
            *self._threads.close(conceded, say_so=False),
            *(self.check_run(superseded(self.pull.head), self.data.head) if is_left_queued else ()),
            *self.check_run(status),
            structs.replace(
                self.reviewed.comment(body, data, counts), verdicts=self._verdicts(record, hold)
            ),
        ]

    def _verdicts(self, record: Record, hold: Hold) -> Verdicts:
        known, were_open = {finding.id for finding in self._earlier.findings}, self.open_ids
        findings = [
            FindingState(
                each.id,
                each.state.value,
                each.id not in known if each.is_open else each.id in were_open,
            )
            for each in record.findings
            if each.state is not State.IN_BASE
            if each.severity in shown_severities(self._task)
        ]
        is_unsure = record.no_answer or any(f.touch is Touch.NEARBY for f in record.open_findings)
        is_reviewed = self.change_review and hold == Hold() and not is_unsure
        return Verdicts(findings, self.pull.head if is_reviewed else "")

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
            record = replace(record, base="" if self._was_retargeted else branch)
        return record.with_states(self.changed)

    @cached_property
    def _conversation(self) -> list[Json]:
        return self._repo.threads.conversation(self.pull.number)

    @property
    def _name(self) -> str:
        return next(iter(self._repo.mention_names), "")

    def _watch(self, why: str, is_watched: bool) -> None:
        drafts, name = self._task.memory.drafts, why + self.reviewed.marker.subject
        if is_watched:
            drafts.keep(name, {})
        else:
            drafts.take(name)


def _may_come_back(record: Record) -> list[str]:
    """The ids of the dismissed findings whose lines are still there."""
    dismissed = (finding for finding in record.findings if finding.state is State.DISMISSED)
    return [finding.id for finding in dismissed if finding.touch is not Touch.GONE]
