"""The one place where a reply from GitHub becomes a failure with its fix."""

import math
import re
import time
from email.utils import parsedate_to_datetime

import requests

from lib.errors import CredentialRejected, Failure, NeedsPerson, TryAgain

_UNEXPLAINED_WAIT = 61  # GitHub asks for a minute or more when it names no time


class Unreachable(TryAgain):
    pass


class RateLimited(TryAgain):
    def __init__(self, seconds: int) -> None:
        super().__init__(
            f"GitHub's rate limit is reached for another {seconds} s. The work waits for a later "
            "run; if this is frequent, run less often."
        )
        self.seconds = seconds


OUTAGES = (RateLimited, Unreachable)
"""These end a turn: further requests would only make them worse."""


class Missing(NeedsPerson):
    """404 or 410."""


class Moved(NeedsPerson):
    pass


class Forbidden(NeedsPerson):
    pass


class MissingPermission(Forbidden):
    pass


class Locked(NeedsPerson):
    pass


class Invalid(TryAgain):
    """422: GitHub understood the request and refused its content."""


def unreachable(url: str, error: requests.RequestException) -> Failure:
    host = "/".join(url.split("/")[:3])
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return NeedsPerson(
            f"The TLS certificate of {host} is not trusted. Set SSL_CERT_FILE (or "
            "REQUESTS_CA_BUNDLE, which wins) to a file that holds your CA."
        )
    return Unreachable(
        f"GitHub is unreachable at {host} ({type(error).__name__}). Check GITHUB_API_URL, the "
        "network and HTTPS_PROXY; the next run tries again."
    )


def not_github(url: str) -> Failure:
    return TryAgain(
        f"The reply from {url.partition('?')[0]} is not JSON. Check GITHUB_API_URL: on GitHub "
        "Enterprise Server it ends in /api/v3."
    )


def classify(reply: requests.Response, method: str, path: str, as_app: bool) -> Failure:
    """`as_app` says that the request was signed with the App's key."""
    status, said = reply.status_code, _said(reply)
    request = f"{method} {path}"
    repo = re.fullmatch(r"/repos/([^/]+/[^/]+)(/.*)?", path)
    if reply.history and status not in (404, 410):
        return TryAgain(f"GitHub's storage answered {status} to {request}. A later run retries.")
    if status in (403, 429) and (seconds := _rate_limit(reply, said)) is not None:
        return RateLimited(seconds)
    if status == 401 or (as_app and "Integration not found" in said):
        return _unauthorised(reply, said, as_app)
    if 300 <= status < 400:
        return Moved(
            f"{repo[1] if repo else path} was renamed or moved. Set REPO to its new name, and "
            "check GITHUB_API_URL if it has none."
        )
    if status == 404 and repo and repo[2] == "/installation":
        return Missing(
            f"The App is not installed on {repo[1]}, or that repository was not found. Install it "
            "there (the App's settings, Install App), or correct REPO (and GITHUB_API_URL, if set)."
        )
    if status == 404 and repo and not repo[2]:
        return Missing(
            f"The repository {repo[1]} was not found. Correct REPO, or give the token access to it."
        )
    if status in (404, 410):
        return Missing(f"GitHub answered {status} to {request}: {said}")
    if status in (403, 422) and re.search(r"is locked|lock prevents", said):
        return Locked("the conversation is locked. Unlock it to get a comment there.")
    if status == 403 and "not accessible by" in said:
        wanted = reply.headers.get("X-Accepted-GitHub-Permissions", "that it needs")
        return missing_permission(wanted, request)
    if status == 403:
        return Forbidden(f"GitHub refused {request}: {said}")
    if status == 422:
        return Invalid(f"GitHub refused the content of {request} (422): {said}")
    return TryAgain(f"GitHub answered {status} to {request}: {said} The next run tries again.")


def missing_permission(permission: str, purpose: str) -> MissingPermission:
    return MissingPermission(
        f"The permission {permission} is missing for {purpose}. Grant it to the token, or to the "
        "App and then accept the change on its installation."
    )


def _unauthorised(reply: requests.Response, said: str, as_app: bool) -> Failure:
    if not as_app:
        return CredentialRejected(
            f"GitHub rejected the token ({said}). Renew GH_TOKEN or GITHUB_TOKEN, or check that "
            "the App is still installed."
        )
    if "'iat'" in said or "'exp'" in said:
        date = reply.headers.get("Date")
        skew = time.time() - parsedate_to_datetime(date).timestamp() if date else None
        by = "" if skew is None else f" by {abs(skew):.0f} s"
        return NeedsPerson(f"This machine's clock differs from GitHub's{by}. Set it by NTP.")
    return CredentialRejected(
        f"GitHub rejected the App's key ({said}). Check that GH_APP_ID and GH_APP_PRIVATE_KEY_B64 "
        "belong to one App, or generate a new key in its settings."
    )


def _rate_limit(reply: requests.Response, said: str) -> int | None:
    after, reset = (reply.headers.get(name, "") for name in ("Retry-After", "X-RateLimit-Reset"))
    if after.isdecimal():
        return int(after)
    if reply.headers.get("X-RateLimit-Remaining") == "0" and reset.isdecimal():
        return max(1, math.ceil(int(reset) - time.time()))
    if reply.status_code == 429 or "rate limit" in said.lower():
        return _UNEXPLAINED_WAIT
    return None


def _said(reply: requests.Response) -> str:
    try:
        body = reply.json()
        return f"{body['message']} {body.get('errors') or ''}".strip()
    except (ValueError, KeyError, TypeError):
        return reply.reason or "no reason given"
