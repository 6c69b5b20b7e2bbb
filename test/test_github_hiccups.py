"""GitHub fails for a moment, or asks us to slow down. No work is lost, and none is paid twice."""

import time

import pytest
from support.cases import diagnosis, failed_deploy, open_pull, ready_issue, review, rounding
from support.ticks import as_token, logless_deploy
from test_mentions import answer, mentions, replies
from test_worker import said, states, step

from sandbox import WORKFLOW_TIMEOUT

NO_MEMORY = {"AGENTS_DB_URL": "none"}


def minted(world):
    return [request for request in world.hub.requests if request.path.endswith("/access_tokens")]


def test_a_pull_request_opens_in_a_private_repository_with_a_token_that_cannot_push(world):
    ready_issue(world.repo)
    world.model.play(*rounding())

    step(world)

    (opening,) = (request for request in world.hub.writes() if request.path.endswith("/pulls"))
    assert world.repo.private and len(world.repo.pulls) == 1
    granted = {"metadata": "read", "contents": "read", "pull_requests": "write"}
    assert opening.token.permissions == granted


def test_a_young_token_is_waited_for_by_the_api_and_by_git(world):
    world.hub.token_lag = 1.6
    issue = ready_issue(world.repo)
    world.model.play(*rounding())

    step(world, **NO_MEMORY)

    assert (states(issue), len(world.repo.pulls)) == (["charged", "pushed"], 1)
    refused = {(r.kind, r.status) for r in world.hub.requests if r.status in (401, 403, 404)}
    assert {kind for kind, _ in refused} == {"api", "git"} and len(refused) > 3
    kinds = [tuple(sorted(token.permissions.items())) for token in world.hub.tokens]
    assert len(kinds) == len(set(kinds))  # none was minted a second time


def test_one_server_that_does_not_know_a_young_token_makes_nobody_a_stranger(world):
    issue = world.repo.add_issue()
    world.repo.add_comment(issue.number, "@bot help")
    world.hub.fault("GET", "/permission$", status=404)

    mentions(world)

    assert len(replies(issue.comments)) == 1


@pytest.mark.parametrize("message", [WORKFLOW_TIMEOUT, "words that we have never seen"])
def test_a_rejected_push_is_tried_again_and_the_change_is_kept(world, message):
    issue = ready_issue(world.repo)
    world.model.play(*rounding())
    world.repo.reject_pushes(message, times=4)

    first = world.agent("issue-worker")
    assert (first.code, states(issue)) == (1, ["charged"]) and message[:30] in first.err
    step(world)

    assert (states(issue), len(world.repo.pulls)) == (["charged", "pushed"], 1)
    assert world.model.calls == 1


def test_a_change_that_github_keeps_refusing_is_parked_said_and_still_not_lost(world):
    issue = ready_issue(world.repo)
    world.model.play(*rounding())
    world.hub.fault("POST", "/pulls$", status=422, message="A reason of tomorrow", times=None)

    codes = [world.agent("issue-worker").code for _ in range(5)]

    assert codes == [1, 1, 1, 1, 0]  # our own comment earns the fourth try
    assert "A reason of tomorrow" in said(issue) and len(issue.comments) == 2
    world.hub.clear_faults()
    world.repo.add_comment(issue.number, "It should work now.")
    step(world)
    assert (states(issue), len(world.repo.pulls)) == (["charged", "pushed"], 1)
    assert world.model.calls == 1


def test_being_too_quick_is_a_rate_limit(world):
    issue = ready_issue(world.repo)
    world.model.play(*rounding())
    world.hub.throttle("POST", "/pulls$")

    first = world.agent("issue-worker")
    assert first.code == 1 and "rate limit" in first.err and "too quickly" in first.err
    step(world)

    assert (states(issue), len(world.repo.pulls)) == (["charged", "pushed"], 1)
    assert world.model.calls == 1


def test_a_spent_quota_holds_back_its_whole_installation_and_no_other(world):
    for number in range(30):
        world.hub.add_repo(f"acme/app{number}")
    other = world.hub.add_repo("other/shop")
    other.add_workflow("deploy")
    logless_deploy(other)
    named = " ".join(repo.full_name for repo in world.hub.repos)
    world.hub.quota["acme"] = 0

    result = world.tick(REPO=named, TICK_AGENTS="deploy-doctor")

    assert (result.code, len(other.issues)) == (1, 1), result
    assert [request.status for request in world.hub.requests].count(403) == 1
    assert len([token for token in world.hub.tokens if token.owner == "acme"]) == 1


def test_tokens_are_minted_at_a_pace(world):
    for number in range(3):
        world.hub.add_repo(f"acme/app{number}")

    started = time.monotonic()
    world.tick(REPO="acme/*", TICK_AGENTS="pr-reviewer", GITHUB_WRITE_PAUSE=3)

    assert len(minted(world)) == 5 and minted(world)[-1].time - started >= 4


def test_a_large_repository_gets_since_and_smaller_pages(world):
    world.repo.large, world.repo.largest_page = True, 30
    pull = open_pull(world.repo)
    world.repo.add_comment(pull.number, "@bot help")

    result = world.tick(TICK_AGENTS="mentions feedback", MENTION_NAME="bot")

    assert (result.code, len(replies(pull.comments))) == (0, 1), result
    lists = [r for r in world.hub.requests if r.path.endswith("s/comments")]
    assert all("since" in request.query for request in lists)


def test_where_pull_requests_are_turned_off_so_are_their_agents(world):
    world.repo.has_pull_requests = False
    logless_deploy(world.repo)
    issue = ready_issue(world.repo)
    world.repo.add_comment(issue.number, "@bot help")

    tick, worker = world.tick(MENTION_NAME="bot", FIX_PRS=1), world.agent("issue-worker")

    assert (tick.code, worker.code) == (0, 0), (tick, worker)
    assert (tick.out + worker.out).count("off: pull requests are turned off") == 4
    assert (len(world.repo.issues), len(replies(issue.comments))) == (2, 1)


@pytest.mark.parametrize("how", ["deleted", "transferred"])
def test_an_issue_that_goes_while_the_model_answers_ends_that_item_alone(world, how):
    repo, elsewhere = world.repo, world.hub.add_repo("acme/other")
    gone, kept = repo.add_issue(), repo.add_issue()
    for issue in (gone, kept):
        repo.add_comment(issue.number, "@bot why?")
    remove = {
        "deleted": lambda: repo.delete_issue(gone),
        "transferred": lambda: repo.transfer_issue(gone, elsewhere),
    }
    world.model.play({"call": remove[how]}, answer(), answer())

    first, second = mentions(world), mentions(world)

    assert "was deleted or moved" in first.err and "nothing to do" in second.out
    assert (len(replies(kept.comments)), world.model.calls) == (1, 2)


def test_a_change_for_an_issue_that_was_deleted_is_not_pushed(world):
    issue = ready_issue(world.repo)
    world.model.play({"call": lambda: world.repo.delete_issue(issue)}, *rounding())

    step(world)

    assert "nothing to do" in step(world).out
    assert world.repo.git("for-each-ref", "refs/heads/agents") == ""


@pytest.mark.parametrize("status", [403, 404])
@pytest.mark.parametrize("where", ["/installation$", "/shop$", "/logs$", "/storage/", "/info/refs"])
def test_a_proxys_page_is_no_answer_from_github(world, where, status):
    failed_deploy(world.repo)
    world.model.play(diagnosis())
    page = world.hub.fault("GET", where, status=status, html=True)

    result = world.agent("deploy-doctor")

    assert (result.code, page.hits, world.model.calls) == (0, 1, 1), result
    assert "database address" in world.repo.issues[0].title


def test_an_outage_that_outlasts_three_ticks_parks_nothing(world):
    logless_deploy(world.repo)
    world.hub.fault("POST", "/issues$", status=503, times=4)

    codes = [world.agent("deploy-doctor").code for _ in range(5)]

    assert (codes, len(world.repo.issues)) == ([1, 1, 1, 1, 0], 1)


@pytest.mark.parametrize(
    ("where", "trickle_headers"), [("/shop$", True), ("/storage/", False), ("/info/refs", False)]
)
def test_a_reply_that_trickles_ends_with_the_tick(world, where, trickle_headers):
    failed_deploy(world.repo)
    world.hub.fault("GET", where, None, None, trickle=0.5, trickle_headers=trickle_headers)

    result = world.agent("deploy-doctor", TICK_TIMEOUT=8, MODEL_TIMEOUT=1)

    assert (result.code, world.repo.issues) == (1, []), result
    assert "no whole reply within 10 s" in result.err or "no end after 10 s" in result.err


def test_one_wrong_401_does_not_condemn_a_key_or_a_token(world):
    for env in ({}, as_token(world.hub.user_token("maintainer"))):
        world.hub.fault("GET", "", status=401, message="Bad credentials")

        assert world.agent("deploy-doctor", **env).code == 0


def test_copilot_is_a_bot_although_its_login_does_not_say_so(world):
    world.repo.collaborators["Copilot"] = "write"
    pulls = [open_pull(world.repo, branch=name, author="Copilot") for name in "ab"]
    world.repo.add_comment(pulls[0].number, "@bot help", author="Copilot")
    world.model.play(review() | {"repeat": 2})

    result = world.tick(MENTION_NAME="bot", MAX_CALLS_PER_TICK=2, TRUSTED_USERS="copilot")

    # Both are reviewed, so it is no stranger. And it gives no commands.
    assert [len(replies(pull.comments)) for pull in pulls] == [1, 1], result
    assert not any("/permission" in request.path for request in world.hub.requests)


def test_a_rate_limit_of_git_is_not_tried_again_at_once(world):
    open_pull(world.repo)
    refusal = world.hub.fault("GET", "/info/refs", status=429, times=None)

    result = world.tick()

    assert (result.code, refusal.hits) == (1, 1) and "rate limit is reached" in result.err


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_failure_of_the_comment_that_announces_an_attempt_costs_no_attempt(world, when):
    issue = ready_issue(world.repo)
    world.model.play(*rounding())

    def lists_fail_too():
        world.hub.fault("GET", "/comments", 502, None)

    world.hub.fault("POST", "/comments$", 502, when=when, call=lists_fail_too)
    assert world.agent("issue-worker").code == 1
    world.hub.clear_faults()

    step(world)

    assert (states(issue), len(world.repo.pulls)) == (["charged", "pushed"], 1)


def test_an_outage_of_git_parks_no_change_and_status_says_that_it_is_kept(world):
    ready_issue(world.repo)
    world.model.play(*rounding())
    world.hub.fault("*", "git-receive-pack", 503, None)
    assert [world.agent("issue-worker").code for _ in range(3)] == [1, 1, 1]
    assert "its last step is kept" in world.agent("status", "--issue", "1").out
    world.hub.clear_faults()

    step(world)

    assert (len(world.repo.pulls), world.model.calls) == (1, 1)


@pytest.mark.parametrize("lost", ["contents", "pull_requests"])
def test_a_permission_that_is_lost_for_one_run_drops_no_change(world, lost):
    token = world.hub.user_token("maintainer")
    granted = world.hub.credentials[token].permissions
    ready_issue(world.repo)
    world.model.play({"call": lambda: granted.update({lost: "read"})}, *rounding())
    refused = world.agent("issue-worker", **as_token(token))
    granted[lost] = "write"

    step(world, **as_token(token))

    assert refused.code == 2 and "withdrawn" not in refused.err
    assert (len(world.repo.pulls), world.model.calls) == (1, 1)


def test_a_change_whose_base_is_gone_is_withdrawn_in_words(world):
    issue = ready_issue(world.repo)
    world.model.play(*rounding())
    world.hub.throttle("POST", "/pulls$")
    world.agent("issue-worker")
    world.repo.git("branch", "-m", "main", "trunk")
    world.repo.default_branch = "trunk"

    step(world)

    assert "is pushed, but main was renamed or deleted." in said(issue)


def test_a_block_on_creating_content_is_waited_out_like_a_rate_limit(world):
    logless_deploy(world.repo)
    message = "You have been temporarily blocked from content creation."
    block = world.hub.fault("POST", "/issues$", 403, None, message=message)

    result = world.agent("deploy-doctor")

    assert (block.hits, result.code) == (1, 1) and "rate limit" in result.err
