"""Sign in to GitHub, and mint tokens that have only the permissions that we ask for."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from lib.base.clock import parse_time
from lib.base.errors import NeedsPerson, StopsEverything
from lib.config.settings import GitHubSettings
from lib.github.client import Client
from lib.github.connection import Connection
from lib.github.endpoints import VIEWER
from lib.github.errors import Forbidden, Missing, MissingPermission
from lib.github.key import AppKey
from lib.github.rate_limit import RateLimit
from lib.github.records import Json, Repository, author

Permissions = Mapping[str, str]

READ_ONLY = dict.fromkeys(
    ("metadata", "actions", "checks", "contents", "issues", "pull_requests", "statuses"), "read"
)
_TO_LIST = {"metadata": "read"}
"""The only permission that we give a token for more than one repository. It lists them."""
_LEVELS = ("", "read", "write", "admin")
_RENEW_EARLY_SECONDS = 300
_YOUNG_SECONDS = 45
"""GitHub's support advises retrying for this long when a new token is refused."""
_YOUNG_SECONDS_ONCE_IT_WORKED = 10
_ACTIONS_LOGIN = "github-actions[bot]"
_BOT_PREFIX = "ghs_"
_PERSON_PREFIXES = ("ghp_", "github_pat_", "gho_", "ghu_")


class Access(Protocol):
    """Who we are on one repository, and what we may do there."""

    @property
    def login(self) -> str: ...

    @property
    def knows_permissions(self) -> bool:
        """False if we cannot see our permissions. `allows` then denies only the impossible."""

    def allows(self, permission: str, level: str) -> bool: ...

    def client(self, permissions: Permissions) -> Client:
        """Return a client that has those of `permissions` that we were granted."""


class Account(Protocol):
    """The App or the token that we signed in with. It may reach many repositories."""

    def describe(self) -> str:
        """Ask GitHub who we are, in words for the user. This proves that the credential works."""

    def access(self, repo: str) -> Access: ...

    def limit(self, repo: str) -> RateLimit:
        """Return the rate limit that requests about this repository count against."""

    def repositories(self, owner: str) -> list[str]:
        """List the repositories that `owner/*` stands for, except archived ones."""

    def listed(self, repo: str) -> Repository | None:
        """What that list said of a repository, if it was in one."""


def sign_in(settings: GitHubSettings, connection: Connection) -> Account:
    """Return the account that the settings describe. This checks their form, and sends nothing."""
    if settings.app_id and settings.app_key:
        key = AppKey(settings.app_id, settings.app_key, connection.log.secrets)
        return App(Client(connection, key, RateLimit(connection)))
    if settings.app_id or settings.app_key:
        unset = "GH_APP_PRIVATE_KEY_B64" if settings.app_id else "GH_APP_ID"
        raise NeedsPerson(f"{unset} is not set. An App needs both its id and its key.")
    if settings.token:
        return TokenAccount(Client(connection, GivenToken(settings.token), RateLimit(connection)))
    raise NeedsPerson(
        "No GitHub credential is set. Set GH_APP_ID and GH_APP_PRIVATE_KEY_B64, or for a first "
        "try GH_TOKEN=$(gh auth token)."
    )


class App:
    """The Account of a GitHub App. `signed` is a client that signs with the App's private key."""

    def __init__(self, signed: Client) -> None:
        self.signed = signed
        self._listed: dict[str, Json] = {}  # the installation of each repository that was listed
        self._infos: dict[str, Repository] = {}
        self._limits: dict[str, RateLimit] = {}

    def describe(self) -> str:
        app = self.signed.get("/app")
        return f"the App {app['slug']}, installed from {app['html_url']}/installations/new"

    def limit(self, repo: str) -> RateLimit:
        owner = repo.partition("/")[0].lower()  # an App has one installation for each owner
        return self._limits.setdefault(owner, RateLimit(self.signed.connection, owner))

    def access(self, repo: str) -> Access:
        self.limit(repo).wait()
        found = self._listed.get(repo.lower()) or self.signed.get(f"/repos/{repo}/installation")
        return self._installation(repo, found)

    def repositories(self, owner: str) -> list[str]:
        installations = self.signed.all("/app/installations")
        found = next(
            (i for i in installations if author(i, "account").lower() == owner.lower()), None
        )
        if not found:
            raise NeedsPerson(f"The App is not installed on {owner}. Install it, or correct REPO.")
        client = self._installation(f"{owner}/*", found).client(_TO_LIST)
        pages = client.pages("/installation/repositories", "repositories")
        # We keep little of each page, since a thousand whole records would double our memory.
        listed = {item["full_name"]: Repository.read(item) for page, _ in pages for item in page}
        names = sorted(name for name, info in listed.items() if not info.archived)
        self._infos |= {name.lower(): listed[name] for name in names}
        self._listed |= dict.fromkeys(map(str.lower, names), found)
        return names

    def listed(self, repo: str) -> Repository | None:
        return self._infos.get(repo.lower())

    def _installation(self, repo: str, found: Json) -> "Installation":
        if found.get("suspended_at"):
            raise NeedsPerson(f"The App is suspended on {repo}. Unsuspend its installation.")
        login = f"{found['app_slug']}[bot]"
        limit = self.limit(repo)
        return Installation(self.signed, repo, found["id"], login, found["permissions"], limit)


@dataclass(frozen=True)
class Installation:
    """The Access that an App has to one repository, through its installation there."""

    signed: Client
    repo: str
    id: int
    login: str
    granted: Permissions
    limit: RateLimit
    knows_permissions = True

    def allows(self, permission: str, level: str) -> bool:
        return _LEVELS.index(self.granted.get(permission, "")) >= _LEVELS.index(level)

    def client(self, permissions: Permissions) -> Client:
        held = {name: level for name, level in permissions.items() if self.allows(name, level)}
        return Client(self.signed.connection, MintedToken(self, held), self.limit)


class MintedToken:
    """An installation token. We mint it when it is first used, and again before it expires."""

    is_app_key, is_minted = False, True

    def __init__(self, installation: Installation, permissions: Permissions) -> None:
        self._installation = installation
        self._permissions = permissions
        self._value = ""
        self._minted_at = self._good_until = 0.0
        self.has_worked = False

    @property
    def is_young(self) -> bool:
        age = time.monotonic() - self._minted_at
        return age < (_YOUNG_SECONDS_ONCE_IT_WORKED if self.has_worked else _YOUNG_SECONDS)

    def value(self) -> str:
        if time.time() >= self._good_until:
            self._mint()
        return self._value

    def renew(self) -> bool:
        """Replace the token only if it has worked before.

        A token that never worked cannot have expired, so a new one would do no better.
        """
        if self.has_worked:
            self._good_until = 0.0
        return self.has_worked

    def _mint(self) -> None:
        installation = self._installation
        name = installation.repo.partition("/")[2]
        if not name or not self._permissions:
            raise NeedsPerson(
                "Refusing to ask for a token with no repository or no permission, which GitHub "
                "reads as all. Grant the App the permissions that its agents need."
            )
        listing = name == "*" and self._permissions == _TO_LIST
        installation.limit.wait()
        installation.signed.connection.mint_pace.wait()
        minted = installation.signed.post(
            f"/app/installations/{installation.id}/access_tokens",
            {**({} if listing else {"repositories": [name]}), "permissions": {**self._permissions}},
        )
        installation.signed.connection.log.secrets.add(minted["token"])
        asked = {"metadata": "read", **self._permissions}
        wider = minted.get("permissions", {}).items() - asked.items()
        many = (
            len(minted.get("repositories", ())) > 1 or minted.get("repository_selection") == "all"
        )
        if wider or (many and not listing):
            raise StopsEverything(
                "GitHub minted a wider token than was asked for, so it was not used. Check what "
                "proxy stands before GITHUB_API_URL."
            )
        self._value, self._minted_at, self.has_worked = minted["token"], time.monotonic(), False
        self._good_until = parse_time(minted["expires_at"]).timestamp() - _RENEW_EARLY_SECONDS


@dataclass
class GivenToken:
    """The token from GH_TOKEN or GITHUB_TOKEN. We cannot renew it."""

    token: str
    is_app_key = is_minted = is_young = has_worked = False

    def value(self) -> str:
        return self.token

    def renew(self) -> bool:
        return False


class TokenAccount:
    """The Account of a token that was given to us.

    We can neither narrow its permissions nor see what they are.
    """

    knows_permissions = False

    def __init__(self, client: Client) -> None:
        self._client = client

    def describe(self) -> str:
        try:
            return f"a token of {self._client.get('/user')['login']}"
        except MissingPermission:
            return "the token of an Action or an installation"

    def access(self, repo: str) -> Access:
        return self

    def limit(self, repo: str) -> RateLimit:
        return self._client.limit

    def repositories(self, owner: str) -> list[str]:
        raise NeedsPerson(
            f"{owner}/* means all that an App is installed on. Set GH_APP_ID and its key, or name "
            "each repository in REPO."
        )

    def listed(self, repo: str) -> Repository | None:
        return None

    @cached_property
    def login(self) -> str:
        try:
            return str(self._client.get("/user")["login"])
        except Forbidden:
            return self._bot_login()

    def allows(self, permission: str, level: str) -> bool:
        """Only an App or an Action can have check runs of its own."""
        return (permission, level) != ("checks", "write") or self._is_a_bot()

    def client(self, permissions: Permissions) -> Client:
        return self._client

    def _is_a_bot(self) -> bool:
        """The start of a token says whose it is, unless the token is of the oldest form."""
        token = self._client.credential.value()
        if token.startswith(_PERSON_PREFIXES):
            return False
        return token.startswith(_BOT_PREFIX) or self.login.endswith("[bot]")

    def _bot_login(self) -> str:
        """Ask GraphQL for our login.

        REST does not tell it to an Action's or installation's token.
        """
        try:
            data = self._client.graphql(VIEWER)
        except (Forbidden, Missing):
            data = None
        return f"{data['viewer']['login'].removesuffix('[bot]')}[bot]" if data else _ACTIONS_LOGIN
