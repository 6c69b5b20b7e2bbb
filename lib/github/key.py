"""The App's private key, as people paste it, and the JWTs that it signs."""

import base64
import re
import time

import jwt
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_der_private_key

from lib.base.errors import NeedsPerson
from lib.base.secrets import Secrets

_PEM = re.compile(r"-----BEGIN [A-Z ]+-----(.+?)-----END ", re.DOTALL)
_SHORTEST_SECRET_PIECE = 32


class AppKey:
    """The credential with which we act as the App itself. Its value is a newly signed JWT."""

    is_app_key = True
    is_minted = is_young = has_worked = False

    def __init__(self, app_id: str, pasted: str, secrets: Secrets) -> None:
        self._app_id = app_id
        try:
            text = pasted if "-----BEGIN" in pasted else _decode(pasted).decode("utf-8-sig")
            (body,) = _PEM.findall(text)
            # The full validation tests for primes, which takes a sixth of an idle tick.
            key = load_der_private_key(_decode(body), None, unsafe_skip_rsa_key_validation=True)
        except (ValueError, TypeError, UnsupportedAlgorithm):
            key = None
        if not isinstance(key, RSAPrivateKey) or not _is_intact(key):
            raise NeedsPerson(
                "GH_APP_PRIVATE_KEY_B64 is not a whole RSA private key. Set it to the App's .pem "
                "file in base64 (base64 < app.pem), or to the text of that file."
            )
        self._key = key
        for form in (pasted, _without_white_space(pasted), body):
            secrets.add(
                *re.findall(
                    f"[A-Za-z0-9+/=]{{{_SHORTEST_SECRET_PIECE},}}", form.replace("\\n", "\n")
                )
            )

    def value(self) -> str:
        # The JWT starts a minute ago and ends before GitHub's limit of ten minutes, so that our
        # clock may be a little early or late.
        now = int(time.time())
        return jwt.encode(
            {"iat": now - 60, "exp": now + 480, "iss": self._app_id}, self._key, "RS256"
        )

    def renew(self) -> bool:
        return False


def _is_intact(key: RSAPrivateKey) -> bool:
    """Check the equations of an RSA key. A character that was changed in pasting breaks one."""
    parts = key.private_numbers()
    p, q, d, public = parts.p, parts.q, parts.d, parts.public_numbers
    return (
        min(p, q) > 2
        and p * q == public.n
        and (parts.dmp1, parts.dmq1) == (d % (p - 1), d % (q - 1))
        and public.e * d % (p - 1) == parts.iqmp * q % p == 1
    )


def _without_white_space(text: str) -> str:
    return re.sub(r"\s|\\[nr]", "", text)


def _decode(text: str) -> bytes:
    return base64.b64decode(_without_white_space(text) + "==")
