"""`agent watch`: the scheduler for a machine that has none."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import click

from cli.options import dry_run_option, repo_option
from cli.runtime import guarded, json_option
from cli.tick import run_command
from lib.base.errors import NeedsPerson, Stopped, as_failure
from lib.base.log import Log
from lib.github.connection import RatePause
from lib.runner.outcome import Outcome, Reach

_UNITS = {"": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}
_LONGEST_BACKOFF = 900
_DOUBTFUL_TICKS = 3
"""An error that may be a passing fault is believed once this many ticks in a row have met it."""


@click.command()
@click.option("--every", default="60s", metavar="TIME", help="The pause between ticks (60s).")
@repo_option
@dry_run_option
@json_option
@guarded
def watch(log: Log, every: str, repos: tuple[str, ...], dry_run: bool, as_json: bool) -> int:
    """Tick again and again.

    It stops only when no work can go on without a person: a key is rejected, a setting is wrong,
    or every repository needs someone.
    """
    usual = pause = _seconds(every)
    doubtful_ticks, pauses = 0, dict[str, RatePause]()
    try:
        while True:
            outcomes = _tick(log, repos, dry_run, as_json, pauses)
            may_be_stuck = _is_stuck(outcomes, lambda outcome: outcome.possible_reach)
            doubtful_ticks = doubtful_ticks + 1 if may_be_stuck else 0
            if _is_stuck(outcomes, lambda o: o.sure_reach) or doubtful_ticks == _DOUBTFUL_TICKS:
                log.error("watch stops here. Fix what is named above, and start it again.")
                return NeedsPerson.exit_code
            if may_be_stuck or _got_nowhere(outcomes):
                pause = max(usual, min(2 * pause, _LONGEST_BACKOFF))
                log.warn(f"the tick failed; the next is in {pause} s")
            else:
                pause = usual
            time.sleep(pause)
    except Stopped as stop:
        log.info(f"stopped by {stop}")
        return 0


def _is_stuck(outcomes: Sequence[Outcome], reach: Callable[[Outcome], Reach]) -> bool:
    """One agent's trouble is not enough: the others may still work in that repository."""
    reaches = [reach(outcome) for outcome in outcomes if not outcome.is_off]
    return Reach.EVERYTHING in reaches or set(reaches) == {Reach.REPOSITORY}


def _got_nowhere(outcomes: Sequence[Outcome]) -> bool:
    """The trouble of one repository or one item must not slow down the work that succeeds."""
    has_posted = any(item.urls for outcome in outcomes for item in outcome.items)
    return not has_posted and _in_every_repository(outcomes, lambda o: o.exit_code == 1)


def _in_every_repository(outcomes: Sequence[Outcome], holds: Callable[[Outcome], bool]) -> bool:
    repos = {outcome.repo for outcome in outcomes}
    return bool(repos) and {outcome.repo for outcome in outcomes if holds(outcome)} == repos


def _tick(
    log: Log, repos: tuple[str, ...], dry_run: bool, as_json: bool, pauses: dict[str, RatePause]
) -> list[Outcome]:
    log = replace(log, secrets=log.secrets.copy())  # or every expired token would be kept
    try:
        return run_command(log, None, repos, dry_run, False, as_json, pauses=pauses)
    except BrokenPipeError:
        raise
    except Exception as error:
        if (failure := as_failure(error)).exit_code == 2:  # the settings, read before any work
            raise
        log.error(str(failure))
        if as_json:
            log.data({"exit_code": 1, "error": str(failure)})
        return [Outcome("", "", exit_code=1)]


def _seconds(text: str) -> int:
    found = re.fullmatch(r"([0-9]{1,6})\s*([a-z]*)", text.strip().lower())
    seconds = int(found[1]) * _UNITS.get(found[2], 0) if found else 0
    if not 1 <= seconds <= 86_400:
        raise NeedsPerson(f"--every is {text!r}. Write a time from 1s to 24h, like 60s or 5m.")
    return seconds
