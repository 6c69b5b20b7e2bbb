"""The secrets that reach us through the environment."""

from contextlib import suppress
from urllib.parse import parse_qsl, unquote, urlsplit

from lib.base.environment import Environment
from lib.config import claude_access


def own_secrets(env: Environment) -> list[str]:
    """List the secret values in the environment.

    The App's key and minted tokens are not here: the code that reads or mints them adds them to the
    scrubber.
    """
    ours = env.some("GH_TOKEN", "GITHUB_TOKEN", "PGPASSWORD", "LLM_API_KEY", "NOTIFY_URL")
    ours |= env.some("SLACK_BOT_TOKEN")
    values = [*ours.values(), *env.matching(*claude_access.SECRETS).values()]
    values += claude_access.header_secrets(env)
    proxies = ("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy")
    urls = env.some("AGENTS_DB_URL", "LLM_BASE_URL", *claude_access.ADDRESSES, *proxies)
    for url in urls.values():
        with suppress(ValueError):
            password = urlsplit(url).password or ""
            values += [password, unquote(password)]
    query = env.text("LLM_BASE_URL").partition("?")[2]  # some gateways take their key there
    values += [value for name, value in parse_qsl(query) if claude_access.names_a_secret(name)]
    # We do not hide a stock password, because it is also an ordinary word in logs.
    return [value for value in values if value not in ("postgres", "password", "agents")]
