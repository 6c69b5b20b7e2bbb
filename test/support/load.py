"""Many repositories, many pull requests and a model that makes them wait."""

import json
import threading
import time
from datetime import timedelta

from lib.base.clock import parse_time, stamp
from support.cases import open_pull
from support.ticks import sql
from support.world import TIMEOUT

LONG_AGO = "2001-01-01T00:00:00Z"


def fleet(world, size):
    world.env["REPO"] = "acme/*"
    return [world.repo, *(world.hub.add_repo(f"acme/site{n}") for n in range(1, size))]


def open_pulls(repo, count, name="change", **changes):
    return [open_pull(repo, branch=f"{name}{n}", **changes) for n in range(count)]


def ask(repo, words="what does total do?"):
    """A maintainer names the App on a new issue, which is returned."""
    issue = repo.add_issue()
    repo.add_comment(issue.number, f"@tick-agents {words}")
    return issue


def reply():
    """A turn of the scripted model."""
    evidence = [{"file": "repo/README.md", "quote": "Sells things."}]
    return {"answer": {"answer": "It adds them up.", "evidence": evidence}}


def calls_made(world):
    """The repository and the agent of each model call that memory has counted, in order."""
    rows = sql(world.env["AGENTS_DB_URL"], "SELECT repo, agent FROM calls ORDER BY id")
    return [(repo.partition("/")[2], agent) for repo, agent in rows]


def counted_reads(world):
    """The paths of the requests that GitHub counts against the installation's hourly limit."""
    requests = (r for r in world.hub.requests if r.token and r.kind == "api")
    return [r.path for r in requests if r.method == "GET"]


def pass_days(world, days):
    """Move all that GitHub and memory hold into the past."""
    repo, url, time = world.repo, world.env["AGENTS_DB_URL"], timedelta(days=days)
    things = [*repo.runs, *repo.threads, *(c for t in repo.threads for c in t.comments)]
    things += (each for pull in repo.pulls for each in (*pull.reviews, *pull.review_comments))
    for thing in things:
        for name in {"created_at", "updated_at", "started_at"} & vars(thing).keys():
            setattr(thing, name, getattr(thing, name) - time)
    for agent, subject, version, waiting in sql(
        url, "SELECT agent, subject, version, waiting FROM subjects"
    ):
        where = f"WHERE agent = '{agent}' AND subject = '{subject}'"
        if subject in ("horizon", "listening/2"):
            sql(url, f"UPDATE subjects SET version = '{stamp(parse_time(version) - time)}' {where}")
        elif waiting:
            data = json.loads(waiting)
            data["since"] = stamp(parse_time(data["since"]) - time)
            text = json.dumps(data).replace("'", "''")
            sql(url, f"UPDATE subjects SET waiting = '{text}' {where}")
    if days >= 7:  # memory keeps them for a week
        sql(url, "DELETE FROM drafts")


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def wait_for_looks(world, count):
    """Wait until `agent watch` has begun this many more looks at the world's repository."""
    path, earlier = f"/repos/{world.repo.full_name}", len(world.hub.requests)
    wait_until(lambda: sum(r.path == path for r in world.hub.requests[earlier:]) >= count)


class Gate:
    """Holds the model's calls until it is opened. Play `turn` before each call's own turns."""

    def __init__(self, world):
        self.arrived, self._is_open = [], threading.Event()
        self.open = self._is_open.set
        self.turn = {"call": self._wait}
        world.callback(self.open)

    def wait_for(self, calls):
        wait_until(lambda: len(self.arrived) >= calls)

    def _wait(self):
        self.arrived.append(None)
        self._is_open.wait(2 * TIMEOUT)  # a test that waits in vain must give up first
