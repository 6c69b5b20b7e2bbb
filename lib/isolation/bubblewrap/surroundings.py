"""The variables of a command, and the files in /etc that we write for it."""

import re
from contextlib import suppress
from pathlib import Path

from lib.config.network import Network
from lib.isolation.bubblewrap import account
from lib.isolation.bubblewrap.scratch import HOME, TREE, Scratch

_BUNDLE = "ca-bundle.crt"
_BUNDLE_VARIABLES = (
    *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT"),
    *("NODE_EXTRA_CA_CERTS", "CARGO_HTTP_CAINFO"),
)
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----")


def surroundings(scratch: Scratch, network: Network, has_network: bool) -> list[str]:
    """The arguments for bwrap."""
    user, group = account.ids()
    variables = {"HOME": HOME, "USER": "runner", "LANG": "C.UTF-8", "CI": "true"}
    files = {
        "passwd": f"root:x:0:0::/root:/bin/sh\nrunner:x:{user}:{group}::{HOME}:/bin/sh\n",
        "group": f"root:x:0:\nrunner:x:{group}:\n",
        "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
        "hosts": "127.0.0.1 localhost runner\n::1 localhost\n",
    }
    if has_network:
        variables |= _proxies(network)
        files["hosts"] += _text("/etc/hosts")
        files["resolv.conf"] = _text("/etc/resolv.conf")
        if network.ca_bundle:  # such a file may hold a private key too
            files[_BUNDLE] = "\n".join([*_CERTIFICATE.findall(_text(network.ca_bundle)), ""])
            variables |= dict.fromkeys(_BUNDLE_VARIABLES, f"/etc/{_BUNDLE}")
    arguments = ["--hostname", "runner", "--chdir", TREE]
    for name, text in files.items():
        (scratch.folder / name).write_text(text, encoding="utf-8")
        (scratch.folder / name).chmod(0o644)
        arguments += ["--ro-bind", str(scratch.folder / name), f"/etc/{name}"]
    for name, value in variables.items():
        arguments += ["--setenv", name, value]
    return arguments


def _proxies(network: Network) -> dict[str, str]:
    """The user's name goes with the password, since some proxies take a token in its place."""
    return {
        name: re.sub(r"(?s)^(\w+://)?.*@", r"\1", value)
        for name, value in network.child_env.items()
        if name.upper().endswith("_PROXY")
    }


def _text(path: str) -> str:
    with suppress(OSError):
        return Path(path).read_text(encoding="utf-8", errors="replace")
    return ""
