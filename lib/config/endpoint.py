"""The settings of the user's own endpoint: its address, its context size and its prices."""

import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from lib.base.environment import Environment
from lib.base.errors import NeedsPerson

PREFIX = "openai/"
"""A model's name that starts with this is asked at the endpoint."""


@dataclass(frozen=True)
class EndpointSettings:
    model: str
    api: str
    """`chat` or `responses`."""
    context: int
    reply_tokens: int
    input_price: float
    output_price: float
    url: str = field(repr=False)
    query: str = field(repr=False)
    """What follows the question mark in the address, such as Azure's api-version."""
    key: str = field(repr=False)

    @classmethod
    def read(cls, env: Environment) -> "EndpointSettings":
        context = env.number("LLM_CONTEXT", 32_768, 10_000_000, least=2048)
        url, _, query = _url(env).partition("?")
        url = url.rstrip("/")
        usual_api = "responses" if url.endswith("/responses") else "chat"
        return cls(
            model=env.text("LLM_MODEL"),
            api=env.choice("LLM_API", ("chat", "responses"), usual_api),
            context=context,
            reply_tokens=env.number("LLM_MAX_TOKENS", min(context // 4, 8192), context // 2, 64),
            input_price=_price(env, "LLM_INPUT_PRICE"),
            output_price=_price(env, "LLM_OUTPUT_PRICE"),
            url=url.removesuffix("/chat/completions").removesuffix("/responses"),
            query=query,
            key=env.token("LLM_API_KEY"),
        )


def _url(env: Environment) -> str:
    """Read LLM_BASE_URL.

    Our error does not show a malformed address, because the scrubber could not find a password in
    it.
    """
    url = env.text("LLM_BASE_URL")
    try:
        _ = urlsplit(url).port
        if url and not re.fullmatch(r"(?i)https?://[^\s/?#]+[^\s?#]*(\?[^\s#@]*)?", url):
            raise ValueError
    except ValueError:
        raise NeedsPerson(
            "LLM_BASE_URL is no address. Write it like http://localhost:8000/v1, with any "
            "password percent-encoded."
        ) from None
    return url


def _price(env: Environment, name: str) -> float:
    return env.dollars(name, "for a million tokens, like 0.15") or 0.0
