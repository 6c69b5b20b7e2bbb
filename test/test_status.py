"""`agent status`: what it says, that it changes nothing, and what it does not know."""

import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

from support.cases import (
    diagnosis,
    done,
    failed_deploy,
    failed_job,
    open_pull,
    ready_issue,
    rounding,
)

from lib.memory.runs import Runs


def status(world, *args, code=0, **env):
    before = len(world.hub.writes()), len(world.model.requests)
    result = world.agent("status", "--json", *args, **env)
    assert result.code == code, result
    assert (len(world.hub.writes()), len(world.model.requests)) == before
    return result.json


def work(found, agent="issue-worker"):
    entries = (e for e in found["repos"][0]["work"] if e["agent"] == agent)
    return {e["subject"]: f"{e['status']}: {e['why']}" for e in entries}


def add_reports(world, rows):
    """Each row is a repository, an age in days and a cost."""
    sql = (
        "INSERT INTO reports (repo, created_at, cost_usd, agent, subject, version, effects, model,"
        " calls, rejected, turns, seconds, input_tokens, output_tokens)"
        " VALUES (?, ?, ?, 'mentions', 's', 'v', '[]', 'm', 1, 0, 1, 1, 1, 1)"
    )
    now = datetime.now(UTC)
    with closing(sqlite3.connect(world.folder / "memory/memory.sqlite3")) as database, database:
        database.executemany(sql, [(r, f"{now - timedelta(d):%FT%TZ}", c) for r, d, c in rows])


def test_turns_waiting_work_and_spending_with_each_memory(world, memory_url):
    world.env |= {"AGENTS_DB_URL": memory_url, "MAX_CALLS_PER_DAY": 1, "MAX_CALLS_PER_TICK": 1}
    failed_deploy(world.repo)
    open_pull(world.repo)
    ready_issue(world.repo)
    world.model.play(diagnosis())
    cost = sum(agent["cost_usd"] for agent in world.tick("--json").json["agents"])
    found = status(world)
    (repo,), today = found["repos"], found["today"]
    assert [(each["kind"], each["agent"]) for each in repo["open"]] == [("issue", "deploy-doctor")]
    assert (sum(repo["deploys"]["passed"]), sum(repo["deploys"]["failed"])) == (0, 1)
    text = world.agent("status").out
    if memory_url == "none":
        assert [today["calls"], today["cost_usd"], repo["turns"], repo["cost_usd"]] == [None] * 4
        assert work(found)["issue/2"].startswith("next")
        assert "calls unknown, cost unknown" in text
        return
    assert (today["calls"], today["cost_usd"]) == (1, repo["cost_usd"][-1]) == (1, round(cost, 6))
    turns = {turn["agent"]: turn["summary"] for turn in repo["turns"]}
    assert turns["deploy-doctor"].startswith("1 posted") and turns["issue-worker"] is None
    assert "MAX_CALLS_PER_TICK" in str(work(found, "pr-reviewer"))
    assert work(found) == {"issue/2": "waiting: the cap MAX_CALLS_PER_DAY (1) is reached"}
    assert "1 posted" in text and "MAX_CALLS_PER_DAY (1) is reached" in text

    world.hub.fault("GET", "/issues$", 422, message="Not today")
    world.agent("issue-worker")
    said = work(status(world, "--issue", 2, ANTHROPIC_API_KEY=None, CLAUDE_BIN="/no/claude"))
    assert said[""].startswith("failed") and "Not today" in said[""]


def test_why_an_issue_is_not_picked_up(world):
    repo, keep = world.repo, world.folder / "kept"
    world.env["AGENTS_DB_URL"] = "none"
    ready_issue(repo)
    world.model.play(done(status="blocked", summary="Which currency?"))
    world.agent("issue-worker")
    ready_issue(repo, by="stranger")
    first, _, plain, closed = (
        ready_issue(repo),
        ready_issue(repo),
        repo.add_issue(),
        repo.add_issue(),
    )
    repo.close(closed)
    assert work(status(world)) == {
        "issue/1": "blocked: it asked a question; someone who can write here must answer it",
        "issue/2": "blocked: stranger, who added agent-ready, cannot write here",
        "issue/3": "next: the next run of `agent issue-worker` makes attempt 1 of 3",
        "issue/4": "waiting: a run takes one step, and #3 comes first",
    }
    assert [*work(status(world, "--issue", 4))] == ["issue/4"]
    assert "must add agent-ready" in world.agent("status", "--issue", plain.number).out
    assert work(status(world, "--issue", closed.number)) == {"issue/6": "idle: it is closed"}
    assert "no issue #99" in str(status(world, "--issue", 99, code=2))

    world.model.play(*rounding())
    world.agent("issue-worker")
    assert first.comments  # the worker took the one that status named
    repo.add_run("ci", branch=repo.pulls[0].branch, event="pull_request", jobs=[failed_job()])
    found = status(world, KEEP_DOSSIER=keep, AGENTS_DB_URL=keep.as_uri())
    assert "attempt 2 of 3" in work(found)["issue/3"]
    assert [each["kind"] for each in found["repos"][0]["open"]] == ["pull request"]
    assert not keep.exists() and not [*world.tmp.iterdir()]


def test_the_loop_is_asked_only_where_it_is_let_in(world):
    repo = world.repo
    world.hub.add_repo("acme/other")
    repo.collaborators["writer"] = "write"
    ready_issue(repo, "loop/ready", by="writer")
    repo.add_issue(labels=["loop/blocked"])
    assert work(status(world, LOOP_REPO="acme/other", LOOP_APPROVERS="maintainer"), "loop") == {}
    assert "LOOP_APPROVERS is not set" in str(status(world, code=2, LOOP_REPO="acme/shop"))
    world.env |= {"REPO": None, "LOOP_REPO": "Acme/shop", "LOOP_APPROVERS": "maintainer"}
    said = work(status(world), "loop")
    assert said["issue/1"] == "blocked: writer, who added loop/ready, is not in LOOP_APPROVERS"
    assert said["issue/2"].startswith("blocked: it has the label loop/blocked")
    repo.add_issue(labels=["loop/stop"])
    assert work(status(world, "--issue", 1), "loop") == {
        "issue/1": "off: halted: #3 has the label loop/stop"
    }


def test_an_issue_is_credited_to_the_agent_that_will_take_it(world):
    def takers(*args, **env):
        entries = status(world, *args, **env)["repos"][-1]["work"]
        return [(each["agent"], each["subject"]) for each in entries]

    for label in ("agent-ready", "loop/ready", "loop/pronto"):
        ready_issue(world.repo, label)
    world.hub.add_repo("acme/other")
    world.env |= {"LOOP_REPO": "acme/shop", "LOOP_APPROVERS": "maintainer"}
    assert takers("--issue", 2) == takers(REPO="acme/other") == [("loop", "issue/2")]

    for part in ("ID", "PRIVATE_KEY_B64"):
        world.env[f"PIRSIG_APP_{part}"] = world.env[f"GH_APP_{part}"]
    each_its_own = [("issue-worker", "issue/1"), ("loop", "issue/2"), ("gramatico-loop", "issue/3")]
    assert takers() == each_its_own
    assert takers(REPO=None, GH_APP_ID=None, GH_APP_PRIVATE_KEY_B64=None) == each_its_own[2:]

    world.env |= {"REPO": None, "LOOP_LABEL": "loop/later"}
    world.agent("loop")
    ready_issue(world.repo, "loop/later")
    assert takers() == [("loop", "issue/4")]
    assert takers(AGENTS_DB_URL="none") == [("gramatico-loop", "issue/4")]


def test_what_cannot_be_read_is_unknown_and_stops_nothing_else(world):
    hub, memory = world.hub, world.folder / "memory"
    ready_issue(world.repo)
    ready_issue(world.repo)
    hub.add_repo("globex/busy")
    memory.mkdir()
    (memory / "memory.sqlite3").write_text("This is no database. " * 50)
    reset = int(time.time()) + 3000
    rate = {"Remaining": "0", "Limit": "5000", "Reset": str(reset)}
    headers = {f"X-RateLimit-{name}": value for name, value in rate.items()}
    hub.fault("GET", "/globex/busy/issues", 403, times=None, headers=headers)
    hub.fault("GET", "/acme/shop/(actions|issues/1/comments)", 500, times=None)
    found = status(world, code=2, REPO="acme/gone globex/busy nobody/* acme/shop", SHARDS=4)
    gone, busy, shop = found["repos"]
    assert [each["what"] for each in found["unknown"]] == ["memory", "nobody/*"]
    assert (found["memory"], found["today"]["calls"], shop["turns"]) == ("unknown", None, None)
    for repo in (gone, busy):
        assert (repo["open"], repo["deploys"], repo["work"][0]["status"]) == (None, None, "unknown")
    assert (busy["rate_limit"]["remaining"], busy["rate_limit"]["limit"]) == (0, 5000)
    about_busy = [request for request in hub.requests if "/globex/busy/" in request.path]
    assert len(about_busy) == 2  # one finds the App
    assert [each["status"] for each in shop["work"]] == ["unknown", "next"]
    assert (shop["open"], shop["deploys"]) == ([], None)

    hub.add_repo("acme/other")
    for args in (["--html", "no/such.html"], ["--issue", 1, "--repo", "acme/*"]):
        assert args[0] in status(world, *args, code=2)["error"]


def test_old_reports_add_no_work_to_the_query_of_costs(world):
    world.tick()
    add_reports(world, [("acme/shop", 13, 0.5), ("acme/other", 0, 2)])

    def steps():
        taken = []
        with closing(sqlite3.connect(world.folder / "memory/memory.sqlite3")) as database:
            database.execute("SELECT 1 FROM reports LIMIT 1")
            database.set_progress_handler(lambda: taken.append(1), 1)
            link = SimpleNamespace(read=lambda sql, *values: [*database.execute(sql, values)])
            Runs(link).costs(datetime.now(UTC).date() - timedelta(13))
        return len(taken)

    few = steps()
    add_reports(world, [("acme/shop", 14 + n % 700, 1) for n in range(100_000)])
    assert steps() == few
    found = status(world)
    assert (found["repos"][0]["cost_usd"], found["today"]["cost_usd"]) == ([0.5] + [0] * 13, 2)
