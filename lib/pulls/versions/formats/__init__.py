"""The files that pin versions. A reader turns one file's text into pins.

A reader may raise any of `MALFORMED`, so it need not check the shape of what it parses.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from lib.pulls.versions.formats import actions, bundler, go, nix, npm, pnpm, toml_locks, yarn
from lib.pulls.versions.pins import Pin

MALFORMED = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)
_WORKFLOW = re.compile(r"\.github/workflows/[^/]+\.ya?ml|(.*/)?action\.ya?ml")


@dataclass(frozen=True)
class Format:
    family: str
    """Formats of one family lock the same packages, so a project can move between them."""
    read: Callable[[str], Iterable[Pin]]
    is_generated: bool = True
    """False if people edit the file, so that its diff holds more than versions."""
    only_hashes: bool = False
    """It also lists versions that are not in use, so only a changed hash means anything."""


_NPM, _BUNDLER = Format("node", npm.read), Format("ruby", bundler.read)
_GO = Format("go", go.read_mod, is_generated=False)
_GO_SUM = Format("go.sum", go.read_sum, only_hashes=True)
_ACTIONS = Format("actions", actions.read, is_generated=False)
NIX = Format("nix", nix.read)
_BY_NAME = {
    "package-lock.json": _NPM,
    "npm-shrinkwrap.json": _NPM,
    "pnpm-lock.yaml": Format("node", pnpm.read),
    "yarn.lock": Format("node", yarn.read),
    "uv.lock": Format("python", toml_locks.read_uv),
    "poetry.lock": Format("python", toml_locks.read_poetry),
    "Cargo.lock": Format("rust", toml_locks.read_cargo),
    "go.mod": _GO,
    "go.work": _GO,
    "go.sum": _GO_SUM,
    "go.work.sum": _GO_SUM,
    "Gemfile.lock": _BUNDLER,
    "gems.locked": _BUNDLER,
    "flake.lock": NIX,
}


def format_of(path: str) -> Format | None:
    if "/node_modules/" in f"/{path}":
        return None
    if path.endswith(".gemfile.lock"):
        return _BUNDLER
    return _ACTIONS if _WORKFLOW.fullmatch(path) else _BY_NAME.get(path.rpartition("/")[2])
