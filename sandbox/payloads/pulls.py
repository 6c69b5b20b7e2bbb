"""Pull requests, their reviews and inline comments."""

from sandbox.clock import stamp
from sandbox.diffs import Diff, follow
from sandbox.hub import Hub
from sandbox.messages import Json
from sandbox.payloads.accounts import identity, user
from sandbox.payloads.issues import authorship, page_url, rollup, thread
from sandbox.payloads.repos import api_url, repository
from sandbox.records import Pull, Review, ReviewComment
from sandbox.repo import Repo

REVIEW_STATES = {
    None: "PENDING",
    "APPROVE": "APPROVED",
    "COMMENT": "COMMENTED",
    "REQUEST_CHANGES": "CHANGES_REQUESTED",
}
MERGEABLE_STATES = {True: "clean", False: "dirty", None: "unknown"}


def summary(hub: Hub, repo: Repo, item: Pull) -> Json:
    """As in a listing, which leaves out the counts and whether it can be merged."""
    api, page = api_url(hub, repo), page_url(repo, item)
    url = f"{api}/pulls/{item.number}"
    links = {
        "issue": f"{api}/issues/{item.number}",
        "comments": f"{api}/issues/{item.number}/comments",
        "commits": f"{url}/commits",
        "review_comments": f"{url}/comments",
        "review_comment": f"{api}/pulls/comments{{/number}}",
        "statuses": f"{api}/statuses/{item.head}",
    }
    source = repository(hub, repo, (item.author or "ghost") if item.fork else None)
    return {
        **identity("PR", item.id),
        **thread(hub, repo, item),
        **{f"{name}_url": link for name, link in links.items()},
        "head": _end(None if item.fork_deleted else source, item.branch, item.head),
        "base": _end(repository(hub, repo), item.base, item.base_sha),
        "draft": item.draft,
        "auto_merge": _auto_merge(hub, item),
        "merge_commit_sha": item.merge_sha,
        "merged_at": stamp(item.merged_at),
        "url": url,
        "diff_url": f"{page}.diff",
        "patch_url": f"{page}.patch",
        "_links": _links(self=url, html=page, **links),
    }


def detail(hub: Hub, repo: Repo, item: Pull) -> Json:
    diff = Diff(repo.store, item.base_sha, item.head)
    additions, deletions = diff.totals()
    base = f"refs/heads/{item.base}"
    mergeable = repo.store.merges_cleanly(base, item.head) if item.state == "open" else None
    is_strict = mergeable and item.base in repo.must_be_up_to_date
    is_behind = is_strict and not repo.store.contains(item.head, repo.tip(item.base))
    return {
        **summary(hub, repo, item),
        "additions": additions,
        "deletions": deletions,
        "changed_files": len(diff.old_paths),
        "commits": int(repo.git("rev-list", "--count", f"{item.base_sha}..{item.head}")),
        "comments": len(item.comments),
        "review_comments": len(item.review_comments),
        "maintainer_can_modify": False,
        "mergeable": mergeable,
        "mergeable_state": "behind" if is_behind else MERGEABLE_STATES[mergeable],
        "merged": item.merge_sha is not None,
        "merged_by": user(hub, "maintainer" if item.merge_sha else None),
    }


def review(hub: Hub, repo: Repo, parent: Pull, item: Review) -> Json:
    pull_url = f"{api_url(hub, repo)}/pulls/{parent.number}"
    page = f"{page_url(repo, parent)}#pullrequestreview-{item.id}"
    return {
        **identity("PRR", item.id),
        **authorship(hub, repo, item.author),
        **({"submitted_at": stamp(item.created_at)} if item.event else {}),
        "body": item.body,
        "state": REVIEW_STATES[item.event],
        "commit_id": item.commit_id,
        "html_url": page,
        "pull_request_url": pull_url,
        "_links": _links(html=page, pull_request=pull_url),
    }


def review_comment(hub: Hub, repo: Repo, parent: Pull, item: ReviewComment) -> Json:
    """`line` follows later pushes, and is null once one of them changes that line."""
    pull_url = f"{api_url(hub, repo)}/pulls/{parent.number}"
    url = f"{api_url(hub, repo)}/pulls/comments/{item.id}"
    page = f"{page_url(repo, parent)}#discussion_r{item.id}"

    def current(line: int | None, side: str | None) -> int | None:
        if line is None or side == "LEFT":
            return line
        return follow(repo.store, item.path, line, item.commit_id, parent.head)

    line = current(item.line, item.side)
    return {
        **identity("PRRC", item.id),
        **authorship(hub, repo, item.author),
        **({"in_reply_to_id": item.in_reply_to_id} if item.in_reply_to_id else {}),
        "reactions": rollup(url, item.reactions),
        "pull_request_review_id": item.review_id,
        "body": item.body,
        "path": item.path,
        "diff_hunk": item.diff_hunk,
        "subject_type": "line",
        "side": item.side,
        "line": line,
        "original_line": item.line,
        "start_side": item.start_side,
        "start_line": current(item.start_line, item.start_side) if line else None,
        "original_start_line": item.start_line,
        "commit_id": parent.head if line else item.commit_id,
        "original_commit_id": item.commit_id,
        "created_at": stamp(item.created_at),
        "updated_at": stamp(item.updated_at),
        "url": url,
        "html_url": page,
        "pull_request_url": pull_url,
        "_links": _links(self=url, html=page, pull_request=pull_url),
    }


def _auto_merge(hub: Hub, item: Pull) -> Json | None:
    if item.auto_merge is None:
        return None
    return {
        "enabled_by": user(hub, item.auto_merge),
        "merge_method": "squash",
        "commit_title": item.title,
        "commit_message": item.body or "",
    }


def _end(source: Json | None, branch: str, sha: str) -> Json:
    owner = source["owner"] if source else None
    label = f"{owner['login']}:{branch}" if owner else None
    return {"ref": branch, "sha": sha, "repo": source, "user": owner, "label": label}


def _links(**urls: str) -> Json:
    return {name: {"href": url} for name, url in urls.items()}
