"""Users, the App and its installations."""

from urllib.parse import quote

from sandbox.clock import stamp
from sandbox.hub import Hub
from sandbox.messages import Json

WEB = "https://github.example"
USER_LINKS = """
    events followers following gists organizations received_events repos starred subscriptions
"""


def identity(kind: str, number: int) -> Json:
    return {"id": number, "node_id": f"{kind}_{number}"}


def account(hub: Hub, login: str, kind: str = "User") -> Json:
    url = f"{hub.url}/users/{quote(login)}"
    return {
        **identity("U", hub.account_id(login)),
        **{f"{name}_url": f"{url}/{name}" for name in USER_LINKS.split()},
        "login": login,
        "type": "Bot" if hub.is_bot(login) else kind,
        "url": url,
        "html_url": f"{WEB}/{quote(login)}",
        "avatar_url": f"{WEB}/{quote(login)}.png",
        "gravatar_id": "",
        "site_admin": False,
    }


def user(hub: Hub, login: str | None) -> Json | None:
    return account(hub, login) if login else None


def profile(hub: Hub, login: str) -> Json:
    return {
        **account(hub, login),
        **dict.fromkeys(("bio", "blog", "company", "email", "hireable", "location", "name")),
        **dict.fromkeys(("followers", "following", "public_gists", "public_repos"), 0),
        **dict.fromkeys(("created_at", "updated_at"), stamp(hub.created_at)),
    }


def app(hub: Hub) -> Json:
    return {
        **identity("A", hub.app_id),
        **dict.fromkeys(("created_at", "updated_at"), stamp(hub.created_at)),
        **dict.fromkeys(("html_url", "external_url"), f"{WEB}/apps/{hub.slug}"),
        "slug": hub.slug,
        "name": hub.slug,
        "client_id": hub.client_id,
        "owner": account(hub, "maintainer"),
        "description": None,
        "permissions": dict(hub.permissions),
        "events": [],
    }


def installation(hub: Hub, owner: str) -> Json:
    number = hub.installation_id(owner)
    return {
        **dict.fromkeys(("created_at", "updated_at"), stamp(hub.created_at)),
        "id": number,
        "app_id": hub.app_id,
        "app_slug": hub.slug,
        "account": account(hub, owner, "Organization"),
        "target_id": hub.account_id(owner),
        "target_type": "Organization",
        "repository_selection": "selected",
        "permissions": dict(hub.permissions),
        "events": [],
        "single_file_name": None,
        "suspended_at": stamp(hub.created_at) if hub.suspended else None,
        "suspended_by": account(hub, "maintainer") if hub.suspended else None,
        "access_tokens_url": f"{hub.url}/app/installations/{number}/access_tokens",
        "repositories_url": f"{hub.url}/installation/repositories",
        "html_url": f"{WEB}/organizations/{owner}/settings/installations/{number}",
    }
