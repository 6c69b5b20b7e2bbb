"""A small pull request against the branch whose deploy failed."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

from agents.deploy_doctor.agent import NAME
from agents.deploy_doctor.fix_task import (
    LIMITS,
    add_task,
    cause_of,
    diagnosis_of,
    recovery_of,
    task_text,
)
from agents.deploy_doctor.open_fixes import BRANCH, FixData
from agents.deploy_doctor.reports import Reports, reports_on
from lib.base.clock import now, parse_time, stamp
from lib.base.errors import Wait
from lib.base.subject import Kind, Subject
from lib.ci.outages import History
from lib.ci.reports import Report, reports_in
from lib.ci.runs import add_runs
from lib.editing.attempt import add_attempts, attempt, pulls_of
from lib.editing.job import EditJob
from lib.editing.notes import Note, state_of
from lib.editing.opening import Target
from lib.editing.states import AttemptState
from lib.effects.kinds import Comment, Effect, Guard
from lib.github.marker import Marker
from lib.github.posts import Post
from lib.github.records import Issue, Remark
from lib.github.runs import Run
from lib.repo.repo import Repo
from lib.repo.stops import says_stop
from lib.task.task import Task

_STARTED_BY_WRITERS = (
    *("push", "schedule", "workflow_dispatch", "repository_dispatch"),
    *("deployment", "deployment_status", "page_build", "dynamic"),
)
"""Anyone can start a run with other events, such as a comment, and so get words into its log."""
_NO_ATTEMPT = (None, AttemptState.NOT_TRIED, AttemptState.RETURNED, AttemptState.ALREADY_OPEN)
_LONGEST_ATTEMPT = timedelta(hours=1)


def fix(
    issue: Issue,
    run: Run,
    note: Note,
    repo: Repo,
    task: Task,
    asked: Remark | None = None,
    replaces: tuple[int, FixData] | None = None,
) -> list[Effect]:
    """`issue` holds our report on `run`, and `asked` is the comment that asked for this. `replaces`
    is the number and the marker of a fix that we are closing."""
    task.admit_edit()
    number, reports = issue.number, reports_on(issue, repo)
    if not (of_run := [each for each in reports if each.run_id == run.id]):
        raise Wait(f"GitHub does not list the report on #{number} yet")
    report, diagnosis = of_run[-1], diagnosis_of(of_run[-1], reports)
    since, cause = asked.created_at if asked else issue.created_at, cause_of(diagnosis)
    heard, is_over = asked.comment_id if asked else 0, bool(recovery_of(run, repo))
    if replaces:
        since, heard = parse_time(replaces[1].since), replaces[1].heard
    data = FixData(
        report=number, cause=cause, run=0 if is_over else run.id, since=stamp(since), heard=heard
    )
    note = replace(note, data=data)

    start = None if run.from_fork else repo.remote.branch(run.branch)
    if not start:
        return [note.say(task, AttemptState.NO_BRANCH)]
    comments = repo.threads.comments(number)
    ours = repo.posts.ours(comments)
    closing = replaces[0] if replaces else 0
    if pull := _open_fix([*ours, *_elsewhere_in_outage(run, number, repo)], repo, closing):
        return [note.say(task, AttemptState.ALREADY_OPEN, into=f"#{pull}")]
    if not (text := task_text(number, cause, comments, since, repo)):
        return [_not_tried(note, task, "edited") if cause else note.say(task, AttemptState.EDITED)]

    add_task(text, comments, repo, task, report.data.verdict != diagnosis.data.verdict)
    add_attempts(task, ours)
    task.topics.update(filter(None, (add_runs([run], repo, task), run.path)))
    job = EditJob("fix", start, LIMITS, repo.remote.free_branch(f"{BRANCH}{number}"))
    # Where a pass closes the issue, the merge must not: the deploy may fail with the fix too.
    waits = repo.config.deploy.close_on_pass and not is_over
    is_restated = waits or (reports[0].data.since and not is_over)
    closes, mends = 0 if waits else number, number if is_restated else 0
    target = Target(base=run.branch, closes=closes, mends=mends)
    return attempt(job, target, Guard([number], stamp(since), heard), note, repo, task)


def fix_unasked(run: Run, repo: Repo, task: Task) -> list[Effect]:
    """Try one fix for each diagnosis that is, or turns out to be, `real`, or say why not."""
    record = Reports(repo)
    of_run = record.of_run(run)
    if not any(each.data.verdict == "real" for each in of_run):
        return []
    report, issue = of_run[-1], of_run[-1].issue
    if not issue.open or issue.locked:
        return []
    repo.check_may_push()
    ours = repo.posts.comments(issue.number, issue.created_at)
    posted, notes = {post.marker: post for post in ours}, [_note(e, of_run[0]) for e in of_run]
    for note in notes:
        if (earlier := posted.get(note.marker)) and state_of(earlier) is AttemptState.CHARGED:
            return [note.died(task, earlier)]
    note, earlier = notes[-1], posted.get(notes[-1].marker)
    if report.data.verdict != "real" or (earlier and state_of(earlier) != AttemptState.RETURNED):
        return []
    if not report.data.since and (report.is_repeat or not repo.trusts(run.actor)):
        return []  # an earlier release passed this over, and an upgrade must not pay for it

    cause = cause_of(diagnosis_of(report, reports_in(issue, repo)))
    note = note.with_data(cause=cause)
    said = [data for post in ours if (data := post.marker.read(FixData)).cause == cause]
    if any(data.state not in _NO_ATTEMPT for data in said):
        return [_not_tried(note, task, "tried")] if earlier else []
    if not (values := _why_not(run, report, ours, repo)):
        return fix(Issue.read(issue.item), run, note, repo, task)
    task.log.info(f"fix/{run.id}: no fix is tried ({values['why']})")
    is_news = report.data.since and all(data.declined != values["why"] for data in said)
    return [_not_tried(note, task, **values)] if earlier or is_news else []


def _note(report: Report, first_of_run: Report) -> Note:
    subject = Subject.of(Kind.FIX, report.run_id)
    if report is not first_of_run:
        subject = subject / "attempt" / report.data.attempt
    return Note(Marker(NAME, subject), report.issue.number, "fix", data=FixData())


def _not_tried(note: Note, task: Task, why: str, **values: Any) -> Comment:
    task.admit(needs_model=False)
    data = note.with_data(state=AttemptState.NOT_TRIED, declined=why).data
    body = task.render(f"{NAME}.no-fix.md", why=why, **values)
    return Comment(note.marker.holding(data), note.number, body, reply_to=note.reply_to)


def _why_not(run: Run, report: Report, ours: list[Post], repo: Repo) -> dict[str, Any]:
    """The values of the note that says why no fix is tried. Empty if one is."""
    issue = report.issue
    if run.from_fork:
        return {"why": "fork"}
    if not _is_merged_work(run, repo) and not repo.trusts(run.actor):
        return {"why": "actor", "actor": run.actor}
    if recovery_of(run, repo):
        return {"why": "passed"}
    if says_stop(repo.threads.comments(issue.number), issue.created_at, 0, repo):
        return {"why": "stop"}
    notes = [*ours, *_elsewhere_in_outage(run, issue.number, repo)]
    if pull := _open_fix(notes, repo):
        return {"why": "open fix", "number": pull}
    for post in notes:
        if state_of(post) is AttemptState.CHARGED and now() - post.created_at < _LONGEST_ATTEMPT:
            raise Wait(f"the fix for #{post.number} is under way")
    is_own_issue = not cause_of(report)
    return {"why": "same failure"} if is_own_issue and Reports(repo).is_second_open(issue) else {}


def _is_merged_work(run: Run, repo: Repo) -> bool:
    """What is merged into the default branch is trusted, whoever the run's actor is.

    A chained run is on the default branch even if a stranger's pull request began the chain. Then
    that person is its actor.
    """
    is_chained = run.event == "workflow_run" and run.actor.endswith("[bot]")
    is_ours = run.event in _STARTED_BY_WRITERS or bool(run.merged_pull) or is_chained
    return is_ours and run.branch == repo.info.default_branch


def _elsewhere_in_outage(run: Run, number: int, repo: Repo) -> list[Post]:
    """Our comments on the issues of this run's outage, apart from the issue `number`."""
    record, history = Reports(repo), History(run, repo)
    if not (issues := [each for each in record.unrecovered(run.path) if each.number != number]):
        return []
    branch, passed = history.branch_of(run), history.start_of(run).last_pass
    after = passed.id if passed else 0
    return [
        post
        for issue in issues
        if any(each.branch == branch and each.run_id > after for each in reports_in(issue, repo))
        for post in repo.posts.comments(issue.number, issue.created_at)
    ]


def _open_fix(notes: Sequence[Post], repo: Repo, besides: int = 0) -> int:
    """The number of an open pull request that one of these notes tells of, or 0."""
    return next((p.number for p in pulls_of(notes, repo) if p.open and p.number != besides), 0)
