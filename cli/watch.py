"""`agent watch`: the scheduler for a machine that has none."""

import re
import time
from dataclasses import replace

import click

from cli.options import dry_run_option, repo_option
from cli.runtime import guarded, json_option
from cli.tick import run_command
from lib.errors import NeedsPerson, Stopped, as_failure
from lib.log import Log

_UNITS = {"": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}
_LONGEST_BACKOFF = 900


@click.command()
@click.option("--every", default="60s", metavar="TIME", help="The pause between ticks (60s).")
@repo_option
@dry_run_option
@json_option
@guarded
def watch(log: Log, every: str, repos: tuple[str, ...], dry_run: bool, as_json: bool) -> int:
    """Tick again and again. It waits longer after exit code 1, and stops at 2."""
    usual = pause = _seconds(every)
    try:
        while (code := _tick(log, repos, dry_run, as_json)) < 2:
            pause = max(usual, min(2 * pause, _LONGEST_BACKOFF)) if code else usual
            if code:
                log.warn(f"the tick failed; the next is in {pause} s")
            time.sleep(pause)
    except Stopped as stop:
        log.info(f"stopped by {stop}")
        return 0
    log.error("watch stops here. Fix what is named above, and start it again.")
    return code


def _tick(log: Log, repos: tuple[str, ...], dry_run: bool, as_json: bool) -> int:
    log = replace(log, secrets=log.secrets.copy())  # or every expired token would be kept
    try:
        return run_command(log, None, repos, dry_run, False, as_json)
    except BrokenPipeError:
        raise
    except Exception as error:
        if (failure := as_failure(error)).exit_code == 2:
            raise
        log.error(str(failure))
        if as_json:
            log.data({"exit_code": 1, "error": str(failure)})
        return 1


def _seconds(text: str) -> int:
    found = re.fullmatch(r"([0-9]{1,6})\s*([a-z]*)", text.strip().lower())
    seconds = int(found[1]) * _UNITS.get(found[2], 0) if found else 0
    if not 1 <= seconds <= 86_400:
        raise NeedsPerson(f"--every is {text!r}. Write a time from 1s to 24h, like 60s or 5m.")
    return seconds
