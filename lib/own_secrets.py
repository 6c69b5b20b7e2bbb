"""The secrets that reach us through the environment."""

from contextlib import suppress
from urllib.parse import unquote, urlsplit

from lib.environment import Environment
from lib.settings import MODEL_CREDENTIALS


def own_secrets(env: Environment) -> list[str]:
    """The App's key and minted tokens are added by the code that reads and mints them."""
    values = list(
        env.some(
            "GH_TOKEN",
            "GITHUB_TOKEN",
            "PGPASSWORD",
            "LLM_API_KEY",
            "NOTIFY_URL",
            *MODEL_CREDENTIALS,
        ).values()
    )
    proxies = ("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy")
    for url in env.some("AGENTS_DB_URL", "ANTHROPIC_BASE_URL", "LLM_BASE_URL", *proxies).values():
        with suppress(ValueError):
            password = urlsplit(url).password or ""
            values += [password, unquote(password)]
    # A stock password is an ordinary word in a log.
    return [value for value in values if value not in ("postgres", "password", "agents")]
