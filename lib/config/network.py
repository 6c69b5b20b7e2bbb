"""Read the proxy and CA settings once, and pass them on to requests, git and Claude Code."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from lib.base.environment import Environment
from lib.base.errors import NeedsPerson

if TYPE_CHECKING:
    from requests import PreparedRequest

_PROXIES = ("HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY")
_CA_BUNDLES = ("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO")


@dataclass(frozen=True)
class Network:
    ca_bundle: str
    child_env: dict[str, str]
    """The variables for git and `claude`. requests reads the proxy variables by itself."""

    @classmethod
    def read(cls, env: Environment) -> "Network":
        child_env: dict[str, str] = {}
        for name in _PROXIES:
            if value := env.text(name.lower()) or env.text(name):
                child_env |= {name: value, name.lower(): value}
        name, ca_bundle = next(iter(env.some(*_CA_BUNDLES).items()), ("", ""))
        if ca_bundle:
            if not Path(ca_bundle).is_file():
                raise NeedsPerson(f"{name} names {ca_bundle}, which is no file. Fix or unset it.")
            ca_bundle = str(Path(ca_bundle).absolute())
            child_env |= {"GIT_SSL_CAINFO": ca_bundle, "NODE_EXTRA_CA_CERTS": ca_bundle}
        return cls(ca_bundle, child_env)


def bearer(token: str) -> Callable[["PreparedRequest"], "PreparedRequest"]:
    """Return an `auth` for requests that sends the token.

    If we set the header directly, an entry in ~/.netrc would replace it.
    """

    def sign(request: "PreparedRequest") -> "PreparedRequest":
        request.headers["Authorization"] = f"Bearer {token}"
        return request

    return sign
