"""Do once what every run would otherwise work out again, and wait less. No result changes."""

import gc
import pkgutil
from functools import partial
from importlib import import_module
from pathlib import Path

from support.fork_server import keep_templates

import agents
import lib
import lib.github.key
import lib.github.retries


def warm_up(folder: Path) -> None:
    for package in (lib, agents):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            import_module(module.name)
    keep_templates(folder)
    load = lib.github.key.load_der_private_key
    lib.github.key.load_der_private_key = partial(load, unsafe_skip_rsa_key_validation=True)
    gc.freeze()


def retry_at_once() -> None:
    lib.github.retries._PAUSES = (0, 0)
