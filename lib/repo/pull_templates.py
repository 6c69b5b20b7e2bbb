"""Find the template that GitHub would offer to someone who opens a pull request."""

import re
from typing import TypeVar

from lib.base.text import decoded
from lib.git.commit import Commit
from lib.github.endpoints import PULL_TEMPLATES
from lib.github.errors import MissingPermission, UnknownField
from lib.repo.repo import Repo

_FOLDERS = (".github/", "", "docs/")
"""In the order in which GitHub looks."""
_NAME = r"pull_request_template(?:\.(?:md|markdown|txt))?"
_IN_A_FOLDER = r"pull_request_template/[^/]+\.md"
_LINK = "120000"
_MOST_BYTES = 20_000
T = TypeVar("T")


def find_template(repo: Repo) -> str:
    """The template on the default branch, or else the organisation's. Empty if there is none, or if
    it is too long to leave room for our own words."""
    tip = repo.default_tip()
    own = _own(tip) if tip else None
    text = _inherited(repo) if own is None else own
    fits = len(text.encode(errors="replace")) <= _MOST_BYTES
    return re.sub(r"\r\n?", "\n", text).removeprefix("\ufeff").strip() if fits else ""


def _own(tip: Commit) -> str | None:
    named = (file for file in tip.files() if "pull_request_template" in file.path.lower())
    files = {file.path.lower(): file for file in named if file.mode != _LINK}
    for name in (_NAME, _IN_A_FOLDER):
        for folder in _FOLDERS:
            if found := [f for p, f in files.items() if re.fullmatch(re.escape(folder) + name, p)]:
                file = _choose({each.path.rpartition("/")[2]: each for each in found})
                return decoded(tip.contents([file])[0]) if file and file.size <= _MOST_BYTES else ""
    return None


def _inherited(repo: Repo) -> str:
    """GitHub answers with the templates in the owner's `.github` repository."""
    owner, name = repo.name.split("/")
    try:
        data = repo.client.graphql(PULL_TEMPLATES, owner=owner, name=name)
    except (UnknownField, MissingPermission):
        return ""
    listed = ((data or {}).get("repository") or {}).get("pullRequestTemplates") or []
    return _choose({each["filename"] or "": each["body"] for each in listed}) or ""


def _choose(by_name: dict[str, T]) -> T | None:
    """Among several, GitHub lets the author choose. We take one only if its name says that it is
    the usual one."""
    usual = (t for name, t in by_name.items() if re.fullmatch(rf"(?i){_NAME}|default\.md", name))
    return next(iter(by_name.values()) if len(by_name) == 1 else usual, None)
