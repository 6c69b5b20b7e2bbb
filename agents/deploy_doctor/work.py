"""Report a failed deploy, tell its pull request, and say so when a later deploy passes."""

from msgspec import UNSET, structs

from agents.deploy_doctor.agent import NAME
from agents.deploy_doctor.diagnosis import diagnose, report
from agents.deploy_doctor.fixes import fix_unasked
from agents.deploy_doctor.repeats import FailureData, FailureRecord, repeat_marker, run_marker
from lib.base.clock import stamp
from lib.base.subject import Kind
from lib.ci.deploys import last_green
from lib.ci.facts import add_jobs, add_source, failure_name
from lib.ci.failures import failed_jobs
from lib.effects.kinds import THE_ISSUE, Comment, Effect, NewIssue
from lib.effects.labels import FAILURE, WRONG
from lib.effects.sealing import final_title
from lib.evidence.dossier import Source
from lib.github.errors import Forbidden
from lib.github.posts import Post
from lib.github.records import Pull, Run
from lib.publishing.notices import quoted
from lib.repo.repo import Repo
from lib.task.agent import Work
from lib.task.task import Task


def run(work: Work[Run], repo: Repo, task: Task) -> list[Effect]:
    deploy, record = work.item, FailureRecord(repo)
    if work.subject.is_a(Kind.FIX):
        return fix_unasked(deploy, record, repo, task)
    if deploy.conclusion == "success":
        return [
            Comment(marker, issue.number, task.render(f"{NAME}.passed.md", run=deploy), False)
            for issue, marker in record.ended_by(deploy)
        ]
    if reported := record.report_of(deploy):
        return _missing_note(reported, deploy, repo, task)
    failed = failed_jobs(deploy, repo)
    if failed is None:
        return []
    task.admit(needs_model=not repo.config.deploy.group)
    green = last_green(deploy, repo) if failed else None
    dossier = task.open_dossier()
    jobs = add_jobs(dossier, failed, repo, green)
    fingerprint = failure_name(deploy, jobs)
    repeat, pull = record.repeat(fingerprint), _pull_to_tell(deploy, repo, task)
    data = FailureData(
        workflow=deploy.path,
        branch=deploy.branch,
        fingerprint=fingerprint,
        count=repeat.count if repeat else 1,
        pull=pull.number if pull else UNSET,
    )

    if repeat and repeat.takes_comment and repo.config.deploy.group:
        number = repeat.issue.number
        data = structs.replace(data, verdict=repeat.issue.marker.read(FailureData).verdict)
        body = task.render(f"{NAME}.again.md", run=deploy, jobs=jobs, repeat=repeat)
        again = Comment(repeat_marker(deploy).holding(data), number, body, is_report=False)
        return [again, *_note(data, f"#{number}", deploy, task)]

    task.admit()
    add_source(dossier, deploy, green, repo)
    summary = task.describe(f"{NAME}.run.md", run=deploy, jobs=jobs, green=green)
    dossier.add("run.md", summary, Source("the run's summary", deploy.url))
    task.topics.update(filter(None, (fingerprint, deploy.path)))
    diagnosis = diagnose(jobs, task)
    data = structs.replace(data, verdict=diagnosis.verdict)
    title = f"{deploy.workflow} failed on {deploy.branch or deploy.sha[:7]}"
    if diagnosis.answer:
        title = f"{deploy.workflow} failed: {diagnosis.answer['title']}"
    issue = NewIssue(
        run_marker(deploy).holding(data),
        title,
        report(diagnosis, task, deploy, repeat),
        [FAILURE.name],
        since=stamp(deploy.created_at),
        notice=f"deploy diagnosed as {data.verdict}: {quoted(final_title(title, task.secrets))}",
    )
    return [FAILURE, WRONG, issue, *_note(data, THE_ISSUE, deploy, task)]


def _note(data: FailureData, issue: str, deploy: Run, task: Task) -> list[Effect]:
    """The comment on the merged pull request whose deploy failed, if there is one to tell."""
    if not data.pull:
        return []
    body = task.render(f"{NAME}.note.md", verdict=data.verdict, issue=issue, run=deploy)
    return [Comment(run_marker(deploy), data.pull, body, is_report=False)]


def _missing_note(reported: Post, deploy: Run, repo: Repo, task: Task) -> list[Effect]:
    """A run with no memory may have been killed between the report and the note."""
    data = reported.marker.read(FailureData)
    if not data.pull or repo.posts.listed_comment(run_marker(deploy), data.pull, deploy.created_at):
        return []
    can_tell = _pull_to_tell(deploy, repo, task)
    return _note(data, f"#{reported.number}", deploy, task) if can_tell else []


def _pull_to_tell(run: Run, repo: Repo, task: Task) -> Pull | None:
    """The merged pull request that the run's commit came from, if we can comment on it."""
    if not repo.may("pull_requests", "write"):
        return None
    try:
        pull = repo.threads.merged_pull(run.sha)
    except Forbidden as refusal:  # a plain token's permissions are known only by trying
        task.log.warn(f"no pull request gets a note: {refusal}")
        return None
    return pull if pull and not pull.locked else None
