"""Repositories and their forks."""

from sandbox.clock import stamp
from sandbox.hub import Hub
from sandbox.messages import Json
from sandbox.payloads.accounts import WEB, account, identity
from sandbox.repo import Repo

LINKS = """
    archive assignees blobs branches collaborators comments commits compare contents contributors
    deployments downloads events forks git_commits git_refs git_tags hooks issue_comment
    issue_events issues keys labels languages merges milestones notifications pulls releases
    stargazers statuses subscribers subscription tags teams trees
"""
COUNTS = """
    forks forks_count network_count size stargazers_count subscribers_count watchers watchers_count
"""
SWITCHED_OFF = "disabled has_discussions has_downloads has_pages has_projects has_wiki"


def api_url(hub: Hub, repo: Repo) -> str:
    return f"{hub.url}/repos/{repo.full_name}"


def web_url(repo: Repo) -> str:
    return f"{WEB}/{repo.full_name}"


def repository(hub: Hub, repo: Repo, fork_owner: str | None = None) -> Json:
    """The repository, or someone's fork of it. A fork is described but not served.

    A page of runs or pull requests holds 200 of these, so each is worded once for a request.
    """
    if (repo.id, fork_owner) not in hub.descriptions:
        hub.descriptions[repo.id, fork_owner] = _describe(hub, repo, fork_owner)
    return dict(hub.descriptions[repo.id, fork_owner])


def _describe(hub: Hub, repo: Repo, fork_owner: str | None) -> Json:
    full_name = f"{fork_owner}/{repo.name}" if fork_owner else repo.full_name
    url = f"{hub.url}/repos/{full_name}"
    open_threads = sum(thread.state == "open" for thread in repo.threads)
    return {
        **identity("R", repo.id + (1_000_000 * hub.account_id(fork_owner) if fork_owner else 0)),
        **{f"{name}_url": f"{url}/{name}" for name in LINKS.split()},
        **dict.fromkeys(COUNTS.split(), 0),
        **dict.fromkeys(SWITCHED_OFF.split(), False),
        **dict.fromkeys(("description", "homepage", "language", "license", "mirror_url")),
        **dict.fromkeys(("created_at", "updated_at"), stamp(repo.created_at)),
        **dict.fromkeys(("open_issues", "open_issues_count"), open_threads),
        **dict.fromkeys(("html_url", "svn_url"), f"{WEB}/{full_name}"),
        "pushed_at": stamp(repo.pushed_at),
        "name": repo.name,
        "full_name": full_name,
        "owner": account(hub, fork_owner or repo.owner, "User" if fork_owner else "Organization"),
        "private": repo.private,
        "visibility": "private" if repo.private else "public",
        "fork": fork_owner is not None,
        "archived": repo.archived,
        "has_issues": repo.has_issues,
        "has_pull_requests": repo.has_pull_requests,
        "default_branch": repo.default_branch,
        "url": url,
        "clone_url": f"{hub.origin}/{full_name}.git",
        "git_url": f"git://github.example/{full_name}.git",
        "ssh_url": f"git@github.example:{full_name}.git",
    }


def abilities(repo: Repo, login: str) -> Json:
    """What a person may do, under the names that the API uses."""
    roles = {
        "pull": "read",
        "triage": "triage",
        "push": "write",
        "maintain": "maintain",
        "admin": "admin",
    }
    return {name: repo.has_role(login, role) for name, role in roles.items()}
