"""What the lock files of npm, pnpm and yarn have in common."""

import re
from urllib.parse import unquote

from lib.pulls.versions.pins import address, registry

DEPENDENCIES = ("dependencies", "devDependencies", "optionalDependencies")
_COMMIT = re.compile(r"(?:#|#commit[=:]|/tar\.gz/)([0-9a-f]{7,64})$")


def split_name(text: str) -> tuple[str, str]:
    """Split `@scope/name@rest` at the @ that follows the name."""
    name, _, rest = text[1:].partition("@")
    return text[:1] + name, rest


def origin(name: str, version: str, url: str) -> tuple[str, str]:
    """The source and the commit that a package's URL stands for.

    Only the package's own tarball counts as coming from a registry. A URL that leads to another
    package of that registry is another source.
    """
    plain = unquote(address(url))
    for file in (name.rpartition("/")[2], name):
        if plain.endswith(tarball := f"/{name}/-/{file}-{version}.tgz"):
            return registry(plain.removesuffix(tarball)), ""
    if not plain.endswith(".tgz") and (commit := _COMMIT.search(url)):
        return address(url[: commit.start()]), commit[1]
    return address(url), ""


def integrity(text: str) -> dict[str, str]:
    """The hashes in a value such as `sha1-... sha512-...`, by algorithm."""
    hashes: dict[str, str] = {}
    for each in sorted(text.split()[:20]):
        algorithm, _, digest = each.partition("-")
        hashes[algorithm] = hashes.get(algorithm, "") + digest
    return hashes
