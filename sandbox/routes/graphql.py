"""The part of GitHub's GraphQL API that the sandbox serves. A refusal is a 200 with `errors`."""

import functools
import re

from graphql import GraphQLError, GraphQLSchema, build_schema, graphql_sync

from sandbox import access
from sandbox.clock import stamp
from sandbox.messages import Json
from sandbox.records import Edit, Issue, Pull
from sandbox.repo import Repo
from sandbox.routes import graphql_checks, graphql_drafts, graphql_threads
from sandbox.routes.graphql_fields import FieldError, connection, require
from sandbox.routing import ANY_TOKEN, Call, route

SCHEMA = """
scalar DateTime
interface Actor { login: String! }
type User implements Actor { login: String! }
type Bot implements Actor { login: String! }
type Query {
  viewer: User!
  repository(owner: String!, name: String!): Repository
}
interface GitObject { oid: String! }
type Blob implements GitObject { oid: String! text: String }
type Tree implements GitObject { oid: String! }
type Repository {
  object(expression: String): GitObject
  pullRequestTemplates: [PullRequestTemplate!]
  issue(number: Int!): Issue
  issueOrPullRequest(number: Int!): IssueOrPullRequest
  pullRequest(number: Int!): PullRequest
  pullRequests(
    headRefName: String, states: [PullRequestState!], first: Int, after: String, orderBy: IssueOrder
  ): PullRequestConnection!
}
type PullRequestTemplate { filename: String body: String }
union IssueOrPullRequest = Issue | PullRequest
interface Comment {
  body: String!
  userContentEdits(first: Int): UserContentEditConnection
}
type Issue implements Comment {
  title: String!
  body: String!
  lastEditedAt: DateTime
  editor: Actor
  userContentEdits(first: Int): UserContentEditConnection
}
type UserContentEditConnection { nodes: [UserContentEdit] }
type UserContentEdit { editedAt: DateTime! editor: Actor diff: String }
enum PullRequestState { OPEN CLOSED MERGED }
input IssueOrder { field: IssueOrderField! direction: OrderDirection! }
enum IssueOrderField { UPDATED_AT }
enum OrderDirection { DESC }
type PullRequestConnection { nodes: [PullRequest] pageInfo: PageInfo! }
type PullRequest implements Comment {
  body: String!
  userContentEdits(first: Int): UserContentEditConnection
  number: Int!
  isCrossRepository: Boolean!
  isInMergeQueue: Boolean!
  autoMergeRequest: AutoMergeRequest
}
type AutoMergeRequest { enabledAt: DateTime }
"""
PULL_TEMPLATE = re.compile(r"(?i)(\.github/|docs/)?pull_request_template(/[^/]+)?\.md")


@route("POST", "/graphql", ANY_TOKEN, {"query": str, "variables": dict}, required=["query"])
def graphql(call: Call) -> Json:
    """Each object is a dict. A field that takes arguments is a function in it."""
    root = {
        "viewer": {"login": call.token.login},
        "repository": lambda _, owner, name: _repository(call, f"{owner}/{name}"),
        "resolveReviewThread": lambda _, **given: graphql_threads.resolve(
            call, given["input"]["threadId"]
        ),
        "convertPullRequestToDraft": lambda _, **given: graphql_drafts.set_draft(
            call, given["input"]["pullRequestId"], True
        ),
        "markPullRequestReadyForReview": lambda _, **given: graphql_drafts.set_draft(
            call, given["input"]["pullRequestId"], False
        ),
    }
    schema, variables = _schema(call.hub.old_schema), call.body.get("variables")
    result = graphql_sync(schema, call.body["query"], root, variable_values=variables)
    errors = [_describe(error) for error in result.errors or ()]
    if not errors:
        return {"data": result.data}
    was_run = any(error.path for error in result.errors or ())
    return {"data": result.data, "errors": errors} if was_run else {"errors": errors}


@functools.cache
def _schema(old: bool) -> GraphQLSchema:
    whole = SCHEMA + graphql_threads.SCHEMA + graphql_checks.SCHEMA + graphql_drafts.SCHEMA
    return build_schema(whole.replace("isInMergeQueue: Boolean!", "") if old else whole)


def _describe(error: GraphQLError) -> Json:
    """An error as GitHub words it. One in the query itself has no `type`."""
    entry: Json = dict(error.formatted)
    if isinstance(error.original_error, FieldError):
        entry["type"] = error.original_error.kind
    elif error.path and error.original_error:
        raise error.original_error  # a bug of ours
    elif unknown := re.match(r"Cannot query field '(\w+)' on type '(\w+)'", error.message):
        field, kind = unknown.groups()
        entry["message"] = f"Field '{field}' doesn't exist on type '{kind}'"
        entry["extensions"] = {"code": "undefinedField", "typeName": kind, "fieldName": field}
    return entry


def _repository(call: Call, name: str) -> Json:
    repo = call.hub.find_repo(name)
    if repo is None or call.hides_repositories or not access.reaches(call.token, repo):
        raise FieldError("NOT_FOUND", f"Could not resolve to a Repository with the name '{name}'.")
    return {
        "object": lambda _, expression: _find_object(call, repo, expression),
        "pullRequestTemplates": lambda _: _pull_templates(call, repo),
        "issue": lambda _, number: _find_issue(call, repo, number),
        "issueOrPullRequest": lambda _, number: _find_either(call, repo, number),
        "pullRequest": lambda _, number: _find_pull(call, repo, number),
        "pullRequests": lambda _, **arguments: _list_pulls(call, repo, arguments),
    }


def _find_object(call: Call, repo: Repo, expression: str) -> Json | None:
    """`REF:path` only. What does not exist is null with no error, and a binary file has no text."""
    require(call, "contents=read")
    ref, _, path = expression.partition(":")
    ref = f"refs/heads/{repo.default_branch}" if ref == "HEAD" else ref
    found = repo.store.run("cat-file", "--batch", stdin=f"{ref}:{path}\n".encode())
    head, _, content = found.partition(b"\n")
    if head.endswith(b" missing"):
        return None
    oid, kind, _ = head.decode().split()
    text = None if b"\0" in content else content[:-1].decode(errors="replace")
    return {"__typename": kind.title(), "oid": oid, "text": text}


def _pull_templates(call: Call, repo: Repo) -> list[Json]:
    """A repository with none of its own has those of its owner's `.github` repository."""
    require(call, "contents=read")
    for source in filter(None, (repo, call.hub.find_repo(f"{repo.owner}/.github"))):
        tip = source.store.resolve(f"refs/heads/{source.default_branch}")
        paths = source.git("ls-tree", "-r", "-z", "--name-only", tip).split("\0") if tip else []
        if found := [*filter(PULL_TEMPLATE.fullmatch, paths)]:
            return [
                {"filename": path.rpartition("/")[2], "body": source.git("show", f"{tip}:{path}")}
                for path in found
            ]
    return []


def _find_issue(call: Call, repo: Repo, number: int) -> Json:
    """A pull request is no issue here."""
    require(call, "issues=read")
    for issue in repo.issues if repo.has_issues else ():
        if issue.number == number:
            return _issue(call, issue)
    raise FieldError("NOT_FOUND", f"Could not resolve to an Issue with the number of {number}.")


def _find_either(call: Call, repo: Repo, number: int) -> Json:
    for pull in (pull for pull in repo.pulls if pull.number == number):
        return {"__typename": "PullRequest", **_find_pull(call, repo, number), **_issue(call, pull)}
    return {"__typename": "Issue", **_find_issue(call, repo, number)}


def _find_pull(call: Call, repo: Repo, number: int) -> Json:
    require(call, "pull_requests=read")
    for pull in repo.pulls if repo.has_pull_requests else ():
        if pull.number == number:
            return _pull(call, repo, pull)
    message = f"Could not resolve to a PullRequest with the number of {number}."
    raise FieldError("NOT_FOUND", message)


def _list_pulls(call: Call, repo: Repo, arguments: Json) -> Json:
    """`headRefName` also matches a fork's branch of that name."""
    require(call, "pull_requests=read")
    states = arguments.get("states")
    pulls = call.listed(repo.pulls if repo.has_pull_requests else [])
    if arguments.get("orderBy"):
        pulls = sorted(pulls, key=lambda pull: (pull.updated_at, pull.number), reverse=True)
    found = [
        _pull(call, repo, pull)
        for pull in pulls
        if arguments.get("headRefName") in (None, pull.branch)
        and (not states or ("MERGED" if pull.merged_at else pull.state.upper()) in states)
    ]
    return connection("pullRequests", found, arguments.get("first"), arguments.get("after"))


def _issue(call: Call, issue: Issue) -> Json:
    """Once a body is edited, its history also holds the original, as the oldest entry. Despite
    its name, `diff` is the whole body after an edit."""
    bodies = [*(edit.body_before for edit in issue.body_edits), issue.body]
    edits = [Edit(issue.author, issue.created_at), *issue.body_edits] if issue.body_edits else []
    nodes = [
        {"editedAt": stamp(edit.edited_at), "editor": _actor(call, edit.editor), "diff": body}
        for edit, body in zip(edits, bodies, strict=False)
    ][::-1]
    return {
        "title": issue.title,
        "body": issue.body or "",
        "lastEditedAt": nodes[0]["editedAt"] if nodes else None,
        "editor": nodes[0]["editor"] if nodes else None,
        "userContentEdits": lambda _, first=None: connection("userContentEdits", nodes, first),
    }


def _pull(call: Call, repo: Repo, pull: Pull) -> Json:
    return {
        "commits": lambda _, last=None: graphql_checks.last_commit(call, repo, pull, last),
        "number": pull.number,
        "isCrossRepository": pull.fork,
        "isInMergeQueue": pull.in_merge_queue,
        "autoMergeRequest": {"enabledAt": stamp(pull.updated_at)} if pull.auto_merge else None,
        "reviewThreads": lambda _, **page: graphql_threads.list_threads(pull, **page),
    }


def _actor(call: Call, login: str | None) -> Json | None:
    if login is None:
        return None
    kind = "Bot" if call.hub.is_bot(login) else "User"
    return {"login": login.removesuffix("[bot]"), "__typename": kind}
