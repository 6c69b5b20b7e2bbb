"""The runner that the operator has chosen."""

from pkgutil import resolve_name

from lib.config.settings import Settings
from lib.isolation.interface import Runner

_RUNNERS = {
    "bubblewrap": "lib.isolation.bubblewrap.runner:Bubblewrap",
    "kubernetes": "lib.isolation.kubernetes.runner:Kubernetes",
}


def chosen_runner(settings: Settings) -> Runner | None:
    """None with RUNNER=none. Only the chosen one is imported."""
    name = _RUNNERS.get(settings.runner.kind)
    runner: Runner | None = resolve_name(name)(settings) if name else None
    return runner
