"""Where a failed deploy stands in its outage, and what we have said of that outage so far."""

from functools import cached_property

from msgspec import UNSET

from agents.deploy_doctor.authors import (
    is_remedy,
    pull_to_tell,
    reverted_by_button,
)
from agents.deploy_doctor.present import reverted_suspects
from agents.deploy_doctor.reports import Repeat, Reports
from lib.base.clock import stamp
from lib.ci.outages import ALL_TAGS, History, Start
from lib.ci.reports import FailureData, Report, reports_in
from lib.github.posts import Post
from lib.github.records import Issue, Pull
from lib.github.runs import Run
from lib.repo.repo import Repo
from lib.task.task import Task, check_unlocked


class Circumstances:
    def __init__(self, run: Run, repo: Repo, task: Task) -> None:
        self._run, self._repo, self._task = run, repo, task
        self.reports, self.history = Reports(repo), History(run, repo)
        self.attempts = self.reports.of_run(run)
        """What we have said of this very run."""

    @cached_property
    def start(self) -> Start:
        return self.history.start_of(self._run)

    @cached_property
    def recovery(self) -> Run | None:
        return self.history.recovery(self._run.id, self.history.branch_of(self._run))

    @cached_property
    def earlier(self) -> list[Report]:
        """The other reports of this outage, oldest first."""
        run, branch = self._run, self.history.branch_of(self._run)
        passed, recovery = self.start.last_pass, self.recovery
        told = self.reports.recovered_by(recovery) if recovery else []
        issues = {issue.number: issue for issue in (*self.reports.unrecovered(run.path), *told)}
        issues |= {
            r.issue.number: r.issue
            for r in self.attempts
            if not r.issue.marker.read(FailureData).recovered
        }
        found = (
            report
            for issue in issues.values()
            for report in reports_in(issue, self._repo)
            if report.branch == branch and report.run_id > (passed.id if passed else 0)
            if not recovery or report.run_id <= recovery.id
        )
        return sorted(found, key=lambda report: (report.run_id, report.data.attempt))

    @cached_property
    def pull(self) -> Pull | None:
        return pull_to_tell(self._run, self.start, self.earlier, self._repo, self._task)

    @cached_property
    def reverts(self) -> dict[int, int]:
        reverts = reverted_suspects(self.earlier, self._repo)
        if self.pull and (undone := reverted_by_button(self.pull)):
            reverts[undone] = self.pull.number
        return reverts

    def facts(self, fingerprint: str, repeat: Repeat | None) -> FailureData:
        run, first, earlier = self._run, self.start.first_failure, self.earlier
        pull = self.pull
        return FailureData(
            workflow=run.path,
            branch=run.branch,
            fingerprint=fingerprint,
            count=repeat.count if repeat else 1,
            pull=pull.number if pull else UNSET,
            remedy=bool(pull and is_remedy(pull, self._repo)),
            reverts=(pull and reverted_by_button(pull)) or UNSET,
            tag=self.history.branch_of(run) == ALL_TAGS,
            sha=run.sha,
            attempt=run.attempt,
            time=stamp(run.updated_at),
            # A re-run changes a run's times, so an earlier report may know better.
            since=stamp(min([first.updated_at, run.updated_at, *(each.since for each in earlier)])),
            bystander=run.sha != first.sha,
        )

    def issue_to_go_on(self, data: FailureData, repeat: Repeat | None) -> Post | None:
        """None if this failure gets an issue of its own."""
        config, issues = self._repo.config, [each.issue for each in self.attempts]
        if config.deploy.group:
            same = (each for each in self.earlier if each.data.fingerprint == data.fingerprint)
            issues += [each.issue for each in reversed([*self.earlier, *same])]
        elif config.groups_repeats and repeat and repeat.issue.open:
            issues.append(repeat.issue)
        if self.attempts:
            check_unlocked(Issue.read(issues[0].item))
        return next((issue for issue in issues if not issue.locked), None)
