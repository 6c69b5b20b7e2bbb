"""One subject from start to end: decide, store the effects, publish them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any

from lib.base.conversion import to_plain
from lib.base.errors import Failure, NeedsPerson, Off, Stopped, Wait, as_failure
from lib.effects.kinds import Effect, Label, Learn, Relabel, Retire, read_effect
from lib.effects.preview import text_of
from lib.effects.sealing import seal
from lib.git.command import GitFailed
from lib.github.errors import Forbidden, RateLimited, ServerTrouble, Unreachable
from lib.memory.reports import Report
from lib.memory.store import PARK_AFTER, PARK_AFTER_IN_AN_OUTAGE
from lib.memory.subjects import ONE_STEP_OF, SubjectRecord, SubjectState, Waiting
from lib.publishing.notices import quoted, raise_alarm
from lib.publishing.publisher import Publisher
from lib.publishing.signature import signature
from lib.runner.assignment import Assignment
from lib.runner.failed_calls import counts_towards_parking, returns_the_attempt
from lib.runner.outcome import Item, Reach
from lib.runner.slack_news import left_unsent, news_of
from lib.slack.sending import Sender
from lib.task.agent import Urgency, Work
from lib.task.task import Task, TaskContext, open_task, undo_name


class SubjectRunner:
    def __init__(self, assignment: Assignment) -> None:
        agent, repo = self._agent, self._repo = assignment.agent, assignment.repo
        self._memory, self._log = assignment.memory, assignment.log
        self._options, self._outcome = assignment.options, assignment.outcome
        self._publisher = Publisher(
            repo, assignment.access, agent.write_permissions, self._memory, self._log, news_of
        )
        self._refused = False
        self.stepped = False
        """Whether a subject has had effects. That ends the run of an agent with `one_step`."""
        self.untold = 0
        """How many subjects wait, and could not be told so."""
        self.goes_on: set[str] = set()
        """The subjects whose last step is published, and that have another."""
        self.have_called: set[str] = set()
        self._context = TaskContext(
            agent.name,
            repo.settings,
            self._log,
            assignment.budget,
            repo.rules,
            repo.config,
            self._memory,
            repo.info.html_url,
            self._check_may_post,
            self._claim,
            dry_run=self._options.dry_run,
            default_tip=repo.default_tip,
            letting_others_work=assignment.workspace.letting_others_work,
        )

    def work(self, work: Work[Any], subject: SubjectRecord, may_ask: bool = True) -> Item | None:
        self.goes_on.discard(work.subject)
        if owed := self._memory.drafts.take(undo_name(self._agent.name, work.subject)):
            self._give_back(work.subject, owed["effects"])
        with open_task(replace(self._context, may_ask=may_ask), work.subject) as task:
            try:
                run = resolve_name(work.run or self._agent.run)
                effects: Sequence[Effect] = run(work, self._repo, task)
                if not effects and not task.usage.calls:
                    self._memory.settle(work.subject, work.version)
                    return None
                signed = signature(task.name, task.usage, task.settings, self._repo.info.private)
                sealed = [to_plain(seal(effect, task.secrets, signed)) for effect in effects]
            except Exception as error:
                subject = self._keep_waiting(work, subject, task, error)
                if counts_towards_parking(error, task.usage):
                    self._count_failure(subject, error)
                if task.usage.calls:  # the history and the digest count what was spent
                    self._memory.note(_report(task, work, []))
                if task.has_kept_its_edit or returns_the_attempt(error, task.usage):
                    with suppress(Failure, Wait):  # the first error is the one to report
                        self._give_back(work.subject, [*map(to_plain, task.undo)])
                raise
            except Stopped:
                if task.usage.calls:
                    self._memory.note(_report(task, work, []))
                raise
            finally:
                self._outcome.usage += task.usage
                self.stepped |= bool(task.undo)
                if task.usage.calls:
                    self.have_called.add(work.subject)
            if task.trouble:
                self._outcome.stop(task.trouble)
            version = ONE_STEP_OF + work.version if task.has_next_step else work.version
            stored = SubjectRecord(work.subject, version, effects=sealed)
            report = (
                _report(task, work, sealed, is_done=True)
                if task.role in task.settings.model.names
                else None
            )
            self._memory.save(stored, report, _case(task))
            try:
                stored = stored if task.is_still_wanted() else replace(stored, effects=[])
            except Wait as reason:  # the effects are dropped, and a later run decides afresh
                self._memory.save(subject, None, None)
                self._keep_waiting(work, subject, task, reason)
                raise
        return self.publish(stored, is_new=True)

    def publish(self, subject: SubjectRecord, is_new: bool = False) -> Item | None:
        data = subject.effects or []
        effects = [read_effect(effect) for effect in data]
        had_stepped, self.stepped = self.stepped, True
        if self._options.dry_run:
            if self._options.prints_results:
                self._log.document("\n".join(text_of(effect, "would ") for effect in effects))
                for effect in effects:
                    if news := news_of(effect, self._repo, self._log.secrets):
                        self._log.document(f"--- would tell Slack: {news.text}")
            return Item(subject.subject, "previewed", effects=data)
        quiet_writes = self._publisher.quiet_writes
        try:
            if self._repo.settings.slack:
                sender = Sender(self._repo.settings, self._memory.outbox, self._log)
                sender.keep(each for effect in effects for each in left_unsent(effect, self._repo))
            urls = (self._publisher.publish if is_new else self._publisher.resume)(effects)
        except Wait:
            self.stepped = had_stepped or is_new  # a change that waits holds up no other issue
            raise
        except Exception as error:
            self._refused |= isinstance(error, Forbidden)
            if not isinstance(error, RateLimited):
                self._count_failure(subject, error)
            raise
        # If an earlier run began this step, the issue may be ready for its next one already. So no
        # version is recorded as done, and the next run looks at it again.
        is_one_of_many = self._agent.one_step and not is_new
        has_next_step = subject.version != subject.version_of_work
        self._memory.settle(
            subject.subject, "" if is_one_of_many or has_next_step else subject.version
        )
        if has_next_step and urls:
            self.goes_on.add(subject.subject)
        if urls:
            return Item(subject.subject, "posted", " ".join(urls), urls, data)
        silent = any(isinstance(effect, Label | Relabel | Learn | Retire) for effect in effects)
        silent |= self._publisher.quiet_writes > quiet_writes
        return Item(subject.subject, "applied", effects=data) if silent else None

    def _keep_waiting(
        self, work: Work[Any], subject: SubjectRecord, task: Task, error: Exception
    ) -> SubjectRecord:
        """Remember why the work is not done, so that it is not read again while that holds."""
        if isinstance(error, Off):
            return subject
        is_wait = isinstance(error, Wait)
        waiting = self._outcome.waiting[work.subject] = Waiting(
            since=subject.waiting.since if subject.waiting else work.arose_at,
            why=str(error if is_wait else as_failure(error)),
            calls=task.refused_calls if is_wait else 0,
            for_stranger=task.for_stranger,
            until=error.until if isinstance(error, Wait) else None,
            urgency=Urgency.OTHERS if task.for_stranger else work.urgency,
            is_untold=task.has_more_to_say,
        )
        self.untold += task.has_more_to_say
        # `--pr` and the like also run work that is done, or that no tick would take.
        return subject if self._options.is_one_off else self._memory.wait(subject, waiting)

    def _claim(self, effects: Sequence[Effect]) -> None:
        if not self._options.dry_run:
            self._publisher.claim(effects)

    def _give_back(self, subject: str, undo: list[dict[str, Any]]) -> None:
        """Correct the note that announced an attempt. If GitHub fails now too, memory keeps the
        correction. Otherwise the next run would find the note and think that a run had died."""
        if undo and not self._options.dry_run:
            self._memory.drafts.keep(undo_name(self._agent.name, subject), {"effects": undo})
            self._publisher.take_back(map(read_effect, undo))
            self._memory.drafts.take(undo_name(self._agent.name, subject))

    def _check_may_post(self, writes: Sequence[str]) -> None:
        if self._options.dry_run:
            return
        if self._refused:
            raise Wait("nothing can be posted until the error above is fixed")
        try:
            for permission in self._agent.writes:
                self._publisher.check(permission, self._agent.name)
        except NeedsPerson as refusal:
            self._refused = True
            self._outcome.met(refusal, Reach.REPOSITORY)
            raise
        for permission in writes:
            self._publisher.check(permission, self._agent.name)

    def _count_failure(self, subject: SubjectRecord, error: Exception) -> None:
        is_down = isinstance(error, ServerTrouble | Unreachable | GitFailed)
        in_outage = is_down and subject.effects is not None
        bound = PARK_AFTER_IN_AN_OUTAGE if in_outage else PARK_AFTER
        failed = self._memory.fail(subject, str(as_failure(error)), bound)
        if failed.state is not SubjectState.PARKED:
            return
        self._log.warn(f"{subject.subject}: {failed.why_parked}")
        if self._options.dry_run or subject.state is SubjectState.PARKED:
            return
        work = f"{self._agent.name}'s work on {subject.subject}"
        said = f"{self._repo.name}: a person is needed: {work} is"
        why = replace(failed, error=quoted(failed.error)).why_parked
        outbox = self._memory.outbox
        raise_alarm(f"{said} {why}", self._repo.settings, self._log, outbox, is_kept=True)
        with suppress(Failure, Wait):  # what stopped the change may stop this comment too
            self._publisher.say_parked(map(read_effect, subject.effects or ()), failed.error)


def _case(task: Task) -> dict[str, Any] | None:
    """A replay is compared with the last readable answer, so it gets the inputs of that call."""
    kept = [call for call in task.calls if call.case]
    answered = [call for call in kept if call.answer]
    return (answered or kept)[-1].case if kept else None


def _report(
    task: Task, work: Work[Any], effects: list[dict[str, Any]], is_done: bool = False
) -> Report:
    """The history shows the agent's last readable answer, and not the checker's."""
    answers = [call.answer for call in task.calls if call.answer and call.inquiry.role == task.role]
    # For a repository's own agent, silence is an answer too: its next run goes on from there.
    last = answers[-1] if answers and (effects or (is_done and work.whose)) else None
    answer, topics = task.secrets.scrub_data([last, sorted(task.topics)])
    return Report(task.name, task.subject, work.version, answer, effects, topics, task.usage)
