"""Trust a CA that the operator or the cluster gives us, as git and kubectl trust it.

Python 3.13, which the image has, also refuses a certificate for its form, such as a missing key
identifier. Many a company's CA and older cluster's CA lacks one, and cannot be replaced. The
signatures, the dates and the host's name are checked all the same.
"""

import ssl
from functools import cached_property
from typing import Any

import requests
from requests.adapters import DEFAULT_POOLSIZE, HTTPAdapter
from urllib3.util import create_urllib3_context


def taking_older_cas(context: ssl.SSLContext) -> ssl.SSLContext:
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def new_session(connections: int = DEFAULT_POOLSIZE) -> requests.Session:
    """Give each request of one session the same `verify`. Public CAs keep Python's own rules."""
    session = requests.Session()
    for scheme in ("https://", "http://"):
        session.mount(scheme, _Adapter(pool_maxsize=connections))
    return session


class _Adapter(HTTPAdapter):
    @cached_property
    def _context(self) -> ssl.SSLContext:
        """It trusts no CA until urllib3 loads the file that `verify` names."""
        return taking_older_cas(create_urllib3_context())

    def build_connection_pool_key_attributes(
        self, request: requests.PreparedRequest, verify: bool | str, cert: Any = None
    ) -> tuple[Any, Any]:
        host, pool = super().build_connection_pool_key_attributes(request, verify, cert)
        return host, {**pool, "ssl_context": self._context} if isinstance(verify, str) else pool
