"""The GraphQL queries that the sandbox knows by sight. A refusal is a 200 with `errors`."""

import re

from sandbox import access
from sandbox.clock import stamp
from sandbox.messages import Json, Refusal
from sandbox.records import Edit, Issue
from sandbox.routing import ANY_TOKEN, Call, route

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


@route("POST", "/graphql", ANY_TOKEN, {"query": str, "variables": dict}, required=["query"])
def graphql(call: Call) -> Json:
    query = _tokens(call.body["query"])
    if query == _tokens(VIEWER):
        return {"data": {"viewer": {"login": call.token.login}}}
    if query == _tokens(ISSUE_EDITS):
        return _issue_edits(call)
    return {"errors": [{"message": "The sandbox does not know this query."}]}


def _tokens(query: str) -> list[str]:
    return re.findall(r"\w+|[^\s,]", query.strip().removeprefix("query"))


def _issue_edits(call: Call) -> Json:
    given = call.body.get("variables", {})
    for key, kind in (("owner", str), ("name", str), ("number", int)):
        if type(given.get(key)) is not kind:
            return {"errors": [{"message": f"Variable ${key} was provided invalid value"}]}
    name, number, token = f"{given['owner']}/{given['name']}", given["number"], call.token
    repo = call.hub.find_repo(name)
    try:
        if repo:
            access.check_reach(token, repo)
    except Refusal:
        repo = None
    if repo is None:
        message = f"Could not resolve to a Repository with the name '{name}'."
        return _error("NOT_FOUND", message, "repository")
    try:
        access.check_permission(call.hub, token, "issues=read")
    except Refusal as refusal:
        return _error("FORBIDDEN", str(refusal), "repository", "issue")
    issue = next((each for each in repo.issues if each.number == number), None)
    if issue is None or not repo.has_issues:  # a pull request is no issue here
        message = f"Could not resolve to an Issue with the number of {number}."
        return _error("NOT_FOUND", message, "repository", "issue")
    return {"data": {"repository": {"issue": _issue(issue)}}}


def _issue(issue: Issue) -> Json:
    """Once a body is edited, its history also holds the original, as the oldest entry."""
    edits = [Edit(issue.author, issue.created_at), *issue.body_edits] if issue.body_edits else []
    nodes = [{"editedAt": stamp(e.edited_at), "editor": _actor(e.editor)} for e in reversed(edits)]
    return {
        "title": issue.title,
        "body": issue.body or "",
        "lastEditedAt": nodes[0]["editedAt"] if nodes else None,
        "editor": nodes[0]["editor"] if nodes else None,
        "userContentEdits": {"nodes": nodes[:100]},
    }


def _actor(login: str | None) -> Json | None:
    if login is None:
        return None
    kind = "Bot" if login.endswith("[bot]") else "User"
    return {"login": login.removesuffix("[bot]"), "__typename": kind}


def _error(kind: str, message: str, *path: str) -> Json:
    data = {"repository": {"issue": None} if "issue" in path else None}
    return {"data": data, "errors": [{"type": kind, "path": list(path), "message": message}]}
