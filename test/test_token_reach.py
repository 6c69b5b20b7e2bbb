"""A token reaches no further than we asked, and goes to no other host."""

import pytest
from support.cases import open_pull

pytestmark = pytest.mark.real_claude


def test_a_token_that_is_wider_than_we_asked_for_is_not_used(world, monkeypatch):
    issue = world.hub.issue

    def widened(token):
        token.permissions["contents"] = "write"
        return issue(token)

    monkeypatch.setattr(world.hub, "issue", widened)

    result = world.tick()

    assert [request.path for request in world.hub.requests if request.token] == []
    assert result.code == 2
    assert "wider token" in result.err


def test_a_token_for_every_repository_is_not_used(world, monkeypatch):
    apply = world.hub._apply

    def widened(request, answer):
        reply = apply(request, answer)
        if request.path.endswith("/access_tokens"):
            del reply.body["repositories"]
            reply.body["repository_selection"] = "all"
        return reply

    monkeypatch.setattr(world.hub, "_apply", widened)

    assert "wider token" in world.tick().err
    assert [request.path for request in world.hub.requests if request.token] == []


def sent_elsewhere(world):
    """The log storage is the sandbox's second host."""
    return [r.path for r in world.hub.requests if r.kind == "storage"]


def test_git_takes_the_token_through_no_redirect(world):
    open_pull(world.repo)
    moved = {"Location": f"{world.hub.storage_origin}/shop.git/info/refs?service=git-upload-pack"}
    fault = world.hub.fault("GET", "^/acme/.*/info/refs", status=302, headers=moved, times=None)

    result = world.agent("pr-reviewer")

    assert fault.hits
    assert (sent_elsewhere(world), result.code) == ([], 1), result


def test_a_next_page_on_another_host_is_not_asked_for(world):
    world.hub.max_per_page = 1
    for branch in ("one", "two"):
        open_pull(world.repo, branch=branch)
    world.hub.origin = world.hub.storage_origin  # the name that the server gives itself

    result = world.agent("pr-reviewer")

    assert (sent_elsewhere(world), result.code) == ([], 2), result
    assert "which gets no token" in result.err
