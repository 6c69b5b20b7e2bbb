"""Choose what a command may read of the machine: its installed tools, and nothing private."""

import os
import pwd
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import gettempdir
from urllib.parse import unquote

from platformdirs import user_state_path

from lib.base.stopping import raise_if_stopping
from lib.config.settings import Settings
from lib.isolation.bubblewrap.account import closed_folder_above
from lib.isolation.bubblewrap.programs import installed_in_opt, search_path
from lib.isolation.bubblewrap.scratch import WRITABLE
from lib.isolation.interface import NoIsolation

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store")
_ETC = (
    *("alternatives", "ld.so.*", "ld-musl-*", "localtime", "timezone", "os-release", "fonts"),
    *("debian_version", "mime.types", "protocols", "services", "crypto-policies"),
    *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "ca-certificates", "pki/ca-trust"),
    *("pki/tls/certs", "pki/tls/cert.pem", "pki/tls/openssl.cnf", "pki/java"),
    *("java*", "maven/m2.conf", "maven/logging", "perl", "php", "python3*", "R"),
)
_NO_TOOLS = ("/usr/etc", "/usr/src", "/usr/local/etc", "/usr/local/src", "/usr/local/var")
"""These hold people's settings and applications."""
_LOGINS = (".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".config", ".claude", ".netrc")
_NEVER = ("/proc", "/sys", "/run", "/etc/ssl/private", *WRITABLE.values(), "/dev")
"""Nothing is mounted where a command can write, since it could put a link in the mount's way."""
_MOST_HIDDEN = 500


class View:
    def __init__(self, settings: Settings) -> None:
        homes, ours, runner = _homes(), _our_places(settings), settings.runner
        hidden = [Path(os.path.realpath(path)) for path in runner.private]
        search = search_path(settings)
        for tool in runner.tools:
            around = [
                place for place in hidden if Path(os.path.realpath(tool)).is_relative_to(place)
            ]
            if why := _why_not(tool, homes, [*ours, *around]):
                raise NoIsolation(f"RUNNER_TOOLS names {tool}, {why}")
        found = [e for e in installed_in_opt(search) if not _why_not(e, homes, [*ours, *hidden])]
        self.tools = sorted({*runner.tools, *found})
        """What a command may read besides the system's programs."""
        system = [path for path in map(Path, _SYSTEM) if path.exists()]
        etc = [path for name in _ETC for path in Path("/etc").glob(name) if path.exists()]
        self._shown = list(dict.fromkeys([*system, *etc, *self.tools]))
        # A system's account may have /bin or /usr/sbin as its home.
        private = [*ours, *hidden, *(home for home in homes if home.name not in ("bin", "sbin"))]
        private += map(Path, (*_NO_TOOLS, gettempdir()))
        # Packages bring no secret, and there are too many of their files to look at each time.
        private += _private_files([*etc, *self.tools, Path("/usr/local")])
        self._hidden = _outermost(self._places_in_box(private))
        if len(self._hidden) > _MOST_HIDDEN:
            raise NoIsolation(
                f"Over {_MOST_HIDDEN} files among the tools are private, such as "
                f"{self._hidden[-1]}. Use chmod o+rX on them, or put their folder in RUNNER_HIDE."
            )
        usable = {each: self._usable(each) for each in search}
        self.path = os.pathsep.join(dict.fromkeys(filter(None, usable.values())))
        self.out_of_reach = [str(e) for e in usable if not usable[e] and os.path.isdir(e)]  # noqa: PTH112
        """The folders on the operator's PATH that a command does not see."""
        self._variables = {"PATH": self.path} | {
            name: folder
            for name, path in runner.tool_homes.items()
            if (folder := self._usable(path))
        }

    @property
    def arguments(self) -> list[str]:
        """For bwrap."""
        arguments = []
        for path in _outermost(self._shown):
            if str(path) in _SYSTEM and path.is_symlink():
                arguments += ["--symlink", str(path.resolve()), str(path)]
            else:
                arguments += ["--ro-bind", str(path.resolve()), str(path)]
        for path in self._hidden:
            if path.is_dir():
                arguments += ["--tmpfs", str(path), "--remount-ro", str(path)]
            elif path.exists():
                arguments += ["--ro-bind", os.devnull, str(path)]
        for name, value in self._variables.items():
            arguments += ["--setenv", name, value]
        return arguments

    def _places_in_box(self, private: list[Path]) -> Iterator[Path]:
        """Where each of these would appear. A link may show one folder under several names."""
        real = [Path(os.path.realpath(path)) for path in private if os.path.exists(path)]  # noqa: PTH110
        for shown in _outermost(self._shown):
            if not (str(shown) in _SYSTEM and shown.is_symlink()):
                source = shown.resolve()
                for path in real:
                    if source in path.parents or (path == source and str(shown) not in _SYSTEM):
                        yield shown / (closed_folder_above(path) or path).relative_to(source)

    def _usable(self, folder: Path) -> str | None:
        """The name under which a command finds this folder, if it does."""
        real = Path(os.path.realpath(folder))
        for name in (folder, real):
            is_shown = _is_within(name, self._shown) and not _is_within(name, self._hidden)
            if is_shown and os.path.isdir(real):  # noqa: PTH112
                return str(name)
        return None


def _homes() -> list[Path]:
    homes = [os.path.expanduser("~")]  # noqa: PTH111
    with suppress(KeyError):
        homes.append(pwd.getpwuid(os.geteuid()).pw_dir)
    return [Path(os.path.realpath(home)) for home in homes]


def _our_places(settings: Settings) -> list[Path]:
    """Where our own secrets and records are, or are likely to be."""
    places = [settings.health.service_account]
    places += [home / name for home in _homes() for name in _LOGINS]
    places += filter(None, (settings.keep_dossier, settings.health.file))
    places.append(user_state_path("tick-agents"))
    if settings.db_url.lower().startswith("file://"):
        places.append(Path(unquote(settings.db_url[len("file://") :])))
    if sys.prefix != sys.base_prefix:
        places.append(Path(sys.prefix))
    if ((source := Path(__file__).parents[3]) / "pyproject.toml").exists():
        places.append(source)
    return [Path(os.path.realpath(place)) for place in places]


def _why_not(tool: Path, homes: list[Path], secrets: list[Path]) -> str | None:
    """The end of a sentence that says why commands may not read `tool`, and then the fix."""
    if not os.path.exists(tool):  # noqa: PTH110
        return "which does not exist. Correct it."
    real, narrower = tool.resolve(), "Name only the folder that the tool is installed in."
    for place in (*homes, Path(gettempdir()).resolve(), Path("/etc"), Path("/var")):
        if place.is_relative_to(real):
            return f"which would show all of {place} to commands. {narrower}"
    for place in (*secrets, *map(Path, _NEVER)):
        if any(place.is_relative_to(name) or name.is_relative_to(place) for name in (tool, real)):
            return f"but commands must not see {place}. {narrower}"
    if within := next(filter(real.is_relative_to, _NO_TOOLS), None):
        return f"but commands never see {within}. Move the tool out of there."
    if closed := closed_folder_above(real):
        return (
            f"but root's commands run as nobody, who cannot enter {closed}. Move the tool, or run "
            "the agents as an ordinary user."
        )
    if _is_private(real.stat().st_mode):
        return "which other users may not read. If it holds no secret, use chmod -R o+rX on it."
    return None


def _private_files(roots: list[Path]) -> Iterator[Path]:
    """git directories, sockets, and whatever not every user of the machine may read."""
    waiting = [str(root) for root in _outermost(root.resolve() for root in roots)]
    while waiting:
        raise_if_stopping()
        path = waiting.pop()
        with suppress(OSError):
            mode = os.lstat(path).st_mode
            if stat.S_ISLNK(mode):
                continue
            if _is_private(mode) or path.endswith(("/.git", "/.env")):
                yield Path(path)
            elif stat.S_ISDIR(mode):
                waiting += (f"{path}/{name}" for name in os.listdir(path))  # noqa: PTH208


def _is_private(mode: int) -> bool:
    if stat.S_ISDIR(mode):
        return not (mode & stat.S_IROTH and mode & stat.S_IXOTH)
    return not (stat.S_ISREG(mode) and mode & stat.S_IROTH)


def _is_within(path: Path, folders: Iterable[Path]) -> bool:
    return any(map(path.is_relative_to, folders))


def _outermost(paths: Iterable[Path]) -> list[Path]:
    every = set(paths)
    return sorted(path for path in every if every.isdisjoint(path.parents))
