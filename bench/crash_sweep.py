"""Break each request of each agent in up to five ways, run until idle, and judge the repository.

It needs the tests' environment, with PostgreSQL: run test/run.sh once. docs/figures.md has the
method. Exits with 1 if any case ends wrong.
"""

import argparse
import functools
import multiprocessing
import os
import random
import re
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import ExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))  # whichever checkout is installed
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))

from support.postgres import Postgres, find_programs
from sweep.coverage import COVERS
from sweep.judge import HANDED, SAME, WRONG
from sweep.launcher import Launcher
from sweep.memories import Kept, Wiped
from sweep.rig import Rig
from sweep.stages import NEED_MEMORY, STAGES
from sweep.trial import FAULTS, Result, Trial
from sweep.warm import retry_at_once, warm_up

MEMORIES = ("postgres", "wiped")
launcher = functools.cache(lambda: Launcher(retry_at_once))


def sweep(
    stage: str, url: str, most: int | None, options: argparse.Namespace
) -> tuple[list[Result], int]:
    """The results of one stage with one memory, and how many recoveries they took."""
    with (
        tempfile.TemporaryDirectory(prefix="sweep-") as folder,
        Rig(Path(folder), launcher(), Kept(url) if url else Wiped()) as rig,
    ):
        if url:
            rig.prepare("feedback")  # with nothing to do, it only makes the tables
            rig.memory.read("DELETE FROM subjects RETURNING 1")
        trial = Trial(rig, STAGES[stage](rig))
        if url and (lacking := {*COVERS.get(stage, ())} - trial.covers):
            raise RuntimeError(f"sweep/coverage.py is wrong: {stage} has no {sorted(lacking)}")
        cases = [
            case
            for case in trial.cases
            if case.fault in options.fault and re.search(options.request, case.request)
        ]
        if most:
            chance = random.Random(f"{options.seed} {stage} {bool(url)}")
            cases = chance.sample(cases, min(most, len(cases)))
        return [trial.run(case) for case in cases], len(trial.recoveries)


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--stage", default="", metavar="REGEX", help=f"of: {', '.join(STAGES)}")
    add("--request", default="", metavar="REGEX", help="such as 'POST .*/comments'")
    add("--fault", nargs="+", choices=FAULTS, default=FAULTS)
    add("--memory", nargs="+", choices=MEMORIES, default=MEMORIES)
    add("--sample", type=int, metavar="N", help="only N cases, drawn by --seed")
    add("--seed", type=int, default=0)
    add("--jobs", type=int, default=os.cpu_count())
    add("--logs", action="store_true", help="print what the runs of a wrong case said")
    return parser.parse_args()


def summary(results: list[Result], recoveries: int) -> str:
    count = Counter(result.verdict for result in results)
    verdicts = ", ".join(f"{count[verdict]} {verdict}" for verdict in (SAME, HANDED, WRONG))
    return f"{len(results)} cases, {recoveries} recoveries: {verdicts}"


def report(name: str, results: list[Result], recoveries: int, logs: bool) -> None:
    print(f"{name}: {summary(results, recoveries)}")
    for result in (result for result in results if result.verdict == WRONG):
        print(f"  {result.case.fault} at request {result.case.position}, {result.case.request}")
        for line in (*result.faults, *(result.log.splitlines() if logs else ())):
            print(f"    {line}")
    sys.stdout.flush()


def main() -> int:
    options, started = read_options(), time.monotonic()
    units = [(s, m) for s in STAGES if re.search(options.stage, s) for m in options.memory]
    units = [(s, m) for s, m in units if m == "postgres" or STAGES[s] not in NEED_MEMORY]
    shares: dict[tuple[str, str], int | None] = dict.fromkeys(units)
    if options.sample and units:
        shares = dict(Counter(random.Random(options.seed).choices(units, k=options.sample)))
    everything: list[Result] = []
    recovered = 0
    with ExitStack() as stack:
        warm_up(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="sweep-"))))
        if "postgres" in options.memory:
            programs = find_programs() or sys.exit("No PostgreSQL: run test/run.sh once.")
            server = stack.enter_context(Postgres(programs))
        pool = ProcessPoolExecutor(options.jobs, multiprocessing.get_context("fork"))
        stack.callback(pool.shutdown, cancel_futures=True)
        names = {}
        for (stage, memory), most in shares.items():
            url = server.create_database() if memory == "postgres" else ""
            names[pool.submit(sweep, stage, url, most, options)] = f"{stage}, {memory}"
        for future in as_completed(names):
            results, recoveries = future.result()
            report(names[future], results, recoveries, options.logs)
            everything += results
            recovered += recoveries
    if not everything:
        sys.exit("No case matches.")
    print(f"In all, in {time.monotonic() - started:.0f} s: {summary(everything, recovered)}")
    return int(any(result.verdict == WRONG for result in everything))


if __name__ == "__main__":
    sys.exit(main())
