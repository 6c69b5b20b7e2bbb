"""Whether a config.yml can be understood, and what in it has no effect."""

from collections.abc import Iterator
from pathlib import Path

from agents.custom.prompt import local_prompt
from cli.check.custom import agent_lines
from lib.base.check_lines import CheckLine, ok, problem, unknown
from lib.config.config_file import PATHS, ConfigFile
from lib.config.repository import turned_off
from lib.config.settings import Settings


def local_lines(path: Path) -> Iterator[CheckLine]:
    try:
        content = path.read_bytes()
    except OSError as error:
        yield problem("config", f"{path} cannot be read ({error.strerror}). Correct --config.")
    else:
        yield from _file_lines(file := ConfigFile.parse(str(path), content))
        yield from agent_lines(file, lambda name: local_prompt(path.parent / name))
        yield from map(_warning, _why_not_read(path))


def _why_not_read(path: Path) -> Iterator[str]:
    """A draft may lie anywhere, but a file under .github is meant to be found there."""
    whole = path.parent.resolve() / path.name
    if not any(whole.match(known) for known in PATHS):
        if ".github" in whole.parts:
            yield f"{path} is not read under this name. Move it to {PATHS[0]}."
    elif whole.is_symlink():
        yield f"{path} is a link, which a tick does not follow. Put the settings here instead."
    elif whole.match(PATHS[1]) and whole.with_suffix(".yml").exists():
        yield f"{path} is not read, since {path.with_suffix('.yml')} exists. Keep one."


def config_lines(file: ConfigFile | None, settings: Settings) -> Iterator[CheckLine]:
    """`file` is None if we may not read it."""
    if not file:
        said = "cannot be read without Contents: read, so the operator's settings apply."
        yield unknown("config", f"{PATHS[0]} {said}")
        return
    if not file.path:
        yield ok("config", f"there is no {PATHS[0]}, so the operator's settings apply")
        return
    yield from _file_lines(file)
    for key, variable in turned_off(settings).items():
        if file.values.get("deploy", {}).get(key):
            yield _warning(f"deploy.{key} has no effect, since {variable} is set to off.")
    changes = file.values.get("changes", {})
    commands = [
        f"changes.{name}" for name in ("lock", "setup", "format", "test") if changes.get(name)
    ]
    if commands and settings.runner.kind == "none":
        fix = "Set RUNNER to bubblewrap or kubernetes."
        yield _warning(f"nothing runs {', '.join(commands)}, since RUNNER is none. {fix}")
    elif not settings.runner.network and (changes.get("lock") or changes.get("setup")):
        fix = "If they must download anything, set RUNNER_NETWORK=1."
        yield _warning(f"changes.lock and changes.setup run with no network. {fix}")
    for name in file.values.get("agents", ()):
        if settings.tick_agents and name not in settings.tick_agents:
            yield _warning(f"a tick does not run {name}, since TICK_AGENTS leaves it out.")


def _file_lines(file: ConfigFile) -> Iterator[CheckLine]:
    if file.error:
        yield problem("config", file.error)
    else:
        yield ok("config", f"{file.path} sets {', '.join(_keys(file.values)) or 'nothing'}")
    yield from map(_warning, file.warnings)


def _keys(values: dict[str, object]) -> Iterator[str]:
    """To the second level, such as `review.skip`."""
    for name, value in values.items():
        yield from (f"{name}.{key}" for key in value) if isinstance(value, dict) else [name]


def _warning(message: str) -> CheckLine:
    """The agents run all the same, so it is no problem."""
    return ok("config", f"warning: {message}")
