"""Do once what every run would otherwise work out again. No result changes."""

import gc
import pkgutil
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import jinja2

import agents
import lib
import lib.github.key
import lib.publishing.render
from lib.base.secrets import Secrets
from lib.ci.transient import TransientRules
from lib.config.rules import Rules
from lib.logs.excerpt import scan
from lib.logs.fingerprint import fingerprint

_LATE = ("cli.tick", "markdown_it", "pathspec", "netrc", "encodings.idna")


def warm_up(folder: Path) -> None:
    for package in (lib, agents):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            import_module(module.name)
    for name in _LATE:
        import_module(name)
    rules = Rules()  # `re` keeps what these compile
    Secrets(rules.credential_shapes()).scrub("text")
    rules.paths("protected.txt")
    TransientRules(rules)
    (log := folder / "log").write_text("error: text\n")
    scanned = scan(log, rules)
    scanned.excerpt()
    fingerprint(scanned, rules)

    def environment(**options: Any) -> jinja2.Environment:
        kind = "report" if "finalize" in options else "plain"  # they compile differently
        compiled = jinja2.FileSystemBytecodeCache(str(folder), f"{kind}-%s")
        return jinja2.Environment(**options, bytecode_cache=compiled)

    lib.publishing.render.Environment = environment
    load = lib.github.key.load_der_private_key
    lib.github.key.load_der_private_key = partial(load, unsafe_skip_rsa_key_validation=True)
    gc.freeze()
