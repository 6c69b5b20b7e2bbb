"""Issues, and the comments on issues and pull requests."""

from collections.abc import Sequence

from sandbox.access import check_permission, holds, lacks_role
from sandbox.messages import Json, Refusal, Response, invalid, not_found
from sandbox.payloads import issues as payloads
from sandbox.records import Comment, Issue, Pull
from sandbox.routes.labels import check_name
from sandbox.routing import MAX_BODY, READ_EITHER, REPO, WRITE_EITHER, Call, route

MAX_TITLE = 256
MAX_COMMENTS = 2500
DISABLED = "Issues has been disabled in this repository."


@route("GET", REPO + "/issues", "issues=read")
def list_issues(call: Call) -> list[Json]:
    """Pull requests are listed too, and are all there is once issues are disabled."""
    state = call.choice("state", "open", "closed", "all")
    labels = {name.strip().lower() for name in call.query.get("labels", "").split(",") if name}
    creator = call.query.get("creator", "").lower()
    found = [
        thread
        for thread in call.since(call.listed(_readable(call)))
        if state in ("all", thread.state)
        and labels <= {name.lower() for name in thread.labels}
        and creator in ("", (thread.author or "").lower())
    ]
    page = call.page(call.sort(found, "desc"))
    return [payloads.issue(call.hub, call.repo, thread) for thread in page]


@route(
    "POST",
    REPO + "/issues",
    "issues=write",
    {"title": str, "body": str, "labels": list},
    required=["title"],
)
def create_issue(call: Call) -> Response:
    if not call.repo.has_issues:
        raise Refusal(410, DISABLED)
    title = check_text(call, "Issue", "title", MAX_TITLE)
    body = check_text(call, "Issue", "body", MAX_BODY, may_be_blank=True)
    labels = [check_name(name) for name in call.body.get("labels", [])]
    if lacks_role(call.token, call.repo, "write"):
        labels = []  # GitHub drops them without a word
    issue = call.repo.add_issue(title, body, call.token.login, labels)
    return Response(201, payloads.issue(call.hub, call.repo, issue))


@route("GET", REPO + "/issues/{issue_number}", "issues=read")
def get_issue(call: Call) -> Json:
    """To read a pull request this way takes both permissions."""
    return payloads.issue(call.hub, call.repo, find_thread(call, "read"))


@route("PATCH", REPO + "/issues/{issue_number}", WRITE_EITHER, {"body": str, "state": str})
def edit_issue(call: Call) -> Json:
    """An issue's author may edit and close it, whatever their role."""
    thread, login = find_thread(call, "write"), call.token.login
    if thread.author != login and lacks_role(call.token, call.repo, "write"):
        raise Refusal(403, "Must have write access to edit this issue.")
    if call.body.get("state", "open") not in ("open", "closed"):
        raise invalid("Issue", "state", "invalid")
    if "body" in call.body:
        body = check_text(call, "Issue", "body", MAX_BODY, may_be_blank=True)
        call.repo.edit_issue(thread, login, body)
    if state := call.body.get("state"):
        (call.repo.close if state == "closed" else call.repo.reopen)(thread, login)
    return payloads.issue(call.hub, call.repo, thread)


@route("POST", REPO + "/issues/{issue_number}/assignees", WRITE_EITHER, {"assignees": list})
def add_assignees(call: Call) -> Response:
    """GitHub leaves out, without a word, whoever has no part in the repository or the issue."""
    thread = find_thread(call, "write")
    known = {*call.repo.collaborators, *(comment.author for comment in thread.comments)}
    if not lacks_role(call.token, call.repo, "write"):
        wanted = (login for login in call.body.get("assignees", ()) if login in known)
        thread.assignees = list(dict.fromkeys([*thread.assignees, *wanted]))
    return Response(201, payloads.issue(call.hub, call.repo, thread))


@route("GET", REPO + "/issues/comments", READ_EITHER)
def list_all_comments(call: Call) -> list[Json]:
    check_page_size(call)
    readable = _readable(call)
    parents = {comment.id: thread for thread in readable for comment in thread.comments}
    found = call.since(call.listed([comment for thread in readable for comment in thread.comments]))
    # Without `sort`, GitHub ignores `direction`.
    found = call.sort(found, "asc") if "sort" in call.query else sorted(found, key=lambda c: c.id)
    return [payloads.comment(call.hub, call.repo, parents[c.id], c) for c in call.page(found)]


@route("GET", REPO + "/issues/{issue_number}/comments", READ_EITHER)
def list_comments(call: Call) -> list[Json]:
    thread = find_thread(call, "read")
    page = call.page(call.since(call.listed(thread.comments)))
    return [payloads.comment(call.hub, call.repo, thread, comment) for comment in page]


@route("POST", REPO + "/issues/{issue_number}/comments", WRITE_EITHER, {"body": str}, ["body"])
def create_comment(call: Call) -> Response:
    thread = find_thread(call, "write")
    if locked_out(call, thread):
        raise Refusal(403, "Unable to create comment because issue is locked.")
    if len(thread.comments) >= MAX_COMMENTS:
        raise Refusal(
            403, f"Commenting is disabled on issues with more than {MAX_COMMENTS} comments"
        )
    body = check_text(call, "IssueComment", "body", MAX_BODY)
    comment = call.repo.add_comment(thread.number, body, call.token.login)
    return Response(201, payloads.comment(call.hub, call.repo, thread, comment))


@route("GET", REPO + "/issues/comments/{comment_id}", READ_EITHER)
def get_comment(call: Call) -> Json:
    thread, comment = find_comment(call)
    check_permission(call.hub, call.token, needs(thread, "read"))
    return payloads.comment(call.hub, call.repo, thread, comment)


@route("PATCH", REPO + "/issues/comments/{comment_id}", WRITE_EITHER, {"body": str}, ["body"])
def edit_comment(call: Call) -> Json:
    """As on GitHub, whoever can write to the repository can edit anyone's comment."""
    thread, comment = find_comment(call)
    check_permission(call.hub, call.token, needs(thread, "write"))
    if comment.author != call.token.login and lacks_role(call.token, call.repo, "write"):
        raise Refusal(403, "Must have write access to edit this comment.")
    if locked_out(call, thread):
        raise Refusal(403, "Unable to update comment because issue is locked.")
    call.repo.edit_comment(comment, check_text(call, "IssueComment", "body", MAX_BODY))
    return payloads.comment(call.hub, call.repo, thread, comment)


@route("GET", REPO + "/issues/{issue_number}/events", READ_EITHER)
def list_events(call: Call) -> list[Json]:
    page = call.page(call.listed(find_thread(call, "read").events), can_shift=False)
    return [payloads.event(call.hub, call.repo, event) for event in page]


@route("POST", REPO + "/issues/{issue_number}/labels", WRITE_EITHER, {"labels": list}, ["labels"])
def add_labels(call: Call) -> list[Json]:
    """A label that the repository lacks is made. A lock does not stop this."""
    thread = _to_label(call)
    given = call.body["labels"]
    names = [check_name(each.get("name") if isinstance(each, dict) else each) for each in given]
    if not names:
        raise invalid("Label", "labels", "missing_field")
    for name in names:
        call.repo.label(thread, name, call.token.login)
    return _labels(call, thread)


@route("DELETE", REPO + "/issues/{issue_number}/labels/{name}", WRITE_EITHER)
def remove_label(call: Call) -> list[Json]:
    thread = _to_label(call)
    if not call.repo.has_label(thread, call.params["name"]):
        raise Refusal(404, "Label does not exist")
    call.repo.unlabel(thread, call.params["name"], call.token.login)
    return _labels(call, thread)


def _to_label(call: Call) -> Issue:
    thread = find_thread(call, "write")
    if lacks_role(call.token, call.repo, "triage"):
        raise Refusal(403, "Must have triage access to change labels.")
    return thread


def _labels(call: Call, thread: Issue) -> list[Json]:
    repo = call.repo
    return [payloads.label(call.hub, repo, repo.add_label(name)) for name in thread.labels]


def find_comment(call: Call) -> tuple[Issue, Comment]:
    known = {c.id: (thread, c) for thread in _threads(call) for c in thread.comments}
    return call.lookup("comment_id", known)


def locked_out(call: Call, thread: Issue) -> bool:
    """A lock stops Apps, and people who cannot write."""
    token = call.token
    return thread.locked and (token.kind != "user" or lacks_role(token, call.repo, "write"))


def _threads(call: Call) -> Sequence[Issue]:
    """Those of the kinds that are turned on."""
    repo = call.repo
    return [
        thread
        for thread in repo.threads
        if (repo.has_pull_requests if isinstance(thread, Pull) else repo.has_issues)
    ]


def _readable(call: Call) -> list[Issue]:
    """A list leaves out, without a word, the kind that the token may not read."""
    return [each for each in _threads(call) if holds(call.hub, call.token, needs(each, "read"))]


def check_page_size(call: Call) -> None:
    """In a large repository, GitHub runs out of time for a large page of all its comments."""
    if call.repo.largest_page is not None and call.page_size > call.repo.largest_page:
        raise Refusal(502, "Server Error")


def _check_not_gone(call: Call) -> None:
    number = int(call.params["issue_number"])
    if number in call.repo.deleted_issues:
        raise Refusal(410, "This issue was deleted")
    if number in call.repo.transferred_issues:
        repo_id, new_number = call.repo.transferred_issues[number]
        below = call.request.path.partition(f"/issues/{number}")[2]
        raise call.moved(f"{call.hub.url}/repositories/{repo_id}/issues/{new_number}{below}")


def find_thread(call: Call, level: str) -> Issue:
    _check_not_gone(call)
    thread = call.lookup("issue_number", {thread.number: thread for thread in call.repo.threads})
    check_permission(call.hub, call.token, needs(thread, level))
    if isinstance(thread, Pull) and not call.repo.has_pull_requests:
        raise not_found()
    if not (call.repo.has_issues or isinstance(thread, Pull)):
        raise Refusal(410, DISABLED)
    return thread


def needs(thread: Issue, level: str) -> str:
    return f"{'pull_requests' if isinstance(thread, Pull) else 'issues'}={level}"


def check_text(call: Call, resource: str, key: str, limit: int, may_be_blank: bool = False) -> str:
    text: str = call.body.get(key, "")
    if not (text.strip() or may_be_blank):
        raise invalid(resource, key, "missing_field", f"{key} cannot be blank")
    if len(text) > limit:
        raise invalid(resource, key, "custom", f"{key} is too long (maximum is {limit} characters)")
    return text
