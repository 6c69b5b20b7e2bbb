"""A line's shape: what is left of it without numbers, times and ids."""

import re
import string

_LOWER = bytes.maketrans(string.ascii_uppercase.encode(), string.ascii_lowercase.encode())
_DIGITS = string.digits.encode()
_HEX_AND_SPACE = f"{string.hexdigits} \t.,".encode()
# These ids have letters that are no hex digits: temporary files, Nix store hashes and Kubernetes
# pods.
_IDS = [
    re.compile(rb"/tmp[/\w.-]*"),
    re.compile(rb"/nix/store/\w{32}"),
    re.compile(rb"-[0-9a-z]{8,10}-[0-9a-z]{5}\b"),
]


def folded(data: bytes) -> bytes:
    """Return the text in lower case and without digits."""
    return data.translate(_LOWER, _DIGITS)


def shapes(data: bytes) -> list[bytes]:
    """Return each line without its ids.

    We drop every hex digit, even from words, because that is faster than searching for ids.
    """
    for pattern in _IDS:
        data = pattern.sub(b"", data)
    return data.translate(None, _HEX_AND_SPACE).split(b"\n")
