"""Whether the rule files on a repository's default branch can be read as an agent reads them."""

import base64
from collections.abc import Iterator
from difflib import get_close_matches
from importlib import resources
from urllib.parse import quote

from lib.base.check_lines import CheckLine, failed, ok, problem, unknown
from lib.base.errors import NeedsPerson
from lib.config.rules import REPO_FOLDER, Rules
from lib.editing.mirrors import Mirrors
from lib.github.client import Client
from lib.github.errors import Missing, MissingPermission

_OF_PATHS = (
    *("protected.txt", "loop-protected.txt", "generated.txt", "lock-files.txt"),
    "allowed-credential-paths.txt",
)


def rule_lines(repo: str, client: Client, branch: str) -> Iterator[CheckLine]:
    known = sorted(f.name for f in resources.files("rules").iterdir() if f.name.endswith(".txt"))
    try:
        present = _names(repo, client, branch, known)
    except MissingPermission:
        yield unknown("rules", "Reading them needs Contents: read.")
        return
    files = {
        f"{REPO_FOLDER}/{name}": read_beside_config(repo, client, name)
        for name in present
        if name in known
    }
    rules, faults = Rules(files.get), []
    for name in present:
        if name in known:
            try:
                _parse(rules, name)
            except NeedsPerson as fault:
                faults.append(failed("rules", fault))
        elif meant := get_close_matches(name.lower(), known, 1, cutoff=0.9):
            faults.append(
                problem("rules", f"{REPO_FOLDER}/{name} is not read. Name it {meant[0]}.")
            )
    found = ", ".join(path for path, content in files.items() if content is not None)
    yield from faults or [ok("rules", f"the defaults, and {found or 'no file of its own'}")]


def _parse(rules: Rules, name: str) -> None:
    if name == "mirrors.txt":
        Mirrors(rules)
    elif name in _OF_PATHS:
        rules.paths(name)
    else:
        rules.patterns(name)


def _names(repo: str, client: Client, branch: str, known: list[str]) -> list[str]:
    """The files in the folder. If the tree is too large to list, all that might be there."""
    try:
        tree = client.get(f"/repos/{repo}/git/trees/{quote(branch, safe='')}", recursive=1)
    except Missing:  # it has no commit
        return []
    if tree["truncated"]:
        return known
    places = (entry["path"].rpartition("/") for entry in tree["tree"] if entry["type"] == "blob")
    return [name for folder, _, name in places if folder == REPO_FOLDER]


def read_beside_config(repo: str, client: Client, name: str) -> bytes | None:
    try:
        path = f"{REPO_FOLDER}/{name}"
        found = client.get(f"/repos/{repo}/contents/{quote(path)}")
    except Missing:
        return None
    return base64.b64decode(found["content"])
