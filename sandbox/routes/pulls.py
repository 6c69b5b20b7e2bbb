"""Pull requests."""

from sandbox.messages import Json, Refusal, Response, invalid
from sandbox.payloads import pulls as payloads
from sandbox.records import Pull
from sandbox.routing import REPO, Call, route


@route("GET", REPO + "/pulls", "pull_requests=read")
def list_pulls(call: Call) -> list[Json]:
    state = call.choice("state", "open", "closed", "all")
    found = [
        pull
        for pull in call.repo.pulls
        if state in ("all", pull.state)
        and call.query.get("base") in (None, pull.base)
        and call.query.get("head")
        in (None, f"{pull.author if pull.fork else call.repo.owner}:{pull.branch}")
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
        for pull in call.repo.pulls
        if (pull.merge_sha or (pull.state == "open" and not landed))
        and (
            sha == pull.merge_sha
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
    {"title": str, "body": str, "head": str, "base": str},
    required=["head", "base"],
)
def create_pull(call: Call) -> Response:
    repo, head, base = call.repo, call.body["head"], call.body["base"]
    for side in ("head", "base"):
        if repo.store.resolve(f"refs/heads/{call.body[side]}") is None:
            raise invalid("PullRequest", side)
    if repo.tip(head) == repo.tip(base):
        raise invalid("PullRequest", "head", "custom", f"No commits between {base} and {head}")
    if not call.body.get("title"):
        raise invalid("PullRequest", "title", "missing_field")
    pull = repo.add_pull(head, call.body["title"], call.body.get("body"), call.token.login, base)
    return Response(201, payloads.detail(call.hub, repo, pull))
