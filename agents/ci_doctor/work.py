"""Make the comment on one pull request match its checks."""

from functools import cached_property

from msgspec import structs

from agents.ci_doctor.agent import NAME, Candidate
from agents.ci_doctor.causes import Cause, Kind, sort_out
from agents.ci_doctor.checks import Checks, read_checks, runs_on_head
from agents.ci_doctor.comment import OurComment
from agents.ci_doctor.diagnosing import Diagnoser
from agents.ci_doctor.record import Diagnosed, that_fit
from lib.base import subject
from lib.base.clock import today
from lib.base.conversion import from_plain, to_plain
from lib.base.errors import Wait
from lib.ci.deploys import may_be_failed_deploy
from lib.ci.other_checks import CheckState, OtherChecks, other_checks
from lib.ci.readings import Readings
from lib.effects.kinds import Effect
from lib.effects.reasons import because, reason_for
from lib.github.runs import Run
from lib.logs.fingerprint import combined
from lib.model.interface import ModelFailure
from lib.pulls.live import IDLE
from lib.repo.repo import Repo
from lib.task.agent import Work
from lib.task.expiry import Expired
from lib.task.task import Task

MOST_A_HEAD, MOST_A_DAY = 3, 10
_MOST_RULED = 50
_NO_FAILURE = "no check of its last commit has failed within LOOKBACK_HOURS"
_NEXT = "it is next in the queue"
_MODEL_FAILED = "the model could not be asked"
"""The service's own words may name an account or a host, so they stay in our log."""


def run(work: Work[Candidate], repo: Repo, task: Task) -> list[Effect]:
    if work.item.pull.locked:
        return because("its conversation is locked")
    effects = Visit(work.item, repo, task).effects()
    return effects or because(reason_for(effects) or "its comment matches the checks")


class Visit:
    def __init__(self, candidate: Candidate, repo: Repo, task: Task) -> None:
        self._candidate, self._pull, self._repo, self._task = candidate, candidate.pull, repo, task
        self._comment = OurComment(self._pull, repo, task)
        self._diagnoser = Diagnoser(self._pull, repo, task)
        was, head = self._comment.data, self._pull.head
        is_same_head = was.head == head
        self._data = structs.replace(
            was,
            head=head,
            seen="",
            waits="",
            is_settled=False,
            on_head=was.on_head if is_same_head else 0,
            not_rerun=was.not_rerun if is_same_head else [],
        )

    def effects(self) -> list[Effect]:
        candidate, comment, repo, task = self._candidate, self._comment, self._repo, self._task
        if self._pull.draft:
            data = structs.replace(self._data, is_settled=True)
            return because(
                "it is a draft", comment.one_line("draft", data) if comment.exists else []
            )
        if not comment.exists and not self._may_have_new_failure():
            return because(_NO_FAILURE)
        if candidate.is_left and comment.data.waits and (pull := self._pull).open:
            Expired(IDLE, pull.number, pull.title, pull.url).remember(task, comment.data.waits)
        if not candidate.is_left:
            polled = repr(self._others) if candidate.news.is_polled else ""
            self._data = structs.replace(
                self._data, seen=combined([candidate.news.summary(with_base=True), polled])
            )
            if self._is_as_seen():
                return []
        runs = runs_on_head(self._pull, candidate.news, repo)
        if not comment.exists and not self._has_new_failure(runs):
            return because(_NO_FAILURE)
        task.admit(needs_model=False)
        readings = Readings(repo, task)
        checks = read_checks(runs, self._others, readings)
        self._data = structs.replace(self._data, failed=checks.unproven(self._data.failed))
        if not checks.failed:
            return self._without_failure(checks) if comment.exists else because(_NO_FAILURE)
        causes = sort_out(checks.failures, self._data.ruled, self._pull, readings, repo, task)
        ruled = {cause.way: cause.attempts for cause in causes if cause.is_by_rule}
        latest = [*(self._data.ruled | ruled | self._data.ruled).items()][-_MOST_RULED:]
        self._data = structs.replace(self._data, ruled=dict(latest))
        return self._explain([*map(self._with_diagnosis, causes)], checks)

    @cached_property
    def _others(self) -> OtherChecks:
        return other_checks(self._pull.head, self._repo)

    def _may_have_new_failure(self) -> bool:
        """This needs no request, and is false for most pull requests."""
        news, since = self._candidate.news, self._candidate.since
        if not since:
            return True
        is_new = max(news.changed_at, news.failed_at or news.changed_at) >= since
        return is_new and (news.has_failure or news.is_polled) and not self._candidate.is_left

    def _has_new_failure(self, runs: list[Run]) -> bool:
        since = self._candidate.since
        if any(may_be_failed_deploy(run) and self._is_new(run) for run in runs):
            return True
        is_new = not since or self._candidate.news.changed_at >= since
        return is_new and bool(self._others.that_are(CheckState.FAILED))

    def _is_new(self, run: Run) -> bool:
        return not self._candidate.since or run.updated_at >= self._candidate.since

    def _is_as_seen(self) -> bool:
        """Whether the comment is up to date. It raises Wait if that says truly why we wait."""
        was = self._comment.data
        if was.seen != self._data.seen or not self._candidate.since:
            return False
        if not was.waits:
            return not self._task.memory.lasts
        try:
            self._admit()
        except Wait as reason:
            if str(reason) == was.waits:
                raise
        return False

    def _without_failure(self, checks: Checks) -> list[Effect]:
        data, one_line = self._data, self._comment.one_line
        if (again := checks.rerunning & {*data.failed}) and not self._candidate.is_left:
            return one_line("running again", data, sorted(again))
        if checks.running:
            state = "left running" if self._candidate.is_left else "running"
            return one_line(state, data, sorted(checks.running))
        if checks.undecided:
            return one_line("undecided", data, sorted(checks.undecided))
        if not checks.has_passed:
            return one_line("none", data)
        if data.failed:
            return one_line("partly", data, data.failed)
        data = structs.replace(data, is_settled=True, diagnoses=[], ruled={})
        return one_line("workflows pass" if checks.others.missing else "pass", data)

    def _explain(self, causes: list[Cause], checks: Checks) -> list[Effect]:
        """One diagnosis is made and posted at a time, so a later failure loses nothing."""
        if not (due := self._due(causes)):
            return self._comment.explaining(causes, checks, self._data, self._why_unasked())
        try:
            self._admit()
        except Wait as reason:
            return self._wait(reason, causes, checks)
        _ = self._diagnoser.change  # if the head has just moved, this raises and nothing is said
        self._comment.reruns(causes, self._data)  # its requests come before the model is paid
        try:
            diagnosed = self._diagnoser.ask(due[0])
        except (Wait, ModelFailure) as reason:
            return self._wait(reason, causes, checks)
        self._keep(diagnosed)
        causes = [self._diagnoser.applied(diagnosed, c) if c is due[0] else c for c in causes]
        if self._due(causes):
            self._task.has_next_step = True
            self._data = structs.replace(self._data, waits=_NEXT)
        return self._comment.explaining(causes, checks, self._data, self._why_unasked())

    def _wait(self, reason: Exception, causes: list[Cause], checks: Checks) -> list[Effect]:
        """Post what needs no model, and leave the work open."""
        why = str(reason) if isinstance(reason, Wait) else _MODEL_FAILED
        data = structs.replace(self._data, waits=why)
        effects = self._comment.explaining(causes, checks, data, "")
        if self._candidate.is_preview and isinstance(reason, Wait):
            return effects
        self._task.claim(*effects)
        raise reason

    def _due(self, causes: list[Cause]) -> list[Cause]:
        """What has waited for a cap is due however old it has grown."""
        if self._candidate.is_left or self._is_ours_to_repair or self._data.on_head >= MOST_A_HEAD:
            return []
        has_waited = self._comment.data.waits and self._comment.data.head == self._pull.head
        return [
            cause
            for cause in causes
            if cause.kind is Kind.OPEN
            if has_waited or any(self._is_new(each.run) for each in cause.failures)
        ]

    def _why_unasked(self) -> str:
        if self._is_ours_to_repair:
            return "this is my own pull request, and a repair reads the log itself"
        if self._candidate.is_left:
            return f"this pull request is {'no longer active' if self._pull.open else 'closed'}"
        if self._data.on_head >= MOST_A_HEAD:
            return f"one commit gets at most {MOST_A_HEAD} diagnoses"
        return "it failed long ago. If it fails again in a re-run, I look into it"

    @cached_property
    def _is_ours_to_repair(self) -> bool:
        """The issue-worker follows its pull requests, and the doctor the fixes with a report."""
        if not (marker := self._repo.posts.marker_of(self._pull)):
            return False
        is_followed_fix = self._repo.config.deploy.fix and marker.data.get("report")
        return marker.subject.is_a(subject.Kind.ISSUE) or bool(is_followed_fix)

    def _admit(self) -> None:
        if self._count_today >= MOST_A_DAY:
            raise Wait(f"this pull request has had its {MOST_A_DAY} diagnoses for today (UTC)")
        self._task.admit(self._pull, stranger=self._repo.is_from_stranger(self._pull))

    @property
    def _count_today(self) -> int:
        return self._data.count if self._data.day == today() else 0

    def _keep(self, diagnosed: Diagnosed) -> None:
        """Memory has it too, since newer work may replace the comment before it is posted."""
        self._task.memory.drafts.keep(self._draft(diagnosed.fingerprint), to_plain(diagnosed))
        self._data = structs.replace(
            self._data,
            day=today(),
            count=self._count_today + 1,
            on_head=self._data.on_head + 1,
            diagnoses=that_fit([*self._data.diagnoses, diagnosed]),
        )

    def _with_diagnosis(self, cause: Cause) -> Cause:
        """A failure that is unchanged after a push or a re-run keeps the diagnosis that it has."""
        if cause.kind is not Kind.OPEN:
            return cause
        diagnosed = next((d for d in self._data.diagnoses if d.fingerprint == cause.way), None)
        if not diagnosed and (kept := self._task.memory.drafts.read(self._draft(cause.way))):
            diagnosed = from_plain(kept, Diagnosed)
        return self._diagnoser.applied(diagnosed, cause) if diagnosed else cause

    def _draft(self, fingerprint: str) -> str:
        return f"{NAME} diagnosis {self._task.subject} {fingerprint}"
