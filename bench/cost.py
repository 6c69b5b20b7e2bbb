"""Measure what a tick costs, beside its targets. GitHub is the stand-in, on loopback.

    python bench/cost.py [--repeat N] [idle] [fleet] [review] [memory]

Each time is the least of the repeats, taken in turn with those of its floor. The exit code is 1 if
a target is missed. `review` needs the `claude` extra and `memory` a PostgreSQL, as the tests do.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parent.parent / "test"))

from cost_cases import answer_from_cache, busy_repository, fill_memory, large_repository
from support.cases import open_pull, review
from support.postgres import Postgres, find_programs
from support.world import AGENT, World

FLOOR = """
import base64, os, click, requests, jwt
jwt.encode({"iss": "1"}, base64.b64decode(os.environ["GH_APP_PRIVATE_KEY_B64"]), "RS256")
"""
# A child's peak starts at its parent's size, so a small parent stands between.
LAUNCH = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.perf_counter() - start, usage.ru_maxrss, status)
"""
MB = 1e6 / (1 if sys.platform == "darwin" else 1024)
missed = []


def measure(world, *argv):
    """Seconds and peak megabytes."""
    command = [sys.executable, "-IS", "-c", LAUNCH, *map(str, argv)]
    done = subprocess.run(command, env=world.env, cwd=world.cwd, capture_output=True, text=True)
    seconds, peak, status = done.stdout.split()[-3:]
    if int(status):
        sys.exit(f"{argv} failed:\n{done.stderr}")
    return float(seconds), int(peak) / MB


def least(repeat, *measures):
    rounds = [[each() for each in measures] for _ in range(repeat)]
    return [[*map(min, zip(*column, strict=True))] for column in zip(*rounds, strict=True)]


def say(what, value, most, detail=""):
    missed.extend([what] * (value > most))
    print(f"{what:58} {value:7.3g}  {'<=' if value <= most else 'OVER'} {most:<4} {detail}")


def warm(world):
    """Until memory knows it all. The hourly sweep of reactions falls in the first."""
    for _ in range(2):
        measure(world, AGENT, "tick")
    world.hub.requests.clear()


def idle(folder, repeat):
    for scale, most in ((10, 30), (1, 12)):
        with World(folder / str(scale)) as world:
            busy_repository(world, pulls=100 * scale, issues=1000 * scale)
            warm(world)
            said = world.tick(PYTHONPROFILEIMPORTTIME=1).err
            requests = world.hub.requests
            say(f"idle, {100 * scale} pull requests: requests", len(requests), most)
            heavy = {"jinja2", "jsonschema"} & set(re.findall(r"\| +(\w+)", said))
            other = sum(r.kind != "api" for r in requests) + world.model.calls + len(heavy)
            say("  git requests, model calls and heavy imports", other, 0)
            if scale == 1:
                start_up(world, repeat)


def start_up(world, repeat):
    answer_from_cache(world.hub)
    floor, tick = least(
        4 * repeat,
        lambda: measure(world, sys.executable, "-c", FLOOR),
        lambda: measure(world, AGENT, "tick"),
    )
    say("  time over the floor's", tick[0] / floor[0], 1.5, f"{tick[0]:.3f} s, {floor[0]:.3f} s")
    say("  memory over the floor's", tick[1] / floor[1], 1.5, f"{tick[1]:.0f}, {floor[1]:.0f} MB")


def fleet(folder, repeat):
    with World(folder) as world:
        for number in range(199):
            repo = world.hub.add_repo(f"acme/site{number}")
            repo.add_workflow("deploy")
            repo.add_run(conclusion="success", age=timedelta(hours=1))
        world.env["REPO"] = "acme/*"
        warm(world)
        world.hub.fault("*", "", status=None, times=None, delay=0.05)
        seconds, peak = measure(world, AGENT, "tick")
        each = len(world.hub.requests) / 200
        say(
            "200 idle repositories: seconds",
            seconds,
            30,
            f"{each:.1f} requests each",
        )
        say("  MB", peak, 150)


def large_review(folder, repeat):
    with World(folder) as world:
        repo = large_repository(world.hub, files=50_000, commits=5000)
        world.env["REPO"] = repo.full_name
        repo.private, address, git = False, world.hub.clone_url(repo), shutil.which("git")
        branches = (f"change{number}" for number in range(repeat))

        def clone():
            taken = measure(world, git, "clone", "-q", "--depth=1", address, "clone")
            shutil.rmtree(world.cwd / "clone")
            return taken

        def harness():
            pull = open_pull(repo, branch=next(branches))
            world.model.play(review())
            world.hub.requests.clear()
            seconds, _ = measure(world, AGENT, "tick")
            fetches = sum(r.path.endswith("/info/refs") for r in world.hub.requests)
            model = world.agent("history", "--json").json["reports"][0]["seconds"]
            repo.close(pull)
            return seconds - model, fetches

        floor, ours = least(repeat, clone, harness)
        detail = f"{ours[0]:.2f} s, {floor[0]:.2f} s"
        say("review of 50,000 files: time over a clone's", ours[0] / floor[0], 1.5, detail)
        say("  fetches, with mirror-keeper reading the same commits", ours[1], 1)


def memory(folder, repeat):
    with Postgres(find_programs()) as server:
        for kind in ("SQLite", "PostgreSQL"):
            with World(folder / f"{kind}-few") as few, World(folder / f"{kind}-many") as many:
                for world, reports in ((few, 1000), (many, 100_000)):
                    if kind == "PostgreSQL":
                        world.env["AGENTS_DB_URL"] = server.create_database()
                    warm(world)
                    fill_memory(world, reports)
                for command in ("lessons", "history", "status"):
                    runs = [lambda w=w, c=command: measure(w, AGENT, c) for w in (few, many)]
                    (short, _), (long, _) = least(repeat, *runs)
                    what = f"{command}, {kind}: 100,000 reports over 1,000"
                    say(what, long / short, 3, f"{long:.2f} s, {short:.2f} s")


def main():
    parts = {"idle": idle, "fleet": fleet, "review": large_review, "memory": memory}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    parser.add_argument("--repeat", type=int, default=5)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"there is no part {', '.join(unknown)}")
    print(f"{os.cpu_count()} CPUs, Python {sys.version.split()[0]}")
    for name in arguments.parts or parts:
        with TemporaryDirectory() as folder:
            parts[name](Path(folder), arguments.repeat)
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
