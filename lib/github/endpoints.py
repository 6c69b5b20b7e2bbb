"""Every request that we may send to GitHub's API. The client refuses any other.

None of them merges, approves a run or changes a setting. The test suite fails if one of them is
never sent successfully in a test.
"""

import re
from urllib.parse import unquote

from lib.base.errors import NeedsPerson

_REPO = "/repos/{owner}/{repo}"

REST = (
    # The App and its tokens
    ("GET", "/app"),
    ("GET", "/app/installations"),
    ("POST", "/app/installations/{installation_id}/access_tokens"),
    ("POST", "/app-manifests/{code}/conversions"),
    ("GET", "/installation/repositories"),
    ("GET", "/user"),
    ("GET", "/users/{username}"),
    # A repository
    ("GET", _REPO),
    ("GET", _REPO + "/installation"),
    ("GET", _REPO + "/collaborators"),
    ("GET", _REPO + "/collaborators/{username}/permission"),
    ("GET", _REPO + "/contents/{path}"),
    ("GET", _REPO + "/git/trees/{tree_sha}"),
    ("GET", _REPO + "/activity"),
    ("GET", _REPO + "/branches"),
    ("GET", _REPO + "/branches/{branch}"),
    ("GET", _REPO + "/rules/branches/{branch}"),
    ("GET", _REPO + "/rulesets/{ruleset_id}"),
    ("GET", _REPO + "/labels"),
    ("GET", _REPO + "/labels/{name}"),
    ("POST", _REPO + "/labels"),
    # A commit that GitHub makes and signs
    ("POST", _REPO + "/git/blobs"),
    ("POST", _REPO + "/git/trees"),
    ("POST", _REPO + "/git/commits"),
    ("POST", _REPO + "/git/refs"),
    ("PATCH", _REPO + "/git/refs/{ref}"),
    # Actions
    ("GET", _REPO + "/actions/workflows"),
    ("GET", _REPO + "/actions/workflows/{workflow_id}/runs"),
    ("GET", _REPO + "/actions/runs"),
    ("GET", _REPO + "/actions/runs/{run_id}"),
    ("GET", _REPO + "/actions/runs/{run_id}/jobs"),
    ("POST", _REPO + "/actions/runs/{run_id}/rerun-failed-jobs"),
    ("GET", _REPO + "/actions/jobs/{job_id}/logs"),
    # Issues, and the conversations of pull requests
    ("GET", _REPO + "/issues"),
    ("POST", _REPO + "/issues"),
    ("GET", _REPO + "/issues/{issue_number}"),
    ("PATCH", _REPO + "/issues/{issue_number}"),
    ("POST", _REPO + "/issues/{issue_number}/assignees"),
    ("GET", _REPO + "/issues/{issue_number}/events"),
    ("GET", _REPO + "/issues/{issue_number}/reactions"),
    ("POST", _REPO + "/issues/{issue_number}/reactions"),
    ("POST", _REPO + "/issues/{issue_number}/labels"),
    ("DELETE", _REPO + "/issues/{issue_number}/labels/{name}"),
    ("GET", _REPO + "/issues/{issue_number}/comments"),
    ("POST", _REPO + "/issues/{issue_number}/comments"),
    ("GET", _REPO + "/issues/comments"),
    ("GET", _REPO + "/issues/comments/{comment_id}"),
    ("PATCH", _REPO + "/issues/comments/{comment_id}"),
    ("GET", _REPO + "/issues/comments/{comment_id}/reactions"),
    ("POST", _REPO + "/issues/comments/{comment_id}/reactions"),
    # Pull requests, their reviews and inline comments
    ("GET", _REPO + "/pulls"),
    ("POST", _REPO + "/pulls"),
    ("GET", _REPO + "/pulls/{pull_number}"),
    ("PATCH", _REPO + "/pulls/{pull_number}"),
    ("GET", _REPO + "/commits/{commit_sha}/pulls"),
    ("GET", _REPO + "/pulls/{pull_number}/reviews"),
    ("POST", _REPO + "/pulls/{pull_number}/reviews"),
    ("GET", _REPO + "/pulls/{pull_number}/reviews/{review_id}"),
    ("GET", _REPO + "/pulls/{pull_number}/comments"),
    ("POST", _REPO + "/pulls/{pull_number}/comments/{comment_id}/replies"),
    ("GET", _REPO + "/pulls/comments"),
    ("GET", _REPO + "/pulls/comments/{comment_id}"),
    ("PATCH", _REPO + "/pulls/comments/{comment_id}"),
    ("GET", _REPO + "/pulls/comments/{comment_id}/reactions"),
    ("POST", _REPO + "/pulls/comments/{comment_id}/reactions"),
    # Check runs and commit statuses
    ("GET", _REPO + "/commits/{ref}/status"),
    ("GET", _REPO + "/commits/{ref}/check-runs"),
    ("GET", _REPO + "/check-runs/{check_run_id}/annotations"),
    ("POST", _REPO + "/check-runs"),
    ("PATCH", _REPO + "/check-runs/{check_run_id}"),
)
"""Each path is written as in GitHub's OpenAPI description."""

VIEWER = "{viewer{login}}"
ISSUE_EDITS = """
query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    issue(number: $number) {
      title body lastEditedAt editor { login __typename }
      userContentEdits(first: 100) { nodes { editedAt editor { login __typename } } }
    }
  }
}
"""
DESCRIPTION_HISTORY = """
query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    issueOrPullRequest(number: $number) {
      ... on Comment {
        body userContentEdits(first: 100) { nodes { editedAt diff editor { login __typename } } }
      }
    }
  }
}
"""
AUTO_MERGE_AND_QUEUE = """
query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) { isInMergeQueue autoMergeRequest { enabledAt } }
  }
}
"""
AUTO_MERGE = """
query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) { autoMergeRequest { enabledAt } }
  }
}
"""
"""This query is for an Enterprise Server that is too old to have merge queues."""
TWO_FILES = """
query($owner: String!, $name: String!, $first: String!, $second: String!) {
  repository(owner: $owner, name: $name) {
    first: object(expression: $first) { ... on Blob { text } }
    second: object(expression: $second) { ... on Blob { text } }
  }
}
"""
REVIEW_THREADS = """
query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      reviewThreads(first: 100, after: $after) {
        pageInfo { hasNextPage endCursor }
        nodes {
          id isResolved resolvedBy { login __typename }
          comments(first: 1) {
            nodes {
              fullDatabaseId
              reactions(content: THUMBS_DOWN, first: 100) {
                pageInfo { hasNextPage }
                nodes { user { login __typename } }
              }
            }
          }
        }
      }
    }
  }
}
"""
CHECK_COUNTS = """
query($owner: String!, $name: String!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequests(
      states: [OPEN], first: 100, after: $after, orderBy: {field: UPDATED_AT, direction: DESC}
    ) {
      pageInfo { hasNextPage endCursor }
      nodes {
        commits(last: 1) {
          nodes {
            commit {
              oid
              statusCheckRollup {
                contexts(first: 1) {
                  checkRunCountsByState { state count }
                  statusContextCountsByState { state count }
                }
              }
            }
          }
        }
      }
    }
  }
}
"""
PULL_TEMPLATES = """
query($owner: String!, $name: String!) {
  repository(owner: $owner, name: $name) { pullRequestTemplates { filename body } }
}
"""
RESOLVE_THREAD = """
mutation($thread: ID!) {
  resolveReviewThread(input: {threadId: $thread}) { thread { isResolved } }
}
"""
MARK_READY = """
mutation($pull: ID!) {
  markPullRequestReadyForReview(input: {pullRequestId: $pull}) { pullRequest { isDraft } }
}
"""
CONVERT_TO_DRAFT = """
mutation($pull: ID!) {
  convertPullRequestToDraft(input: {pullRequestId: $pull}) { pullRequest { isDraft } }
}
"""
"""These three are the only mutations. GitHub's REST API can do none of them."""
QUERIES = (
    VIEWER,
    ISSUE_EDITS,
    DESCRIPTION_HISTORY,
    AUTO_MERGE_AND_QUEUE,
    AUTO_MERGE,
    TWO_FILES,
    REVIEW_THREADS,
    CHECK_COUNTS,
    PULL_TEMPLATES,
    RESOLVE_THREAD,
    MARK_READY,
    CONVERT_TO_DRAFT,
)


def check(method: str, path: str, body: object = None, default_branch: str = "") -> None:
    """Raise unless the request is listed above. For a few requests, `body` matters too.

    A request that makes or moves a branch passes only with the repository's `default_branch`.
    """
    if (method, path) == ("POST", "/graphql"):
        is_listed = isinstance(body, dict) and body.get("query") in QUERIES
    else:
        # Comparing the fixed end first spares an idle tick from compiling most of the patterns.
        templates = (t for m, t in REST if m == method and path.endswith(t.rpartition("}")[2]))
        found = next((t for t in templates if re.fullmatch(_pattern(t), path)), None)
        is_listed = found is not None and _is_harmless(method, found, path, body, default_branch)
    if not is_listed:
        raise NeedsPerson(
            f"{method} {path} was not sent, because lib/github/endpoints.py does not list it. "
            "This is a bug: please report it."
        )


def _is_harmless(method: str, template: str, path: str, body: object, default_branch: str) -> bool:
    """Some requests could do more than we ever mean to, with another body."""
    sent = body if isinstance(body, dict) else {}
    if (method, template) == ("PATCH", _REPO + "/pulls/{pull_number}"):
        return sent == {"state": "closed"} or (bool(sent) and sent.keys() <= {"title", "body"})
    if template == _REPO + "/git/refs":
        return sent.keys() == {"ref", "sha"} and _is_side_branch(sent["ref"], default_branch)
    if template == _REPO + "/git/refs/{ref}":
        ref = unquote(path.split("/", 5)[5])
        return sent.get("force") is False and _is_side_branch(ref, default_branch)
    return True


def _is_side_branch(ref: str, default_branch: str) -> bool:
    """Steps such as `..` are refused, since they could lead an address to any other ref."""
    branch = ref.removeprefix("refs/heads/")
    is_plain = branch != ref and not {"", ".", ".."} & set(branch.split("/"))
    return is_plain and default_branch not in ("", branch)


def _pattern(template: str) -> str:
    """Turn a path template into a regular expression.

    An id matches digits, a file's path or a whole ref may hold slashes, and any other value matches
    one segment.
    """
    template = template.replace("/git/refs/{ref}", "/git/refs/{path}")
    pattern = re.sub(r"\{\w+_(id|number)\}", "[0-9]+", template).replace("{path}", "[^?#]+")
    return re.sub(r"\{\w+\}", "[^/?#]*", pattern)
