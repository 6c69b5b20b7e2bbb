"""Where a repository's config.yml is read from, what that costs, and what a broken one stops."""

import re
import signal
import time
from datetime import timedelta
from functools import partial

import pytest
from support.cases import open_pull
from support.ticks import as_token, logless_deploy, sql

CONFIG = ".github/agents/config.yml"
NO_DOCTOR = "agents: [pr-reviewer]\n"
BROKEN = "review:\n  when: always\n"
ERROR = f"{CONFIG} line 2: review.when has 'always'. Write one of: push, open, request."


def push(world, files, branch=None):
    """And let its second pass."""
    world.repo.commit(files, branch)
    world.hub.advance(2)


def doctor(world, **env):
    """Whether the doctor is on, and how many requests were for the file."""
    world.hub.requests.clear()
    result = world.agent("deploy-doctor", **env)
    assert result.code == 0, result
    return "off:" not in result.out, reads(world)


def reads(world):
    return sum(CONFIG in str(request.body) for request in world.hub.requests)


def test_it_comes_only_from_the_default_branch(world):
    open_pull(world.repo, {CONFIG: NO_DOCTOR}, "other")
    world.hub.advance(2)
    assert doctor(world) == (True, 1)

    world.repo.default_branch = "other"  # which is no push
    assert doctor(world) == (False, 1)


@pytest.mark.parametrize("memory_url", ["sqlite", "postgres"], indirect=True)
def test_with_a_memory_it_is_read_again_only_after_a_push(world, memory_url):
    world.env["AGENTS_DB_URL"] = memory_url
    world.hub.advance(2)
    assert [doctor(world), doctor(world)] == [(True, 1), (True, 0)]

    push(world, {CONFIG.replace(".yml", ".yaml"): NO_DOCTOR})
    assert doctor(world) == (False, 1)
    world.hub.requests.clear()
    idle = world.tick(PYTHONPROFILEIMPORTTIME=1)
    assert (idle.code, reads(world), idle.out.count("off:")) == (0, 0, 5)
    assert {request.kind for request in world.hub.requests} == {"api"}
    assert not set(re.findall(r"\| +(\w+)", idle.err)) & {"yaml", "jsonschema", "pathspec"}
    assert doctor(world, AGENTS_DB_URL="none") == (False, 1)

    world.repo.merge(open_pull(world.repo, {CONFIG.replace(".yml", ".yaml"): None}))
    assert doctor(world) == (True, 1)


def test_a_second_push_within_one_second_is_seen(world):
    moment = world.repo.pushed_at = world.hub.clock.now() + timedelta(minutes=1)  # not yet over
    assert doctor(world) == (True, 1)

    world.repo.commit({CONFIG: NO_DOCTOR})
    world.repo.pushed_at = moment

    assert doctor(world) == (False, 1)


def test_a_copy_that_another_release_made_is_not_used(world):
    push(world, {CONFIG: NO_DOCTOR})
    doctor(world)
    other = """replace(version, '"edition": "', '"edition": "other')"""
    sql(world.env["AGENTS_DB_URL"], f"UPDATE subjects SET version = {other}")

    assert [doctor(world), doctor(world)] == [(False, 1), (False, 0)]


@pytest.mark.parametrize("status", [502, 404, 200])
def test_a_failed_read_is_not_taken_for_no_file(world, status):
    push(world, {CONFIG: NO_DOCTOR})
    logless_deploy(world.repo)
    fault = world.hub.fault("POST", "/graphql", status=status, times=None)

    assert world.tick().code != 0
    fault.times = fault.hits

    assert doctor(world) == (False, 1)
    assert world.hub.writes() == []


def test_a_reply_that_holds_null_and_an_error_is_not_taken_for_no_file(world):
    push(world, {CONFIG: NO_DOCTOR})
    logless_deploy(world.repo)
    world.hub.fault(
        "POST", "/graphql", status=None, call=lambda: world.hub.permissions.pop("contents")
    )
    # The permission is back for any later read, so that only the read of config.yml can fail.
    restore = partial(world.hub.permissions.update, dict(world.hub.permissions))
    world.hub.fault("GET", "/actions/", status=None, call=restore)

    result = world.agent("deploy-doctor")

    assert (result.code, world.hub.writes()) == (2, []), result


def test_the_stand_in_moves_pushed_at_with_a_push_to_any_branch_but_not_to_a_fork(world):
    open_pull(world.repo, fork=True)
    world.hub.advance(10)
    before = world.repo.pushed_at

    world.repo.commit({"a": "a"}, "mean")
    assert world.repo.pushed_at == before
    world.repo.commit({"a": "a"}, "other")
    assert world.repo.pushed_at > before


@pytest.mark.parametrize("is_app", [True, False])
def test_without_contents_the_operators_settings_apply_and_check_says_so(world, is_app):
    push(world, {CONFIG: NO_DOCTOR})
    env = {}
    if is_app:
        del world.hub.permissions["contents"]
    else:
        permissions = {"metadata": "read", "actions": "read", "issues": "write"}
        env = as_token(world.hub.user_token("maintainer", permissions))

    assert doctor(world, **env) == (True, 0 if is_app else 1)
    (line,) = [
        c for c in world.agent("check", "--json", **env).json["checks"] if c["name"] == "config"
    ]
    assert line["state"] == "unknown" and "Contents: read" in line["message"]

    world.hub.permissions["contents"] = "read"
    assert doctor(world) == (False, 1)


def test_a_broken_file_stops_only_its_repository_until_it_is_mended(world):
    other = world.hub.add_repo("acme/site")
    world.env["REPO"] = "acme/shop acme/site"
    push(world, {CONFIG: BROKEN})
    logless_deploy(world.repo), logless_deploy(other)

    first = world.tick()
    world.hub.requests.clear()
    again, status, check = world.tick(), world.agent("status"), world.agent("check")

    assert (len(world.repo.issues), len(other.issues)) == (0, 1)
    for result in (first, again):
        assert (result.code, result.err.count(ERROR)) == (2, 1), result
    assert (status.code, check.code, reads(world)) == (2, 2, 2)  # check reads both afresh
    assert ERROR in " ".join(status.out.split()) and f"acme/shop config: {ERROR}" in check.out

    push(world, {CONFIG: "review:\n  when: push\n"})
    assert (world.tick().code, world.agent("status").code, len(world.repo.issues)) == (0, 0, 1)


def test_watch_outlasts_a_broken_file_in_its_only_repository(world):
    push(world, {CONFIG: BROKEN})
    logless_deploy(world.repo)
    watch = world.start("watch", "--every", "1s", TICK_AGENTS="deploy-doctor")
    for _ in range(4):
        assert ERROR in watch.stderr.readline()

    push(world, {CONFIG: ""})
    deadline = time.monotonic() + 60
    while not world.repo.issues and time.monotonic() < deadline:
        time.sleep(0.1)
    watch.send_signal(signal.SIGTERM)

    assert (world.finish(watch).code, len(world.repo.issues)) == (0, 1)


def test_a_tick_warns_once_and_check_names_what_has_no_effect(world):
    text = "agents: [deploy-doctor, mentions, triage]\ndeploy:\n  fix: on\n  gruop: on\n"
    push(world, {CONFIG: text, CONFIG.replace(".yml", ".yaml"): BROKEN})
    world.env["TICK_AGENTS"] = "deploy-doctor mentions"

    ticks, check = [world.tick(), world.tick("--retry-parked")], world.agent("check", "--json")

    warning = f"{CONFIG} line 4: the key 'deploy.gruop' is unknown, and is ignored."
    assert [(tick.code, tick.err.count(warning)) for tick in ticks] == [(0, 1), (0, 1)]
    lines = [line for line in check.json["checks"] if line["name"] == "config"]
    said = " ".join(line["message"] for line in lines)
    assert {line["state"] for line in lines} == {"ok"}
    for part in (warning, "config.yaml is not read", "FIX_PRS", "triage"):
        assert part in said
