"""Issues, their comments and labels."""

from urllib.parse import quote

from sandbox.clock import stamp
from sandbox.hub import Hub
from sandbox.messages import Json
from sandbox.payloads.accounts import account, identity, user
from sandbox.payloads.repos import api_url, web_url
from sandbox.records import REACTIONS, Comment, Event, Issue, Label, Pull, Reaction
from sandbox.repo import Repo


def page_url(repo: Repo, item: Issue) -> str:
    return f"{web_url(repo)}/{'pull' if isinstance(item, Pull) else 'issues'}/{item.number}"


def authorship(hub: Hub, repo: Repo, login: str | None) -> Json:
    """The association says nothing of permission: every collaborator reads as a contributor."""
    association = "CONTRIBUTOR" if login in repo.collaborators else "NONE"
    return {"user": user(hub, login), "author_association": association}


def label(hub: Hub, repo: Repo, item: Label) -> Json:
    return {
        **identity("LA", item.id),
        "name": item.name,
        "color": item.color,
        "description": item.description,
        "default": False,
        "archived_at": None,
        "archived_by": None,
        "url": f"{api_url(hub, repo)}/labels/{quote(item.name, safe='')}",
    }


def thread(hub: Hub, repo: Repo, item: Issue) -> Json:
    """The fields that issues and pull requests share."""
    return {
        **authorship(hub, repo, item.author),
        "number": item.number,
        "title": item.title,
        "body": item.body or None,
        "state": item.state,
        "locked": item.locked,
        "labels": [label(hub, repo, repo.add_label(name)) for name in item.labels],
        "assignee": account(hub, item.assignees[0]) if item.assignees else None,
        "assignees": [account(hub, login) for login in item.assignees],
        "milestone": None,
        "created_at": stamp(item.created_at),
        "updated_at": stamp(item.updated_at),
        "closed_at": stamp(item.closed_at),
        "html_url": page_url(repo, item),
        "comments_url": f"{api_url(hub, repo)}/issues/{item.number}/comments",
    }


def issue(hub: Hub, repo: Repo, item: Issue) -> Json:
    url = f"{api_url(hub, repo)}/issues/{item.number}"
    payload = {
        **identity("I", item.id),
        **thread(hub, repo, item),
        "comments": len(item.comments),
        "state_reason": item.state_reason,
        "reactions": rollup(url, item.reactions),
        "url": url,
        "events_url": f"{url}/events",
        "labels_url": f"{url}/labels{{/name}}",
        "repository_url": api_url(hub, repo),
    }
    if isinstance(item, Pull):
        payload["draft"] = item.draft
        payload["pull_request"] = {
            "url": f"{api_url(hub, repo)}/pulls/{item.number}",
            "html_url": page_url(repo, item),
            "diff_url": f"{page_url(repo, item)}.diff",
            "patch_url": f"{page_url(repo, item)}.patch",
            "merged_at": stamp(item.merged_at),
        }
    return payload


def comment(hub: Hub, repo: Repo, parent: Issue, item: Comment) -> Json:
    url = f"{api_url(hub, repo)}/issues/comments/{item.id}"
    return {
        **identity("IC", item.id),
        **authorship(hub, repo, item.author),
        "body": item.body,
        "created_at": stamp(item.created_at),
        "updated_at": stamp(item.updated_at),
        "reactions": rollup(url, item.reactions),
        "url": url,
        "html_url": f"{page_url(repo, parent)}#issuecomment-{item.id}",
        "issue_url": f"{api_url(hub, repo)}/issues/{parent.number}",
    }


def event(hub: Hub, repo: Repo, item: Event) -> Json:
    payload = {
        **identity("E", item.id),
        **dict.fromkeys(("commit_id", "commit_url", "performed_via_github_app")),
        "event": item.kind,
        "actor": user(hub, item.actor),
        "created_at": stamp(item.created_at),
        "url": f"{api_url(hub, repo)}/issues/events/{item.id}",
    }
    if item.label:
        payload["label"] = {"name": item.label.name, "color": item.label.color}
    if item.rename:
        payload["rename"] = {"from": item.rename[0], "to": item.rename[1]}
    return payload


def reaction(hub: Hub, item: Reaction) -> Json:
    return {
        **identity("REA", item.id),
        "content": item.content,
        "user": user(hub, item.author),
        "created_at": stamp(item.created_at),
    }


def rollup(url: str, items: list[Reaction]) -> Json:
    counts = {name: sum(item.content == name for item in items) for name in REACTIONS}
    return {"url": f"{url}/reactions", "total_count": len(items), **counts}
