"""The kinds of model failure: what is posted, the exit code, and what is charged."""

import socket
import time

import pytest
from support.cases import ERROR, INVENTED, diagnosis, failed_deploy

pytestmark = pytest.mark.real_claude

AT_ONCE = {"x-should-retry": "false"}
SUBSCRIPTION = {"ANTHROPIC_API_KEY": None, "CLAUDE_CODE_OAUTH_TOKEN": "dummy-subscription"}
USAGE_LIMIT = {
    "anthropic-ratelimit-unified-status": "rejected",
    "anthropic-ratelimit-unified-reset": int(time.time()) + 3600,
    "anthropic-ratelimit-unified-representative-claim": "five_hour",
}
READ = {"tool": "Read", "input": {"file_path": "logs/1.log"}}


def error(status, message="scripted", headers=AT_ONCE):
    return {"status": status, "message": message, "headers": headers, "repeat": "forever"}


def doctor(world, **env):
    return world.agent("deploy-doctor", "--json", **env)


def items(result):
    return [(item["status"], item["note"]) for item in result.json["agents"][0]["items"]]


@pytest.mark.parametrize(
    ("turn", "env", "code", "said"),
    [
        (error(429, headers=USAGE_LIMIT), SUBSCRIPTION, 1, "5-hour limit"),
        (error(400, "You have reached your specified API usage limits."), {}, 1, "unavailable"),
        (error(529), {}, 1, "unavailable"),
        (error(401), SUBSCRIPTION, 2, "claude setup-token"),
        (error(400, "Your credit balance is too low to access the API."), {}, 2, "no credit"),
        (error(404), {"DEPLOY_DOCTOR_MODEL": "claude-misspelt"}, 2, "DEPLOY_DOCTOR_MODEL"),
        (error(400, "unknown field"), {}, 1, "unknown field"),
    ],
    ids=["usage limit", "spend limit", "overload", "credential", "credit", "name", "request"],
)
def test_a_model_that_is_down_posts_nothing_and_is_not_asked_again(world, turn, env, code, said):
    failed_deploy(world.repo)
    failed_deploy(world.repo)
    world.model.play(turn)

    result = doctor(world, **env)

    assert result.code == code, result
    first, second = items(result)
    assert first[0] == "failed"
    assert said in first[1]
    assert second == ("waiting", "the model failed earlier in this run")
    assert (world.hub.writes(), world.model.calls) == ([], 1)


@pytest.mark.parametrize(("status", "code"), [(529, 1), (403, 2)])
def test_a_call_that_was_not_served_is_given_back(world, status, code):
    failed_deploy(world.repo)
    world.env["MAX_CALLS_PER_DAY"] = "1"
    world.model.play(error(status))
    assert doctor(world).code == code

    world.model.play(diagnosis())
    assert doctor(world).code == 0

    (issue,) = world.repo.issues
    assert "the database address is missing" in issue.title


def test_no_connection_is_an_unavailable_model(world):
    failed_deploy(world.repo)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))

        result = doctor(world, ANTHROPIC_BASE_URL=f"http://127.0.0.1:{deaf.getsockname()[1]}")

    assert result.code == 1, result
    assert "unavailable" in result.err
    assert world.hub.writes() == []


def test_a_wrong_key_is_not_tried_for_a_minute_and_its_words_are_shown(world):
    failed_deploy(world.repo)
    world.model.play(error(401, "this key was revoked", headers={}))

    result = doctor(world)

    assert result.code == 2 and "this key was revoked" in result.err, result
    assert len(world.model.requests) in (4, 5)


@pytest.mark.parametrize(
    ("before", "status"), [([], 429), ([READ], 503)], ids=["rate limit", "paid turns"]
)
def test_more_than_a_few_tries_are_made_where_that_is_worth_it(world, before, status):
    failed_deploy(world.repo)
    errors = {"status": status, "headers": {"retry-after": "0"}, "repeat": 4}
    world.model.play(*before, errors, diagnosis())

    assert doctor(world).code == 0
    assert world.model.calls == 1


def test_no_credential_says_how_to_get_one(world):
    failed_deploy(world.repo)

    result = doctor(world, ANTHROPIC_API_KEY=None)

    assert result.code == 2, result
    assert "claude setup-token" in result.err
    assert (world.hub.writes(), world.model.requests) == ([], [])


@pytest.mark.parametrize(
    ("turns", "calls", "said"),
    [
        ([{"text": "RAW", "stop_reason": "refusal", "repeat": "forever"}], 1, "refused to answer"),
        ([error(400, "prompt is too long: 300000 tokens > 200000 maximum")], 1, "too long"),
        ([{"text": "RAW", "stop_reason": "max_tokens", "repeat": "forever"}], 1, "too long"),
        ([READ, error(400, "Output blocked by content filtering policy")], 1, "content filter"),
        ([READ | {"repeat": "forever"}], 1, "ran out of turns"),
        ([{"text": "RAW", "repeat": "forever"}], 2, "failed verification"),
        ([diagnosis(verdict="RAW") | {"repeat": "forever"}], 2, "failed verification"),
        ([diagnosis(INVENTED, why="RAW") | {"repeat": 2}], 2, "failed verification"),
    ],
    ids=["refusal", "long input", "long answer", "content", "turns", "text", "schema", "evidence"],
)
def test_with_no_usable_answer_the_facts_are_posted(world, turns, calls, said):
    failed_deploy(world.repo)
    world.model.play(*turns)

    result = doctor(world)

    assert result.code == 0, result
    (issue,) = world.repo.issues
    assert said in issue.body
    assert ERROR in issue.body
    for unverified in ("RAW", INVENTED, "database address"):
        assert unverified not in issue.title + issue.body
    assert world.model.calls == calls


def test_the_time_limit_posts_the_facts_and_the_call_stays_charged(world):
    failed_deploy(world.repo)
    world.model.play({"sleep": 600})
    world.env |= {"MODEL_TIMEOUT": "1", "MAX_CALLS_PER_DAY": "1"}

    result = doctor(world)

    assert result.code == 0, result
    (issue,) = world.repo.issues
    assert "time limit of 1 s" in issue.body
    assert "cost unknown" in issue.body
    assert "$0.00" not in issue.body
    failed_deploy(world.repo)
    assert items(doctor(world)) == [("waiting", "the cap MAX_CALLS_PER_DAY (1) is reached")]
