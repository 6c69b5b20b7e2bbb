"""Report one failed attempt of a deploy: in a new issue, or on the one that its outage has."""

from collections.abc import Sequence

from msgspec import UNSET, structs

from agents.deploy_doctor.agent import NAME
from agents.deploy_doctor.authors import (
    can_be_assigned,
    missing_notes,
    notes,
)
from agents.deploy_doctor.circumstances import Circumstances
from agents.deploy_doctor.present import Present
from agents.deploy_doctor.reports import Repeat, comment_marker, run_marker
from agents.deploy_doctor.reruns import name_to_ask, needs_a_person
from agents.deploy_doctor.suspects import add_suspects, named_suspect
from agents.deploy_doctor.wording import report_text
from lib.base.clock import stamp
from lib.ci.deploys import last_green
from lib.ci.diagnosis import Diagnosis, diagnose
from lib.ci.facts import JobFacts, add_jobs, add_source, failure_name
from lib.ci.failures import failed_jobs
from lib.ci.reports import FailureData, Report, reports_in
from lib.effects.kinds import Comment, Effect, NewIssue
from lib.effects.labels import FAILURE, WRONG
from lib.effects.reasons import because
from lib.effects.sealing import final_title
from lib.evidence.dossier import Source
from lib.github.marker import Marker
from lib.github.posts import Post
from lib.github.records import Pull
from lib.github.runs import Run
from lib.publishing.notices import quoted
from lib.repo.repo import Repo
from lib.task.task import Task


class FailedDeploy:
    def __init__(self, run: Run, repo: Repo, task: Task) -> None:
        self._run, self._repo, self._task = run, repo, task
        self._known = Circumstances(run, repo, task)

    def effects(self) -> list[Effect]:
        run, repo, task = self._run, self._repo, self._task
        if self._known.attempts and self._known.attempts[-1].covers(run):
            report = self._known.attempts[-1]
            reported = f"it has reported this failed deploy in #{report.issue.number}"
            return because(reported, self._what_is_missing(report))
        if (failed := failed_jobs(run, repo)) is None:
            return because("no job of this deploy has failed")
        may_be_free = self._known.attempts or repo.config.deploy.group or repo.config.groups_repeats
        task.admit(needs_model=not may_be_free)
        green = last_green(run, repo) if failed else None
        jobs = add_jobs(task.open_dossier(), failed, repo, green)
        fingerprint = failure_name(run, jobs)
        repeat = self._known.reports.repeat(fingerprint, self._known.earlier)
        data = self._known.facts(fingerprint, repeat)
        issue = self._known.issue_to_go_on(data, repeat)
        thread = reports_in(issue, repo) if issue else []
        if repeat and (same := _same_as(data, thread)):
            return self._say_again(data, same, thread, jobs, repeat)
        if issue and _is_dismissed(issue) and not self._known.attempts:  # nobody would see it there
            issue = None

        task.admit()
        # Read these first: if a request failed after the model had run, we would lose its answer.
        ask, _ = name_to_ask(run, repo), self._known.reverts
        diagnosis, suspect = self._diagnose(jobs, green, data)
        cause = diagnosis.answer["title"] if diagnosis.answer else "the cause is not known"
        data = structs.replace(
            data,
            verdict=diagnosis.verdict,
            title=final_title(cause, task.secrets),
            by_rule=diagnosis.by_rule,
            lost_runner=diagnosis.lost_runner,
            own_verdict=diagnosis.answer["verdict"] if diagnosis.answer else "",
            suspect=suspect.number if suspect else UNSET,
        )
        title = f"{run.workflow} failed on {run.branch or run.sha[:7]}"
        title = f"{run.workflow} failed: {cause}" if diagnosis.answer else title
        notice = f"deploy diagnosed as {data.verdict}: {quoted(final_title(title, task.secrets))}"
        notice += f", suspect #{suspect.number} by {quoted(suspect.author)}" if suspect else ""
        is_rerun_unasked = repo.config.deploy.rerun and not needs_a_person(data, run)
        body = report_text(diagnosis, task, run, repeat, "" if is_rerun_unasked else ask)
        if issue:
            differs = fingerprint and thread[-1].data.fingerprint
            lead = task.render(
                f"{NAME}.new-cause.md", is_rerun=bool(self._known.attempts), differs=differs
            )
            posts = self._comment(thread, data, f"{lead}\n\n{body}", notice)
        else:
            posts = self._open(data, title, body, notice)
        is_told = any(each.data.suspect == data.suspect for each in self._known.earlier)
        number = issue.number if issue else 0
        told = notes(data, None if is_told else suspect, number, run, repo, task)
        return [*posts, *told, *self._other_issues_restated(number)]

    def _diagnose(
        self, jobs: list[JobFacts], green: Run | None, data: FailureData
    ) -> tuple[Diagnosis, Pull | None]:
        run, repo, task = self._run, self._repo, self._task
        add_source(task.dossier, run, green, repo)
        suspects = (
            add_suspects(self._known.start, repo, task) if any(job.log for job in jobs) else []
        )
        for pull in suspects:
            can_be_assigned(pull, repo)  # the answer is kept, and is then at hand after the call
        summary = task.describe(f"{NAME}.run.md", run=run, jobs=jobs, green=green)
        task.dossier.add("run.md", summary, Source("the run's summary", run.url))
        task.topics.update(filter(None, (data.fingerprint, run.path)))
        has_recurred = bool(_same_as(data, self._known.earlier))
        diagnosis = diagnose(jobs, task, has_recurred, suspects=[pull.number for pull in suspects])
        return diagnosis, named_suspect(diagnosis, suspects)

    def _say_again(
        self,
        data: FailureData,
        same: Report,
        thread: list[Report],
        jobs: list[JobFacts],
        repeat: Repeat,
    ) -> list[Effect]:
        """What has failed twice with no pass between is not transient. Then the model's own verdict
        counts, if that was another."""
        run, task, issue, was = self._run, self._task, same.issue, same.data
        verdict = was.verdict
        if verdict == "transient" and _same_as(data, self._known.earlier):
            verdict = "real" if was.own_verdict == "real" else "unclear"
        elif not _same_as(data, self._known.earlier) and was.by_rule:
            data = structs.replace(data, by_rule=True)
        data = structs.replace(data, verdict=verdict, own_verdict=was.own_verdict)
        data = structs.replace(data, lost_runner=any(job.lost_runner for job in jobs))
        body = task.render(f"{NAME}.again.md", run=run, jobs=jobs, repeat=repeat)
        notice = ""
        if verdict != was.verdict:
            body = f"{task.render(f'{NAME}.not-transient.md', verdict=verdict)}\n\n{body}"
            notice = f"{quoted(run.workflow)} failed in the same way again, so it is not transient"
        elif not self._known.earlier:
            notice = f"{quoted(run.workflow)} is failing again"
        posts = self._comment(thread, data, body, notice)
        told = notes(data, None, issue.number, run, self._repo, task)
        return [*posts, *told, *self._other_issues_restated(issue.number)]

    def _open(self, data: FailureData, title: str, body: str, notice: str) -> list[Effect]:
        marker = run_marker(self._run)
        post = _not_yet_posted(marker, data)
        # It says so if a pass has followed. The work on that pass then marks it as recovered.
        present = Present.of(
            [Report(post, post)], self._known.history, self._known.reverts, self._repo
        )
        marker = marker.holding(structs.replace(data, failures=1))
        body, since = f"{present.text()}\n\n{body}", stamp(self._run.created_at)
        return [FAILURE, WRONG, NewIssue(marker, title, body, [FAILURE.name], since, notice=notice)]

    def _comment(
        self, thread: list[Report], data: FailureData, body: str, notice: str
    ) -> list[Effect]:
        issue = thread[0].issue
        post = _not_yet_posted(comment_marker(self._run, bool(self._known.attempts)), data)
        if (
            passed := self._known.recovery
        ):  # below the news of a pass, it would read as a new outage
            body = f"{self._task.render(f'{NAME}.over.md', passed=passed)}\n\n{body}"
        comment = Comment(post.marker, issue.number, body, bool(data.title), notice=notice)
        return [comment, *self._restated([*thread, Report(issue, post)])]

    def _restated(self, reports: Sequence[Report]) -> Sequence[Effect]:
        """An issue that was closed too early, as by a fix that did not work, is opened again."""
        present, issue = (
            Present.of(reports, self._known.history, self._known.reverts, self._repo),
            reports[0].issue,
        )
        reopens = not issue.open and not _is_dismissed(issue) and not present.recovery
        return present.restate("open" if reopens else "", as_recovered=False)

    def _other_issues_restated(self, number: int) -> list[Effect]:
        """Those of this outage that still advise a revert which has been merged."""
        named = (
            each.issue for each in self._known.earlier if each.data.suspect in self._known.reverts
        )
        effects: list[Effect] = []
        for issue in {each.number: each for each in named if each.number != number}.values():
            reports = reports_in(issue, self._repo)
            if not reports[0].data.reverted_by:
                present = Present.of(reports, self._known.history, self._known.reverts, self._repo)
                effects += present.restate("", as_recovered=False)
        return effects

    def _what_is_missing(self, report: Report) -> list[Effect]:
        """A run with no memory may have been killed after the report."""
        effects: list[Effect] = []
        if report.post is not report.issue and report.data.since:
            reports = reports_in(report.issue, self._repo)
            if reports[0].data.failures < len(reports):
                effects += self._restated(reports)
        earlier = (
            [e for e in self._known.earlier if e.post.id < report.post.id]
            if report.data.suspect
            else []
        )
        return effects + missing_notes(report, earlier, self._run, self._repo, self._task)


def _is_dismissed(issue: Post) -> bool:
    return not issue.open and issue.item.get("state_reason") in ("not_planned", "duplicate")


def _same_as(data: FailureData, reports: Sequence[Report]) -> Report | None:
    same = (each for each in reversed(reports) if each.data.fingerprint == data.fingerprint)
    return next(same, None) if data.fingerprint else None


def _not_yet_posted(marker: Marker, data: FailureData) -> Post:
    return Post({}, marker.holding(data))
