"""What goes wrong between a client and GitHub: proxies, slow replies, and rough mode."""

import contextlib
import random
import time

import pytest
import requests
from support.contract import violations
from support.sandbox_client import R, connect

from sandbox import WORKFLOW_TIMEOUT, Job
from sandbox.rough import Failures


@pytest.fixture
def api(tmp_path, openapi_path):
    with connect(tmp_path) as client:
        yield client
    assert violations(client.hub.requests, openapi_path) == []


def log_path(api):
    return f"{R}/actions/jobs/{api.repo.add_run(jobs=[Job(log='0123456789')]).jobs[0].id}/logs"


def post_issues(api, count):
    """What became of each: its status, and whether it took effect."""
    outcomes = []
    for _ in range(count):
        before = len(api.repo.issues)
        with contextlib.suppress(requests.ConnectionError):
            api("POST", f"{R}/issues", {"title": "Broken"})
        outcomes.append((api.hub.requests[-1].status, len(api.repo.issues) > before))
    return outcomes


def test_a_proxys_page_has_none_of_githubs_headers(api):
    api.hub.fault("GET", R, status=403, html=True)
    api.hub.fault("GET", R, status=403)
    proxy, *github = (api("GET", R) for _ in range(3))
    assert (proxy.status_code, proxy.headers["Content-Type"]) == (403, "text/html")
    assert proxy.text.startswith("<html>")
    assert [name for name in proxy.headers if name.lower().startswith("x-")] == []
    assert all(reply.headers["X-GitHub-Request-Id"] for reply in github)
    api.hub.fault("GET", "/storage/", status=404, html=True)
    assert api("GET", log_path(api)).text.startswith("<html>")
    api.hub.fault("GET", r"\.git/", status=403, html=True)
    assert "403" in api.git("ls-remote", "origin").stderr


def test_a_reply_trickles_and_is_whole(api):
    api.hub.fault("GET", "/storage/", status=None, trickle=0.02)
    path, start = log_path(api), time.monotonic()
    assert api("GET", path).text == "0123456789"
    assert time.monotonic() - start >= 0.2
    api.hub.fault("GET", "/info/refs", status=None, trickle=0.0001, trickle_headers=True)
    assert "refs/heads/main" in api.git("ls-remote", "origin").stdout


def test_headers_trickle_only_when_asked(api):
    api.hub.fault("GET", R, status=None, trickle=60)
    with api("GET", R, stream=True, timeout=30) as reply:
        assert reply.status_code == 200
    api.hub.fault("GET", R, status=None, trickle=60, trickle_headers=True)
    with pytest.raises(requests.Timeout):
        api("GET", R, stream=True, timeout=0.1)


def test_rough_mode_fails_in_every_way_and_follows_its_seed(api):
    def outcomes(seed):
        api.hub.rough(seed, failures=0.5)
        api.hub.token_lag = 0
        return post_issues(api, 200)

    first = outcomes(1)
    assert first == outcomes(1) != outcomes(2)
    assert 70 < first.count((201, True)) < 130
    assert {status for status, applied in first if applied} == {201, 500, 502, 503, 504, None}
    refused = {status for status, applied in first if not applied}
    assert refused == {403, 404, 422, 429, 500, 502, 503, 504, None}
    posts = api.hub.writes()
    assert [each.injected for each in posts] == [each.status != 201 for each in posts]


def test_rough_mode_lags_until_it_is_calm(api):
    def lags():
        hub = api.hub
        return [hub.token_lag, hub.list_lag, hub.log_lag, hub.run_index_lag, hub.shifting_lists]

    api.hub.rough(1, failures=1)
    assert all(lags())
    api.git("ls-remote", "origin")
    with contextlib.suppress(requests.ConnectionError):
        api.session.get(f"{api.hub.storage_origin}/storage/1/job-logs.txt")
    assert {each.kind for each in api.hub.requests if each.injected} == {"git", "storage"}
    api.hub.calm()
    assert not any(lags())
    assert set(post_issues(api, 20)) == {(201, True)}


def test_rough_mode_can_time_a_push_out(api):
    api.pull()
    api.push()
    push, failures = api.hub.requests[-1], Failures(random.Random(1), 1)
    replies = [failures.draw(push).response(push) for _ in range(50)]
    said = f"ng refs/heads/topic {WORKFLOW_TIMEOUT}"
    assert any(said in str(reply.body) for reply in replies if reply)
