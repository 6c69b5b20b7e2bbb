"""A tick as a command runs it: start it, say how it went, and stop its threads on the way out."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from lib.base.environment import Environment
from lib.base.errors import Stopped
from lib.base.log import Log
from lib.base.markdown import inline
from lib.base.stopping import stop_other_threads
from lib.base.text import count
from lib.base.usage import Usage
from lib.runner.outcome import NOT_LOOKED_AT, Outcome
from lib.runner.tick import Tick
from lib.task.agent import Options


@contextmanager
def running(ticks: Sequence[Tick], log: Log) -> Iterator[None]:
    """However the block ends, none of the `ticks` that are left then keeps a thread or a child."""
    try:
        try:
            yield
        finally:
            if any(tick.is_at_work for tick in ticks):
                stop_other_threads()
            for tick in ticks:
                with closing(tick):
                    tick.pool.close()
    except Stopped as stop:
        spent = sum((tick.budget.spent for tick in ticks), Usage())
        stop.model_calls, stop.cost_usd = spent.calls, spent.cost_usd
        if spent.calls:
            calls = count(spent.calls, "model call")
            log.info(f"spent before the stop: {calls}, {spent.named_cost}")
        raise


def closing_lines(tick: Tick, log: Log, options: Options) -> list[Outcome]:
    """Wait for the tick's work and print its closing lines. Quiet repositories share one."""
    everything, quiet, not_looked_at = list[Outcome](), 0, 0
    for outcomes in tick.outcomes():
        everything += outcomes
        if tick.is_for_many and outcomes[0].note == NOT_LOOKED_AT:
            not_looked_at += 1
        elif tick.is_for_many and _are_quiet(outcomes):
            quiet += 1
        else:
            for outcome in outcomes:
                say_closing_line(outcome, log, options)
    parts = [f"{_repositories(quiet)}: nothing to do"] if quiet else []
    parts += [f"{_repositories(not_looked_at)} {NOT_LOOKED_AT}"] if not_looked_at else []
    if parts:
        (log.result if options.prints_results else log.info)("; ".join(parts))
    return everything


def say_closing_line(outcome: Outcome, log: Log, options: Options) -> None:
    say = log.about(outcome.repo, outcome.agent)
    (say.result if options.prints_results else say.info)(
        outcome.closing_line(in_log=not log.as_json)
    )


def sum_up(outcomes: Sequence[Outcome], log: Log, options: Options) -> int:
    """Print what `--json` and GitHub Actions ask for, and return the exit code."""
    code = max((outcome.exit_code for outcome in outcomes), default=0)
    if summary := Environment(os.environ).path("GITHUB_STEP_SUMMARY"):
        _add_to_step_summary(outcomes, summary, log)
    if not options.prints_results:
        agents = [outcome.as_data() for outcome in outcomes]
        log.data({"exit_code": code, "dry_run": options.dry_run, "agents": agents})
    return code


def _repositories(number: int) -> str:
    return f"{number:,} {'repository' if number == 1 else 'repositories'}"


def _are_quiet(outcomes: Sequence[Outcome]) -> bool:
    """Where every agent is off, the reasons are worth their lines."""
    on = [outcome for outcome in outcomes if not outcome.is_off or outcome.items]
    return bool(on) and not any(each.items or each.note or each.usage.calls for each in on)


def _add_to_step_summary(outcomes: Sequence[Outcome], path: Path, log: Log) -> None:
    total = sum((outcome.usage for outcome in outcomes), Usage())
    lines = [f"**{count(total.calls, 'model call')}, {total.named_cost}**\n"]
    for each in outcomes:
        lines.append(
            f"- {inline(log.secrets.scrub(f'{each.repo} {each.agent}: {each.closing_line()}'))}"
        )
    try:
        with path.open("a", encoding="utf-8") as file:
            file.write("\n".join(lines) + "\n\n")
    except OSError as error:
        log.warn(f"GITHUB_STEP_SUMMARY could not be written: {error}")
