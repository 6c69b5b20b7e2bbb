"""Check runs and commit statuses."""

from sandbox.clock import stamp
from sandbox.hub import Hub
from sandbox.messages import Json
from sandbox.payloads.accounts import app, identity
from sandbox.payloads.repos import api_url, web_url
from sandbox.records import CheckRun, CommitStatus
from sandbox.repo import Repo


def check_run(hub: Hub, repo: Repo, run: CheckRun) -> Json:
    url, page = f"{api_url(hub, repo)}/check-runs/{run.id}", f"{web_url(repo)}/runs/{run.id}"
    for parent in repo.runs:
        if any(job.id == run.id for job in parent.jobs):
            page = f"{web_url(repo)}/actions/runs/{parent.id}/job/{run.id}"
    other_app = {"id": hub.account_id(run.app), "slug": run.app, "name": run.app}
    return {
        **identity("CR", run.id),
        "name": run.name,
        "head_sha": run.head_sha,
        "external_id": run.external_id,
        "status": run.status,
        "conclusion": run.conclusion,
        "started_at": stamp(run.created_at),
        "completed_at": stamp(run.completed_at) if run.completed_at else None,
        "url": url,
        "html_url": page,
        "details_url": run.details_url or page,
        "output": {
            "title": run.title,
            "summary": run.summary,
            "text": run.text,
            "annotations_count": 0,
            "annotations_url": f"{url}/annotations",
        },
        "check_suite": {"id": repo.id},
        "app": app(hub) | ({} if run.app == hub.slug else other_app),
        "pull_requests": [],
    }


def annotation(repo: Repo, level: str, message: str) -> Json:
    """One about a whole job, for which GitHub names the folder `.github`."""
    return {
        **dict.fromkeys(("start_column", "end_column", "title", "raw_details")),
        "path": ".github",
        "blob_href": f"{web_url(repo)}/blob/HEAD/.github",
        "start_line": 1,
        "end_line": 1,
        "annotation_level": level,
        "message": message,
    }


def commit_status(hub: Hub, repo: Repo, status: CommitStatus) -> Json:
    return {
        **identity("SC", status.id),
        **dict.fromkeys(("created_at", "updated_at"), stamp(status.created_at)),
        "context": status.context,
        "state": status.state,
        "description": status.description,
        "target_url": status.target_url,
        "avatar_url": None,
        "url": f"{api_url(hub, repo)}/statuses/{status.sha}",
    }
