"""Measure what a tick costs, beside its targets. GitHub is the stand-in, on loopback.

    python bench/cost.py [--repeat N] [idle] [fleet] [review] [memory]

Each time is the least of the repeats, taken in turn with those of its floor. The exit code is 1 if
a target is missed. `review` needs the `claude` extra and `memory` a PostgreSQL, as the tests do.
"""

import argparse
import os
import re
import shutil
import sys
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parent.parent / "test"))

from cost_cases import busy_repository, fill_memory, large_repository
from cost_meter import Rig, least, measure, missed, over_the_floor, say
from support.cases import open_pull, review
from support.postgres import Postgres, find_programs
from support.world import AGENT


def idle(folder, repeat):
    for scale, most in ((10, 30), (1, 12)):
        with Rig(folder / str(scale)) as world:
            busy_repository(world, pulls=100 * scale, issues=1000 * scale)
            world.warm()
            said = world.tick(PYTHONPROFILEIMPORTTIME=1).err
            requests = world.hub.requests
            say(f"idle, {100 * scale} pull requests: requests", len(requests), most)
            heavy = {"jinja2", "jsonschema"} & set(re.findall(r"\| +(\w+)", said))
            other = sum(r.kind != "api" for r in requests) + world.model.calls + len(heavy)
            say("  git requests, model calls and heavy imports", other, 0)
            if scale == 1:
                start_up(world, repeat)


def start_up(world, repeat):
    [(time, peak, detail)] = over_the_floor(4 * repeat, world)
    say("  time over the floor's", time, 1.5, detail)
    say("  memory over the floor's", peak, 1.5)


def fleet(folder, repeat):
    with Rig(folder) as world:
        for number in range(199):
            repo = world.hub.add_repo(f"acme/site{number}")
            repo.add_workflow("deploy")
            repo.add_run(conclusion="success", age=timedelta(hours=1))
        world.env["REPO"] = "acme/*"
        world.warm()
        world.hub.fault("*", "", status=None, times=None, delay=0.05)
        seconds, peak, _ = measure(world, AGENT, "tick")
        each = len(world.hub.requests) / 200
        say(
            "200 idle repositories: seconds",
            seconds,
            30,
            f"{each:.1f} requests each",
        )
        say("  MB", peak, 150)


def large_review(folder, repeat):
    with Rig(folder) as world:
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
            seconds = measure(world, AGENT, "tick").seconds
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
            with Rig(folder / f"{kind}-few") as few, Rig(folder / f"{kind}-many") as many:
                for world, reports in ((few, 1000), (many, 100_000)):
                    if kind == "PostgreSQL":
                        world.env["AGENTS_DB_URL"] = server.create_database()
                    world.warm()
                    fill_memory(world, reports)
                for command in ("lessons", "history", "status"):
                    runs = [lambda w=w, c=command: measure(w, AGENT, c) for w in (few, many)]
                    (short, *_), (long, *_) = least(repeat, *runs)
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
