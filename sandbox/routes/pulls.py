"""Pull requests."""

from sandbox.access import holds, lacks_role
from sandbox.messages import Json, Refusal, Response, invalid
from sandbox.payloads import pulls as payloads
from sandbox.records import Pull
from sandbox.routes.graphql_drafts import NO_DRAFTS
from sandbox.routes.issues import MAX_TITLE, check_text
from sandbox.routing import MAX_BODY, REPO, Call, route


@route("GET", REPO + "/pulls", "pull_requests=read")
def list_pulls(call: Call) -> list[Json]:
    """GitHub ignores a `head` that does not name its owner."""
    state = call.choice("state", "open", "closed", "all")
    found = [
        pull
        for pull in call.listed(call.repo.pulls)
        if state in ("all", pull.state)
        and call.query.get("base") in (None, pull.base)
        and (":" not in call.query.get("head", "") or _comes_from(call, pull, call.query["head"]))
    ]
    # Unlike issues, these come oldest first under any order but the default.
    direction = "desc" if call.query.get("sort", "created") == "created" else "asc"
    page = call.page(call.sort(found, direction))
    return [payloads.summary(call.hub, call.repo, pull) for pull in page]


@route("GET", REPO + "/pulls/{pull_number}", "pull_requests=read")
def get_pull(call: Call) -> Json:
    return payloads.detail(call.hub, call.repo, find_pull(call))


@route("GET", REPO + "/commits/{commit_sha}/pulls", "pull_requests=read")
def list_pulls_of_commit(call: Call) -> list[Json]:
    """The pull request that merged the commit, and open ones that would."""
    store, name = call.repo.store, call.params["commit_sha"]
    sha = store.resolve(name)
    if sha is None:
        raise Refusal(422, f"No commit found for SHA: {name}")
    landed = store.contains("HEAD", sha)
    found = [
        pull
        for pull in call.listed(call.repo.pulls)
        if (pull.merge_sha or (pull.state == "open" and not landed))
        and (
            sha in (pull.merge_sha, *pull.rebased)
            or (store.contains(pull.head, sha) and not store.contains(pull.base_sha, sha))
        )
    ]
    return [payloads.summary(call.hub, call.repo, pull) for pull in call.page(found)]


def find_pull(call: Call) -> Pull:
    return call.lookup("pull_number", {pull.number: pull for pull in call.repo.pulls})


@route(
    "POST",
    REPO + "/pulls",
    "pull_requests=write",
    {
        "title": str,
        "body": str,
        "head": str,
        "base": str,
        "draft": bool,
        "maintainer_can_modify": bool,
    },
    required=["head", "base"],
)
def create_pull(call: Call) -> Response:
    repo, base = call.repo, call.body["base"]
    owner, _, head = call.body["head"].rpartition(":")
    if owner.lower() not in ("", repo.owner.lower()):  # forks are not served
        raise invalid("PullRequest", "head")
    for side, branch in (("head", head), ("base", base)):
        if repo.store.resolve(f"refs/heads/{branch}") is None:
            raise invalid("PullRequest", side)
    if repo.private and not holds(call.hub, call.token, "contents=read"):
        raise _refuse("not all refs are readable")
    source = f"{repo.owner}:{head}"
    if any(
        p.state == "open" and p.base == base and _comes_from(call, p, source) for p in repo.pulls
    ):
        raise _refuse(f"A pull request already exists for {source}.")
    if repo.store.contains(repo.tip(base), repo.tip(head)):
        raise _refuse(f"No commits between {base} and {head}")
    title = check_text(call, "PullRequest", "title", MAX_TITLE)
    body = check_text(call, "PullRequest", "body", MAX_BODY, may_be_blank=True)
    if call.token.kind == "actions" and not repo.actions_may_open_pulls:
        raise Refusal(403, "GitHub Actions is not permitted to create or approve pull requests.")
    if call.body.get("draft") and not repo.has_drafts:
        raise _refuse(NO_DRAFTS)
    pull = repo.add_pull(head, title, body, call.token.login, base, call.body.get("draft", False))
    return Response(201, payloads.detail(call.hub, repo, pull))


@route(
    "PATCH",
    REPO + "/pulls/{pull_number}",
    "pull_requests=write",
    {"title": str, "body": str, "state": str},
)
def edit_pull(call: Call) -> Json:
    pull = find_pull(call)
    if pull.author != call.token.login and lacks_role(call.token, call.repo, "write"):
        raise Refusal(403, "Must have write access to edit this pull request.")
    if "title" in call.body:
        check_text(call, "PullRequest", "title", MAX_TITLE)
    check_text(call, "PullRequest", "body", MAX_BODY, may_be_blank=True)
    call.repo.edit_issue(pull, call.token.login, call.body.get("body"), call.body.get("title"))
    if call.body.get("state") == "closed":
        call.repo.close(pull, call.token.login)
    return payloads.detail(call.hub, call.repo, pull)


def _comes_from(call: Call, pull: Pull, head: str) -> bool:
    """`head` is written `owner:branch`."""
    owner, _, branch = head.partition(":")
    actual = (pull.author or "ghost") if pull.fork else call.repo.owner
    return (owner.lower(), branch) == (actual.lower(), pull.branch)


def _refuse(reason: str) -> Refusal:
    error = {"resource": "PullRequest", "code": "custom", "message": reason}
    return Refusal(422, "Validation Failed", [error])
