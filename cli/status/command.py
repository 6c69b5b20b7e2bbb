"""`agent status`: what ran, what waits and why. It asks no model and changes nothing."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from agents import AGENTS
from cli.loops import LOOPS, loop_worker
from cli.options import repo_option
from cli.runtime import guarded, json_option
from cli.settings import settings_for
from cli.status.board import as_html
from cli.status.reading import Reader
from cli.status.survey import Survey
from cli.status.text import as_text
from cli.status.workers import Worker
from cli.tick import tick_agents
from lib.base.environment import Environment
from lib.base.errors import NeedsPerson
from lib.base.log import Log
from lib.config.settings import Settings, repo_names
from lib.model.choice import Models

_WHOLE_FLEET_AND_NO_FILES = {"SHARDS": "1", "KEEP_DOSSIER": ""}


@click.command()
@repo_option
@click.option(
    "--issue",
    type=click.IntRange(min=1),
    metavar="NUMBER",
    help="Say why this issue is or is not picked up.",
)
@click.option(
    "--pr",
    type=click.IntRange(min=1),
    metavar="NUMBER",
    help="Say why each agent did or did not act on this pull request.",
)
@click.option(
    "--html",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Also write it as a web page, in one file.",
)
@json_option
@guarded
def status(
    log: Log,
    repos: tuple[str, ...],
    issue: int | None,
    pr: int | None,
    html: Path | None,
    as_json: bool,
) -> int:
    """Show what each agent last did, what waits and why, and what was spent."""
    if issue and html:
        raise NeedsPerson("The web page shows every issue. Leave out --issue or --html.")
    if pr and issue:
        raise NeedsPerson("--pr and --issue each ask about one thing. Leave one of them out.")
    if pr and html:
        raise NeedsPerson("The web page shows whole repositories. Leave out --pr or --html.")
    env, reader = Environment(os.environ), Reader()
    named = repos or [settings_for((), _WHOLE_FLEET_AND_NO_FILES).repos, env.text("LOOP_REPO")]
    settings = settings_for(named, _WHOLE_FLEET_AND_NO_FILES)
    repo_names(settings.repos)
    agents = [*(agent.name for agent in tick_agents(settings)), "health-digest"]
    workers = _workers(settings, reader)
    if not _has_credential(settings) and _has_credential(workers[-1].settings):
        # Only the loop with an App of its own is set up here.
        settings, workers = replace(settings, github=workers[-1].settings.github), workers[-1:]
    survey = Survey(settings, Models(settings), log, reader)
    found = log.secrets.scrub_data(survey.take(agents, workers, issue, pr))
    if html:
        try:
            html.write_text(as_html(found), encoding="utf-8", errors="replace")
        except OSError as error:
            raise NeedsPerson(f"--html must name a file that can be written: {error}") from None
        log.info(f"the web page is in {html}")
    if as_json:
        log.data(found)
    else:
        log.document(as_text(found, issue, pr))
    return int(found["exit_code"])


def _has_credential(settings: Settings) -> bool:
    return bool(settings.github.app_id or settings.github.token)


def _workers(settings: Settings, reader: Reader) -> Sequence[Worker]:
    """List the agents that take labelled issues.

    The issue-worker works on the repositories in REPO, and the loops on those in LOOP_REPO.
    """
    own = replace(settings, repos=settings_for((), _WHOLE_FLEET_AND_NO_FILES).repos)
    variables = {**os.environ, **_WHOLE_FLEET_AND_NO_FILES}
    loops = (reader.read(name, partial(loop_worker, AGENTS[name], variables)) for name in LOOPS)
    return [Worker(AGENTS["issue-worker"], own.work.worker, own), *filter(None, loops)]
