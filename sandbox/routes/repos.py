"""A repository, its collaborators and its files."""

import base64
from urllib.parse import quote

from sandbox.access import lacks_role
from sandbox.git import GitError
from sandbox.messages import Json, Refusal, Response, not_found
from sandbox.payloads.accounts import account
from sandbox.payloads.repos import abilities, api_url, repository, web_url
from sandbox.routing import REPO, Call, route

MAX_INLINE_CONTENT = 1024 * 1024
MAX_TREE = 100_000


@route("GET", REPO, "metadata=read")
def get_repo(call: Call) -> Json:
    payload = repository(call.hub, call.repo)
    if call.token.kind == "user":
        payload["permissions"] = abilities(call.repo, call.token.login)
    return payload


@route("GET", REPO + "/collaborators", "metadata=read")
def list_collaborators(call: Call) -> list[Json]:
    repo = call.repo
    if lacks_role(call.token, repo, "write"):
        raise Refusal(403, "Must have push access to view repository collaborators.")
    wanted = call.choice("permission", "pull", "triage", "push", "maintain", "admin")
    visible = (login for login in repo.collaborators if login not in repo.private_members)
    return [
        {
            **account(call.hub, login),
            "permissions": abilities(repo, login),
            "role_name": repo.role(login),
        }
        for login in call.page([login for login in visible if abilities(repo, login)[wanted]])
    ]


@route("GET", REPO + "/collaborators/{username}/permission", "metadata=read")
def get_permission(call: Call) -> Json:
    if lacks_role(call.token, call.repo, "write"):
        raise Refusal(403, "Must have push access to view collaborator permission.")
    login = call.params["username"]
    if call.hub.is_bot(login) and not login.endswith("[bot]"):
        raise Refusal(404, f"{login} is not a user")
    role = "none" if login.endswith("[bot]") else call.repo.role(login)
    role_name = "" if role == "none" else role
    return {
        "permission": {"maintain": "write", "triage": "read"}.get(role, role),
        "role_name": role_name,
        "user": {**account(call.hub, login), "role_name": role_name},
    }


@route("GET", REPO + "/contents/{path}", "contents=read")
def get_file(call: Call) -> Json | Response:
    """Files only: a folder or a submodule is not found, and a link is a file naming its target."""
    repo, path = call.repo, call.params["path"]
    ref = call.query.get("ref", repo.default_branch)
    commit = repo.store.resolve(ref)
    if commit is None:
        raise Refusal(404, f"No commit found for the ref {ref}")
    try:
        content = repo.store.run("cat-file", "blob", f"{commit}:{path}")
    except GitError:
        raise not_found() from None
    if ".raw" in call.request.headers.get("Accept", ""):
        return Response(200, content, {"Content-Type": "application/vnd.github.raw"})
    sha = repo.git("rev-parse", f"{commit}:{path}")
    inline = len(content) <= MAX_INLINE_CONTENT
    links = {
        "self": f"{api_url(call.hub, repo)}/contents/{quote(path)}?ref={quote(ref)}",
        "git": f"{api_url(call.hub, repo)}/git/blobs/{sha}",
        "html": f"{web_url(repo)}/blob/{quote(ref)}/{quote(path)}",
    }
    return {
        "type": "file",
        "name": path.rpartition("/")[2],
        "path": path,
        "sha": sha,
        "size": len(content),
        "encoding": "base64" if inline else "none",
        "content": base64.encodebytes(content).decode() if inline else "",
        "url": links["self"],
        "git_url": links["git"],
        "html_url": links["html"],
        "download_url": None,
        "_links": links,
    }


@route("GET", REPO + "/git/trees/{tree_sha}", "contents=read")
def get_tree(call: Call) -> Json:
    store = call.repo.store
    commit = store.resolve(call.params["tree_sha"])
    if commit is None:
        raise not_found() if store.text("branch") else Refusal(409, "Git Repository is empty.")
    depth = ["-r", "-t"] if "recursive" in call.query else []
    rows = store.run("ls-tree", "-z", *depth, commit).decode(errors="replace").split("\0")[:-1]
    entries = [
        {"path": path, **dict(zip(("mode", "type", "sha"), head.split(), strict=True))}
        for head, path in (row.split("\t", 1) for row in rows)
    ]
    return {"sha": commit, "tree": entries[:MAX_TREE], "truncated": len(entries) > MAX_TREE}
