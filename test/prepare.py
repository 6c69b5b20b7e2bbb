"""Get what the tests need and pip cannot bring. The tests report what is still missing."""

import hashlib
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from support import CACHE, OPENAPI, kubernetes
from support.browser import find_chromium
from support.bubblewrap import find_bwrap
from support.pgbouncer import find_pgbouncer
from support.postgres import CONDA_PREFIX, find_programs

OPENAPI_PACKAGE = "@octokit/openapi@24.0.0"
OPENAPI_SHA256 = "711f6171fc1095c572ee485dfaffd85888b890e19648dba786ebb7dc2fd157c2"
LINTERS = ("actionlint", "shellcheck")  # for deploy/lint.py
LINTERS_PREFIX = CACHE / "linters"


def run(*command, cwd=None):
    print("+", *command, file=sys.stderr)
    done = subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    return done.returncode == 0


def is_pinned(description):
    return hashlib.sha256(description).hexdigest() == OPENAPI_SHA256


def get_openapi():
    if OPENAPI.exists() and is_pinned(OPENAPI.read_bytes()):
        return
    OPENAPI.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        pack = ["npm", "pack", "--loglevel=error", OPENAPI_PACKAGE]
        if not (shutil.which("npm") and run(*pack, cwd=folder)):
            return
        with tarfile.open(next(Path(folder).glob("*.tgz"))) as package:
            description = package.extractfile("package/generated/api.github.com.json").read()
    if not is_pinned(description):
        sys.exit(f"The description in {OPENAPI_PACKAGE} does not match its pinned checksum.")
    OPENAPI.write_bytes(description)


def conda_installers(prefix, *packages):
    for conda in filter(shutil.which, ["micromamba", "conda"]):
        channel = ["--override-channels", "--channel", "conda-forge"]
        yield [conda, "create", "--yes", "--prefix", prefix, *channel, *packages]


def apt_installers(package):
    sudo = [] if os.geteuid() == 0 else ["sudo", "-n"]
    if shutil.which("apt-get") and (not sudo or (shutil.which("sudo") and run(*sudo, "true"))):
        apt = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get"]
        yield [*apt, "update"]
        options = ["-o", "DPkg::Lock::Timeout=300", "--yes", "--no-install-recommends"]
        yield [*apt, *options, "install", package]


def postgres_installers():
    """Commands that may bring a server, those that leave the system alone first."""
    if not CONDA_PREFIX.exists():
        yield from conda_installers(CONDA_PREFIX, "postgresql")
    yield from apt_installers("postgresql")
    if shutil.which("brew"):
        yield ["brew", "install", "postgresql@17"]


def get(found, installers):
    while not found() and (command := next(installers, None)):
        run(*command)


def get_from_conda(prefix, packages, found):
    installers = conda_installers(prefix, *packages)
    while not found() and (command := next(installers, None)):
        shutil.rmtree(prefix, ignore_errors=True)  # an interrupted install
        run(*command)


def has_linters():
    return all(shutil.which(name) or (LINTERS_PREFIX / "bin" / name).exists() for name in LINTERS)


if __name__ == "__main__":
    CACHE.mkdir(exist_ok=True)
    get_openapi()
    get(find_programs, postgres_installers())
    get(find_pgbouncer, apt_installers("pgbouncer"))
    get(find_bwrap, apt_installers("bubblewrap"))
    get(find_chromium, apt_installers("chromium"))
    get_from_conda(kubernetes.CONDA_PREFIX, kubernetes.PACKAGES, kubernetes.find_programs)
    get_from_conda(LINTERS_PREFIX, LINTERS, has_linters)
