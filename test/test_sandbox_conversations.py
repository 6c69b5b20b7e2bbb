"""The stand-in's reactions, events, replies, edits and pushes, under the contract check."""

from datetime import timedelta

import pytest
from support.contract import violations
from support.sandbox_client import LINES, R, connect, numbers

from lib.github.endpoints import ISSUE_EDITS


@pytest.fixture
def api(tmp_path, openapi_path):
    with connect(tmp_path) as client:
        yield client
    assert violations(client.hub.requests, openapi_path) == []


def test_a_reaction_is_made_once_and_moves_nothing(api):
    pull = api.pull()
    comment = api.repo.add_comment(1, "Hello.")
    path, eyes = f"{R}/issues/comments/{comment.id}/reactions", {"content": "eyes"}
    api.hub.advance(60)
    theirs = api.repo.react(comment)
    assert [api("POST", path, eyes).status_code for _ in range(2)] == [201, 200]
    assert [each["id"] for each in api.get(path, content="-1")] == [theirs.id]
    assert pull.updated_at == comment.updated_at == comment.created_at
    assert api("DELETE", f"{path}/{theirs.id}").status_code == 403
    for token in (api.only(issues="write"), api.only(pull_requests="write")):
        assert api("POST", path, eyes, token=token).status_code == 403
    pull.locked = True
    assert api("POST", path, eyes).status_code == 403


def test_events_say_who_did_what(api):
    issue = api.repo.add_issue(author=None, labels=["bug"], age=timedelta(days=1))
    assert issue.events[0].created_at == issue.updated_at == issue.created_at
    path = f"{R}/issues/1/labels"
    added = api("POST", path, {"labels": ["BUG", "new"]}).json()
    assert [each["name"] for each in added] == ["bug", "new"]
    assert issue.updated_at > issue.created_at
    assert [api("DELETE", f"{path}/Bug").status_code for _ in range(2)] == [200, 404]
    api.repo.collaborators["reader"] = "read"
    assert api("DELETE", f"{path}/new", token=api.hub.user_token("reader")).status_code == 403
    api.repo.edit_issue(issue, "reader", title="Other")
    api.repo.close(issue)
    api.repo.reopen(issue)
    events = api.get(f"{R}/issues/1/events")
    assert [(each["event"], each["actor"] and each["actor"]["login"]) for each in events] == [
        ("labeled", None),
        ("labeled", api.hub.bot),
        ("unlabeled", api.hub.bot),
        ("renamed", "reader"),
        ("closed", "maintainer"),
        ("reopened", "maintainer"),
    ]


def test_a_reply_goes_to_the_first_comment_of_a_thread(api):
    def reply(to):
        return api("POST", f"{R}/pulls/1/comments/{to.id}/replies", {"body": "Yes."})

    pull = api.pull()
    first = api.repo.add_review_comment(pull, "Why?", "shop.py", 10, age=timedelta(days=1))
    second = api.repo.add_review_comment(pull, "Well?", reply_to=first)
    assert reply(second).status_code == 404
    assert reply(first).json()["in_reply_to_id"] == first.id
    since = (api.hub.clock.now() - timedelta(hours=1)).isoformat()
    found = api.get(f"{R}/pulls/comments", since=since, sort="created", direction="desc")
    assert [(each["body"], each["line"]) for each in found] == [("Yes.", 10), ("Well?", 10)]
    pull.locked = True
    assert reply(first).status_code == 422


def test_a_pull_request_is_opened_once_and_can_conflict(api):
    def post(head):
        return api("POST", f"{R}/pulls", {"title": "Ten", "head": head, "base": "main"})

    api.repo.git("branch", "behind")
    api.repo.commit({"app.py": LINES.replace("line 10\n", "ten\n")}, branch="topic")
    api.repo.commit({"other": "x"})
    assert post("acme:topic").json()["mergeable"] is True
    assert "already exists for acme:topic" in post("topic").text
    assert "No commits between" in post("behind").text
    assert post("gone").json()["errors"][0]["field"] == "head"
    api.repo.commit({"app.py": LINES.replace("line 10\n", "TEN\n")})
    edited = api("PATCH", f"{R}/pulls/1", {"body": "New."}).json()
    assert (edited["title"], edited["body"], edited["mergeable"]) == ("Ten", "New.", False)
    api.repo.close(api.repo.pulls[0])
    assert numbers(api.get(f"{R}/pulls", head="acme:topic", base="main", state="all")) == [1]
    assert api.get(f"{R}/pulls", head="other:topic", state="all") == []


def test_an_app_cannot_push_a_workflow(api):
    def push(path, token=None):
        (api.hub.folder / "work" / path).write_text("changed\n")
        api.git("add", path)
        api.git("-c", "user.name=m", "-c", "user.email=m@github.example", "commit", "-mChange")
        return api.git("push", "origin", "HEAD:refs/heads/topic", token=token)

    api.repo.commit({".github/workflows/ci.yml": "on: push\n"})
    api.git("pull", "origin", "main")
    assert push("app.py").returncode == 0
    before = api.repo.tip("topic")
    assert "update workflow `.github/workflows/ci.yml`" in push(".github/workflows/ci.yml").stderr
    assert api.repo.tip("topic") == before
    assert push("other", api.hub.user_token("maintainer")).returncode == 0
    assert api.git("push", "origin", ":refs/heads/topic").returncode == 0


def test_graphql_shows_the_edits_of_a_body_newest_first(api):
    def ask(number=1, token=None):
        variables = {"owner": "acme", "name": "shop", "number": number}
        return api("POST", "/graphql", {"query": ISSUE_EDITS, "variables": variables}, token).json()

    issue = api.repo.add_issue()
    api.repo.edit_issue(issue, "stranger", title="Other")
    assert ask()["data"]["repository"]["issue"]["lastEditedAt"] is None
    api.repo.edit_issue(issue, "stranger", body="One.")
    api.repo.edit_issue(issue, "other[bot]", body="Two.")
    found = ask()["data"]["repository"]["issue"]
    assert found["editor"] == {"login": "other", "__typename": "Bot"}
    editors = [each["editor"]["login"] for each in found["userContentEdits"]["nodes"]]
    assert editors == ["other", "stranger", "maintainer"]
    assert ask(2)["errors"][0]["type"] == "NOT_FOUND"
    assert ask(token=api.only(contents="read"))["errors"][0]["type"] == "FORBIDDEN"


def test_a_profile_refuses_a_jwt_and_a_rerun_names_who_asked(api):
    assert api("GET", "/users/maintainer", token=api.jwt()).status_code == 401
    run = api.repo.rerun(api.repo.add_run(actor="stranger"), actor="maintainer")
    found = api.get(f"{R}/actions/runs/{run.id}")
    assert [found[key]["login"] for key in ("actor", "triggering_actor")] == [
        "stranger",
        "maintainer",
    ]
