"""The operator's settings, read once at the entry point. docs/settings.md describes them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

from lib.base.clock import now
from lib.base.environment import Environment, labels, logins, words
from lib.base.errors import NeedsPerson
from lib.config.models import CHECKER, ModelRole, ModelSettings, own_names
from lib.config.network import Network
from lib.config.policy import WorkSettings
from lib.config.runner import RunnerSettings
from lib.config.slack import SlackSettings

_SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"


@dataclass(frozen=True)
class GitHubSettings:
    api_url: str
    app_id: str
    write_pause: int
    app_key: str = field(repr=False)
    token: str = field(repr=False)


@dataclass(frozen=True)
class HealthSettings:
    file: Path | None
    configmap: str
    api_server: str
    """Empty outside a pod."""
    service_account: Path
    max_age: timedelta
    may_be_public: bool


@dataclass(frozen=True)
class Settings:
    github: GitHubSettings
    model: ModelSettings
    health: HealthSettings
    work: WorkSettings
    runner: RunnerSettings
    network: Network
    slack: SlackSettings | None
    path: str
    repos: str
    tick_agents: list[str]
    tick_timeout: int
    trusted_users: frozenset[str]
    ignore_before: datetime | None
    deploy_workflows: str
    lookback: timedelta
    log_lines: int
    group_failures: bool | None
    """None while it is unset, which is off unless a repository turns it on."""
    review_on: str
    inline_review: bool
    pr_max_age: timedelta
    max_diff_bytes: int
    mention_name: str
    mentions_lookback: timedelta
    update_labels: frozenset[str]
    keep_inputs: timedelta
    prompts_dir: Path | None
    keep_dossier: Path | None
    signature: str
    image: str
    in_pod: bool
    disk_lasts: bool
    workers: int
    shards: int
    shard: int
    notify_url: str = field(repr=False)
    db_url: str = field(repr=False)

    def oldest_work(self, age: timedelta) -> datetime:
        """Nothing before this time is work, for an agent that looks back by `age`."""
        start = now() - age
        return max(start, self.ignore_before or start)


def read_settings(env: Environment, roles: Sequence[ModelRole]) -> Settings:
    in_pod = bool(env.text("KUBERNETES_SERVICE_HOST"))
    shards = env.number("SHARDS", 1, 100)
    if shards > 1 and not env.text("JOB_COMPLETION_INDEX"):
        raise NeedsPerson(
            f"SHARDS is {shards}, and JOB_COMPLETION_INDEX does not say which shard this is. Run "
            "this as an Indexed Job, or unset SHARDS."
        )
    if not re.fullmatch(r"(?i)(https?://[^\s/?#\[\]]+([/?]\S*)?)?", env.text("NOTIFY_URL")):
        raise NeedsPerson("NOTIFY_URL is no address. Paste the webhook's, from https:// on.")
    settings = Settings(
        github=_github(env),
        model=ModelSettings.read(env, roles),
        health=_health(env),
        work=WorkSettings.read(env),
        runner=RunnerSettings.read(env),
        network=Network.read(env),
        slack=SlackSettings.read(env),
        path=env.text("PATH"),
        repos=env.text("REPO") or env.text("GITHUB_REPOSITORY"),
        tick_agents=own_names(words(env.text("TICK_AGENTS").lower()), roles),
        tick_timeout=env.number("TICK_TIMEOUT", 1500, 86_400),
        trusted_users=logins(env.text("TRUSTED_USERS")),
        ignore_before=env.time("IGNORE_BEFORE"),
        deploy_workflows=env.text("DEPLOY_WORKFLOWS"),
        lookback=timedelta(hours=env.number("LOOKBACK_HOURS", 24, 720)),
        log_lines=env.number("LOG_LINES", 400, 20_000),
        group_failures=env.switch("GROUP_FAILURES", False) if env.text("GROUP_FAILURES") else None,
        review_on=env.choice("REVIEW_ON", ("push", "open", "request"), "push"),
        inline_review=env.switch("INLINE_REVIEW", True),
        pr_max_age=timedelta(days=env.number("PR_MAX_AGE_DAYS", 14, 365)),
        max_diff_bytes=env.number("MAX_DIFF_BYTES", 200_000, 2_000_000),
        mention_name=re.sub(r"(?i)^@|\[bot\]$", "", env.text("MENTION_NAME")),
        mentions_lookback=timedelta(minutes=env.number("MENTIONS_LOOKBACK_MINUTES", 60, 1440)),
        update_labels=frozenset(["flake-update", *labels(env.text("UPDATE_LABELS"))]),
        keep_inputs=timedelta(days=env.number("KEEP_DAYS", 90, 3650, least=0)),
        prompts_dir=env.path("PROMPTS_DIR"),
        keep_dossier=env.path("KEEP_DOSSIER"),
        signature=env.choice("SIGNATURE", ("full", "short")),
        image=env.text("AGENTS_IMAGE"),
        in_pod=in_pod,
        disk_lasts=not in_pod and not env.text("GITHUB_ACTIONS"),
        workers=env.number("FLEET_WORKERS", 8, 32),
        shards=shards,
        shard=env.number("JOB_COMPLETION_INDEX", 0, shards - 1, least=0) if shards > 1 else 0,
        notify_url=env.text("NOTIFY_URL"),
        db_url=env.text("AGENTS_DB_URL"),
    )
    if settings.model.timeout >= settings.tick_timeout:
        raise NeedsPerson(
            f"MODEL_TIMEOUT ({settings.model.timeout}) must be less than TICK_TIMEOUT "
            f"({settings.tick_timeout}), or no model call could start. Change one of them."
        )
    if CHECKER in settings.model.names and 2 * settings.model.timeout >= settings.tick_timeout:
        raise NeedsPerson(
            "With CHECKER_MODEL, a change takes two calls. Set TICK_TIMEOUT to more than twice "
            f"MODEL_TIMEOUT ({settings.model.timeout})."
        )
    if settings.prompts_dir and not settings.prompts_dir.is_dir():
        raise NeedsPerson(f"PROMPTS_DIR names {settings.prompts_dir}, which is no folder. Fix it.")
    if not re.fullmatch(r"[\w-]*", settings.mention_name):
        raise NeedsPerson(f"MENTION_NAME is {settings.mention_name!r}. Set it to one login.")
    return settings


def repo_names(text: str) -> list[str]:
    """Read `owner/name` and `owner/*` entries; the address of a repository's page is taken too."""
    names: dict[str, str] = {}
    for word in words(text):
        name = re.sub(r"^https?://[^/]+/", "", word).rstrip("/").removesuffix(".git")
        if not re.fullmatch(r"[\w-]+/(?!\.\.?$)([\w.-]+|\*)", name, re.ASCII):
            raise NeedsPerson(f"{word!r} is not a repository. Write REPO or --repo as owner/name.")
        names.setdefault(name.lower(), name)
    if not names:
        raise NeedsPerson("No repository is named. Set REPO=owner/name or pass --repo.")
    return list(names.values())


def _github(env: Environment) -> GitHubSettings:
    return GitHubSettings(
        api_url=env.url("GITHUB_API_URL") or "https://api.github.com",
        app_id=env.text("GH_APP_ID"),
        app_key=env.text("GH_APP_PRIVATE_KEY_B64"),
        token=env.token("GH_TOKEN") or env.token("GITHUB_TOKEN"),
        write_pause=env.number("GITHUB_WRITE_PAUSE", 1, 60, least=0),
    )


def _health(env: Environment) -> HealthSettings:
    configmap = env.text("HEALTH_CONFIGMAP", "ax-tasks/health-snapshot").lower()
    if not re.fullmatch(r"[a-z0-9-]+/[a-z0-9][a-z0-9.-]*", configmap):
        raise NeedsPerson(f"HEALTH_CONFIGMAP is {configmap!r}. Write it as namespace/name.")
    host, port = env.text("KUBERNETES_SERVICE_HOST"), env.text("KUBERNETES_SERVICE_PORT", "443")
    return HealthSettings(
        file=env.path("HEALTH_SNAPSHOT_FILE"),
        configmap=configmap,
        api_server=host and f"https://{f'[{host}]' if ':' in host else host}:{port}",
        service_account=env.path("SERVICE_ACCOUNT_DIR") or Path(_SERVICE_ACCOUNT),
        max_age=timedelta(hours=env.number("HEALTH_MAX_AGE_HOURS", 26, 8760)),
        may_be_public=env.switch("DIGEST_PUBLIC", False),
    )
