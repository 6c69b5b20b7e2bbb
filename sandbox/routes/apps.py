"""Identities, installations and the minting of tokens."""

from datetime import timedelta

from sandbox.access import SUSPENDED
from sandbox.clock import stamp
from sandbox.messages import Json, Refusal, Response, not_found
from sandbox.payloads import accounts
from sandbox.payloads.repos import repository
from sandbox.repo import Repo
from sandbox.routing import ANY_TOKEN, ANYONE, APP_JWT, REPO, Call, route
from sandbox.tokens import Token, grants, long_value

TOKEN_LIFETIME = timedelta(hours=1)
NOT_GRANTED = "The permissions requested are not granted to this installation."
NOT_INSTALLED = (
    "There is at least one repository that does not exist or is not accessible to the parent"
    " installation."
)


@route("GET", "/app", APP_JWT)
def get_app(call: Call) -> Json:
    return accounts.app(call.hub)


@route("POST", "/app-manifests/{code}/conversions", ANYONE)
def convert_manifest(call: Call) -> Response:
    """A code works once. The one App that there is takes the manifest's permissions."""
    hub = call.hub
    if call.params["code"] not in hub.manifests:
        raise not_found()
    manifest, owner = hub.manifests.pop(call.params["code"])
    hub.permissions = dict(manifest["default_permissions"])
    keys = {"pem": hub.private_key_pem, "client_secret": "sandbox-secret", "webhook_secret": None}
    return Response(201, {**accounts.app(hub), **keys, "owner": accounts.account(hub, owner)})


@route("GET", "/app/installations", APP_JWT)
def list_installations(call: Call) -> list[Json]:
    owners = list(dict.fromkeys(repo.owner for repo in call.hub.repos if repo.installed))
    return [accounts.installation(call.hub, owner) for owner in call.page(owners)]


@route("GET", "/installation/repositories", ANY_TOKEN)
def list_installed(call: Call) -> Json:
    token = call.token
    if token.kind != "installation":
        raise Refusal(403, "You must authenticate with an installation access token.")
    repos = [
        repo
        for repo in call.hub.repos
        if repo.installed and repo.owner == token.owner
        if not token.repository_ids or repo.id in token.repository_ids
    ]
    listed = [repository(call.hub, repo) for repo in call.page(repos)]
    return {"total_count": len(repos), "repositories": listed}


@route("GET", "/user", ANY_TOKEN)
def get_user(call: Call) -> Json:
    if call.token.kind != "user":
        raise Refusal(403, "Resource not accessible by integration")
    return accounts.profile(call.hub, call.token.login)


@route("GET", "/users/{username}", ANY_TOKEN)
def get_account(call: Call) -> Json:
    """Every login exists."""
    return accounts.profile(call.hub, call.params["username"])


@route("GET", REPO + "/installation", APP_JWT)
def get_installation(call: Call) -> Json:
    if not call.repo.installed:
        raise not_found()
    return accounts.installation(call.hub, call.repo.owner)


@route(
    "POST",
    "/app/installations/{installation_id}/access_tokens",
    APP_JWT,
    {"repositories": list, "repository_ids": list, "permissions": dict},
)
def mint(call: Call) -> Response:
    """A list or set that is absent or empty means all that the installation has."""
    hub = call.hub
    owners = (repo.owner for repo in hub.repos if repo.installed)
    wanted = int(call.params["installation_id"])
    owner = next((owner for owner in owners if hub.installation_id(owner) == wanted), None)
    if owner is None:
        raise not_found()
    if hub.suspended:
        raise Refusal(403, SUSPENDED)
    permissions = call.body.get("permissions") or hub.permissions
    if not all(grants(hub.permissions, name, str(level)) for name, level in permissions.items()):
        raise Refusal(422, NOT_GRANTED)
    repos = _chosen(call, owner)
    token = Token(
        value=long_value(hub.app_id),
        kind="installation",
        login=hub.bot,
        permissions={"metadata": "read", **permissions},
        repositories=[repo.name for repo in repos] or None,
        repository_ids=[repo.id for repo in repos] or None,
        owner=owner,
        expires_at=hub.clock.now() + TOKEN_LIFETIME,
        minted=hub.clock.seconds(),
    )
    reply: Json = {
        "token": hub.issue(token),
        "expires_at": stamp(token.expires_at),
        "permissions": dict(token.permissions),
        "repository_selection": "selected" if repos else "all",
    }
    if repos:
        reply["repositories"] = [repository(hub, repo) for repo in repos]
    return Response(201, reply)


def _chosen(call: Call, owner: str) -> list[Repo]:
    def installed(repo: Repo | None, name: str | None = None) -> Repo:
        """A name that the repository once had does not count here."""
        if repo and repo.installed and repo.owner == owner and name in (None, repo.name.lower()):
            return repo
        raise Refusal(422, NOT_INSTALLED)

    names = [str(name).lower() for name in call.body.get("repositories", [])]
    numbers = [each if type(each) is int else 0 for each in call.body.get("repository_ids", [])]
    return [
        *(installed(call.hub.find_repo(f"{owner}/{name}"), name) for name in names),
        *(installed(call.hub.repo_with_id(number)) for number in numbers),
    ]
