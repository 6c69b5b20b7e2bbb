"""The temp folder runs out of room. A limit on the size of a file stands in for a full disk."""

import random
import resource

import pytest
from support import cases
from support.scripted_endpoint import use_endpoint

LONG_LOG = [*(f"step {n} is done {'.' * 80}" for n in range(3000)), cases.ERROR]


def cramped_tick(world):
    process = world.start("tick")
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (200_000, 200_000))
    return world.finish(process)


@pytest.mark.parametrize("large", ["log", "fetch", "checkout"])
def test_with_no_room_nothing_is_posted_paid_for_or_parked(world, postgres_url, large):
    world.env["AGENTS_DB_URL"] = postgres_url
    endpoint = use_endpoint(world)
    data = {"fetch": random.Random(1).randbytes(300_000).hex(), "checkout": "a\n" * 300_000}
    world.repo.commit({"data.txt": data.get(large, "")})
    cases.failed_deploy(world.repo, *LONG_LOG if large == "log" else ())

    for _ in range(4):  # three failures that count would park it
        result = cramped_tick(world)
        assert result.code == 1 and "(TMPDIR) is writable and not full" in result.err, result
    assert (world.hub.writes(), endpoint.requests, [*world.tmp.iterdir()]) == ([], [], [])

    endpoint.play(cases.diagnosis())
    assert world.tick().code == 0
    (issue,) = world.repo.issues
    assert cases.ERROR in issue.body
