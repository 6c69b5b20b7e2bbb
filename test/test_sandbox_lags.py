"""The stand-in is late where GitHub is: tokens, lists, logs and the index of runs."""

from datetime import timedelta

import pytest
from support.contract import violations
from support.sandbox_client import R, connect, numbers


@pytest.fixture
def api(tmp_path, openapi_path):
    with connect(tmp_path) as client:
        yield client
    assert violations(client.hub.requests, openapi_path) == []


def test_a_young_token_is_refused_in_three_ways_by_the_api_and_by_git(api):
    api.hub.token_lag = 600
    assert [api("GET", R).json()["message"] for _ in range(3)] == [
        "Bad credentials",
        "Not Found",
        "Resource not accessible by integration",
    ]
    said = [api.git("ls-remote", "origin").stderr for _ in range(3)]
    assert [request.status for request in api.hub.requests[1:]] == [401, 404, 403] * 2
    assert "Repository not found" in said[1]
    assert api("GET", R, token=api.hub.user_token("maintainer")).status_code == 200
    api.hub.tokens[0].minted -= 600
    assert api("GET", R).status_code == 200
    assert api.git("ls-remote", "origin").returncode == 0


def test_graphql_cannot_resolve_a_repository_for_a_young_token(api):
    api.hub.token_lag = 600
    body = {"query": '{repository(owner: "acme", name: "shop") {__typename}}'}
    replies = [api("POST", "/graphql", body) for _ in range(3)]
    assert [reply.status_code for reply in replies] == [401, 200, 403]
    assert replies[1].json()["errors"][0]["type"] == "NOT_FOUND"


def test_what_is_new_is_missing_from_lists_and_found_by_a_direct_read(api):
    pull = api.pull(labels=["bug"])
    comment = api.repo.add_comment(1, "Hello.")
    inline = api.repo.add_review_comment(pull, "Why?")
    lists = f"""
        issues issues/comments issues/1/comments issues/1/events commits/{pull.head}/pulls
        pulls pulls/comments pulls/1/comments pulls/1/reviews
    """.split()
    api.hub.list_lag = 600
    assert [path for path in lists if api.get(f"{R}/{path}")] == []
    assert api.get(f"{R}/issues/1")["labels"][0]["name"] == "bug"
    assert api.get(f"{R}/issues/comments/{comment.id}")["body"] == "Hello."
    assert api.get(f"{R}/pulls/comments/{inline.id}")["body"] == "Why?"
    assert api.get(f"{R}/pulls/1/reviews/{inline.review_id}")["state"] == "COMMENTED"
    api.hub.advance(600)
    assert [path for path in lists if api.get(f"{R}/{path}")] == lists


def test_an_issue_is_listed_under_its_label_before_the_event_shows(api):
    api.repo.label(api.repo.add_issue(age=timedelta(days=1)), "bug")
    api.hub.list_lag = 600
    assert numbers(api.get(f"{R}/issues", labels="bug")) == [1]
    assert api.get(f"{R}/issues/1/events") == []


def test_the_log_of_a_job_that_has_just_ended_is_not_found(api):
    def statuses():
        return [api("GET", f"{R}/actions/jobs/{job.id}/logs").status_code for job in jobs]

    run = api.repo.rerun(api.repo.add_run())
    jobs = run.earlier_jobs + run.jobs
    api.hub.log_lag = 60
    assert statuses() == [200, 404]
    api.hub.advance(60)
    assert statuses() == [200, 200]


def test_a_shifting_list_skips_an_item_and_next_time_repeats_one(api):
    def read():
        found, url = [], f"{R}/issues?per_page=2&direction=asc"
        while url:
            reply = api("GET", url)
            found += numbers(reply.json())
            url = reply.links.get("next", {}).get("url")
        return found

    for _ in range(6):
        api.repo.add_issue()
    api.hub.shifting_lists = True
    assert read() == [1, 2, 4, 5, 6]
    assert read() == [1, 2, 2, 3, 4, 5, 6]


def test_filtered_lists_show_runs_as_they_were(api):
    def found(path="runs", **query):
        runs = api.get(f"{R}/actions/{path}", **query)["workflow_runs"]
        return [(run["id"], run["run_attempt"], run["conclusion"]) for run in runs]

    old = api.repo.rerun(api.repo.add_run(age=timedelta(days=1)), conclusion="success")
    running = api.repo.add_run(age=timedelta(minutes=11))
    new = api.repo.add_run()
    current = [(new.id, 1, "failure"), (running.id, 1, "failure"), (old.id, 2, "success")]
    api.hub.run_index_lag = 600
    assert found() == found("workflows/deploy.yml/runs") == current
    assert found(head_sha=old.sha) == [(running.id, 1, None), (old.id, 1, "failure")]
    assert found("workflows/deploy.yml/runs", status="success") == []
    api.hub.advance(600)
    assert found(branch="main") == current
