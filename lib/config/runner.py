"""Where a repository's own commands run, and within which limits."""

import re
from dataclasses import dataclass
from typing import Self

from lib.base.environment import Environment
from lib.base.errors import NeedsPerson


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

    @classmethod
    def read(cls, env: Environment) -> Self:
        settings = cls(
            kind=env.choice("RUNNER", ("none", "bubblewrap", "kubernetes"), "none"),
            network=env.switch("RUNNER_NETWORK", False),
            timeout=env.number("RUNNER_TIMEOUT", 600, 7200),
            disk_mb=env.number("RUNNER_DISK_MB", 4096, 1_000_000),
            memory_mb=env.number("RUNNER_MEMORY_MB", 2048, 1_000_000),
            namespace=env.text("RUNNER_NAMESPACE").lower(),
            image=env.text("RUNNER_IMAGE"),
        )
        if settings.kind == "kubernetes" and not (settings.namespace and settings.image):
            raise NeedsPerson("RUNNER is kubernetes. Set RUNNER_NAMESPACE and RUNNER_IMAGE too.")
        if not re.fullmatch(r"[a-z0-9-]{0,63}", settings.namespace):
            raise NeedsPerson(
                f"RUNNER_NAMESPACE is {settings.namespace!r}. Set it to one namespace's name."
            )
        return settings
