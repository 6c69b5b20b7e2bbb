"""`deploy.rerun`: re-run a transient failure once, with nobody asking."""

from datetime import timedelta
from typing import Any

from agents.deploy_doctor.agent import NAME
from agents.deploy_doctor.reports import Reports
from lib.base.clock import now, stamp
from lib.base.subject import Kind, Subject
from lib.ci.deploys import may_be_failed_deploy
from lib.ci.reports import FailureData, Report
from lib.ci.reruns import deploy_guard, why_no_rerun
from lib.effects.kinds import Comment, Effect, Guard, Rerun
from lib.github.marker import Marker
from lib.github.runs import Run
from lib.repo.repo import Repo
from lib.repo.stops import says_stop
from lib.task.task import Task

_HOURS = 3
_RECENT = timedelta(hours=_HOURS)
"""Nobody expects an older failure to deploy by itself, as when the key has just been turned on."""


def rerun_unasked(run: Run, repo: Repo, task: Task) -> list[Effect]:
    """Each attempt that we called transient gets one note: it was re-run, or why it was not."""
    record, effects = Reports(repo), list[Effect]()
    for report in record.of_run(run):
        issue, data = report.issue, report.data
        if data.verdict != "transient" or not data.attempt or issue.locked or not issue.open:
            continue
        if repo.posts.listed_comment(_marker(report), issue.number, issue.created_at):
            continue
        if data.attempt == run.attempt and may_be_failed_deploy(run):
            effects += _decide(report, run, repo, task)
        elif _is_our_doing(report, run, repo):
            effects.append(_note(report, run, task, is_done=True))
    return effects


def name_to_ask(run: Run, repo: Repo) -> str:
    """The name in `@name rerun`, if that would re-run this run now."""
    if not (repo.ticks("mentions") and repo.mention_names and repo.may_rerun()):
        return ""
    return "" if why_no_rerun(run, deploy_guard(run, repo), repo) else repo.mention_names[0]


def needs_a_person(data: FailureData, run: Run) -> str:
    """Why `deploy.rerun` leaves a transient failure alone. Empty if it does not."""
    if data.lost_runner:
        return "its runner was lost, which may have left the deploy half done"
    if not data.by_rule:
        return "only the model calls it transient, and no rule does"
    if data.attempt > 1:
        return "it has been re-run before"
    if now() - run.updated_at > _RECENT:
        return f"it failed more than {_HOURS} hours ago"
    return ""


def _decide(report: Report, run: Run, repo: Repo, task: Task) -> list[Effect]:
    if now() - report.post.created_at > _RECENT:
        return []
    task.admit(needs_model=False)
    guard = deploy_guard(run, repo)
    if why := why_no_rerun(run, guard, repo):
        return [_note(report, run, task, why=why)]
    comments = repo.threads.comments(report.issue.number)
    is_stopped = says_stop(comments, run.created_at, 0, repo)
    if why := "someone said stop" if is_stopped else needs_a_person(report.data, run):
        return [_note(report, run, task, why=why, is_possible=True, name=name_to_ask(run, repo))]
    wanted, until = (
        Guard([report.issue.number], stamp(run.created_at)),
        stamp(run.updated_at + _RECENT),
    )
    rerun = Rerun(run.id, run.attempt, guard, [_note(report, run, task)], wanted, until)
    return [rerun, _note(report, run, task, is_done=True)]


def _is_our_doing(report: Report, run: Run, repo: Repo) -> bool:
    """We may have been killed between the re-run and its note."""
    data = report.data
    if (data.attempt, run.attempt) != (1, 2) or not data.by_rule or data.lost_runner:
        return False
    is_prompt = run.rerun_at is not None and run.rerun_at - report.post.created_at <= _RECENT
    return is_prompt and run.rerun_by.lower() == repo.login.lower()


def _marker(report: Report) -> Marker:
    return Marker(NAME, Subject.of(Kind.RERUN, report.run_id) / report.data.attempt)


def _note(report: Report, run: Run, task: Task, **values: Any) -> Comment:
    """With no `why`, the publisher gives the reason."""
    values = {"is_done": False, "is_possible": False, "why": "", "name": ""} | values
    body = task.render(f"{NAME}.rerun.md", run=run, **values)
    return Comment(_marker(report), report.issue.number, body, is_report=False)
