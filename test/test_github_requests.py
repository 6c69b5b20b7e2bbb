"""Pages, waits and time-outs, and each failure with its fix."""

import time
from datetime import timedelta

import pytest
from support.cases import failed_deploy
from support.ticks import as_token, logless_deploy

TROUBLES = {
    "not installed": (lambda w: setattr(w.repo, "installed", False), 2, "Install App"),
    "suspended": (lambda w: setattr(w.hub, "suspended", True), 2, "Unsuspend"),
    "archived": (lambda w: setattr(w.repo, "archived", True), 2, "Take it out of REPO"),
    "key rejected": (lambda w: w.env.update(GH_APP_ID="7"), 2, "belong to one App"),
    "clock skew": (lambda w: setattr(w.hub, "jwt_skew", -300), 2, "Set it by NTP"),
    "renamed": (lambda w: w.hub.rename(w.repo, "acme/new"), 2, "Set REPO to its new name"),
    "token rejected": (lambda w: w.env.update(as_token("expired")), 2, "Renew GH_TOKEN"),
    "not found": (
        lambda w: w.env.update(as_token(w.hub.user_token("stranger"))),
        2,
        "acme/shop was not found. Correct REPO",
    ),
    "unreachable": (lambda w: w.hub.fault("*", "", drop=True, times=None), 1, "HTTPS_PROXY"),
    "down": (lambda w: w.hub.fault("*", "", status=503, times=None), 1, "next run tries again"),
}


@pytest.mark.parametrize("trouble", TROUBLES)
def test_a_failure_is_said_once_with_its_fix(world, trouble):
    cause, code, fix = TROUBLES[trouble]
    cause(world)

    result = world.tick()

    assert result.code == code, result
    (line,) = result.err.splitlines()
    assert fix in line and fix not in result.out
    assert [": failed: " in line for line in result.out.splitlines()] == [True] * 7


def test_a_refused_read_names_the_permission(world):
    token = world.hub.user_token("maintainer", {"pull_requests": "read"})

    result = world.tick(**as_token(token))

    assert result.code == 2
    assert "The permission actions=read is missing" in result.err
    assert "pr-reviewer: nothing to do" in result.out


def test_a_young_token_that_stays_rejected_is_not_replaced_by_a_younger_one(world):
    world.hub.fault("GET", "/workflows$", status=401, times=None)

    result = world.agent("deploy-doctor", TICK_TIMEOUT=2, MODEL_TIMEOUT=1)

    assert (result.code, len(world.hub.tokens)) == (2, 1) and "rejected the token" in result.err


def test_every_page_is_read(world):
    world.hub.max_per_page = 1
    for _ in range(3):
        logless_deploy(world.repo)

    results = [world.tick(AGENTS_DB_URL="none") for _ in range(2)]

    assert [result.code for result in results] == [0, 0], results
    assert len(world.repo.issues) == 3


def test_lists_are_read_no_further_back_than_needed(world):
    world.hub.max_per_page = 2
    for _ in range(10):
        world.repo.add_issue(age=timedelta(days=3))
        world.repo.add_run(conclusion="success", age=timedelta(days=3))
    logless_deploy(world.repo)

    # Not feedback, whose hourly sweep reads two weeks back.
    result = world.tick(TICK_AGENTS="deploy-doctor pr-reviewer mentions flake-annotator")

    assert (result.code, len(world.repo.issues)) == (0, 11)
    assert [request for request in world.hub.requests if "page" in request.query] == []


def test_a_short_retry_after_and_a_bad_gateway_are_sat_out(world):
    logless_deploy(world.repo)
    world.hub.fault("GET", "/runs$", status=502)
    world.hub.fault("POST", "/issues$", status=403, headers={"Retry-After": "1"})

    result = world.tick()

    assert (result.code, len(world.repo.issues)) == (0, 1), result
    assert "a pause of 1 s" in result.err


@pytest.mark.parametrize("kind", ["retry after", "spent", "secondary"])
def test_a_long_rate_limit_ends_the_requests(world, kind):
    spent = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(time.time()) + 3000)}
    refusal = {
        "retry after": {"status": 429, "headers": {"Retry-After": "900"}},
        "spent": {"status": 403, "headers": spent},
        "secondary": {"status": 403, "message": "You have exceeded a secondary rate limit."},
    }
    world.hub.fault("GET", "/workflows$", **refusal[kind])

    result = world.tick()

    assert result.code == 1
    assert "rate limit is reached" in result.err
    assert world.hub.requests[-1].injected


def test_a_silent_server_is_given_up_on(world):
    world.hub.fault("POST", "/access_tokens", status=None, delay=600)

    result = world.tick(TICK_TIMEOUT=2, MODEL_TIMEOUT=1)

    assert result.code == 1
    assert "ReadTimeout" in result.err


@pytest.mark.parametrize("drop", [False, True])
def test_trouble_at_the_log_storage_is_named_and_left_to_a_later_run(world, drop):
    failed_deploy(world.repo)
    world.hub.fault("GET", "^/(?!repos|acme)", status=403, drop=drop, times=None)

    result = world.tick()

    assert (result.code, world.repo.issues, world.model.calls) == (1, [], 0), result
    assert (world.hub.storage_origin if drop else "storage answered 403") in result.err
