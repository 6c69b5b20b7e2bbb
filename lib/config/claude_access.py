"""How Claude Code reaches Claude: at Anthropic, through a gateway, or through a cloud.

It gets the variables of that one provider, so no credential goes to a service that did not issue
it. docs/providers.md lists them.
"""

import os
import re
from dataclasses import dataclass, field

from lib.base.environment import Environment, home_expanded
from lib.base.errors import NeedsPerson

API_KEY, OAUTH_TOKEN = "ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"
GATEWAY_TOKEN, GATEWAY_URL = "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL"
HEADERS = "ANTHROPIC_CUSTOM_HEADERS"


@dataclass(frozen=True)
class Cloud:
    """A cloud that serves Claude, with the names of the variables that Claude Code needs there."""

    name: str
    switches: tuple[str, ...]
    """Setting any of these variables chooses this cloud."""
    skips: tuple[str, ...]
    """These variables say that a gateway signs in to the cloud for us."""
    addresses: tuple[str, ...]
    secrets: tuple[str, ...]
    files: tuple[str, ...]
    plain: tuple[str, ...]
    login_folder: str
    """Where the cloud's own command keeps a login, under the user's home."""
    needs: tuple[tuple[str, ...], ...] = ()
    """One variable of each group must be set."""

    @property
    def variables(self) -> tuple[str, ...]:
        switches = (*self.switches, *self.skips)
        return (*switches, *self.addresses, *self.secrets, *self.files, *self.plain)


_AWS_SECRETS = (
    *("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
    "AWS_CONTAINER_AUTHORIZATION_TOKEN",
)
_AWS_FILES = (
    *("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_CA_BUNDLE"),
    *("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
)
_AWS_PLAIN = (
    *("AWS_REGION", "AWS_DEFAULT_REGION", "AWS_PROFILE", "AWS_ROLE_ARN", "AWS_ROLE_SESSION_NAME"),
    *("AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"),
    *("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_STS", "AWS_USE_FIPS_ENDPOINT"),
    "AWS_EC2_METADATA_DISABLED",
)
CLOUDS = (
    Cloud(
        "Amazon Bedrock",
        switches=("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_MANTLE"),
        skips=("CLAUDE_CODE_SKIP_BEDROCK_AUTH", "CLAUDE_CODE_SKIP_MANTLE_AUTH"),
        addresses=("ANTHROPIC_BEDROCK_BASE_URL", "ANTHROPIC_BEDROCK_MANTLE_BASE_URL"),
        secrets=("AWS_BEARER_TOKEN_BEDROCK", *_AWS_SECRETS),
        files=_AWS_FILES,
        plain=(*_AWS_PLAIN, "ANTHROPIC_BEDROCK_REGION_PREFIX"),
        login_folder=".aws",
    ),
    Cloud(
        "Claude Platform on AWS",
        switches=("CLAUDE_CODE_USE_ANTHROPIC_AWS",),
        skips=("CLAUDE_CODE_SKIP_ANTHROPIC_AWS_AUTH",),
        addresses=("ANTHROPIC_AWS_BASE_URL",),
        secrets=("ANTHROPIC_AWS_API_KEY", *_AWS_SECRETS),
        files=_AWS_FILES,
        plain=(*_AWS_PLAIN, "ANTHROPIC_AWS_WORKSPACE_ID"),
        login_folder=".aws",
        needs=(("ANTHROPIC_AWS_WORKSPACE_ID",),),
    ),
    Cloud(
        "Google Vertex AI",
        switches=("CLAUDE_CODE_USE_VERTEX",),
        skips=("CLAUDE_CODE_SKIP_VERTEX_AUTH",),
        addresses=("ANTHROPIC_VERTEX_BASE_URL",),
        secrets=(),
        files=("GOOGLE_APPLICATION_CREDENTIALS", "CLOUDSDK_CONFIG"),
        plain=(
            *("ANTHROPIC_VERTEX_PROJECT_ID", "CLOUD_ML_REGION", "VERTEX_REGION_CLAUDE_*"),
            *("GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT", "GOOGLE_CLOUD_QUOTA_PROJECT"),
            *("GCE_METADATA_HOST", "METADATA_SERVER_DETECTION"),
            "CLAUDE_CODE_GOOGLE_CREDENTIAL_HOSTS",
        ),
        login_folder=".config/gcloud",
    ),
    Cloud(
        "Microsoft Foundry",
        switches=("CLAUDE_CODE_USE_FOUNDRY",),
        skips=("CLAUDE_CODE_SKIP_FOUNDRY_AUTH",),
        addresses=("ANTHROPIC_FOUNDRY_BASE_URL",),
        secrets=(
            *("ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_AUTH_TOKEN", "AZURE_CLIENT_SECRET"),
            *("AZURE_CLIENT_CERTIFICATE_PASSWORD", "IDENTITY_HEADER"),
        ),
        files=("AZURE_FEDERATED_TOKEN_FILE", "AZURE_CLIENT_CERTIFICATE_PATH", "AZURE_CONFIG_DIR"),
        plain=(
            *("ANTHROPIC_FOUNDRY_RESOURCE", "AZURE_CLIENT_ID", "AZURE_TENANT_ID"),
            *("AZURE_AUTHORITY_HOST", "AZURE_TOKEN_CREDENTIALS", "IDENTITY_ENDPOINT"),
        ),
        login_folder=".azure",
        needs=(("ANTHROPIC_FOUNDRY_RESOURCE", "ANTHROPIC_FOUNDRY_BASE_URL"),),
    ),
)
_IDENTITIES = ("AWS_PROFILE", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")
_PINS = tuple(f"ANTHROPIC_DEFAULT_{family}_MODEL" for family in ("SONNET", "HAIKU", "OPUS"))
_CLIENT_FILES = ("CLAUDE_CODE_CLIENT_CERT", "CLAUDE_CODE_CLIENT_KEY")
_CLIENT_PASSPHRASE = "CLAUDE_CODE_CLIENT_KEY_PASSPHRASE"
_TUNING = ("CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS", "DISABLE_PROMPT_CACHING")

SECRETS = (
    *(API_KEY, OAUTH_TOKEN, GATEWAY_TOKEN, _CLIENT_PASSPHRASE),
    *(name for cloud in CLOUDS for name in cloud.secrets),
)
ADDRESSES = (GATEWAY_URL, *(name for cloud in CLOUDS for name in cloud.addresses))
VARIABLES = (
    *(*SECRETS, GATEWAY_URL, HEADERS, "ANTHROPIC_MODEL", *_PINS, *_CLIENT_FILES, *_TUNING),
    *(name for cloud in CLOUDS for name in cloud.variables),
)


@dataclass(frozen=True)
class ClaudeAccess:
    """The provider that the operator chose, and the variables that Claude Code gets for it."""

    cloud: Cloud | None
    env: dict[str, str] = field(repr=False)
    """The environment variables that we pass to Claude Code."""
    chosen_model: str = ""

    @classmethod
    def read(cls, env: Environment) -> "ClaudeAccess":
        clouds = [c for c in CLOUDS if any(env.switch(name, False) for name in c.switches)]
        if len(clouds) > 1:
            names = [name for c in clouds for name in c.switches if env.switch(name, False)]
            raise NeedsPerson(f"{' and '.join(names)} name different providers. Keep one.")
        cloud = clouds[0] if clouds else None
        passed = _for_cloud(cloud, env) if cloud else _for_anthropic(env)
        if cloud or passed[GATEWAY_URL]:
            passed |= env.some(*_PINS, _CLIENT_PASSPHRASE) | _files(env, _CLIENT_FILES)
            passed |= _switches(env, _TUNING)
        passed[HEADERS] = "\n".join(f"{name}: {value}" for name, value in _headers(env))
        given = {name: value for name, value in passed.items() if value}
        return cls(cloud, given, env.text("ANTHROPIC_MODEL") if cloud else "")

    def in_place_of(self, default: str) -> str:
        """The operator's own name for one of our default models, as a cloud or gateway may need.

        Without one, Claude Code turns our name into the cloud's, such as eu.anthropic.claude-….
        """
        pinned = self.env.get(f"ANTHROPIC_DEFAULT_{default.split('-')[1].upper()}_MODEL")
        if "haiku" in default:
            return pinned or self.chosen_model or default
        return self.chosen_model or pinned or default

    def fault(self) -> str:
        """Say which setting is missing and how to fix it, or return "" if none is.

        This matters only when we are about to ask Claude.
        """
        if not self.cloud and GATEWAY_TOKEN in self.env and GATEWAY_URL not in self.env:
            return f"{GATEWAY_TOKEN} is a gateway's token. Set {GATEWAY_URL} too, or unset it."
        for group in self.cloud.needs if self.cloud else ():
            if self.cloud and not self.env.keys() & group:
                return f"{self.cloud.name} needs {' or '.join(group)}. Set it."
        return ""

    def cloud_credentials(self) -> list[str]:
        """The names of the variables that say who we are to the cloud, or to its gateway."""
        cloud = self.cloud
        names = (*cloud.secrets, *cloud.files, *cloud.skips, *_IDENTITIES) if cloud else ()
        return [name for name in names if name in self.env and name != "AWS_CA_BUNDLE"]

    def missing_files(self) -> list[str]:
        names = (*(self.cloud.files if self.cloud else ()), *_CLIENT_FILES)
        return [n for n in names if n in self.env and not home_expanded(self.env[n]).exists()]


def names_a_secret(name: str) -> bool:
    return bool(re.search(r"(?i)key|token|auth|secret|password|cookie|sig|^code$", name))


def header_secrets(env: Environment) -> list[str]:
    """Return the values in ANTHROPIC_CUSTOM_HEADERS that may be secrets.

    A short value under a harmless name, like `X-Team: payments`, is an ordinary word and is left
    out.
    """
    lines = (line.partition(":") for line in _header_lines(env))
    values = [v.strip() for name, _, v in lines if names_a_secret(name) or len(v.strip()) >= 20]
    return [re.sub(r"(?i)^(bearer|basic) +", "", value) for value in values]


def _for_anthropic(env: Environment) -> dict[str, str]:
    """Return the variables for Anthropic or a gateway.

    With a gateway's token we leave out Anthropic's key, because Claude Code would send both to the
    gateway.
    """
    credentials = {name: env.token(name) for name in (API_KEY, OAUTH_TOKEN)}
    if token := env.token(GATEWAY_TOKEN):
        credentials = {GATEWAY_TOKEN: token}
    return {**credentials, GATEWAY_URL: env.url(GATEWAY_URL)}


def _for_cloud(cloud: Cloud, env: Environment) -> dict[str, str]:
    passed = _switches(env, (*cloud.switches, *cloud.skips))
    passed |= env.matching(*cloud.plain, *cloud.secrets) | _files(env, cloud.files)
    passed |= {name: env.url(name) for name in cloud.addresses}
    if passed.keys() & cloud.skips:
        passed[GATEWAY_TOKEN] = env.token(GATEWAY_TOKEN)
    return passed


def _switches(env: Environment, names: tuple[str, ...]) -> dict[str, str]:
    return {name: "1" for name in names if env.switch(name, False)}


def _files(env: Environment, names: tuple[str, ...]) -> dict[str, str]:
    """Return absolute paths, since Claude Code has another home and starts in the dossier."""
    return {name: os.fspath(path) for name in names if (path := env.path(name))}


def _header_lines(env: Environment) -> list[str]:
    """Split the headers into lines.

    A backslash followed by n also ends a line, because an env file for kubectl or docker has only
    one line for a value.
    """
    return [line for line in re.split(r"[\r\n]|\\n", env.text(HEADERS)) if line.strip()]


def _headers(env: Environment) -> list[tuple[str, str]]:
    found = [re.fullmatch(r"\s*([\w-]+)\s*:\s*([ -~]*?)\s*", line) for line in _header_lines(env)]
    if not all(found):
        raise NeedsPerson(f"{HEADERS} cannot be read. Write each header on a line, as Name: value.")
    return [(each[1], each[2]) for each in found if each]
