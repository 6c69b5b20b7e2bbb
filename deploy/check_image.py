"""Run the Dockerfile's steps in clean Debian roots, try the result, and print its size.

It needs root, debootstrap and this project's environment, and no Docker engine. Each command has
a mount namespace of its own, so no mount outlives it.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from image_archive import write_archive
from pathspec import GitIgnoreSpec

CONTEXT = Path(__file__).resolve().parents[1]
SUITES = {"13": "trixie"}
AIM_MB = 550
MARK = ".check-image"
SAVED_NAME = "localhost/tick-agents:check"
# What Debian's slim images leave out, now and in later installs.
SLIM = [f"/usr/share/{name}/*" for name in ("doc", "info", "lintian", "locale", "man")]
NETWORK = ("http_proxy", "https_proxy", "no_proxy", "PIP_INDEX_URL", "PIP_DEFAULT_TIMEOUT")
ENTER = """
root=$1 user=$2 folder=$3 authorities=$4; shift 4
mount --bind "$root" "$root"
mount -t proc proc "$root/proc"
if [ "$user" = 0:0 ]; then
  mount -t tmpfs tmpfs "$root/run"
  [ -z "$authorities" ] || cp "$authorities" "$root/run/ca.crt"
else
  mount -t tmpfs tmpfs "$root/tmp"
  mount -o remount,bind,ro "$root"
fi
exec chroot --userspec="$user" "$root" /usr/bin/env -i -C "$folder" "$@"
"""
PROMISES = """
test "$(id -u):$(id -g):$(id -un)" = 10001:10001:agent
test "$(cat /proc/1/comm)" = tini
for program in node npm cc gcc pip; do if command -v $program; then exit 1; fi; done
test "$(find / -xdev -type d -writable -print -prune 2>/dev/null)" = /tmp
python -c 'import psycopg, ssl; assert ssl.create_default_context().get_ca_certs()'
agent --version; git --version; claude --version
"""


@dataclass
class Stage:
    root: Path
    env: dict[str, str] = field(default_factory=lambda: {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"})
    arguments: dict[str, str] = field(default_factory=dict)
    shell: list[str] = field(default_factory=lambda: ["/bin/sh", "-c"])
    entry_point: list[str] = field(default_factory=list)
    command: list[str] = field(default_factory=list)
    user: str = "0:0"
    folder: str = "/"

    def path(self, name: str) -> Path:
        return self.root / Path(self.folder, name).relative_to("/")

    def run(self, command: Sequence[str], extra: dict[str, str] | None = None) -> None:
        env = [f"{name}={value}" for name, value in ((extra or {}) | self.env).items()]
        where = [str(self.root), self.user, self.folder, os.environ.get("PIP_CERT", "")]
        alone = ["unshare", "--mount", "--pid", "--fork", "--kill-child"]
        run(*alone, "sh", "-ec", ENTER, "sh", *where, *env, *command)


def run(*command: str | Path) -> None:
    if code := subprocess.run(command, stdin=subprocess.DEVNULL).returncode:
        raise click.ClickException(f"The step above ended with exit code {code}.")


def instructions() -> Iterator[tuple[str, str]]:
    text = re.sub(r"(?m)^\s*#.*\n", "", (CONTEXT / "Dockerfile").read_text())
    for line in filter(None, text.replace("\\\n", "").splitlines()):
        word, _, rest = line.partition(" ")
        yield word, rest


def context_files() -> list[str]:
    ignored = GitIgnoreSpec.from_lines((CONTEXT / ".dockerignore").read_text().splitlines())
    return sorted(ignored.match_tree_files(CONTEXT, negate=True, follow_links=False))


def bootstrap(base: Path, image: str, mirror: str | None) -> None:
    if not (found := re.match(r"debian:(\d+)\.\d+-slim", image)) or found[1] not in SUITES:
        raise click.ClickException(f"{image} is no Debian release in SUITES. Add it there.")
    if not base.exists():
        options = ["--variant=minbase", SUITES[found[1]], str(base), *([mirror] if mirror else [])]
        run("unshare", "--mount", "debootstrap", *options)
        (base / MARK).touch()
    excluded = "".join(f"path-exclude {pattern}\n" for pattern in SLIM)
    (base / "etc/dpkg/dpkg.cfg.d/slim").write_text(
        f"{excluded}path-include /usr/share/doc/*/copyright\nforce-unsafe-io\n"
    )
    (base / "etc/apt/apt.conf.d/slim").write_text(
        'Dir::Cache::pkgcache ""; Dir::Cache::srcpkgcache ""; Acquire::Languages "none";\n'
        'DPkg::Post-Invoke { "rm -f /var/cache/apt/archives/*.deb"; };\n'
    )
    for pattern in (*SLIM, "/var/cache/apt/*", "/var/lib/apt/lists/*"):
        folder = base / pattern.strip("/*")
        if folder.exists():
            run("find", folder, "!", "-type", "d", "!", "-name", "copyright", "-delete")


def copy(words: list[str], stage: Stage, stages: dict[str, Stage]) -> None:
    if words[0].startswith("--from="):
        origin, source, target = words
        source_stage = stages[origin.removeprefix("--from=")]
        run("cp", "-aT", source_stage.path(source), stage.path(target))
        return
    source, target = words
    for name in context_files() if source == "." else [source]:
        stage.path(f"{target}/{name}").parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CONTEXT / name, stage.path(f"{target}/{name}"))


def build(base: Path, folder: Path, mirror: str | None) -> Stage:
    network = {name: os.environ[name] for name in NETWORK if name in os.environ}
    network |= {"PIP_CERT": "/run/ca.crt"} if os.environ.get("PIP_CERT") else {}
    stages: dict[str, Stage] = {}
    for word, rest in instructions():
        click.secho(f"== {word} {' '.join(rest.split())}", bold=True)
        words = shlex.split(rest)
        match word:
            case "FROM":
                bootstrap(base, words[0], mirror)
                stage = stages[words[-1]] = Stage(folder / f"stage{len(stages)}")
                run("cp", "-a", base, stage.root)
            case "RUN":
                stage.run([*stage.shell, rest], network | stage.arguments)
            case "COPY":
                copy(words, stage, stages)
            case "ENV" | "ARG":
                values = stage.env if word == "ENV" else stage.arguments
                values.update(pair.partition("=")[::2] for pair in words)
            case "WORKDIR":
                stage.folder = rest
                stage.path(".").mkdir(parents=True, exist_ok=True)
            case "USER":
                stage.user = rest
            case "SHELL":
                stage.shell = json.loads(rest)
            case "ENTRYPOINT":
                stage.entry_point = json.loads(rest)
            case "CMD":
                stage.command = json.loads(rest)
            case _:
                raise click.ClickException(f"{word} is not known here. Add it to build().")
    return stage


def save(image: Stage, target: Path) -> None:
    layer = image.root.with_suffix(".tar")
    # A container gets its devices from the runtime.
    contents = ["--numeric-owner", "--exclude=./dev/*", "--directory", str(image.root), "."]
    run("tar", "--create", "--file", layer, *contents)
    config = {
        "Env": [f"{name}={value}" for name, value in image.env.items()],
        "User": image.user,
        "WorkingDir": image.folder,
        "Entrypoint": image.entry_point,
        "Cmd": image.command,
    }
    write_archive(target, SAVED_NAME, layer, config)


def files(root: Path) -> dict[tuple[Path, int, int], int]:
    """The inode of each file, by its name, time and size."""
    found = ((path, path.lstat()) for path in root.rglob("*"))
    return {
        (path.relative_to(root), stat.st_mtime_ns, stat.st_size): stat.st_ino
        for path, stat in found
        if path.is_symlink() or path.is_file()
    }


def layers_mb(base: Path, root: Path) -> tuple[float, float]:
    """The base and what was added. As in an image, replacing a file of the base frees nothing."""
    before = files(base)
    added = {file: inode for file, inode in files(root).items() if file not in before}
    first, second = (
        sum({inode: size for (_, _, size), inode in layer.items()}.values()) / 1e6
        for layer in (before, added)
    )
    return first, second


@click.command(help=__doc__)
@click.option("--mirror", metavar="URL", help="A Debian mirror, in place of debootstrap's default.")
@click.option(
    "--base",
    type=click.Path(path_type=Path, resolve_path=True),
    help="Keep the bare Debian root in this new folder, and use it again next time.",
)
@click.option(
    "--save",
    "archive",
    type=click.Path(path_type=Path, dir_okay=False, resolve_path=True),
    help=f"Write the image to this file as {SAVED_NAME}, in the form of `docker save`.",
)
def main(mirror: str | None, base: Path | None, archive: Path | None) -> None:
    if os.geteuid() or not shutil.which("debootstrap"):
        raise click.UsageError("Install debootstrap, and run this as root.")
    if base and base.exists() and not (base / MARK).exists():
        raise click.UsageError(f"{base} is no root that this script made. Name a new folder.")
    os.umask(0o022)
    with TemporaryDirectory(prefix="agent-image-", dir="/var/tmp") as name:
        base = base or Path(name, "base")
        image = build(base, Path(name), mirror)
        image.run([*image.entry_point, "sh", "-exc", PROMISES])
        image.run([*image.entry_point, "agent", "demo"])
        debian, added = layers_mb(base, image.root)
        if archive:
            save(image, archive)
    click.echo(f"Size: {debian + added:.0f} MB, of which Debian's base is {debian:.0f} MB.")
    if debian + added >= AIM_MB:
        raise click.ClickException(f"That is not under {AIM_MB} MB.")


if __name__ == "__main__":
    main()
