"""GitHub's manifest flow: what the App asks for, and trading a code for its key."""

import re
from urllib.parse import quote

import requests

from cli.check.permissions import NEEDED
from lib.base.errors import NeedsPerson, TryAgain
from lib.base.tls import new_session
from lib.config.settings import Settings
from lib.github import errors
from lib.github.records import Json

_AGAIN = (
    "The App is made, and its key waits for an hour: run `agent setup` with --code and the "
    "address that your browser ended on."
)


def web_url(api_url: str) -> str:
    """Return GitHub's web address.

    Enterprise Server has its API under a path, while github.com and ghe.com have it on a host of
    its own.
    """
    if api_url.endswith("/api/v3"):
        return api_url.removesuffix("/api/v3")
    return re.sub(r"(?i)://api\.", "://", api_url, count=1)


def form_url(api_url: str, org: str) -> str:
    return web_url(api_url) + (f"/organizations/{org}" if org else "") + "/settings/apps/new"


def manifest(api_url: str, name: str, may_push: bool, may_rerun: bool = False) -> Json:
    """Return the App's manifest.

    We leave out `hook_attributes`, because the App has no webhook and GitHub refuses that field
    without a URL.
    """
    optional = {"checks": "write", "statuses": "read"}
    optional |= {"actions": "write"} if may_rerun else {}
    contents = {} if may_push else {"contents": "read"}
    return {
        **({"name": name} if name else {}),
        "url": web_url(api_url),
        "description": "Small scheduled agents that look after a repository.",
        "public": False,
        "default_permissions": {"metadata": "read", **NEEDED, **optional, **contents},
        "default_events": [],
    }


def convert(code: str, settings: Settings) -> Json:
    """Trade the code for the App's id and key.

    This is our only request with no credential. A code works once, so we do not retry.
    """
    url = f"{settings.github.api_url}/app-manifests/{quote(code, safe='')}/conversions"
    try:
        with new_session() as session:
            reply = session.post(
                url,
                headers={"Accept": "application/vnd.github+json", "User-Agent": "tick-agents"},
                auth=lambda request: request,  # or ~/.netrc would add one
                verify=settings.network.ca_bundle or True,
                timeout=(10, 30),
                allow_redirects=False,
            )
    except requests.RequestException as error:
        failure = errors.network_failure(url, error)
        raise type(failure)(f"{failure} {_AGAIN}") from None
    if reply.status_code in (404, 422):
        raise NeedsPerson(
            "GitHub does not know that code: each works once, for an hour. Check GITHUB_API_URL. "
            "If the App exists, generate a private key in its settings (see docs/github.md)."
        )
    try:
        app: Json = reply.json()
        if app["id"] and app["pem"]:
            return app
    except (ValueError, KeyError, TypeError):
        pass
    raise TryAgain(
        f"GitHub answered {reply.status_code} and no key. Check GITHUB_API_URL. {_AGAIN}"
    )
