"""The stand-in does what GitHub does, and refuses what GitHub refuses."""

import base64
import gzip
import os
import time
from datetime import timedelta
from email.utils import parsedate_to_datetime

import pytest
import requests
from support.sandbox_client import LINES, R, connect, numbers

from sandbox import Executable, Job, Link, Submodule


@pytest.fixture
def api(tmp_path):
    with connect(tmp_path) as client:
        yield client


@pytest.mark.parametrize(
    ("skew", "message"), [(-90, "'iat'"), (600, "future time"), (-55, None), (45, None)]
)
def test_a_jwt_is_judged_by_the_servers_clock(api, skew, message):
    api.hub.jwt_skew = skew
    reply = api("GET", "/app", token=api.jwt())
    assert reply.status_code == (401 if message else 200)
    assert (message or "slug") in reply.text


def test_jwts_can_follow_the_clock_that_a_test_moves(api):
    api.hub.advance(7200)
    later = int(time.time()) + 7200
    tokens = [api.jwt(), api.jwt(iat=later - 60, exp=later + 540)]
    assert [api("GET", "/app", token=token).status_code for token in tokens] == [200, 401]
    api.hub.jwts_follow_clock = True
    replies = [api("GET", "/app", token=token) for token in tokens]
    assert [reply.status_code for reply in replies] == [401, 200]
    assert parsedate_to_datetime(replies[1].headers["date"]).timestamp() >= later


def test_a_jwt_must_be_the_apps_own_and_short_lived(api):
    forged = api.jwt().rpartition(".")[0] + "." + api.jwt(iss="1").rpartition(".")[2]
    tokens = [forged, api.token, api.jwt(exp=int(time.time()) + 700), api.jwt(iss="1")]
    assert [api("GET", "/app", token=each).status_code for each in tokens] == [401, 401, 401, 404]
    assert api("GET", R, token=api.jwt()).status_code == 401


def test_minting_grants_no_more_than_the_installation_has(api):
    everything = api.mint(repositories=[], permissions={}).json()
    assert everything["permissions"] == api.hub.permissions
    assert everything["repository_selection"] == "all"
    assert len(everything["token"]) > 500
    assert api.mint(permissions={"pull-requests": "read"}).status_code == 422
    assert api.mint(repositories=["acme/shop"]).status_code == 422
    api.hub.suspended = True
    assert (api.mint().status_code, api("GET", R).status_code) == (403, 403)


def test_a_token_is_held_to_its_repositories_permissions_and_hour(api):
    api.pull()
    other = api.hub.add_repo("acme/other")
    api.token = api.mint(repositories=["shop"], permissions={"issues": "write"}).json()["token"]
    assert api.hub.tokens[-1].repositories == ["shop"]
    assert api("GET", "/repos/acme/other").status_code == 404
    assert api("GET", R, token=api.hub.actions_token(other)).status_code == 404
    assert api("GET", "/user").status_code == 403
    refused = api("POST", f"{R}/issues/1/comments", {"body": "Hello."})
    assert refused.status_code == 403
    assert refused.headers["X-Accepted-GitHub-Permissions"] == "pull_requests=write"
    api.hub.advance(3600)
    assert api("GET", R).status_code == 401
    api.repo.installed = False
    assert api("GET", f"{R}/installation", token=api.jwt()).status_code == 404


def test_a_persons_token_follows_their_role(api):
    assert api.get(f"{R}/collaborators/stranger/permission")["permission"] == "none"
    api.token = api.hub.user_token("stranger")
    assert api("GET", R).status_code == 404
    api.repo.private = False
    assert api.get(R)["permissions"]["push"] is False
    assert api("POST", f"{R}/issues", {"title": "Hi", "labels": ["bug"]}).json()["labels"] == []


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/issues", {"title": " "}),
        ("/issues", {"title": "Broken", "text": "Very."}),
        ("/issues", {"title": "Broken", "body": "x" * 65_537}),
        ("/issues/1/comments", {"body": "x" * 65_537}),
        ("/issues/1/comments", {"body": 1}),
        ("/pulls", {"title": "Nothing", "head": "main", "base": "main"}),
        ("/labels", {"name": "BUG"}),
        ("/labels", {"name": "new", "color": "#00ff00"}),
        ("/pulls/1/reviews", {"event": "COMMENT"}),
        ("/pulls/1/reviews", {"event": "COMMENT", "body": "Read.", "commit_id": "1" * 40}),
    ],
)
def test_a_bad_write_changes_nothing(api, path, body):
    pull = api.pull(labels=["bug"])
    assert api("POST", R + path, body).status_code == 422
    assert api.repo.issues + pull.comments + pull.reviews == []
    assert list(api.repo.labels) == ["bug"]


def test_locked_disabled_archived_and_malformed_are_refused(api):
    api.pull().locked = True
    assert api("POST", f"{R}/issues/1/comments", {"body": "Hello."}).status_code == 403
    assert api.review().status_code == 422
    api.repo.has_issues = False
    assert api("POST", f"{R}/issues", {"title": "Broken"}).status_code == 410
    api.repo.archived = True
    assert api("POST", f"{R}/labels", {"name": "bug"}).status_code == 403
    assert api("GET", R, headers={"User-Agent": ""}).status_code == 403
    assert api("GET", R, headers={"X-GitHub-Api-Version": "2020-01-01"}).status_code == 400
    assert api("GET", f"{R}/").status_code == 404


def test_issues_are_filtered_sorted_and_paged(api):
    for days in (3, 2, 1):
        api.repo.add_issue(labels=["bug"] * (days > 1), age=timedelta(days=days))
    api.repo.add_comment(1, "Still.")
    api.pull(author="other[bot]")
    since = (api.hub.clock.now() - timedelta(hours=1)).isoformat()
    assert numbers(api.get(f"{R}/issues", since=since)) == [4, 1]
    assert numbers(api.get(f"{R}/issues", labels="Bug", sort="updated")) == [1, 2]
    assert api.get(f"{R}/issues", creator="other[bot]")[0]["user"]["type"] == "Bot"
    api.hub.max_per_page = 3
    link = api("GET", f"{R}/issues?per_page=100&direction=asc").links["next"]["url"]
    assert f"/repositories/{api.repo.id}/issues" in link
    assert numbers(api.get(link)) == [4]


def test_a_renamed_repository_redirects(api):
    api.hub.rename(api.repo, "acme/new")
    assert api.get(R)["full_name"] == "acme/new"
    assert api("POST", f"{R}/issues", {"title": "Broken"}).status_code == 201
    assert [request.status for request in api.hub.requests[1:]] == [301, 200, 307, 201]


def test_runs_are_filtered_and_a_rerun_keeps_its_id(api):
    def found(**query):
        runs = api.get(f"{R}/actions/runs", **query)["workflow_runs"]
        return [(run["id"], run["run_attempt"]) for run in runs]

    new, old = api.repo.add_run(), api.repo.add_run(age=timedelta(days=2), event="schedule")
    api.repo.rerun(old, conclusion="success")
    assert found(status="completed") == [(new.id, 1), (old.id, 2)]
    assert found(status="success") == found(event="schedule") == [(old.id, 2)]
    assert found(created=f">={new.created_at.isoformat()}") == [(new.id, 1)]
    assert found(created=f"*..{old.created_at.date()}") == [(old.id, 2)]
    assert api.get(f"{R}/actions/runs/{old.id}/jobs", filter="all")["total_count"] == 2


def test_log_storage_wants_no_credential_and_a_fresh_link(api):
    kept, lost = api.repo.add_run(jobs=[Job(), Job(log_status=404)]).jobs
    assert api("GET", f"{R}/actions/jobs/{lost.id}/logs").status_code == 404
    link = api("GET", f"{R}/actions/jobs/{kept.id}/logs").url
    assert (api("GET", link).status_code, api.session.get(link).status_code) == (401, 200)
    api.hub.advance(60)
    assert api.session.get(link).status_code == 403


@pytest.mark.parametrize(
    "stray",
    [
        {"line": 14},
        {"line": 10, "path": "app.py"},
        {"line": 10, "start_line": 6},
        {"line": 10, "start_line": 10},
        {"line": 10, "side": "right"},
        {"position": 1},
    ],
)
def test_one_stray_anchor_refuses_the_whole_review(api, stray):
    pull = api.pull()
    api.repo.commit({"app.py": LINES.replace("line 14\n", "only on main\n")})
    assert api.review({"line": 13}, stray).status_code == 422
    assert pull.reviews + pull.review_comments == []
    assert api.review({"line": 13}, {"line": 7, "side": "LEFT"}).status_code == 200


def test_a_pull_request_follows_pushes_until_it_is_merged(api):
    pull = api.pull(fork=True)
    api.review({"line": 10}, {"line": 12})
    text = "new\n" + LINES.replace("line 10\n", "ten\n").replace("line 12\n", "twelve\n")
    head = api.repo.commit({"shop.py": text}, branch="topic", start="main")
    assert [each["line"] for each in api.get(f"{R}/pulls/1/comments")] == [11, None]
    refs = api.git("ls-remote", "origin").stdout
    assert f"{head}\trefs/pull/1/head" in refs
    assert "topic" not in refs
    before = api.repo.commit({"other": "x"})
    merged = api.repo.merge(pull)
    assert api.repo.git("ls-tree", "--name-only", merged).split() == ["app.py", "other", "shop.py"]
    assert numbers(api.get(f"{R}/commits/{merged}/pulls")) == [1]
    assert api.get(f"{R}/commits/{before}/pulls") == api.get(f"{R}/pulls") == []


def test_a_commit_holds_any_kind_of_file(api):
    files = {"a": Link("/x"), "b": Submodule("1" * 40), "c": Executable(""), 'é "d"/e': b"\0\xff"}
    sha = api.repo.commit(files | {"app.py": None})
    modes = [line[:6] for line in api.repo.git("ls-tree", "-r", sha).splitlines()]
    assert modes == ["120000", "160000", "100755", "100644"]
    path = f'{R}/contents/é "d"/e'
    assert base64.b64decode(api.get(path, ref=sha)["content"]) == b"\0\xff"
    assert api("GET", path, headers={"Accept": "application/vnd.github.raw"}).content == b"\0\xff"
    assert api("GET", f"{R}/contents/app.py").status_code == 404


@pytest.mark.parametrize("version", [0, 2])
def test_git_fetches_shallowly_by_sha(api, version):
    sha = api.repo.commit({"a": "1"})
    api.repo.commit({"a": "2"})
    fetch = ("-c", f"protocol.version={version}", "fetch", "--depth=1", "origin")
    assert api.git(*fetch, sha).returncode == 0
    assert api.git("rev-list", "FETCH_HEAD").stdout.split() == [sha]
    assert api.git(*fetch, "1" * 40).returncode != 0
    assert "403" in api.git(*fetch, sha, token=api.only(issues="read")).stderr
    assert api.git(*fetch, sha, token="unknown").returncode != 0
    assert api.hub.requests[-1].status == 401


def test_git_pushes_only_with_write_and_only_to_branches(api):
    pull = api.pull()
    api.git("pull", "origin", "topic")
    (api.hub.folder / "work/big").write_bytes(os.urandom(2_000_000))
    api.git("add", "big")
    api.git("-c", "user.name=maintainer", "-c", "user.email=m@github.example", "commit", "-mBig")
    push = ("push", "origin", "HEAD:refs/heads/topic")
    assert "403" in api.git(*push, token=api.only(contents="read")).stderr
    assert "hidden ref" in api.git("push", "origin", "HEAD:refs/pull/1/head").stderr
    assert api.git(*push).returncode == 0
    assert api.hub.requests[-1].headers["Transfer-Encoding"] == "chunked"
    assert pull.head == api.git("rev-parse", "HEAD").stdout.strip()


def test_a_body_may_be_compressed(api):
    data, headers = gzip.compress(b'{"title": "Broken"}'), {"Content-Encoding": "gzip"}
    assert api("POST", f"{R}/issues", data=data, headers=headers).json()["title"] == "Broken"


def test_faults_strike_before_or_after_the_write(api):
    def post():
        return api("POST", f"{R}/issues", {"title": "Broken"})

    api.hub.fault("POST", "/issues$", status=429, headers={"Retry-After": "1"}, skip=1, times=2)
    assert [post().headers.get("Retry-After") for _ in range(4)] == [None, "1", "1", None]
    api.hub.fault("POST", "/issues$", when="after", drop=True)
    with pytest.raises(requests.ConnectionError):
        post()
    seen = []
    api.hub.fault("POST", "/issues$", status=None, call=lambda: seen.append(len(api.repo.issues)))
    assert (post().status_code, seen) == (201, [3])
    api.hub.fault("GET", "", delay=60, times=None)
    with pytest.raises(requests.Timeout):
        api("GET", R, timeout=0.05)
    api.hub.clear_faults()
    api.hub.fault("*", r"\.git/")
    assert "502" in api.git("fetch", "origin").stderr
