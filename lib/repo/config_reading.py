"""Read config.yml from the default branch, unless nothing has changed since the last time."""

import hashlib
from dataclasses import replace
from datetime import datetime
from functools import cache
from importlib import resources

from lib.config.config_file import PATHS, SCHEMA, ConfigFile
from lib.github.client import Client
from lib.github.default_files import default_files
from lib.github.errors import MissingPermission
from lib.github.records import Repository
from lib.github.tokens import Access

_PARSER = (
    "config_file.py",
    "config_yaml.py",
    "config_advice.py",
    "globs.py",
    "yaml_nodes.py",
    "custom_rules.py",
    "schedule.py",
)


def read_config(name: str, access: Access, client: Client) -> ConfigFile | None:
    """None without the Contents permission. Any other failure to read it is raised."""
    if not access.allows("contents", "read"):
        return None
    try:
        return ConfigFile.find(default_files(client, name, PATHS).get)
    except MissingPermission:
        if access.knows_permissions:
            raise
        return None  # a plain token's permissions are known only by trying


def current_config(
    name: str,
    access: Access,
    client: Client,
    info: Repository,
    info_time: datetime | None,
    remembered: ConfigFile | None,
) -> ConfigFile:
    """`info_time` is when GitHub gave us `info`, by its own clock."""
    edition = f"{info.id} {info.default_branch} {info.pushed_at} {_parser_hash()}"
    if remembered and remembered.edition == edition and access.allows("contents", "read"):
        return remembered
    if not (file := read_config(name, access, client)):
        return ConfigFile()
    # GitHub's times are whole seconds. Another push in the same one would not move `pushed_at`.
    is_past = info.pushed_at and info_time and info_time > info.pushed_at
    return replace(file, edition=edition) if is_past else file


@cache
def _parser_hash() -> str:
    """A release with other keys, or other rules for reading, must not use this one's copy."""
    files = [resources.files("rules") / SCHEMA]
    files += (resources.files("lib.config") / name for name in _PARSER)
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]
