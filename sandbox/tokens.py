"""Access tokens and the permissions that they carry."""

import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

LEVELS = {"read": 1, "write": 2}
DEFAULT_PERMISSIONS = {
    "metadata": "read",
    "actions": "read",
    "contents": "write",
    "issues": "write",
    "pull_requests": "write",
}


@dataclass
class Token:
    value: str = field(repr=False)
    kind: Literal["installation", "user", "actions"]
    login: str
    permissions: dict[str, str]
    repositories: list[str] | None = None  # names without the owner; None is all
    repository_ids: list[int] | None = None  # what is enforced, so a token outlives a rename
    owner: str | None = None
    expires_at: datetime | None = None
    minted: float = field(default_factory=time.time, repr=False, compare=False)


def grants(permissions: Mapping[str, str], name: str, level: str) -> bool:
    return level in LEVELS and LEVELS.get(permissions.get(name, ""), 0) >= LEVELS[level]


def short_value(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(18)}"


def long_value(app_id: int) -> str:
    """The newer form of installation token: about 520 characters, with dots and dashes."""
    parts = (secrets.token_urlsafe(size) for size in (27, 288, 64))
    return f"ghs_{app_id}_{'.'.join(parts)}"
