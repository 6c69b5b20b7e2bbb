"""Check runs and commit statuses. Only an App or an Action can write a run, and only its own."""

from sandbox import access
from sandbox.messages import Json, Refusal, Response, invalid
from sandbox.payloads.checks import annotation, check_run, commit_status
from sandbox.payloads.repos import api_url, repository
from sandbox.records import CheckRun
from sandbox.routing import ANY_TOKEN, REPO, Call, check_shape, route

MAX_SUMMARY_BYTES = 65_535
CONCLUSIONS = (
    "action_required",
    "cancelled",
    "failure",
    "neutral",
    "skipped",
    "success",
    "timed_out",
)
KEYS = {
    **dict.fromkeys(("name", "status", "conclusion", "external_id", "details_url"), str),
    "output": dict,
}
ACTIONS = "github-actions"


@route("GET", REPO + "/commits/{ref}/check-runs", ANY_TOKEN)
def list_check_runs(call: Call) -> Json:
    """Newest first. Unless `filter` is `all`, a run hides an App's earlier ones of its name."""
    if call.repo.private and call.token.kind != "user":
        access.check_permission(call.hub, call.token, "checks=read")
    sha = _commit(call, call.params["ref"])
    runs = [
        run
        for run in (*_jobs(call), *call.repo.check_runs)
        if run.head_sha == sha and call.query.get("check_name") in (None, run.name)
    ]
    if call.choice("filter", "latest", "all") == "latest":
        runs = list({(run.app, run.name): run for run in runs}.values())
    listed = [check_run(call.hub, call.repo, run) for run in call.page(runs[::-1])]
    return {"total_count": len(runs), "check_runs": listed}


@route("GET", REPO + "/check-runs/{check_run_id}/annotations", ANY_TOKEN)
def list_annotations(call: Call) -> list[Json]:
    """A job of Actions is also a check run, with the same id."""
    if call.repo.private and call.token.kind != "user":
        access.check_permission(call.hub, call.token, "checks=read")
    jobs = {
        job.id: job.annotations for run in call.repo.runs for job in run.earlier_jobs + run.jobs
    }
    found = call.lookup("check_run_id", {run.id: () for run in call.repo.check_runs} | jobs)
    return [annotation(call.repo, *each) for each in call.page(list(found))]


@route("GET", REPO + "/commits/{ref}/status", ANY_TOKEN)
def combined_status(call: Call) -> Json:
    """The latest status of each context. With none at all, the state is `pending`."""
    if call.repo.private:
        access.check_permission(call.hub, call.token, "statuses=read")
    if not (sha := call.repo.store.resolve(call.params["ref"])):
        raise Refusal(404, "Ref not found")
    latest = [*{s.context.lower(): s for s in call.repo.statuses if s.sha == sha}.values()]
    states = {status.state for status in latest}
    undecided = "success" if states == {"success"} else "pending"
    url = f"{api_url(call.hub, call.repo)}/commits/{sha}"
    return {
        "state": "failure" if states & {"failure", "error"} else undecided,
        "statuses": [commit_status(call.hub, call.repo, status) for status in call.page(latest)],
        "sha": sha,
        "total_count": len(latest),
        "repository": repository(call.hub, call.repo),
        "commit_url": url,
        "url": f"{url}/status",
    }


@route("POST", REPO + "/check-runs", ANY_TOKEN, KEYS | {"head_sha": str}, ["name", "head_sha"])
def create_check_run(call: Call) -> Response:
    """The same request twice makes two."""
    app = _writing_app(call)
    run = CheckRun(
        id=next(call.hub.ids),
        name=call.body["name"],
        head_sha=_commit(call, call.body["head_sha"]),
        app=app,
        created_at=call.hub.clock.now(),
    )
    _change(call, run)
    call.repo.check_runs.append(run)
    return Response(201, check_run(call.hub, call.repo, run))


@route("PATCH", REPO + "/check-runs/{check_run_id}", ANY_TOKEN, KEYS)
def update_check_run(call: Call) -> Json:
    app = _writing_app(call)
    run = call.lookup("check_run_id", {run.id: run for run in call.repo.check_runs})
    if run.app != app:
        raise Refusal(403, "Invalid app_id - check run can only be modified by its GitHub App.")
    _change(call, run)
    return check_run(call.hub, call.repo, run)


def _jobs(call: Call) -> list[CheckRun]:
    """Each job of a workflow is a check run too."""
    return [
        CheckRun(
            id=job.id,
            name=job.name,
            head_sha=run.sha,
            app=ACTIONS,
            created_at=run.started_at,
            status="completed" if job.conclusion else "in_progress",
            conclusion=job.conclusion,
        )
        for run in call.repo.runs
        for job in run.jobs
    ]


def _writing_app(call: Call) -> str:
    if call.token.kind == "user":
        raise Refusal(403, "You must authenticate via a GitHub App.")
    access.check_permission(call.hub, call.token, "checks=write")
    return call.token.login.removesuffix("[bot]")


def _commit(call: Call, ref: str) -> str:
    if sha := call.repo.store.resolve(ref):
        return sha
    raise Refusal(422, f"No commit found for SHA: {ref}")


def _change(call: Call, run: CheckRun) -> None:
    """A completed run keeps its status and its conclusion, with no error."""
    body = call.body
    _validate(body)
    if "output" in body:
        run.title, run.summary = body["output"]["title"], body["output"]["summary"]
    run.name = body.get("name", run.name)
    run.external_id = body.get("external_id", run.external_id)
    if run.app != ACTIONS:  # GitHub ignores the link that an Action gives
        run.details_url = body.get("details_url", run.details_url)
    if run.status != "completed":
        run.conclusion = body.get("conclusion")
        run.status = "completed" if run.conclusion else body.get("status", run.status)
        run.completed_at = call.hub.clock.now() if run.conclusion else None


def _validate(body: Json) -> None:
    if body.get("status", "queued") not in ("queued", "in_progress", "completed"):
        raise invalid("CheckRun", "status")
    is_ending = "conclusion" in body or body.get("status") == "completed"
    if is_ending and body.get("conclusion") not in CONCLUSIONS:
        raise invalid("CheckRun", "conclusion")
    if not body.get("details_url", "https://").startswith(("http://", "https://")):
        raise invalid("CheckRun", "details_url", "custom", "details_url must use http or https")
    if "output" in body:
        check_shape(body["output"], {"title": str, "summary": str}, ["title", "summary"])
        if len(body["output"]["summary"].encode(errors="replace")) > MAX_SUMMARY_BYTES:
            message = f"summary exceeds a maximum bytesize of {MAX_SUMMARY_BYTES}"
            raise invalid("CheckRun", "summary", "custom", message)
