"""How bench/cost.py and bench/load.py run the `agent` command, measure it and print a figure."""

import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from support.world import AGENT, World

TICK = timedelta(minutes=5)
FLOOR = """
import base64, os, click, requests, jwt
jwt.encode({"iss": "1"}, base64.b64decode(os.environ["GH_APP_PRIVATE_KEY_B64"]), "RS256")
"""
# A child's peak starts at its parent's size, so a small parent stands between.
LAUNCH = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.perf_counter() - start, usage.ru_maxrss, usage.ru_utime + usage.ru_stime, status)
"""
# Python runs this before `agent`. It moves the time of day, and leaves time limits as they are.
SHIFT = """
import datetime, importlib, os, time

real, shift = time.time, float(os.environ["CLOCK_SHIFT"])
time.time = lambda: real() + shift
clock = importlib.import_module({clock!r})
clock.now = lambda: datetime.datetime.fromtimestamp(time.time(), datetime.UTC)
"""
MB = 1e6 / (1 if sys.platform == "darwin" else 1024)
missed = []


class Taken(NamedTuple):
    seconds: float
    peak: float
    """The megabytes of the largest process."""
    cpu: float
    """The seconds of the process and its children."""


class Rig(World):
    """A World in which the clock of `agent` moves with that of the stand-in.

    With `release`, a folder that holds an earlier release, `agent` is that release's command.
    """

    def __init__(self, folder, release=None):
        super().__init__(folder)
        self.release = release
        clock = "lib.clock" if release else "lib.base.clock"
        (folder / "shift").mkdir()
        (folder / "shift/sitecustomize.py").write_text(SHIFT.format(clock=clock))
        path = [folder / "shift", release] if release else [folder / "shift"]
        self.env |= {"PYTHONPATH": ":".join(map(str, path)), "CLOCK_SHIFT": "0"}
        self.hub.jwts_follow_clock = True

    def go_to(self, moment):
        """Move both clocks on to that moment, unless it has passed."""
        clock = self.hub.clock
        clock.offset = max(clock.offset, moment - datetime.now(UTC))
        self.env["CLOCK_SHIFT"] = str(clock.offset.total_seconds())

    def go_to_tomorrow(self):
        """A new day has new caps, so a measurement should not run into one by chance."""
        self.go_to(self.hub.clock.now().replace(hour=0, minute=30, second=0) + timedelta(days=1))

    def next_tick(self, may_fail=False):
        """Measure a tick five minutes from now. `hub.requests` then holds only its requests."""
        self.go_to(self.hub.clock.now() + TICK)
        self.hub.requests.clear()
        return measure(self, AGENT, "tick", may_fail=may_fail)

    def warm(self):
        """Tick until memory knows it all. The hourly sweep of reactions falls in the first."""
        for _ in range(3):
            self.next_tick()
        self.hub.requests.clear()


def measure(world, *argv, may_fail=False):
    command = [sys.executable, "-IS", "-c", LAUNCH, *map(str, argv)]
    env = {name: str(value) for name, value in world.env.items() if value is not None}
    done = subprocess.run(command, env=env, cwd=world.cwd, capture_output=True, text=True)
    seconds, peak, cpu, status = done.stdout.split()[-4:]
    if (int(status) and not may_fail) or "Traceback (most recent call last)" in done.stderr:
        sys.exit(f"{argv} failed:\n{done.stderr}")
    return Taken(float(seconds), int(peak) / MB, float(cpu))


def least(repeat, *measures):
    rounds = [[each() for each in measures] for _ in range(repeat)]
    return [[*map(min, zip(*column, strict=True))] for column in zip(*rounds, strict=True)]


def over_the_floor(repeat, *worlds):
    """For each world, a tick's time and its memory over the floor's, and the figures in words."""
    for world in worlds:
        _answer_from_cache(world.hub)
    floor, *ticks = least(
        repeat,
        lambda: measure(worlds[0], sys.executable, "-c", FLOOR),
        *(lambda world=world: measure(world, AGENT, "tick") for world in worlds),
    )
    words = "{0:.3f} s and {1:.0f} MB".format
    return [
        (tick[0] / floor[0], tick[1] / floor[1], f"{words(*tick)}, over {words(*floor)}")
        for tick in ticks
    ]


def say(what, value, most=None, detail="", before=None):
    """Print a figure beside its target, if it has one. `before` is that of an earlier release."""
    is_over = most is not None and value > most
    missed.extend([what] * is_over)
    target = "" if most is None else f"{'OVER' if is_over else '<='} {_number(most)}"
    earlier = "" if before is None else f"was {_number(before)}"
    print(f"{what:62} {_number(value):>7}  {target:12} {earlier:11} {detail}".rstrip(), flush=True)


def _number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _answer_from_cache(hub):
    """The stand-in takes longer to word 100 pull requests than a tick takes in all."""
    apply, replies = hub._apply, {}

    def cached(request, answer):
        key = request.method, request.path, str(request.query)
        if key not in replies:
            replies[key] = reply = apply(request, answer)
            if not isinstance(reply.body, bytes):
                reply.body = json.dumps(reply.body).encode()
        return replies[key]

    hub._apply = cached
