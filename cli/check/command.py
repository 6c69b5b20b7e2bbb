"""`agent check`: is everything in place? It asks no model and writes nothing."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import click

from agents import AGENTS
from cli.check.config import local_lines
from cli.check.machine import machine_lines
from cli.check.repositories import Repositories
from cli.check.slack import slack_lines
from cli.check.spelling import misspelt
from cli.loops import LOOPS, loop_worker
from cli.options import repo_option
from cli.runtime import guarded, json_option
from cli.settings import settings_from
from cli.tick import tick_agents
from lib.base.check_lines import CheckLine, attempt, failed, ok, unknown
from lib.base.errors import NeedsPerson
from lib.base.log import Log
from lib.base.text import count, one_line
from lib.config.settings import Settings
from lib.model.choice import Models

_STATES = {"ok": "ok", "problem": "problem", "unknown": "could not check"}


@click.command()
@repo_option
@click.option(
    "--config",
    type=Path,
    metavar="FILE",
    help="Check only this config.yml. That needs no credentials.",
)
@json_option
@guarded
def check(log: Log, repos: tuple[str, ...], config: Path | None, as_json: bool) -> int:
    """Check the settings, the App, the model and the database.

    It asks no model and writes nothing. Each line is ok, a problem with its fix, or "could not
    check".
    """
    lines = []
    for line in local_lines(config) if config else _lines(log, repos):
        lines.append(line)
        if not as_json:
            about = " ".join(filter(None, (line.repo, line.name)))
            message = one_line(log.secrets.scrub(line.message), 2000)
            log.document(f"{_STATES[line.state]:<16} {about}: {message}")
    code = max(line.exit_code for line in lines)
    if as_json:
        log.data({"exit_code": code, "checks": [asdict(line) for line in lines]})
    else:
        states = [line.state for line in lines]
        problems = count(states.count("problem"), "problem")
        log.info(f"{states.count('ok')} ok, {problems}, {states.count('unknown')} not checked")
    return code


def _lines(log: Log, repos: Sequence[str]) -> Iterator[CheckLine]:
    variables = {**os.environ, **({"REPO": " ".join(repos)} if repos else {})}
    yield from misspelt(variables)
    dropped = []
    while True:  # a wrong setting is reported and set aside, so that the next one is found too
        try:
            settings = settings_from(variables)
            break
        except NeedsPerson as failure:
            yield failed("settings", failure)
            named = [name for name in re.findall(r"[A-Z_]{4,}", str(failure)) if name in variables]
            if not named:
                yield unknown("the rest", "It needs that setting.")
                return
            dropped.append(named[0])
            del variables[named[0]]
    try:
        ticking = [agent.name for agent in tick_agents(settings)]
        if not dropped:
            yield ok("settings", f"a tick runs {', '.join(ticking)}")
    except NeedsPerson as failure:
        ticking = settings.tick_agents
        yield failed("settings", failure)
    if "GITHUB_API_URL" in dropped:  # the default host must not get another's credential
        yield unknown("key", "It needs GITHUB_API_URL, as do the repositories.")
    else:
        repositories = Repositories(settings, [*AGENTS.values()], {*ticking})
        yield from attempt("repositories", repositories.lines(log))
        yield from attempt("loop", _loop_lines(variables, settings, repositories.checked, log))
    yield from attempt("model", Models(settings).inspect())
    yield from attempt("slack", slack_lines(settings, variables, dropped))
    yield from machine_lines(settings, log.secrets)


def _loop_lines(
    variables: Mapping[str, str], settings: Settings, checked: set[str], log: Log
) -> Iterator[CheckLine]:
    """The repositories of LOOP_REPO, as the loop's own App sees them if it has one."""
    loops = [loop for name in LOOPS if (loop := loop_worker(AGENTS[name], variables))]
    if not loops:
        return
    loop = loops[-1]
    yield ok("loop", f"`agent {loop.agent.name}` works on {loop.settings.repos}")
    has_own_app = loop.settings.github != settings.github
    repositories = Repositories(loop.settings, [loop.agent], set())
    for line in repositories.lines(log, leave_out=set() if has_own_app else checked):
        if line.name != "workflows" and (has_own_app or line.name != "key"):
            message = re.sub(r"\bREPO\b", "LOOP_REPO", line.message)
            yield replace(line, name=f"loop {line.name}", message=message)
