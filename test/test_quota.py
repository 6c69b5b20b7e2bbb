"""Quiet repositories are looked at less often when GitHub's quota is short, and only then."""

from datetime import timedelta

from support.cases import open_pull, review
from support.load import LONG_AGO, counted_reads, fleet
from support.ticks import sql

from lib.base.clock import now, stamp


def looked_at(world, **env):
    world.hub.requests.clear()
    result = world.tick(**env)
    assert result.code == 0, result
    return {path.split("/")[3] for path in counted_reads(world) if path.startswith("/repos/")}


def quiet_fleet(world, size):
    """Nothing has happened there for two days."""
    world.hub.advance(-2 * 86_400)
    repos = fleet(world, size)
    world.hub.advance(2 * 86_400)
    looked_at(world)
    return repos


def test_with_quota_to_spare_every_repository_is_looked_at(world):
    repos = quiet_fleet(world, 4)
    world.hub.quota["acme"] = 4000

    assert looked_at(world) == {repo.name for repo in repos}


def test_with_little_the_active_the_pushed_to_and_the_overdue_are(world):
    _, pushed_to, overdue, *_ = quiet_fleet(world, 5)
    url = world.env["AGENTS_DB_URL"]
    sql(url, f"UPDATE looks SET looked_at = '{stamp(now() - timedelta(minutes=5))}'")
    sql(url, f"UPDATE looks SET looked_at = '{LONG_AGO}' WHERE repo = '{overdue.full_name}'")
    pushed_to.commit({"more.txt": "More\n"})
    world.hub.quota["acme"] = 150

    assert looked_at(world) == {"shop", pushed_to.name, overdue.name}
    result = world.tick()
    assert "skipped: GitHub's hourly quota is low" in result.out
    assert len(result.out.splitlines()) == 1


def test_the_time_between_ticks_is_measured_from_their_starts(world):
    """Or a slow tick would make them seem more frequent, and the quota too short for the active."""
    _, changed, _ = quiet_fleet(world, 3)
    changed.add_issue()
    world.hub.fault("GET", "/issues", status=None, delay=1.1)
    looked_at(world)

    url = world.env["AGENTS_DB_URL"]
    ((began,),) = sql(url, "SELECT DISTINCT looked_at FROM looks")
    assert began < sql(url, "SELECT MAX(ended_at) FROM turns")[0][0]


def test_too_little_for_one_tick_still_gets_work_done_and_gives_all_their_turn(world):
    pulls = [open_pull(repo) for repo in fleet(world, 12)]
    world.model.play(review() | {"repeat": "forever"})
    world.env["MAX_CALLS_PER_TICK"] = "3"
    seen, calls = set(), []

    for _ in range(3):
        world.hub.quota["acme"] = 90
        world.hub.requests.clear()
        world.tick()
        seen |= {path.split("/")[3] for path in counted_reads(world) if path.endswith("/pulls")}
        calls.append(world.model.calls)

    assert len(seen) == len(pulls) and 0 < calls[0] < calls[1] < calls[2]


def test_a_repository_that_github_refused_keeps_its_place(world):
    quiet_fleet(world, 2)
    url = world.env["AGENTS_DB_URL"]
    sql(url, f"UPDATE looks SET looked_at = '{LONG_AGO}'")
    world.hub.quota["acme"] = 0

    assert world.tick(REPO="acme/site1").code == 1

    assert sql(url, "SELECT looked_at FROM looks") == [(LONG_AGO,)] * 2
