"""Who is calling, and what they may do."""

import base64
import time

import jwt

from sandbox import keys
from sandbox.hub import Hub
from sandbox.messages import Refusal, Request, not_found
from sandbox.repo import Repo
from sandbox.tokens import Token, grants

JWT_LIFETIME = 600
BAD_IAT = (
    "'Issued at' claim ('iat') must be an Integer representing the time that the assertion"
    " was issued"
)
PAST_EXP = (
    "'Expiration time' claim ('exp') must be a numeric value representing the future time at"
    " which the assertion expires"
)
FAR_EXP = "'Expiration time' claim ('exp') is too far in the future"
SUSPENDED = "This installation has been suspended"
NOT_ACCESSIBLE = "Resource not accessible by integration"
NOT_GRANTED_TO_GIT = "Write access to repository not granted."
ARCHIVED = "Repository was archived so is read-only."


def credential(request: Request) -> str:
    """The token or JWT that a request presents: as a password for git, else as a bearer."""
    scheme, _, value = request.headers.get("Authorization", "").partition(" ")
    if request.kind != "git":
        return value if scheme.lower() in ("bearer", "token") else ""
    try:
        pair = base64.b64decode(value).decode() if scheme.lower() == "basic" else ""
    except ValueError:
        return ""
    return pair.partition(":")[2]


def check_jwt(hub: Hub, request: Request) -> None:
    try:
        claims = jwt.decode(
            credential(request),
            keys.app_key().public_key(),
            algorithms=["RS256"],
            options={"verify_exp": False, "verify_iat": False},
        )
    except jwt.InvalidTokenError:
        raise Refusal(401, "A JSON web token could not be decoded") from None
    if str(claims.get("iss")) not in (str(hub.app_id), hub.client_id):
        raise Refusal(404, "Integration not found")
    now = (hub.clock.seconds() if hub.jwts_follow_clock else time.time()) + hub.jwt_skew
    issued, expires = claims.get("iat"), claims.get("exp")
    if not isinstance(issued, int) or issued > now:
        raise Refusal(401, BAD_IAT)
    if not isinstance(expires, int) or expires <= now:
        raise Refusal(401, PAST_EXP)
    if expires > now + JWT_LIFETIME:
        raise Refusal(401, FAR_EXP)


def check_token(hub: Hub, request: Request) -> Token:
    if "Authorization" not in request.headers:
        raise Refusal(401, "Requires authentication")
    token = request.token
    if token is None or (token.expires_at and token.expires_at <= hub.clock.now()):
        raise Refusal(401, "Bad credentials")
    if token.kind == "installation" and hub.suspended:
        raise Refusal(403, SUSPENDED)
    return token


def young_token_refusal(hub: Hub, request: Request) -> Refusal | None:
    """A new token takes a moment to reach all of GitHub's servers. Until then they refuse it in
    one of three ways, which the sandbox takes in turn."""
    token = request.token
    if not token or token.kind != "installation":
        return None
    if hub.clock.seconds() - token.minted >= hub.token_lag:
        return None
    status = next(hub.young_token_statuses)
    denied = NOT_GRANTED_TO_GIT if request.kind == "git" else NOT_ACCESSIBLE
    return Refusal(status, {401: "Bad credentials", 404: "Not Found", 403: denied}[status])


def check_reach(token: Token, repo: Repo) -> None:
    if not reaches(token, repo):
        raise not_found()


def reaches(token: Token, repo: Repo) -> bool:
    """Stricter than GitHub in one way: a public repository is out of reach like a private one."""
    if token.kind == "user":
        return repo.has_role(token.login, "read")
    if token.kind == "installation" and not (repo.installed and token.owner == repo.owner):
        return False
    return token.repository_ids is None or repo.id in token.repository_ids


def holds(hub: Hub, token: Token, permission: str) -> bool:
    """Whether the token has a permission written as `issues=write`."""
    name, level = permission.split("=")
    if token.kind == "installation" and not grants(hub.permissions, name, level):
        return False
    return grants(token.permissions, name, level)


def check_permission(hub: Hub, token: Token, accepted: str) -> None:
    """`accepted` is written as in GitHub's header: `issues=read; pull_requests=read` is either."""
    if not any(holds(hub, token, permission) for permission in accepted.split("; ")):
        holder = "personal access token" if token.kind == "user" else "integration"
        headers = {"X-Accepted-GitHub-Permissions": accepted}
        raise Refusal(403, f"Resource not accessible by {holder}", headers=headers)


def lacks_role(token: Token, repo: Repo, least: str) -> bool:
    """Only people have roles."""
    return token.kind == "user" and not repo.has_role(token.login, least)
