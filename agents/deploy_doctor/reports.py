"""Find the reports of a run, of a workflow or of a failure."""

from dataclasses import dataclass

from agents.deploy_doctor.agent import NAME
from lib.base.clock import now, stamp
from lib.base.subject import Kind, Subject
from lib.ci.deploys import as_deploys, with_its_deploy_jobs
from lib.ci.reports import FailureData, Report, failure_issues, reports_in
from lib.github.errors import Missing, MissingPermission
from lib.github.marker import Marker
from lib.github.posts import Post
from lib.github.records import Issue
from lib.github.runs import Run
from lib.repo.repo import Repo


def run_marker(run: Run) -> Marker:
    return Marker(NAME, Subject.of(Kind.RUN, run.id))


def comment_marker(run: Run, is_rerun: bool = False) -> Marker:
    """For a failure that goes on an earlier issue. A re-run's has told of that run before."""
    part = f"attempt/{run.attempt}" if is_rerun else "again"
    return Marker(NAME, run_marker(run).subject / part)


@dataclass(frozen=True)
class Repeat:
    issue: Post
    """The latest open issue about this failure, or else the latest."""
    count: int
    """How often it has happened, this time included."""


@dataclass(frozen=True)
class Reports:
    repo: Repo

    def of_run(self, run: Run) -> list[Report]:
        """Those of the run's attempts, oldest first."""
        posts, since = self.repo.posts, run.created_at
        issue = posts.issue(run_marker(run), since)
        if not issue and (comment := posts.comment_anywhere(comment_marker(run), since)):
            listed = (each for each in failure_issues(self.repo) if each.number == comment.number)
            issue = next(listed, None) or posts.numbered(comment.number) or comment
        if not issue:  # that list may lack a comment that this run or another has just posted
            told = (r for each in self.unrecovered(run.path) for r in reports_in(each, self.repo))
            return [each for each in told if each.run_id == run.id]
        if issue.marker == run_marker(run) and run.attempt == 1:
            return [Report(issue, issue)]
        return [each for each in reports_in(issue, self.repo) if each.run_id == run.id]

    def unrecovered(self, workflow: str) -> list[Post]:
        """The issues that do not say that this workflow has recovered. A closed one by the first
        release says nothing of the present, so it is left as it is."""
        issues = self._about(workflow)
        return [i for i in issues if not _data(i).recovered and (i.open or _data(i).since)]

    def recovered_by(self, green: Run) -> list[Post]:
        """The issues that tell of this pass already."""
        time = stamp(green.updated_at)
        return [issue for issue in self._about(green.path) if _data(issue).recovered == time]

    def _about(self, workflow: str) -> list[Post]:
        """People take labels off as they sort issues, so the repository's latest count too."""
        latest = (post for post in self.repo.posts.labelled("", now()) if _data(post).since)
        issues = {post.number: post for post in (*latest, *failure_issues(self.repo))}
        return [issues[n] for n in sorted(issues) if _data(issues[n]).workflow == workflow]

    def repeat(self, fingerprint: str, in_outage: list[Report]) -> Repeat | None:
        same = [
            Report(i, i) for i in failure_issues(self.repo) if _data(i).fingerprint == fingerprint
        ]
        issues = [r.issue for r in (*same, *in_outage) if r.data.fingerprint == fingerprint]
        if not fingerprint or not issues:
            return None
        latest, issue = issues[-1], max(issues, key=lambda issue: (issue.open, issue.number))
        told = reports_in(issue, self.repo) + (
            reports_in(latest, self.repo) if latest.number != issue.number else []
        )
        return Repeat(
            issue, 1 + max(r.data.count for r in told if r.data.fingerprint == fingerprint)
        )

    def is_second_open(self, issue: Post) -> bool:
        """Whether an earlier open issue has called this failure `real`. Earlier releases went by
        any verdict, and so do we for their issues."""
        own = _data(issue)
        earlier = (
            each for each in failure_issues(self.repo) if each.open and each.number < issue.number
        )
        same = (e for e in earlier if own.fingerprint and _data(e).fingerprint == own.fingerprint)
        return any(
            not own.since or r.data.verdict == "real"
            for e in same
            for r in reports_in(e, self.repo)
        )


def reports_on(issue: Issue, repo: Repo) -> list[Report]:
    """None unless it is our issue about a failed deploy."""
    marker = repo.posts.marker_of(issue)
    post = repo.posts.numbered(issue.number) if marker and marker.subject.is_a(Kind.RUN) else None
    return reports_in(post, repo) if post else []


def diagnosed_run(issue: Issue, repo: Repo) -> Run | None:
    """The latest run that this issue reports on, if we can still read it."""
    if not repo.may("actions", "read") or not (reports := reports_on(issue, repo)):
        return None
    try:
        run = repo.actions.run(max(report.run_id for report in reports))
    except (Missing, MissingPermission):
        return None
    return next(as_deploys([with_its_deploy_jobs(run, repo)], repo), None)


def _data(post: Post) -> FailureData:
    return post.marker.read(FailureData)
