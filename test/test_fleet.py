"""Many repositories in one run."""

import re
import threading
import time
from collections import Counter

import psutil
import pytest
from support.cases import diagnosis, done, failed_deploy, ready_issue, write
from support.load import fleet
from support.ticks import as_token, logless_deploy, sql

DOCTOR = "deploy-doctor"


def visited(result):
    assert result.code == 0, result
    return [each["repo"] for each in result.json["agents"]]


def reported(world):
    return [r.path.split("/")[3] for r in world.hub.writes() if r.path.endswith("/issues")]


def test_an_owner_is_listed_with_metadata_alone_and_other_tokens_have_one_repository(world):
    *live, archived = fleet(world, 4)
    archived.archived = True
    foreign = world.hub.add_repo("globex/site")
    for repo in (*live, archived, foreign):
        logless_deploy(repo)

    result = world.agent(DOCTOR, "--json", REPO="ACME/*, acme/Shop")

    assert visited(result) == [repo.full_name for repo in live]
    assert sorted(reported(world)) == [repo.name for repo in live]
    (listing,) = [token for token in world.hub.tokens if len(token.repositories or ()) != 1]
    assert listing.permissions == {"metadata": "read"}
    for request in (each for each in world.hub.requests if each.token):
        if request.token is listing:
            assert request.path == "/installation/repositories"
        else:
            named = re.search(r"/acme/(\w+)", request.path)
            name = named[1] if named else request.body["variables"]["name"]  # a GraphQL query
            assert request.token.repositories == [name]


def test_an_owner_that_cannot_be_listed_stops_no_other(world):
    logless_deploy(world.repo)
    token = as_token(world.hub.user_token("maintainer"))

    for env, fix in (({}, "not installed on nobody"), (token, "name each repository")):
        result = world.agent(DOCTOR, REPO="nobody/* acme/shop", **env)

        assert result.code == 2 and fix in result.err, result
        assert "acme/shop deploy-doctor: 1 posted" in result.out
        world.repo.issues.clear()
        world.env["AGENTS_DB_URL"] = "none"


def test_a_number_needs_one_repository(world):
    for repos in ("acme/*", "acme/shop acme/blog"):
        result = world.agent(DOCTOR, "--run", 5, REPO=repos)

        assert (result.code, world.hub.requests) == (2, [])
        assert "--repo owner/name" in result.err


def test_the_look_is_concurrent_and_bounded(world, memory_url):
    repos = fleet(world, 6)
    for repo in repos:
        logless_deploy(repo)
    three, waiting, most = threading.Barrier(3, timeout=60), [], []

    def meet():
        waiting.append(1)
        three.wait()
        time.sleep(0.2)  # time for a fourth to arrive, if there were one
        most.append(len(waiting))
        three.wait()
        waiting.pop()

    world.hub.fault("GET", r"/actions/workflows$", status=None, times=None, call=meet)
    result = world.tick(FLEET_WORKERS=3, AGENTS_DB_URL=memory_url)

    assert (result.code, three.broken, max(most)) == (0, False, 3), result
    assert "memory database" not in result.err
    assert [len(repo.issues) for repo in repos] == [1] * 6


def test_a_busy_repository_takes_turns_with_the_others(world):
    for repo, failures in zip(fleet(world, 3), (3, 1, 1), strict=True):
        for _ in range(failures):
            failed_deploy(repo)
    world.model.play(diagnosis() | {"repeat": 4})

    result = world.agent(DOCTOR, MAX_CALLS_PER_TICK=4)

    assert sorted(reported(world)[:3]) == ["shop", "site1", "site2"]
    assert (reported(world)[3:], world.model.calls) == (["shop"], 4)
    assert "acme/shop deploy-doctor: 2 posted, 1 waiting" in result.out


def test_waiting_for_a_turn_charges_no_second_attempt(world):
    repos = fleet(world, 2)
    issues = [ready_issue(repo) for repo in repos]
    world.model.play(*[write("more.py", "MORE = 1\n"), done()] * 2)

    result = world.agent("issue-worker")

    assert (result.code, world.model.calls) == (0, 2), result
    assert [len(repo.pulls) for repo in repos] == [1, 1]
    assert [len(issue.comments) for issue in issues] == [2, 2]  # the charge and the outcome


@pytest.mark.parametrize("memory_url", ["sqlite", "postgres"], indirect=True)
def test_the_next_tick_begins_with_those_left_out(world, memory_url):
    for repo in fleet(world, 3) * 2:
        failed_deploy(repo)
    world.model.play(diagnosis() | {"repeat": 4})

    for _ in range(2):
        assert world.agent(DOCTOR, MAX_CALLS_PER_TICK=2, AGENTS_DB_URL=memory_url).code == 0

    first, second, third, fourth = reported(world)
    assert len({first, second, third}) == 3 and fourth == first


@pytest.mark.parametrize(("method", "path"), [("GET", "/site1/actions/"), ("*", r"site1\.git")])
def test_sigterm_ends_a_look_that_hangs(world, method, path):
    repos = fleet(world, 3)
    repos[1].add_workflow("deploy")
    logless_deploy(repos[1])
    repos[1].commit({".github/agents/transient.txt": "flaky\n"})
    children = []

    def stop():
        children.extend(psutil.Process(process.pid).children(recursive=True))
        process.terminate()

    world.hub.fault(method, path, times=None, delay=600, call=stop)
    process = world.start("tick")
    stopped = world.finish(process)

    assert (stopped.code, list(world.tmp.iterdir())) == (1, []), stopped
    assert "stopped by SIGTERM" in stopped.err
    assert len([r for r in world.hub.requests if r.status is None]) <= len(repos)
    assert psutil.wait_procs(children, 30)[1] == []
    world.hub.clear_faults()
    assert (world.tick().code, len(repos[1].issues)) == (0, 1)


def test_shards_are_disjoint_complete_and_stable(world, postgres_url):
    repos = fleet(world, 8)
    for repo in repos:
        logless_deploy(repo)
    world.env |= {"AGENTS_DB_URL": postgres_url, "SHARDS": 3}

    def shares(**env):
        pods = [world.start(DOCTOR, "--json", JOB_COMPLETION_INDEX=n, **env) for n in range(3)]
        results = [world.finish(pod) for pod in pods]
        assert not any("memory database" in result.err for result in results)
        return [visited(result) for result in results], results

    before, _ = shares()

    assert Counter(name for share in before for name in share) == {r.full_name: 1 for r in repos}
    assert [len(repo.issues) for repo in repos] == [1] * 8
    assert sql(postgres_url, "SELECT COUNT(DISTINCT repo) FROM turns") == [(8,)]

    kept = [before[0][-1], before[2][0]]
    after, results = shares(REPO=" ".join(reversed(kept)))

    assert after == [kept[:1], [], kept[1:]]
    assert results[1].err == "this shard has no repository\n"
