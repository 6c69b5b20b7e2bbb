"""Open one issue for each failed deploy, saying why it failed and what to do."""

from datetime import timedelta
from typing import Any

from lib.base.clock import stamp
from lib.base.errors import NeedsPerson
from lib.ci.failures import (
    deploy_runs,
    failed_jobs,
    last_green,
    latest_passes,
    may_be_failed_deploy,
    pull_to_tell,
)
from lib.effects.kinds import THE_ISSUE, Comment, Effect, NewIssue
from lib.effects.labels import FAILURE, WRONG
from lib.github.marker import Marker
from lib.github.posts import Post
from lib.github.records import Run
from lib.repo.repo import Repo
from lib.task.agent import Agent, Options, Work
from lib.task.task import Task

NAME = "deploy-doctor"
LONGEST_WAIT = timedelta(days=7)


def find(repo: Repo, options: Options) -> list[Work[Run]]:
    only = options.only
    since = repo.catch_up(repo.settings.lookback, LONGEST_WAIT)
    runs = [repo.actions.run(only)] if only else deploy_runs(repo, since)
    failed = filter(may_be_failed_deploy, runs)
    failures = [Work(f"run/{r.id}", str(r.attempt), r, time=r.updated_at) for r in failed]
    if only and not failures:
        raise NeedsPerson(f"Run {only} has not failed, or a pull request started it. Name another.")
    passes = [
        Work(
            f"pass/{green.id}",
            str(green.attempt),
            green,
            after=[work.subject for work in failures if work.item.line == green.line],
        )
        for green in latest_passes(runs)
    ]
    fixes = [Work(f"fix/{w.item.id}", w.version, w.item, [w.subject]) for w in failures]
    return failures + passes + (fixes if repo.settings.work.fix_prs else [])


def run(work: Work[Run], repo: Repo, task: Task) -> list[Effect]:
    from agents.deploy_doctor.diagnosis import diagnose, report
    from agents.deploy_doctor.fixes import fix_unasked
    from agents.deploy_doctor.repeats import FailureRecord
    from lib.ci.facts import add_jobs, add_source, failure_name
    from lib.evidence.dossier import Source

    deploy, record = work.item, FailureRecord(repo, NAME, FAILURE.name)
    if work.subject.startswith("fix/"):
        return fix_unasked(deploy, record, repo, task)
    if deploy.conclusion == "success":
        return [
            Comment(marker, issue.number, task.render(f"{NAME}.passed.md", run=deploy), False)
            for issue, marker in record.ended_by(deploy)
        ]
    if reported := record.report_of(deploy):
        return missing_note(reported, deploy, repo, task)
    failed = failed_jobs(deploy, repo)
    if failed is None:
        return []
    task.admit(needs_model=not repo.settings.group_failures)
    green = last_green(deploy, repo) if failed else None
    jobs = add_jobs(task.dossier, failed, repo, green)
    fingerprint = failure_name(deploy, jobs)
    repeat, pull = record.repeat(fingerprint), pull_to_tell(deploy, repo)
    data: dict[str, Any] = {"workflow": deploy.path, "branch": deploy.branch}
    data |= {"fingerprint": fingerprint, "count": repeat.count if repeat else 1}
    data |= {"pull": pull.number} if pull else {}

    if repeat and repeat.takes_comment and repo.settings.group_failures:
        data["verdict"], number = repeat.issue.marker.data["verdict"], repeat.issue.number
        body = task.render(f"{NAME}.again.md", run=deploy, jobs=jobs, repeat=repeat)
        again = Comment(record.repeat_marker(deploy, data), number, body, is_report=False)
        return [again, *note(data, f"#{number}", deploy, task)]

    task.admit()
    add_source(task.dossier, deploy, green, repo)
    summary = task.describe(f"{NAME}.run.md", run=deploy, jobs=jobs, green=green)
    task.dossier.add("run.md", summary, Source("the run's summary", deploy.url))
    task.topics.update(filter(None, (fingerprint, deploy.path)))
    diagnosis = diagnose(jobs, task)
    data["verdict"] = diagnosis.verdict
    title = f"{deploy.workflow} failed on {deploy.branch or deploy.sha[:7]}"
    if diagnosis.answer:
        title = f"{deploy.workflow} failed: {diagnosis.answer['title']}"
    body, since = report(diagnosis, task, deploy, repeat), stamp(deploy.created_at)
    issue = NewIssue(Marker(NAME, work.subject, data), title, body, [FAILURE.name], since)
    return [FAILURE, WRONG, issue, *note(data, THE_ISSUE, deploy, task)]


def note(data: dict[str, Any], issue: str, deploy: Run, task: Task) -> list[Effect]:
    if "pull" not in data:
        return []
    body = task.render(f"{NAME}.note.md", verdict=data["verdict"], issue=issue, run=deploy)
    return [Comment(Marker(NAME, f"run/{deploy.id}"), data["pull"], body, is_report=False)]


def missing_note(reported: Post, deploy: Run, repo: Repo, task: Task) -> list[Effect]:
    """A run with no memory may have been killed between the report and the note."""
    marker, data = Marker(NAME, f"run/{deploy.id}"), reported.marker.data
    if "pull" not in data or repo.posts.listed_comment(marker, data["pull"], deploy.created_at):
        return []
    return note(data, f"#{reported.number}", deploy, task) if pull_to_tell(deploy, repo) else []


AGENT = Agent(
    NAME,
    "Open an issue for each failed deploy, with its cause.",
    find,
    run,
    picks="run",
    catches_up=True,
    reads=("actions", "issues"),
    writes=("issues",),
    may_write=("pull_requests",),
)
