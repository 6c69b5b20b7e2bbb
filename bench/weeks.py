"""Play random weeks in the life of a repository, and check that the agents keep their promises.

It needs the tests' environment, with PostgreSQL: run test/run.sh once. docs/random-weeks.md has the
method. Exits with 0 only if every rule holds in every week.
"""

import argparse
import functools
import multiprocessing
import os
import re
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))  # whichever checkout is installed
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))

from hypothesis import HealthCheck, Phase, Verbosity, errors, seed, settings
from hypothesis.internal.conjecture import engine
from hypothesis.stateful import run_state_machine_as_test
from load_cases import RELEASE, unpack_release
from support.postgres import Postgres, find_programs
from week.judge import Broken
from week.machine import Machine
from week.outcome import Outcome
from week.rig import Starter
from week.story import Impossible, Week
from week.trimming import trim

MOST_STEPS = 30
engine.MAX_SHRINKING_SECONDS = 60  # week/trimming.py goes on from there
options = argparse.Namespace()
"""The command line and the database server, for the processes that are forked to play weeks."""


class Enough(KeyboardInterrupt):
    """Ends Hypothesis' work on a seed. It would take any other exception for a failure."""


@functools.cache
def starter() -> Starter:
    return Starter(options.postgres, options.release)


def play_story(file: Path) -> Outcome:
    outcome, started, fault = Outcome(file.name), time.monotonic(), ""
    lines = [line.strip() for line in file.read_text(encoding="utf-8-sig").splitlines()]
    with Week(starter()) as week:
        for number, line in enumerate([*lines, "end"], 1):
            try:
                if line and not line.startswith("#"):
                    week.play(line)
            except Broken as error:
                fault = f"BROKEN {error}"
            except Impossible as error:
                fault = f"CANNOT PLAY line {number}, `{line}`: {error}"
            if fault:
                break
        outcome.take(week, started, fault)
    if options.trim and fault.startswith("BROKEN"):
        trim(outcome, starter())
    return outcome


def play_seed(number: int) -> Outcome:
    outcome, machines = Outcome(f"seed {number}"), 0

    class OneWeek(Machine):
        def __init__(self) -> None:
            nonlocal machines
            if outcome.fault and options.no_shrink:
                raise Enough  # Hypothesis would play the story again, to see that it still fails
            machines += 1
            self.week, self.started = Week(starter()), time.monotonic()
            # Hypothesis begins with the simplest history, which is the same for every seed.
            super().__init__(self.week, options.release, is_skipped=machines == 1)

        def teardown(self) -> None:
            with self.week:
                try:
                    if self.week.rig and not sys.exception():
                        self.week.play("end")
                finally:
                    fault = sys.exception()
                    if self.week.rig and isinstance(fault, Broken | None):
                        outcome.take(self.week, self.started, f"BROKEN {fault}" if fault else "")

    rules = settings(
        max_examples=2,
        stateful_step_count=MOST_STEPS,
        phases=[Phase.generate, Phase.shrink],
        deadline=None,
        database=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    try:
        run_state_machine_as_test(seed(number)(OneWeek), settings=rules)
    except (Broken, Enough, errors.Flaky):
        if not outcome.fault:
            raise
    if outcome.fault and not options.no_shrink:
        trim(outcome, starter())
    return outcome


def seeds(text: str) -> range:
    if not (found := re.fullmatch(r"(\d+)(?:\.\.(\d+))?", text.strip())):
        raise argparse.ArgumentTypeError("write A..B, such as 1..200")
    if not (numbers := range(int(found[1]), int(found[2] or found[1]) + 1)):
        raise argparse.ArgumentTypeError("write the lower number first")
    return numbers


def read_options() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    what, add = parser.add_mutually_exclusive_group(required=True), parser.add_argument
    what.add_argument("--seeds", type=seeds, metavar="A..B", help="both are included")
    what.add_argument("--story", type=Path, nargs="+", metavar="FILE", help="play these again")
    add("--release", action="store_true", help=f"run the agents of the release {RELEASE}")
    add("--no-shrink", action="store_true", help="print a story that fails as it is")
    add("--trim", action="store_true", help="shorten a --story that fails")
    add("--logs", type=Path, metavar="FOLDER", help="write each week's logs and posts there")
    add("--jobs", type=int, default=os.cpu_count())
    parser.parse_args(namespace=options)
    for file in (file for file in options.story or () if not file.is_file()):
        parser.error(f"there is no file {file}")


def report(outcome: Outcome) -> None:
    verdict = outcome.fault or "holds"
    print(f"{outcome.name}: {outcome.counts['runs']} runs in {outcome.seconds:.0f} s: {verdict}")
    if outcome.fault:
        print(*(f"    {line}" for line in outcome.lines), sep="\n")
    if options.logs:
        options.logs.mkdir(parents=True, exist_ok=True)
        file = options.logs / f"{outcome.name.replace(' ', '-')}.log"
        file.write_text(outcome.details, encoding="utf-8")
    sys.stdout.flush()


def load_agents(folder: Path) -> None:
    """Import the agents once, so that each run is only a fork."""
    if options.release:
        sys.path.insert(0, str(unpack_release(folder)))  # today's stand-in is imported already
    else:
        from sweep.warm import warm_up

        warm_up(folder)


def main() -> int:
    read_options()
    outcomes: list[Outcome] = []
    with ExitStack() as stack:
        load_agents(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="weeks-"))))
        programs = find_programs() or sys.exit("No PostgreSQL: run test/run.sh once.")
        options.postgres = stack.enter_context(Postgres(programs))
        pool = ProcessPoolExecutor(options.jobs, multiprocessing.get_context("fork"))
        stack.callback(pool.shutdown, cancel_futures=True)
        play = play_story if options.story else play_seed
        for outcome in pool.map(play, options.story or options.seeds):
            report(outcome)
            outcomes.append(outcome)
    total = sum((outcome.counts for outcome in outcomes), Counter())
    held, slowest = sum(not each.fault for each in outcomes), max(each.seconds for each in outcomes)
    print(f"{held} of {len(outcomes)} weeks hold. The slowest took {slowest:.0f} s.")
    print(f"In all: {', '.join(f'{number:,} {what}' for what, number in total.items())}.")
    return int(held < len(outcomes))


if __name__ == "__main__":
    sys.exit(main())
