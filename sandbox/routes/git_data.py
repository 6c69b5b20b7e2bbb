"""Blobs, trees, commits and refs that are made through the API."""

import base64
import hashlib
from tempfile import TemporaryDirectory

from sandbox import access, pushes
from sandbox.clock import stamp
from sandbox.git import SHA
from sandbox.messages import Json, Refusal, Response
from sandbox.payloads.accounts import user
from sandbox.payloads.repos import api_url, web_url
from sandbox.routing import REPO, Call, check_shape, route

KINDS = {"100644": "blob", "100755": "blob", "120000": "blob", "160000": "commit"}
WORKFLOWS = ".github/workflows/"
NOT_ACCESSIBLE = "Resource not accessible by integration"


@route(
    "POST", REPO + "/git/blobs", "contents=write", {"content": str, "encoding": str}, ["content"]
)
def create_blob(call: Call) -> Response:
    _check_role(call)
    text = call.body["content"]
    data = base64.b64decode(text) if call.body.get("encoding") == "base64" else text.encode()
    sha = _store(call, "blob", data)
    return Response(201, {"sha": sha, "url": _url(call, f"blobs/{sha}")})


@route("POST", REPO + "/git/trees", "contents=write", {"tree": list, "base_tree": str}, ["tree"])
def create_tree(call: Call) -> Response:
    """A null `sha` deletes a file, which must exist."""
    _check_role(call)
    store, base = call.repo.store, call.body.get("base_tree")
    if not call.body["tree"] or (base and _kind(call, base) != "tree"):
        raise Refusal(422, "Invalid tree info")
    old = store.text("ls-tree", "-r", "-z", "--name-only", base).split("\0") if base else []
    rows = []
    for entry in call.body["tree"]:
        sha = entry.get("sha")
        keys = {"path": str, "mode": str, "type": str, "sha": str if sha else type(None)}
        check_shape(entry, keys, required=list(keys))
        if KINDS.get(entry["mode"]) != entry["type"]:
            raise Refusal(422, "Must supply a valid tree.mode")
        if entry["path"].startswith(WORKFLOWS) and not _may_write_workflows(call):
            raise Refusal(403, NOT_ACCESSIBLE)
        if sha is None and entry["path"] not in old:
            raise Refusal(422, "GitRPC::BadObjectState")
        if sha and entry["type"] == "blob" and _kind(call, sha) != "blob":
            raise Refusal(422, f"tree.sha {sha} is not a valid blob")
        rows.append(f"{entry['mode'] if sha else 0} {sha or '0' * 40}\t{entry['path']}\0")
    with TemporaryDirectory(dir=store.path.parent) as folder:
        env = {"GIT_INDEX_FILE": f"{folder}/index"}
        store.run("read-tree", base or "--empty", env=env)
        store.run("update-index", "-z", "--index-info", stdin="".join(rows).encode(), env=env)
        sha = store.run("write-tree", env=env).decode().strip()
    listed = (row.split("\t", 1) for row in store.text("ls-tree", "-z", sha).split("\0")[:-1])
    entries = [
        {"path": path, **dict(zip(("mode", "type", "sha"), head.split(), strict=True))}
        for head, path in listed
    ]
    url = _url(call, f"trees/{sha}")
    return Response(201, {"sha": sha, "url": url, "tree": entries, "truncated": False})


@route(
    "POST",
    REPO + "/git/commits",
    "contents=write",
    {"message": str, "tree": str, "parents": list, "author": dict, "committer": dict},
    required=["message", "tree"],
)
def create_commit(call: Call) -> Response:
    """GitHub signs only for a bot that names no author and no committer."""
    _check_role(call)
    repo, login, now = call.repo, call.token.login, call.hub.clock.now()
    tree, parents = call.body["tree"], call.body.get("parents", [])
    if _kind(call, tree) != "tree":
        raise Refusal(422, "Tree SHA does not exist")
    if any(_kind(call, parent) != "commit" for parent in parents):
        raise Refusal(422, "Parent SHA does not exist or is not a commit object")
    names_nobody = not call.body.keys() & {"author", "committer"}
    signs = repo.signs_commits and call.hub.is_bot(login) and names_nobody
    address = f"{(user(call.hub, login) or {})['id']}+{login}@users.noreply.github.com"
    author = call.body.get("author", {"name": login, "email": address})
    github = {"name": "GitHub", "email": "noreply@github.com"}
    people = {
        "author": author,
        "committer": github if signs else call.body.get("committer", author),
    }
    head = [f"tree {tree}", *(f"parent {parent}" for parent in parents)]
    time = f"{int(now.timestamp())} +0000"
    head += [f"{role} {who['name']} <{who['email']}> {time}" for role, who in people.items()]
    signature = hashlib.sha256(str(next(repo.ids)).encode()).hexdigest() if signs else None
    head += [f"gpgsig {signature}"] if signs else []
    sha = _store(call, "commit", "\n".join([*head, "", call.body["message"]]).encode())
    if signs:
        repo.verified.add(sha)

    def link(sha: str) -> Json:
        html_url = f"{web_url(repo)}/commit/{sha}"
        return {"sha": sha, "url": _url(call, f"commits/{sha}"), "html_url": html_url}

    verification = {
        "verified": signs,
        "reason": "valid" if signs else "unsigned",
        "signature": signature,
        "payload": None,
        "verified_at": stamp(now) if signs else None,
    }
    made = {
        **link(sha),
        **{role: {**who, "date": stamp(now)} for role, who in people.items()},
        "node_id": f"C_{sha}",
        "message": call.body["message"],
        "tree": {"sha": tree, "url": _url(call, f"trees/{tree}")},
        "parents": [*map(link, parents)],
        "verification": verification,
    }
    return Response(201, made)


@route("POST", REPO + "/git/refs", "contents=write", {"ref": str, "sha": str}, ["ref", "sha"])
def create_ref(call: Call) -> Response:
    if call.repo.store.resolve(call.body["ref"]):
        raise Refusal(422, "Reference already exists")
    return Response(201, _move(call, call.body["ref"]))


@route("PATCH", REPO + "/git/refs/{ref}", "contents=write", {"sha": str, "force": bool}, ["sha"])
def update_ref(call: Call) -> Json:
    store, ref, sha = call.repo.store, f"refs/{call.params['ref']}", call.body["sha"]
    if not (old := store.resolve(ref)):
        raise Refusal(422, "Reference does not exist")
    if _kind(call, sha) == "commit" and not call.body.get("force") and not store.contains(sha, old):
        raise Refusal(422, "Update is not a fast forward")
    return _move(call, ref)


def _move(call: Call, ref: str) -> Json:
    """The rules for a push hold here too."""
    _check_role(call)
    repo, sha = call.repo, call.body["sha"]
    if _kind(call, sha) != "commit":
        raise Refusal(422, "Object does not exist")
    new = (sha, "--not", "--branches")
    is_signed = set(repo.git("rev-list", *new).split()) <= repo.verified
    if rejection := pushes.rejection_of(repo, ref, is_signed):
        raise Refusal(422, rejection.explanation or rejection.reason)
    workflows = repo.git("log", "-c", "--format=", "--name-only", *new, "--", WORKFLOWS)
    if workflows.strip() and not _may_write_workflows(call):
        raise Refusal(403, NOT_ACCESSIBLE)
    repo.git("update-ref", ref, sha)
    repo.pushed_at = call.hub.clock.now()
    repo.sync_pulls(ref, by=call.token.login)
    target = {"type": "commit", "sha": sha, "url": _url(call, f"commits/{sha}")}
    return {"ref": ref, "node_id": f"REF_{sha}", "url": _url(call, ref), "object": target}


def _check_role(call: Call) -> None:
    if access.lacks_role(call.token, call.repo, "write"):
        raise Refusal(404, "Not Found")


def _may_write_workflows(call: Call) -> bool:
    return call.token.kind == "user" or access.holds(call.hub, call.token, "workflows=write")


def _kind(call: Call, sha: str) -> str:
    if not SHA.fullmatch(sha):
        return ""
    return call.repo.store.run("cat-file", "-t", sha, check=False).decode().strip()


def _store(call: Call, kind: str, data: bytes) -> str:
    command = ("hash-object", "-w", "-t", kind, "--stdin")
    return call.repo.store.run(*command, stdin=data).decode().strip()


def _url(call: Call, path: str) -> str:
    return f"{api_url(call.hub, call.repo)}/git/{path}"
