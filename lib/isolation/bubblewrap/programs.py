"""Find where the operator's programs are installed."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from lib.config.settings import Settings

_USUAL_PATH = ("/usr/local/bin", "/usr/bin", "/bin")
_FOR_PROGRAMS = ("shims", "bin")
_MOST_LINKS = 8


def search_path(settings: Settings) -> list[Path]:
    """cron and systemd give us a short PATH, so those of RUNNER_TOOLS that it lacks come first."""
    own = [Path(each) for each in settings.path.split(os.pathsep) if each.startswith("/")]
    added = []
    for tool in settings.runner.tools:
        if not any(folder.is_relative_to(tool) for folder in own):
            is_one = tool.name in _FOR_PROGRAMS
            added += [tool] if is_one else [tool / name for name in _FOR_PROGRAMS]
    return list(dict.fromkeys([*added, *own, *map(Path, _USUAL_PATH)]))


def installed_in_opt(search: list[Path]) -> set[Path]:
    """A program in /opt/go/bin needs the rest of /opt/go, and so does a link to that program."""
    places = [*search, *(place for folder in search for place in _linked_from(folder))]
    inside = (place for place in places if Path("/opt") in place.parents)
    named = {Path(*place.parts[:3]) for place in inside}
    # /opt/node may be a link to /opt/node-22, and its scripts may use either name.
    real = (Path(os.path.realpath(folder)) for folder in named)
    return named | {folder for folder in real if folder.parent == Path("/opt")}


def _linked_from(folder: Path) -> Iterator[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        for link in (Path(entry) for entry in entries if entry.is_symlink()):
            place = link
            with suppress(OSError):  # the last place is no link
                for _ in range(_MOST_LINKS):
                    yield (place := Path(os.path.normpath(place.parent / place.readlink())))
