"""The stand-in answers as GitHub's description says."""

from dataclasses import replace

import pytest
from support.contract import violations
from support.sandbox_client import R, connect

from sandbox import Job
from sandbox.records import Ruleset
from sandbox.routing import ROUTES


@pytest.fixture
def api(tmp_path, request):
    with connect(tmp_path, **getattr(request, "param", {})) as client:
        yield client


@pytest.mark.parametrize("api", [{}, {"prefix": "/api/v3", "tls": True}], indirect=True)
def test_every_route_keeps_the_contract(api, openapi_path):
    hub, repo = api.hub, api.repo
    pull = api.pull(labels=["bug"])
    pull.auto_merge = "maintainer"
    repo.commit({"other": "x"}, branch="theirs")
    repo.add_pull("theirs", author=None, fork=True).fork_deleted = True
    job = Job(log="café", steps=[("Build", "success"), ("Ship", "failure")])
    run = repo.add_run(branch="topic", jobs=[job])
    repo.add_run(status="in_progress", fork=True)

    assert api("GET", "/app", token=api.jwt()).json()["slug"] == hub.slug
    assert api("GET", f"{R}/installation", token=api.jwt()).json()["suspended_at"] is None
    assert api("GET", "/user", token=hub.user_token("stranger")).json()["login"] == "stranger"
    viewer = api("POST", hub.url.removesuffix("/v3") + "/graphql", {"query": "{viewer{login}}"})
    assert viewer.json() == {"data": {"viewer": {"login": hub.bot}}}
    api.mint(repositories=["shop"], permissions={"issues": "read"})
    api("POST", f"{R}/labels", {"name": "a/b c", "color": "00ff00"})
    api("POST", f"{R}/issues", {"title": "Broken", "body": "Very.", "labels": ["new"]})
    comment = api("POST", f"{R}/issues/3/comments", {"body": "One."}).json()
    api("PATCH", comment["url"], {"body": "Two."})
    api("PATCH", f"{R}/issues/3", {"body": "Less so."})
    api("POST", f"{R}/issues/3/assignees", {"assignees": ["maintainer"]})
    api.review({"line": 10, "start_line": 8})
    repo.commit({"more": "x"}, branch="ours")
    api("POST", f"{R}/pulls", {"title": "More", "head": "ours", "base": "main"})
    api("PATCH", f"{R}/pulls/4", {"title": "Much more"})
    api("POST", f"{R}/issues/3/labels", {"labels": ["a/b c"]})
    api("DELETE", f"{R}/issues/3/labels/a%2Fb%20c")
    inline = pull.review_comments[0].id
    reply = api("POST", f"{R}/pulls/1/comments/{inline}/replies", {"body": "Yes."}).json()
    api("PATCH", reply["url"], {"body": "No."})
    for url in (f"{R}/issues/3", comment["url"], reply["url"]):
        made = api("POST", f"{url}/reactions", {"content": "eyes"}).json()
        assert api.get(f"{url}/reactions") == [made]
        assert api.get(url)["reactions"]["eyes"] == 1
        assert api("DELETE", f"{url}/reactions/{made['id']}").status_code == 204
    assert api.get(f"/users/{hub.slug}%5Bbot%5D")["id"] == comment["user"]["id"]
    repo.commit({"shop.py": "rewritten\n"}, branch="topic")
    for path in f"""
        /collaborators
        /collaborators/maintainer/permission /contents/app.py /actions/workflows /actions/runs
        /actions/workflows/deploy.yml/runs /actions/runs/{run.id} /actions/runs/{run.id}/jobs
        /commits/{pull.head}/pulls /issues /issues/1 /issues/comments /issues/3/comments /labels
        /labels/A%2Fb%20c /pulls /pulls/1 /pulls/2 /pulls/1/reviews /pulls/1/comments
        /pulls/comments /issues/3/events /pulls/1/reviews/{pull.reviews[0].id}
    """.split():
        assert api.get(R + path)
    log = api("GET", f"{R}/actions/jobs/{run.jobs[0].id}/logs")
    assert (log.content, log.headers["Content-Type"]) == ("café".encode(), "text/plain")
    assert api.get("/repos/ACME/Shop")["clone_url"] == hub.clone_url(repo)
    assert api.git("fetch", "origin", "main").returncode == 0

    checker = hub.actions_token(repo, {"checks": "write", "statuses": "read"})
    made = api("POST", f"{R}/check-runs", {"name": "a", "head_sha": pull.head}, token=checker)
    api("PATCH", made.json()["url"], {"conclusion": "success"}, token=checker)
    assert api("GET", f"{R}/commits/{pull.head}/check-runs", token=checker).json()["check_runs"]
    repo.add_status(pull.head)
    assert api("GET", f"{R}/commits/{pull.head}/status", token=checker).json()["statuses"]

    notes = api("GET", f"{R}/check-runs/{run.jobs[0].id}/annotations", token=checker)
    assert notes.json() == []
    rerunner = hub.actions_token(repo, {"actions": "write"})
    again = api("POST", f"{R}/actions/runs/{run.id}/rerun-failed-jobs", {}, token=rerunner)
    assert (again.status_code, run.attempt) == (201, 2)

    blob = api("POST", f"{R}/git/blobs", {"content": "x"}).json()["sha"]
    entry = {"path": "x", "mode": "100644", "type": "blob", "sha": blob}
    tree = api("POST", f"{R}/git/trees", {"tree": [entry]}).json()["sha"]
    commit = {"message": "Add x", "tree": tree, "parents": [repo.tip()]}
    signed = api("POST", f"{R}/git/commits", commit).json()["sha"]
    api("POST", f"{R}/git/refs", {"ref": "refs/heads/signed", "sha": repo.tip()})
    api("PATCH", f"{R}/git/refs/heads/signed", {"sha": signed})
    assert api.get(f"{R}/activity")[0]["after"] == signed

    repo.rulesets.append(Ruleset())
    for path in ("/branches", "/branches/main", "/rules/branches/main", "/rulesets/1"):
        assert api.get(R + path)
    assert api.get(f"{R}/git/trees/main")
    assert api.get("/installation/repositories")
    assert api("GET", "/app/installations", token=api.jwt()).json()
    code = hub.confirm_manifest({"default_permissions": hub.permissions})
    api("POST", f"/app-manifests/{code}/conversions")
    served = {(each.method, each.template) for each in hub.requests if each.kind == "api"}
    assert served == {(route.method, route.template) for route in ROUTES}
    assert [each for each in hub.requests if each.status >= 400] == []
    assert violations(hub.requests, openapi_path) == []
    assert len(hub.writes()) == 27
    assert [(each.body, each.edits) for each in repo.issues[0].comments] == [("Two.", 1)]


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"template": None}, "no such route"),
        ({"method": "PUT"}, "GitHub has no PUT"),
        ({"query": {"colour": "red"}}, "colour is not declared"),
        ({"method": "GET", "query": {"state": "shut"}}, "query parameter state"),
        ({"method": "GET", "query": {"since": "yesterday"}}, "not a timestamp"),
        ({"body": {"body": "No title."}}, "'title' is a required"),
        ({"body": {"title": "Broken", "lables": []}}, "lables is not declared"),
        ({"status": 418}, "status 418"),
        ({"reply": {"id": 1}}, "reply 201"),
    ],
)
def test_the_contract_check_can_fail(api, openapi_path, change, complaint):
    api("POST", f"{R}/issues", {"title": "Broken"})
    good = api.hub.requests[-1]
    assert violations([good], openapi_path) == []
    assert complaint in "\n".join(violations([replace(good, **change)], openapi_path))


def test_refusals_and_faults_keep_the_contract(api, openapi_path):
    api.pull()
    job = api.repo.add_run(jobs=[Job(log_status=410)]).jobs[0]
    api.hub.fault("GET", "/labels", status=418)
    replies = [
        api("GET", f"{R}/labels"),
        api("GET", f"{R}/actions/jobs/{job.id}/logs"),
        api("GET", f"{R}/commits/{'1' * 40}/pulls"),
        api("POST", f"{R}/issues", {"title": "x" * 257}),
        api.review({"line": 30}),
        api.mint(permissions={"actions": "write"}),
    ]
    assert [reply.status_code for reply in replies] == [418, 410, 422, 422, 422, 422]
    assert violations(api.hub.requests, openapi_path) == []
