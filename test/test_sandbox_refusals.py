"""The stand-in refuses what GitHub refuses: limits, pushes, and things that are off or gone."""

import time

import pytest
from support.contract import violations
from support.sandbox_client import R, connect, numbers

from sandbox import WORKFLOW_TIMEOUT
from sandbox.records import Ruleset

QUEUE = """
query($branch: String!) {
  repository(owner: "acme", name: "shop") {
    pullRequest(number: 1) { isInMergeQueue }
    pullRequests(headRefName: $branch, states: OPEN, first: 10) {
      nodes { number isCrossRepository isInMergeQueue autoMergeRequest { enabledAt } }
    }
  }
}
"""


@pytest.fixture
def api(tmp_path, openapi_path):
    with connect(tmp_path) as client:
        yield client
    assert violations(client.hub.requests, openapi_path) == []


def ask_about_queue(api, query=QUEUE, token=None):
    return api("POST", "/graphql", {"query": query, "variables": {"branch": "topic"}}, token).json()


def test_a_pull_request_in_a_private_repository_needs_to_read_contents(api):
    def post(head, **permissions):
        api.repo.commit({head: "x"}, branch=head)
        token = api.only(pull_requests="write", **permissions)
        return api("POST", f"{R}/pulls", {"title": "More", "head": head, "base": "main"}, token)

    refused = post("one")
    assert refused.status_code == 422
    assert refused.json()["errors"][0]["message"] == "not all refs are readable"
    assert post("two", contents="read").status_code == 201
    api.repo.private = False
    assert post("three").status_code == 201


def test_a_workflows_token_opens_a_pull_request_only_where_that_is_allowed(api):
    api.repo.commit({"more": "x"}, branch="topic")
    api.token = api.hub.actions_token(api.repo)
    body = {"title": "More", "head": "topic", "base": "main"}
    assert "GitHub Actions is not permitted" in api("POST", f"{R}/pulls", body).text
    api.repo.actions_may_open_pulls = True
    assert api("POST", f"{R}/pulls", body).status_code == 201


def test_a_token_sees_only_the_kind_of_thread_that_it_may_read(api):
    api.pull()
    api.repo.add_issue()
    on_pull, on_issue = (api.repo.add_comment(number, "Hello.") for number in (1, 2))
    issues, pulls = api.only(issues="read"), api.only(pull_requests="read")
    assert numbers(api("GET", f"{R}/issues", token=issues).json()) == [2]
    assert api("GET", f"{R}/issues", token=pulls).status_code == 403
    for token, comment in ((issues, on_issue), (pulls, on_pull)):
        listed = api("GET", f"{R}/issues/comments", token=token).json()
        assert [each["id"] for each in listed] == [comment.id]
        assert api("GET", f"{R}/issues/1", token=token).status_code == 403


def test_a_full_thread_takes_no_comment(api):
    issue = api.repo.add_issue()
    issue.comments = [api.repo.add_comment(1, "Hello.")] * 2500
    assert api("POST", f"{R}/issues/1/comments", {"body": "Hello."}).status_code == 403


def test_a_repository_with_no_commit_has_no_tree(api):
    assert api("GET", f"{R}/git/trees/other").status_code == 404
    api.repo.git("update-ref", "-d", "refs/heads/main")
    assert api("GET", f"{R}/git/trees/main").status_code == 409


def test_a_push_is_rejected_as_often_as_asked(api):
    pull = api.pull()
    before = pull.head
    api.repo.reject_pushes(WORKFLOW_TIMEOUT, times=2)
    for _ in range(2):
        assert f"! [remote rejected] HEAD -> topic ({WORKFLOW_TIMEOUT})" in api.push().stderr
    assert api.repo.tip("topic") == before
    assert api.push().returncode == 0
    assert pull.head != before


def test_a_queued_or_protected_branch_takes_no_push(api):
    pull = api.pull()
    pull.in_merge_queue = True
    said = api.push().stderr
    assert "remote: error: A pull request for this branch has been added to a merge queue" in said
    assert "(protected branch hook declined)" in said
    pull.in_merge_queue = False
    api.repo.protected_branches.add("topic")
    assert "GH006" in api.push().stderr
    api.repo.rulesets.append(Ruleset())
    assert "GH013" in api.push("main").stderr
    assert pull.earlier_heads == []


def test_auto_merge_and_the_merge_queue_show(api):
    first = api.pull()
    second = api.repo.add_pull("topic", author="stranger")
    api.repo.close(api.repo.add_pull("topic"))
    first.in_merge_queue, second.auto_merge = True, "maintainer"
    listed = api.get(f"{R}/pulls", head="acme:topic")
    assert numbers(listed) == [2, 1]
    assert listed[0]["auto_merge"]["enabled_by"]["login"] == "maintainer"
    assert listed[1]["auto_merge"] is None
    found = ask_about_queue(api)["data"]["repository"]
    assert found["pullRequest"] == {"isInMergeQueue": True}
    assert [
        (node["number"], node["isInMergeQueue"], bool(node["autoMergeRequest"]))
        for node in found["pullRequests"]["nodes"]
    ] == [(1, True, False), (2, False, True)]


def test_graphql_refuses_a_missing_permission_an_unbounded_list_and_an_unknown_field(api):
    api.pull()
    assert ask_about_queue(api, token=api.only(issues="read"))["errors"][0]["type"] == "FORBIDDEN"
    unbounded = ask_about_queue(api, QUEUE.replace(", first: 10", ""))
    assert unbounded["errors"][0]["type"] == "MISSING_PAGINATION_BOUNDARIES"
    api.hub.old_schema = True
    reply = ask_about_queue(api)
    assert "data" not in reply
    error = reply["errors"][0]
    assert error["message"] == "Field 'isInMergeQueue' doesn't exist on type 'PullRequest'"
    assert error["extensions"]["code"] == "undefinedField"
    assert "errors" not in ask_about_queue(api, QUEUE.replace("isInMergeQueue", "number"))


def test_throttling_looks_like_a_mistake_in_the_request(api):
    api.hub.throttle("POST", "/issues$")
    refused = api("POST", f"{R}/issues", {"title": "Broken"})
    assert (refused.status_code, refused.json()["message"]) == (422, "Validation Failed")
    assert refused.json()["errors"][0]["message"] == "was submitted too quickly"
    assert api.repo.issues == []
    assert api("POST", f"{R}/issues", {"title": "Broken"}).status_code == 201


def test_the_tokens_of_an_installation_share_one_quota(api):
    api.hub.quota["acme"] = 2
    start = time.monotonic()
    replies = [api("GET", f"{R}/issues/1", token=api.only(issues="read")) for _ in range(3)]
    assert [reply.status_code for reply in replies] == [404, 404, 403]
    assert [reply.headers["x-ratelimit-remaining"] for reply in replies] == ["1", "0", "0"]
    assert "API rate limit exceeded for installation ID" in replies[2].text
    assert int(replies[2].headers["x-ratelimit-reset"]) == pytest.approx(time.time() + 3600, abs=60)
    assert start <= api.hub.requests[-1].time <= time.monotonic()
    assert api("GET", R, token=api.hub.user_token("maintainer")).status_code == 200
    assert api.git("ls-remote", "origin").returncode == 0
    api.hub.advance(3600)
    assert api("GET", R, token=api.only(issues="read")).headers["x-ratelimit-remaining"] == "4999"
    api.hub.quota_limit = 12_500
    api.hub.advance(3600)
    said = api("GET", R, token=api.only(issues="read")).headers
    assert (said["x-ratelimit-limit"], said["x-ratelimit-remaining"]) == ("12500", "12499")


def test_the_comments_of_a_large_repository_time_out(api):
    def statuses(query):
        return [api("GET", f"{R}/{k}/comments?{query}").status_code for k in ("issues", "pulls")]

    since = "since=2026-01-01T00:00:00Z"
    api.repo.large = True
    assert (statuses(""), statuses(since)) == ([200, 502], [200, 200])
    api.repo.largest_page = 25
    assert statuses(f"{since}&per_page=26") == [502, 502]
    assert statuses(f"{since}&per_page=25") == [200, 200]


def test_pull_requests_can_be_turned_off(api):
    api.pull()
    api.repo.add_issue()
    api.repo.has_pull_requests = False
    assert api.get(R)["has_pull_requests"] is False
    for path in ("pulls", "pulls/1", "pulls/comments", "issues/1"):
        assert api("GET", f"{R}/{path}").status_code == 404
    assert numbers(api.get(f"{R}/issues")) == [2]


def test_a_deleted_issue_is_gone_with_all_below_it(api):
    issue = api.repo.add_issue(labels=["bug"])
    comment = api.repo.add_comment(1, "Hello.")
    api.repo.delete_issue(issue)
    for below in ("", "/comments", "/events", "/reactions"):
        assert api("GET", f"{R}/issues/1{below}").status_code == 410
    assert api("POST", f"{R}/issues/1/comments", {"body": "Hello."}).status_code == 410
    assert api("DELETE", f"{R}/issues/1/labels/bug").status_code == 410
    assert api("GET", f"{R}/issues/comments/{comment.id}").status_code == 404
    assert api.get(f"{R}/issues") == api.get(f"{R}/issues/comments") == []


def test_a_transferred_issue_redirects(api):
    other = api.hub.add_repo("acme/other")
    other.add_issue()
    issue = api.repo.add_issue()
    api.repo.add_comment(1, "Hello.")
    assert api.repo.transfer_issue(issue, other).number == 2
    reply = api("GET", f"{R}/issues/1/comments")
    assert reply.history[0].status_code == 301
    assert reply.json()[0]["issue_url"].endswith("/acme/other/issues/2")
    assert api.get(f"{R}/issues") == []


def test_a_deleted_comment_is_not_found(api):
    inline = api.repo.add_review_comment(api.pull(), "Why?")
    for kind, comment in (("pulls", inline), ("issues", api.repo.add_comment(1, "Hello."))):
        path = f"{R}/{kind}/comments/{comment.id}"
        assert api("PATCH", path, {"body": "New."}).json()["body"] == comment.body == "New."
        api.repo.delete_comment(comment)
        assert api("PATCH", path, {"body": "Newer."}).status_code == 404


def test_copilot_is_a_bot_without_the_suffix(api):
    api.repo.add_issue(author="Copilot")
    assert api.get(f"{R}/issues/1")["user"]["type"] == "Bot"
    reply = api("GET", f"{R}/collaborators/Copilot/permission")
    assert (reply.status_code, reply.json()["message"]) == (404, "Copilot is not a user")
