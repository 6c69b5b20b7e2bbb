"""Fetch and push over HTTP: our access checks in front of `git http-backend`."""

import re
from urllib.parse import urlencode

from sandbox import access, pushes
from sandbox.hub import Hub
from sandbox.messages import Refusal, Request, Response, not_found
from sandbox.repo import Repo

PATH = re.compile(r"/([^/]+/[^/]+)\.git(/info/refs|/git-upload-pack|/git-receive-pack)")


def answer(hub: Hub, request: Request) -> Response:
    match = PATH.fullmatch(request.path)
    if match is None:
        raise not_found()
    name, action = match.groups()
    service = request.query.get("service") if action == "/info/refs" else action[1:]
    if service not in ("git-upload-pack", "git-receive-pack"):
        return Response(403, b"Only the smart protocol is served.\n")
    push = service == "git-receive-pack"
    try:
        repo = _admit(hub, request, hub.find_repo(name), push)
    except Refusal as refusal:
        status = refusal.response.status
        message = "Repository not found." if status == 404 else str(refusal)
        challenge = {"WWW-Authenticate": 'Basic realm="GitHub"'} if status == 401 else {}
        return Response(status, f"{message}\n".encode(), challenge)
    if not (push and request.method == "POST"):
        return _backend(repo, request, action)
    if rejection := pushes.rejection(repo, request):
        return rejection.response(request)
    token = access.check_token(hub, request)
    guarded = token.kind != "user" and not access.holds(hub, token, "workflows=write")
    pushes.install_workflow_hook(repo)
    response = _backend(repo, request, action, guarded)
    if rejection := pushes.workflow_rejection(repo):
        return rejection.response(request)
    repo.pushed_at = hub.clock.now()
    repo.sync_pulls(by=token.login)
    return response


def _admit(hub: Hub, request: Request, repo: Repo | None, push: bool) -> Repo:
    if repo and not repo.private and not push and "Authorization" not in request.headers:
        return repo
    token = access.check_token(hub, request)
    if too_young := access.young_token_refusal(hub, request):
        raise too_young
    if repo is None:
        raise not_found()
    access.check_reach(token, repo)
    allowed = access.holds(hub, token, "contents=write" if push else "contents=read")
    if not allowed and repo.private:
        raise Refusal(403, access.NOT_GRANTED_TO_GIT)
    if not allowed or (push and access.lacks_role(token, repo, "write")):
        raise Refusal(403, f"Permission to {repo.full_name}.git denied to {token.login}.")
    if push and repo.archived:
        raise Refusal(403, access.ARCHIVED)
    return repo


def _backend(repo: Repo, request: Request, action: str, guarded: bool = False) -> Response:
    env = {
        "GUARD_WORKFLOWS": "1" if guarded else "",
        "GIT_PROJECT_ROOT": str(repo.store.path.parent),
        "GIT_HTTP_EXPORT_ALL": "1",
        "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
        "PATH_INFO": f"/{repo.store.path.name}{action}",
        "REQUEST_METHOD": request.method,
        "QUERY_STRING": urlencode(request.query),
        "CONTENT_TYPE": request.headers.get("Content-Type", ""),
        "CONTENT_LENGTH": str(len(request.raw)),
    }
    # A refusal, such as "not our ref", is in the output, with a failing exit status beside it.
    output = repo.store.run("http-backend", stdin=request.raw, env=env, check=False)
    head, _, body = output.partition(b"\r\n\r\n")
    headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
    return Response(int(headers.pop("Status", "200")[:3]), body, headers)
