"""Workflows, runs, jobs and their logs."""

import operator
from dataclasses import replace
from datetime import datetime, timedelta

from sandbox import access, storage
from sandbox.clock import parse_time
from sandbox.messages import Json, Refusal, Response, invalid, not_found
from sandbox.payloads import actions as payloads
from sandbox.records import Job, Run
from sandbox.routing import REPO, Call, route

MAX_FILTERED_RUNS = 1000
RERUNS_FOR = timedelta(days=30)
MAX_RERUNS = 50
FILTERS = {"actor": "actor", "branch": "branch", "event": "event", "head_sha": "sha"}


@route("GET", REPO + "/actions/workflows", "actions=read")
def list_workflows(call: Call) -> Json:
    found = call.repo.workflows
    page = [payloads.workflow(call.hub, call.repo, item) for item in call.page(found)]
    return {"total_count": len(found), "workflows": page}


@route("GET", REPO + "/actions/workflows/{workflow_id}/runs", "actions=read")
def list_workflow_runs(call: Call) -> Json:
    for workflow in call.repo.workflows:
        if call.params["workflow_id"] in (str(workflow.id), workflow.path.rpartition("/")[2]):
            return _list_runs(call, [run for run in call.repo.runs if run.workflow is workflow])
    raise not_found()


@route("GET", REPO + "/actions/runs", "actions=read")
def list_runs(call: Call) -> Json:
    return _list_runs(call, call.repo.runs)


@route("GET", REPO + "/actions/runs/{run_id}", "actions=read")
def get_run(call: Call) -> Json:
    return payloads.run(call.hub, call.repo, _run(call))


@route("GET", REPO + "/actions/runs/{run_id}/jobs", "actions=read")
def list_jobs(call: Call) -> Json:
    run = _run(call)
    everything = call.choice("filter", "latest", "all") == "all"
    jobs = run.earlier_jobs + run.jobs if everything else run.jobs
    shown = call.page(jobs, can_shift=False)
    page = [payloads.job(call.hub, call.repo, run, job) for job in shown]
    return {"total_count": len(jobs), "jobs": page}


@route("POST", REPO + "/actions/runs/{run_id}/rerun-failed-jobs", "actions=write")
def rerun_failed_jobs(call: Call) -> Response:
    """The new attempt stays queued until `Repo.finish` ends it."""
    run = _run(call)
    if access.lacks_role(call.token, call.repo, "write"):
        raise Refusal(403, "Must have admin rights to Repository.")
    if run.status != "completed":
        raise Refusal(403, "This workflow is already running")
    if call.hub.clock.now() - run.created_at > RERUNS_FOR:
        raise Refusal(
            403, "Unable to retry this workflow run because it was created over a month ago"
        )
    failed = [job for job in run.jobs if job.conclusion in ("failure", "timed_out", "cancelled")]
    if not failed or run.attempt > MAX_RERUNS:
        raise Refusal(403, "This workflow run cannot be retried")
    jobs = [job if job.conclusion == "success" else Job(job.name, None) for job in run.jobs]
    call.repo.rerun(run, jobs=jobs, status="queued", actor=call.token.login)
    return Response(201, {})


@route("GET", REPO + "/actions/jobs/{job_id}/logs", "actions=read")
def get_log(call: Call) -> Response:
    jobs = {job.id: (run, job) for run in call.repo.runs for job in run.earlier_jobs + run.jobs}
    run, job = call.lookup("job_id", jobs)
    is_fresh = call.hub.clock.is_recent(_ended_at(run, job), call.hub.log_lag)
    if job.log_status == 404 or job.conclusion is None or is_fresh:
        return storage.error(404, "BlobNotFound")
    if job.log_status != 302:
        raise Refusal(job.log_status, "Server Error")
    return Response(302, headers={"Location": storage.link(call.hub, job)})


def _run(call: Call) -> Run:
    return call.lookup("run_id", {run.id: run for run in call.repo.runs})


def _ended_at(run: Run, job: Job) -> datetime:
    attempt = next((each for each in run.earlier_attempts if each.attempt == job.attempt), run)
    return min(attempt.started_at + timedelta(minutes=job.minutes), attempt.updated_at)


def _as_it_was(run: Run, then: datetime) -> Run | None:
    """None if it had not begun."""
    for attempt in (run, *reversed(run.earlier_attempts)):
        if attempt.updated_at <= then:
            return attempt
        if (start := attempt.started_at) <= then:
            return replace(attempt, status="in_progress", conclusion=None, updated_at=start)
    return None


def _list_runs(call: Call, runs: list[Run]) -> Json:
    """GitHub answers any filter from a search index, which can be behind."""
    query = call.query
    filtered = query.keys() & {*FILTERS, "status", "created"}
    if filtered and call.hub.run_index_lag:
        then = call.hub.clock.now() - timedelta(seconds=call.hub.run_index_lag)
        runs = [old for run in runs if (old := _as_it_was(run, then))]
    for name in FILTERS.keys() & query.keys():
        runs = [run for run in runs if getattr(run, FILTERS[name]) == query[name]]
    if "status" in query:
        runs = [run for run in runs if query["status"] in (run.status, run.conclusion)]
    if "created" in query:
        runs = [run for run in runs if _within(run.created_at, query["created"])]
    runs = sorted(runs, key=operator.attrgetter("created_at", "id"), reverse=True)
    shown = call.page(runs[:MAX_FILTERED_RUNS] if filtered else runs)
    page = [payloads.run(call.hub, call.repo, run) for run in shown]
    return {"total_count": len(runs), "workflow_runs": page}


def _within(moment: datetime, period: str) -> bool:
    """GitHub's search syntax for dates: `>=A`, `>A`, `<=A`, `<A`, `A..B` or `A`."""
    if ".." in period:
        first, last = period.split("..", 1)
        after = first == "*" or _within(moment, f">={first}")
        return after and (last == "*" or _within(moment, f"<={last}"))
    text = period.lstrip("<>=")
    try:
        start = parse_time(text)
    except ValueError:
        raise invalid("Query", "created") from None
    end = start + (timedelta(seconds=1) if "T" in text else timedelta(days=1))
    outcomes = {">=": moment >= start, ">": moment >= end, "<=": moment < end, "<": moment < start}
    return outcomes.get(period.removesuffix(text), start <= moment < end)
