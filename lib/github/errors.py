"""The one place where a reply from GitHub becomes a failure with its fix."""

import math
import re
import time
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, Any

import requests

from lib.base.errors import CredentialRejected, Failure, NeedsPerson, StopsEverything, TryAgain
from lib.base.text import one_line

if TYPE_CHECKING:
    from lib.github.retries import Credential

UNEXPLAINED_WAIT = 61  # GitHub asks for a minute or more when it names no time
_THROTTLED = re.compile(
    r"rate limit|submitted too quickly|abuse detection|temporarily blocked", re.IGNORECASE
)
_NO_RERUN = re.compile(r"already running|(cannot be|unable to) re(tr|-?run)", re.IGNORECASE)
_LONGEST_PAGE_TEXT = 200


class Unreachable(TryAgain):
    """No reply came from GitHub: the network, a proxy or the address is at fault."""


class RateLimited(TryAgain):
    def __init__(self, seconds: int, said: str) -> None:
        super().__init__(
            f"GitHub's rate limit is reached for another {seconds} s ({said}). The "
            "work waits for a later run; if this is frequent, run less often."
        )
        self.seconds, self.said = seconds, said


OUTAGES = (RateLimited, Unreachable)
"""These errors end an agent's turn, because further requests would only make things worse."""


class ServerTrouble(TryAgain):
    """GitHub or a proxy failed, through no fault of the request."""


class TimedOut(ServerTrouble):
    """GitHub answered 502 or 504. It also does so when a request is too much work for it."""


class Missing(NeedsPerson):
    """GitHub answered 404 or 410."""


class RepositoryMissing(Missing):
    """The repository does not exist, or our credential has no access to it."""


class Deleted(Missing):
    """GitHub answered 410: the thing existed, and will not come back."""


class Moved(NeedsPerson):
    """GitHub answered with a redirect: the repository was renamed, or the issue was transferred."""


class Forbidden(NeedsPerson):
    """GitHub answered 403, and not because of a rate limit."""


class MissingPermission(Forbidden):
    """The App or the token lacks a permission that the request needs."""


class Locked(NeedsPerson):
    """The conversation is locked, so GitHub refuses our comment."""


class NotRerunnable(NeedsPerson):
    """GitHub answered 403 because of the run itself: it is still going, too old or has no jobs."""


class Invalid(TryAgain):
    """GitHub answered 422: it understood the request and refused its content."""


class UnknownField(TryAgain):
    """An older Enterprise Server does not know a field of a GraphQL query."""


def network_failure(url: str, error: requests.RequestException) -> Failure:
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        # A Wi-Fi login page causes the same error as a missing CA file, so this may be temporary.
        return StopsEverything(
            f"The TLS certificate of {_host(url)} is not trusted. Set SSL_CERT_FILE (or "
            "REQUESTS_CA_BUNDLE, which wins) to a file that holds your CA.",
            may_pass=True,
        )
    return unreachable(url, type(error).__name__)


def unreachable(url: str, why: str) -> Failure:
    return Unreachable(
        f"GitHub is unreachable at {_host(url)} ({why}). Check GITHUB_API_URL, the network and "
        "HTTPS_PROXY; the next run tries again."
    )


def not_github(reply: requests.Response) -> Failure:
    return ServerTrouble(
        f"The reply from {reply.url.partition('?')[0]} is not JSON ({reply.status_code}: "
        f"{_error_message(reply)}). If that lasts, check the proxy and GITHUB_API_URL: on GitHub "
        "Enterprise Server it ends in /api/v3."
    )


def classify(reply: requests.Response, method: str, path: str, credential: "Credential") -> Failure:
    status, said = reply.status_code, _error_message(reply)
    request = f"{method} {path}"
    repo = re.fullmatch(r"/repos/([^/]+/[^/]+)(/.*)?", path)
    # GitHub's storage service sends errors as XML, which tells us their source when there was no
    # redirect.
    is_from_storage = reply.history or "/xml" in reply.headers.get("Content-Type", "")
    if is_from_storage:
        if status in (404, 410) and "html" not in reply.headers.get("Content-Type", ""):
            return Missing(f"GitHub's storage answered {status} to {request}.", may_pass=True)
        return ServerTrouble(
            f"GitHub's storage answered {status} to {request} ({said}). A later run retries."
        )
    if status in (403, 422, 429) and (seconds := _seconds_to_wait(reply, said)) is not None:
        return RateLimited(seconds, said)
    if status >= 500:
        kind = TimedOut if status in (502, 504) else ServerTrouble
        return kind(
            f"GitHub answered {status} to {request}: {said.rstrip('.')}. The next run tries again."
        )
    if status in (301, 307, 308):
        return Moved(
            f"{repo[1] if repo else path} was renamed or moved. Set REPO to its new name. "
            "If it has not moved, check GITHUB_API_URL."
        )
    if not _error_body(reply):
        return not_github(reply)
    if status == 401 or (credential.is_app_key and "Integration not found" in said):
        return _unauthorised(reply, said, credential)
    if status == 404 and repo and repo[2] == "/installation":
        return RepositoryMissing(
            f"The App is not installed on {repo[1]}, or that repository was not found. Install it "
            "there (the App's settings, Install App), or correct REPO (and GITHUB_API_URL, if set)."
        )
    if status == 404 and repo and not repo[2]:
        return RepositoryMissing(
            f"The repository {repo[1]} was not found. Correct REPO, or give the token access "
            "to it.",
            may_pass=credential.is_minted,
        )
    if status in (404, 410):
        missing = Deleted if status == 410 else Missing
        return missing(f"GitHub answered {status} to {request}: {said}", may_pass=True)
    if status in (403, 422) and re.search(r"is locked|lock prevents", said):
        return Locked("the conversation is locked. Unlock it to get a comment there.")
    if status == 403 and "not accessible by" in said:
        wanted = reply.headers.get("X-Accepted-GitHub-Permissions", "that it needs")
        return missing_permission(wanted, request)
    if status == 403 and _NO_RERUN.search(said):
        advice = "Ask again when it has ended" if "running" in said else "Start a new run"
        return NotRerunnable(f"GitHub refused ({said.rstrip('.')}). {advice}.")
    if status == 403:
        return Forbidden(f"GitHub refused {request}: {said}", may_pass=True)
    if status == 422:
        return Invalid(f"GitHub refused the content of {request} (422): {said}")
    return TryAgain(
        f"GitHub answered {status} to {request}: {said.rstrip('.')}. The next run tries again."
    )


def classify_graphql(reply: requests.Response, body: dict[str, Any]) -> Failure | None:
    """Return the failure that a GraphQL reply reports.

    Return None if the reply has data, or says only that the token may not see the data.
    """
    errors = body.get("errors") or []
    kinds = {str(error.get("type")) for error in errors}
    said = " ".join(str(error.get("message")) for error in errors) or "no data"
    if kinds & {"RATE_LIMITED", "RATE_LIMIT"}:
        return RateLimited(_seconds_to_wait(reply, said) or UNEXPLAINED_WAIT, said)
    if any((error.get("extensions") or {}).get("code") == "undefinedField" for error in errors):
        return UnknownField(f"GitHub's GraphQL API failed ({said}). Upgrade the server.")
    if body.get("data") or kinds == {"FORBIDDEN"}:
        return None
    return ServerTrouble(f"GitHub's GraphQL API failed ({said}). A later run tries again.")


def partial_graphql(errors: list[dict[str, Any]]) -> Failure:
    """For a reply in which some fields are null because they could not be read."""
    kinds = {str(error.get("type")) for error in errors}
    said = " ".join(str(error.get("message")) for error in errors)
    if kinds == {"FORBIDDEN"} and re.search("not accessible by|the correct permissions", said):
        return MissingPermission(f"GitHub refused a GraphQL query: {said}", may_pass=True)
    if kinds == {"UNPROCESSABLE"}:
        return Invalid(f"GitHub refused a GraphQL query: {said}")
    if kinds == {"NOT_FOUND"}:  # which is also what a token gets that was minted a moment ago
        return RepositoryMissing(f"GitHub refused a GraphQL query: {said}", may_pass=True)
    return ServerTrouble(f"GitHub's GraphQL API failed ({said}). A later run tries again.")


def missing_permission(permission: str, purpose: str) -> MissingPermission:
    return MissingPermission(
        f"The permission {permission} is missing for {purpose}. Grant it to the token, or to the "
        "App and then accept the change on its installation."
    )


def _unauthorised(reply: requests.Response, said: str, credential: "Credential") -> Failure:
    if not credential.is_app_key:
        return CredentialRejected(
            f"GitHub rejected the token ({said}). Renew GH_TOKEN or GITHUB_TOKEN, or check that "
            "the App is still installed.",
            # GitHub has just accepted the key that minted this token, so it may work soon.
            may_pass=credential.is_minted,
        )
    if "'iat'" in said or "'exp'" in said:
        date = reply.headers.get("Date")
        skew = time.time() - parsedate_to_datetime(date).timestamp() if date else None
        by = "" if skew is None else f" by {abs(skew):.0f} s"
        # A machine that wakes from sleep sets its clock a moment later.
        return StopsEverything(
            f"This machine's clock differs from GitHub's{by}. Set it by NTP.", may_pass=True
        )
    return CredentialRejected(
        f"GitHub rejected the App's key ({said}). Check that GH_APP_ID and GH_APP_PRIVATE_KEY_B64 "
        "belong to one App, or generate a new key in its settings."
    )


def _seconds_to_wait(reply: requests.Response, said: str) -> int | None:
    """Return how long GitHub wants us to wait, or None if the reply is not about a rate limit."""
    after, reset = (reply.headers.get(name, "") for name in ("Retry-After", "X-RateLimit-Reset"))
    if reply.status_code == 422 and not _THROTTLED.search(said):
        return None
    if after.isdecimal():
        return int(after)
    if reply.headers.get("X-RateLimit-Remaining") == "0" and reset.isdecimal():
        return max(1, math.ceil(int(reset) - time.time()))
    if reply.status_code == 429 or _THROTTLED.search(said):
        return UNEXPLAINED_WAIT
    return None


def _error_body(reply: requests.Response) -> dict[str, Any] | None:
    """Return the JSON of GitHub's error, or None for any other reply, such as a proxy's page."""
    try:
        body = reply.json()
    except ValueError:
        return None
    return body if isinstance(body, dict) and "message" in body else None


def _error_message(reply: requests.Response) -> str:
    if body := _error_body(reply):
        details = body.get("errors") or []
        listed = "; ".join(map(_detail, details if isinstance(details, list) else [details]))
        return f"{body['message']}: {listed}" if listed else str(body["message"])
    title = re.search(r"(?is)<title>([^<]*)", reply.text[:10_000])
    return one_line(title[1] if title else reply.reason or "no reason given", _LONGEST_PAGE_TEXT)


def _detail(error: object) -> str:
    """One item of an error's `errors`, which is a sentence or names a field and its fault."""
    if not isinstance(error, dict):
        return str(error)
    return str(error.get("message") or f"{error.get('field')} is {error.get('code')}")


def _host(url: str) -> str:
    return "/".join(url.split("/")[:3])
