"""Where a repository's own commands run, and within which limits."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path
from typing import Self

from lib.base.environment import Environment, home_expanded
from lib.base.errors import NeedsPerson
from lib.config.claude_access import CLOUDS

_TOOL_HOMES = ("JAVA_HOME", "GOROOT", "DOTNET_ROOT", "RUSTUP_HOME", "ANDROID_HOME")
_SECRET_FILES = (
    *("PGPASSFILE", "PGSSLKEY", "KUBECONFIG", "CLAUDE_CODE_CLIENT_KEY", "CREDENTIALS_DIRECTORY"),
    *(name for cloud in CLOUDS for name in cloud.files if "_CA_" not in name),
)


@dataclass(frozen=True)
class RunnerSettings:
    kind: str
    """`none`, `bubblewrap` or `kubernetes`."""
    network: bool
    timeout: int
    """The seconds for one command."""
    disk_mb: int
    memory_mb: int
    namespace: str
    image: str
    kubeconfig: Path | None
    start_timeout: int
    probe: tuple[str, int] | None
    """The address that a pod tries, to show that it has no network. None is the API server."""
    tools: tuple[Path, ...]
    """What commands may read under bubblewrap, besides the system's programs."""
    private: tuple[Path, ...]
    """What they may not read, even if it lies among those."""
    tool_homes: dict[str, Path]
    """The variables by which a toolchain finds the rest of itself."""

    @classmethod
    def read(cls, env: Environment) -> Self:
        tool_homes = {"RUSTUP_HOME": "~/.rustup"} | env.matching(*_TOOL_HOMES)
        settings = cls(
            kind=env.choice("RUNNER", ("none", "bubblewrap", "kubernetes"), "none"),
            network=env.switch("RUNNER_NETWORK", False),
            timeout=env.number("RUNNER_TIMEOUT", 600, 7200),
            disk_mb=env.number("RUNNER_DISK_MB", 4096, 1_000_000),
            memory_mb=env.number("RUNNER_MEMORY_MB", 2048, 1_000_000),
            namespace=env.text("RUNNER_NAMESPACE").lower(),
            image=env.text("RUNNER_IMAGE"),
            kubeconfig=env.path("KUBECONFIG"),
            start_timeout=env.number("RUNNER_START_TIMEOUT", 300, 3600),
            probe=_probe(env.text("RUNNER_PROBE")),
            tools=_paths(env.text("RUNNER_TOOLS")),
            private=_paths(env.text("RUNNER_HIDE"), *env.matching(*_SECRET_FILES).values()),
            tool_homes={name: home_expanded(path) for name, path in tool_homes.items()},
        )
        if settings.kind == "kubernetes" and not (settings.namespace and settings.image):
            raise NeedsPerson("RUNNER is kubernetes. Set RUNNER_NAMESPACE and RUNNER_IMAGE too.")
        if not re.fullmatch(r"[a-z0-9-]{0,63}", settings.namespace):
            raise NeedsPerson(
                f"RUNNER_NAMESPACE is {settings.namespace!r}. Set it to one namespace's name."
            )
        return settings


def _paths(*lists: str) -> tuple[Path, ...]:
    """Each list is written with colons, like PATH."""
    names = filter(None, map(str.strip, ":".join(lists).split(":")))
    return tuple(Path(os.path.normpath(home_expanded(name).absolute())) for name in names)


def _probe(text: str) -> tuple[str, int] | None:
    """A name will not do: a pod that has lost only its DNS would seem to have no network."""
    if not text:
        return None
    host, _, port = text.rpartition(":")
    with suppress(ValueError):
        if 0 < int(port) < 1 << 16:
            return str(ip_address(host.strip("[]"))), int(port)
    raise NeedsPerson(f"RUNNER_PROBE is {text!r}. Write it as IP:PORT, like 10.0.0.5:443.")
