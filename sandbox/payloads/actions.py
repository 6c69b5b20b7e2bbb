"""Workflows, runs and jobs."""

from datetime import timedelta

from sandbox.clock import stamp
from sandbox.git import EMAIL, NAME, Commit
from sandbox.hub import Hub
from sandbox.messages import Json
from sandbox.payloads.accounts import account, identity
from sandbox.payloads.repos import api_url, repository, web_url
from sandbox.records import Job, Pull, Run, Workflow
from sandbox.repo import Repo


def workflow(hub: Hub, repo: Repo, item: Workflow) -> Json:
    return {
        **identity("W", item.id),
        **dict.fromkeys(("created_at", "updated_at"), stamp(item.created_at)),
        "name": item.name,
        "path": item.path,
        "state": "active",
        "url": f"{api_url(hub, repo)}/actions/workflows/{item.id}",
        "html_url": f"{web_url(repo)}/blob/{repo.default_branch}/{item.path}",
        "badge_url": f"{web_url(repo)}/actions/workflows/{item.id}/badge.svg",
    }


def run(hub: Hub, repo: Repo, item: Run) -> Json:
    api = api_url(hub, repo)
    url = f"{api}/actions/runs/{item.id}"
    commit = repo.store.describe(item.sha)
    pulls = [
        _pull(hub, repo, pull)
        for pull in repo.pulls
        if pull.state == "open" and pull.branch == item.branch and not (pull.fork or item.fork)
    ]
    return {
        **identity("WFR", item.id),
        **{f"{name}_url": f"{url}/{name}" for name in ("jobs", "logs", "artifacts", "cancel")},
        "actor": account(hub, item.actor),
        "triggering_actor": account(hub, item.rerun_by or item.actor),
        "name": item.workflow.name,
        "display_title": commit.message.split("\n")[0] if commit else item.workflow.name,
        "path": item.workflow.path,
        "workflow_id": item.workflow.id,
        "run_number": item.number,
        "run_attempt": item.attempt,
        "event": item.event,
        "status": item.status,
        "conclusion": item.conclusion,
        "head_branch": item.branch,
        "head_sha": item.sha,
        "head_commit": _commit(commit) if commit else None,
        "pull_requests": pulls,
        "referenced_workflows": [
            {"path": f"{repo.full_name}/{path}@{item.sha}", "sha": item.sha} for path in item.calls
        ],
        "repository": repository(hub, repo),
        "head_repository": repository(hub, repo, item.actor if item.fork else None),
        "created_at": stamp(item.created_at),
        "run_started_at": stamp(item.started_at),
        "updated_at": stamp(item.updated_at),
        "url": url,
        "html_url": f"{web_url(repo)}/actions/runs/{item.id}",
        "rerun_url": f"{url}/rerun",
        "check_suite_url": f"{api}/check-suites/{item.id}",
        "workflow_url": f"{api}/actions/workflows/{item.workflow.id}",
    }


def job(hub: Hub, repo: Repo, parent: Run, item: Job) -> Json:
    api = api_url(hub, repo)
    start, length = item.started_at or parent.started_at, timedelta(minutes=item.minutes)

    def progress(conclusion: str | None, begin: float, end: float) -> Json:
        return {
            "status": "completed" if conclusion else "in_progress",
            "conclusion": conclusion,
            "started_at": stamp(start + length * begin),
            "completed_at": stamp(start + length * end) if conclusion else None,
        }

    count = len(item.steps)
    return {
        **identity("CR", item.id),
        **progress(item.conclusion, 0, 1),
        **dict.fromkeys(("runner_id", "runner_name", "runner_group_id", "runner_group_name")),
        "name": item.name,
        "steps": [
            {"name": name, "number": n, **progress(conclusion, (n - 1) / count, n / count)}
            for n, (name, conclusion) in enumerate(item.steps, 1)
        ],
        "run_id": parent.id,
        "run_attempt": item.attempt,
        "workflow_name": parent.workflow.name,
        "head_branch": parent.branch,
        "head_sha": parent.sha,
        "labels": ["ubuntu-latest"],
        "created_at": stamp(start),
        "url": f"{api}/actions/jobs/{item.id}",
        "html_url": f"{web_url(repo)}/actions/runs/{parent.id}/job/{item.id}",
        "run_url": f"{api}/actions/runs/{parent.id}",
        "check_run_url": f"{api}/check-runs/{item.id}",
    }


def _commit(commit: Commit) -> Json:
    return {
        **{role: {"name": NAME, "email": EMAIL} for role in ("author", "committer")},
        "id": commit.sha,
        "tree_id": commit.tree,
        "message": commit.message,
        "timestamp": stamp(commit.time),
    }


def _pull(hub: Hub, repo: Repo, pull: Pull) -> Json:
    where = {"id": repo.id, "name": repo.name, "url": api_url(hub, repo)}
    return {
        "id": pull.id,
        "number": pull.number,
        "url": f"{api_url(hub, repo)}/pulls/{pull.number}",
        "head": {"ref": pull.branch, "sha": pull.head, "repo": where},
        "base": {"ref": pull.base, "sha": pull.base_sha, "repo": where},
    }
