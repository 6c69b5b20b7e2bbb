"""`agent watch`: the scheduler for a machine that has none."""

import re
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import click

from cli.options import dry_run_option, repo_option
from cli.runtime import guarded, json_option
from cli.settings import settings_for
from cli.tick import optional_agents, tick_agents, with_slack
from cli.ticking import closing_lines, running, sum_up
from lib.base.errors import NeedsPerson, Stopped, TryAgain
from lib.base.log import Log
from lib.model.choice import Models
from lib.runner.outcome import Outcome, Reach
from lib.runner.tick import Tick
from lib.task.agent import Options

_UNITS = {"": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}
_LONGEST_BACKOFF = 900
_DOUBTFUL_TICKS = 3
"""An error that may be a passing fault is believed once this many ticks in a row have met it."""


@click.command()
@click.option("--every", default="60s", metavar="TIME", help="The pause between two ticks (60s).")
@repo_option
@dry_run_option
@json_option
@guarded
def watch(log: Log, every: str, repos: tuple[str, ...], dry_run: bool, as_json: bool) -> int:
    """Run one tick after another, and keep checking GitHub while the model works.

    It stops only when no work can go on without a person: a key is rejected, a setting is wrong,
    or every repository needs someone.
    """
    options, ticks = Options(dry_run, prints_results=not as_json), deque[Tick]()
    pace = _Pace(_seconds(every), log)
    try:
        with running(ticks, log):
            for outcomes in _tick_after_tick(ticks, pace, repos, log, options):
                if pace.is_stuck_after(outcomes):
                    log.error("watch stops here. Fix what is named above, and start it again.")
                    break
    except Stopped as stop:
        log.info(f"stopped by {stop}")
        return 0
    return NeedsPerson.exit_code


class _Pace:
    """When the next tick is due. The pause grows while the ticks fail."""

    def __init__(self, usual: int, log: Log) -> None:
        self._usual = self._pause = usual
        self._log, self._doubtful_ticks, self._since = log, 0, time.monotonic()

    @property
    def seconds_left(self) -> float:
        return max(0, self._since + self._pause - time.monotonic())

    def start_pause(self) -> None:
        self._since = time.monotonic()

    def is_stuck_after(self, outcomes: Sequence[Outcome]) -> bool:
        may_be_stuck = _is_stuck(outcomes, lambda outcome: outcome.possible_reach)
        self._doubtful_ticks = self._doubtful_ticks + 1 if may_be_stuck else 0
        if _is_stuck(outcomes, lambda o: o.sure_reach) or self._doubtful_ticks == _DOUBTFUL_TICKS:
            return True
        if may_be_stuck or _got_nowhere(outcomes):
            self._pause = max(self._usual, min(2 * self._pause, _LONGEST_BACKOFF))
            self._log.warn(f"the tick failed; the next is in {self._pause} s")
            self.start_pause()
        else:
            self._pause = self._usual
        return False


def _tick_after_tick(
    ticks: deque[Tick], pace: _Pace, repos: tuple[str, ...], log: Log, options: Options
) -> Iterator[list[Outcome]]:
    """Yield each tick's outcomes, in order. `ticks` holds those that have yet to be yielded.

    The pause runs from the end of a tick's look, so the next one looks while the model works.
    """
    latest = None
    while True:
        # Each tick has a copy of the secrets, or every expired token would be kept.
        own_log = replace(log, secrets=log.secrets.copy())
        try:
            settings = settings_for(repos)
            agents = with_slack(tick_agents(settings), settings, options)
            optional = optional_agents(settings)
            latest = Tick(settings, Models(settings), own_log, options, agents, optional, latest)
        except TryAgain as failure:  # such as a database with no free connection
            own_log.error(str(failure))
            if not options.prints_results:
                own_log.data({"exit_code": 1, "error": str(failure)})
            yield [Outcome("", "", exit_code=1)]
        else:
            ticks.append(latest)
            latest.look()
        pace.start_pause()
        while ticks and ticks[0].ends_within(pace.seconds_left):
            outcomes = closing_lines(ticks[0], ticks[0].log, options)
            sum_up(outcomes, ticks[0].log, options)
            ticks.popleft().close()
            yield outcomes
        time.sleep(pace.seconds_left)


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


def _seconds(text: str) -> int:
    found = re.fullmatch(r"([0-9]{1,6})\s*([a-z]*)", text.strip().lower())
    seconds = int(found[1]) * _UNITS.get(found[2], 0) if found else 0
    if not 1 <= seconds <= 86_400:
        raise NeedsPerson(f"--every is {text!r}. Write a time from 1s to 24h, like 60s or 5m.")
    return seconds
