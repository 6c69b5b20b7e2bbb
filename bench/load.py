"""Measure a fleet under load, beside its targets and beside the release b0ba428 ("was").

    python bench/load.py [idle] [day] [calls] [claude] [mention] [waiting] [floor] [shards]

GitHub is the stand-in, on loopback, and the model's replies are scripted. The exit code is 1 if a
target is missed. `claude` needs the `claude` extra and `shards` a PostgreSQL, as the tests do. The
options make a part smaller, such as `day --repos 100 --hours 1`.
"""

import argparse
import os
import sys
import time
from collections import Counter, namedtuple
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory, mkdtemp

sys.path.insert(0, str(Path(__file__).parent.parent / "test"))

import load_cases as cases
from cost_cases import busy_repository
from cost_meter import Rig, missed, over_the_floor, say
from load_day import TICKS_AN_HOUR, Day
from support.cases import failed_deploy, finding, review
from support.postgres import Postgres, find_programs

AT_ONCE = 8
ALL_BUT_FEEDBACK = "deploy-doctor pr-reviewer mentions mirror-keeper flake-annotator"
NOISE = 1.05
"""Two measurements of one program's time differ by about this much."""


class Bench:
    """The options, and a new Rig for each measurement."""

    def __init__(self, folder, options):
        self._folder, self.options = folder, options
        self._release = cases.unpack_release(Path(mkdtemp(dir=folder)))

    def rig(self, is_release=False):
        return Rig(Path(mkdtemp(dir=self._folder)), self._release if is_release else None)

    def both(self, measure):
        """What `measure` returns for today's code, and for the release."""
        results = []
        for is_release in (False, True):
            with self.rig(is_release) as world:
                results.append(measure(world))
        return results


def idle(bench):
    hours = min(bench.options.hours, 3)

    def reads(world, agents=None):
        """For the named repository and for the listed one, the counted requests of each tick."""
        cases.give_a_past(world.repo)
        repos = world.repo, cases.quiet_repository(world.hub, "globex/shop")
        for repo in repos:
            failed_deploy(repo)  # its report is a post whose reactions are swept
        cases.use_endpoint(world)
        world.env |= {"REPO": "acme/shop globex/*", "TICK_AGENTS": agents}
        world.warm()
        ticks = []
        for _ in range(hours * TICKS_AN_HOUR):
            world.next_tick()
            counted = filter(cases.is_counted, world.hub.requests)
            ticks.append(Counter(cases.repository_of(world.hub, each) for each in counted))
        return [[tick[repo] for tick in ticks] for repo in repos]

    def apart(usual, unswept):
        """The usual tick's reads, and those that the rotation and the sweep add in an hour."""
        rotation = sum(unswept) - median(unswept) * len(unswept)
        sweep = sum(usual) - median(usual) * len(usual) - rotation
        return median(usual), rotation / hours, sweep / hours

    usual = bench.both(reads)
    unswept = bench.both(lambda world: reads(world, ALL_BUT_FEEDBACK))
    for place, name in enumerate(("named", "under owner/*")):
        ours, old = (apart(a[place], b[place]) for a, b in zip(usual, unswept, strict=True))
        say(f"an idle repository, {name}: counted reads a tick", ours[0], 3, before=old[0])
        say("  more in an hour, for the rotation", ours[1], before=old[1])
        say("  more in an hour, for the sweep of reactions", ours[2], before=old[2])


def day(bench):
    size, hours = bench.options.repos, bench.options.hours

    def run(world):
        """The release never settles, since it uses up the limit in two ticks."""
        return Day(world, size).run(*((1, 1) if world.release else (hours, 3)))

    ours, old = bench.both(run)

    def row(what, figure, most=None, detail=""):
        say(f"  {what}", figure(ours), most, detail, figure(old))

    print(f"{size:,} repositories, {len(ours.active)} active, for {hours} h (the release for 1 h)")
    print(f"  the three hours before, from an empty memory: {ours.settling}")
    row("counted requests an hour, mean", lambda day: mean(day.hourly()), ours.limit)
    row("in the worst hour", lambda day: max(day.hourly()))
    row("requests refused for the limit", lambda day: day.refused, 0)
    row("minutes between looks at most, active", lambda day: day.longest_gap(day.active), 5)
    row("minutes between looks at most, quiet", lambda day: day.longest_gap(day.quiet), 30)
    for name, is_active in (("active", True), ("quiet", False)):
        if delays := ours.delays[is_active]:
            detail = f"at most {max(delays):.1f}, of {len(delays):,} events"
            before = median(old.delays[is_active]) if old.delays[is_active] else None
            say(
                f"  median minutes from event to post, {name}",
                median(delays),
                None,
                detail,
                before,
            )
    row("events with no post after 35 minutes", Day.overdue, 0)
    row("model calls an hour", lambda day: len(day.endpoint.asked) / len(day.hourly()))
    row("tokens minted in a tick, mean", lambda day: mean(day.mints))
    row("in the worst tick", lambda day: max(day.mints))
    row("seconds for a tick, mean", lambda day: mean(day.seconds))
    row("peak MB", lambda day: day.peak, 100)


def calls(bench):
    _side_by_side(bench, "an endpoint", cases.use_endpoint, 1.25)


def claude(bench):
    def use_claude(world, seconds):
        world.model.next_turn = lambda: time.sleep(seconds) or review(finding())

    _side_by_side(bench, "Claude Code", use_claude, None)


def _side_by_side(bench, name, use_model, most):
    reviews, seconds = bench.options.reviews, bench.options.seconds
    few = max(1, reviews // AT_ONCE)  # the release makes one call at a time

    def tick(world):
        cases.open_pulls(world.repo, count := few if world.release else reviews)
        use_model(world, seconds)
        world.env |= {"CONCURRENT_CALLS": AT_ONCE, "MAX_CALLS_PER_TICK": 1000}
        with cases.memory_of_children() as sizes:
            taken = world.next_tick().seconds
        ratio = taken / (count * seconds / AT_ONCE)
        return ratio, taken, max(sizes), count - cases.reviewed(world.hub)

    ours, old = bench.both(tick)
    print(f"{reviews} reviews on {name} that takes {seconds:g} s (the release does {few})")
    say(f"  time over the model's, divided by {AT_ONCE}", ours[0], most, f"{ours[1]:.1f} s", old[0])
    say("  peak MB of all processes together", ours[2], before=old[2])
    say("  reviews that are missing", ours[3], 0, before=old[3])


def mention(bench):
    def wait(world):
        cases.open_pulls(world.repo, 30)
        cases.mention(world.hub, world.repo, world.repo.add_issue())
        endpoint = cases.use_endpoint(world)
        for tick in range(1, 10):
            world.next_tick()
            if cases.MENTION in endpoint.asked:
                return endpoint.asked.index(cases.MENTION) + 1, tick
        return float("inf"), float("inf")

    ours, old = bench.both(wait)
    say("a mention behind 30 reviews: its call", ours[0], 1, before=old[0])
    say("  its tick", ours[1], 1, before=old[1])


Waiting = namedtuple("Waiting", "ticks unchanged visit beyond most_beyond cpu")


def waiting(bench):
    def settled(add, count):
        def measure(world):
            world.go_to_tomorrow()
            add(world.repo, count)
            cases.use_endpoint(world)
            world.env["MAX_CALLS_PER_DAY"] = 1
            world.warm()
            ticks = 4
            world.next_tick()
            while world.hub.writes() and not world.release:  # only so many are told in each tick
                world.next_tick()
                ticks += 1
            world.warm()
            world.next_tick()
            unchanged = len(world.hub.requests)
            visits = [full_visit(world) for _ in range(1 if world.release else 3)]
            cpu, requests, beyond = zip(*visits, strict=True)
            return Waiting(ticks, unchanged, min(requests), min(beyond), max(beyond), min(cpu))

        return bench.both(measure)

    def full_visit(world):
        world.repo.add_issue()  # any change makes the next tick read the lists
        cpu, requests = world.next_tick().cpu, world.hub.requests
        return cpu, len(requests), sum(each.query.get("page", "1") == "1" for each in requests)

    pulls = bench.options.pulls
    for name, add, count in (
        ("failed runs", cases.fail_deploys, bench.options.runs),
        ("pull requests", cases.open_pulls, pulls),
    ):
        ours, old = settled(add, count)
        print(f"{count:,} {name} wait for the daily cap, settled after {ours.ticks} ticks")
        say("  requests when nothing has changed", ours.unchanged, before=old.unchanged)
        say("  requests of a full visit", ours.visit, before=old.visit)
        say("  of those, not the later pages of a list", ours.beyond, 12, before=old.beyond)
        say("  the most of three visits, one of which may sweep reactions", ours.most_beyond)
    few, old_few = settled(cases.open_pulls, pulls // 10)
    detail = f"{ours.cpu:.2f} s, {few.cpu:.2f} s; was {old.cpu:.2f} s, {old_few.cpu:.2f} s"
    say(f"  CPU over that of {pulls // 10}", ours.cpu / few.cpu, 10, detail, old.cpu / old_few.cpu)


def floor(bench):
    with bench.rig() as world, bench.rig(is_release=True) as earlier:
        for each in (world, earlier):
            busy_repository(each, pulls=100, issues=1000)
            each.warm()
        (ours, detail), (old, _) = over_the_floor(bench.options.repeat, world, earlier)
    print(f"an idle tick over the floor: {detail}")
    for name, now, before in zip(("time", "memory", "CPU"), ours, old, strict=True):
        say(f"  {name}", now, before * NOISE, before=before)


def shards(bench):
    cap, days = 25, 3

    def spend(world):
        """The calls of each day. All three shards start at once, twice a day."""
        for number in range(24):
            cases.open_pulls(cases.quiet_repository(world.hub, f"acme/site{number}"), 5)
        endpoint = cases.use_endpoint(world, seconds=0.5)
        world.env |= {"REPO": "acme/*", "SHARDS": 3, "AGENTS_DB_URL": server.create_database()}
        world.env |= {"CONCURRENT_CALLS": 4, "MAX_CALLS_PER_TICK": 100, "MAX_CALLS_PER_DAY": cap}
        spent = []
        for _ in range(days):
            world.go_to_tomorrow()
            endpoint.asked.clear()
            for _ in range(2):
                pods = [world.start("tick", JOB_COMPLETION_INDEX=index) for index in range(3)]
                if failed := [result for result in map(world.finish, pods) if result.code]:
                    sys.exit(f"A shard failed: {failed[0]}")
            spent.append(len(endpoint.asked))
        return sum(abs(each - cap) for each in spent), spent, sum(spent) - cases.reviewed(world.hub)

    with Postgres(find_programs()) as server:
        ours, old = bench.both(spend)
    print(f"3 shards with 4 calls at once, 120 reviews, and a cap of {cap} on each of {days} days")
    say("  calls over or under the cap", ours[0], 0, f"{ours[1]}; was {old[1]}", old[0])
    say("  calls that left no review", ours[2], 0, before=old[2])


def main():
    parts = {p.__name__: p for p in (idle, day, calls, claude, mention, waiting, floor, shards)}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    for name, default, meaning in (
        ("hours", 24, "the length of `day`, and of `idle` up to 3"),
        ("repos", 1000, "the repositories of `day`"),
        ("reviews", 48, "the reviews of `calls` and `claude`"),
        ("seconds", 10, "the time that the model takes for each of them"),
        ("runs", 290, "the failed runs of `waiting`"),
        ("pulls", 2000, "the pull requests of `waiting`"),
        ("repeat", 20, "the runs of `floor`, of which the least counts"),
    ):
        parser.add_argument(f"--{name}", type=int, default=default, help=f"{meaning} ({default})")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {', '.join(unknown)}")
    if min(options.repos, options.pulls) < 10 or min(options.hours, options.seconds) < 1:
        parser.error("the least is 10 for --repos and --pulls, and 1 for --hours and --seconds")
    print(f"{os.cpu_count()} CPUs, Python {sys.version.split()[0]}", flush=True)
    for name in options.parts or parts:
        with TemporaryDirectory() as folder:
            parts[name](Bench(Path(folder), options))
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
