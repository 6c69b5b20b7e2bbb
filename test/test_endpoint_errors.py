"""Whose fault an endpoint's error is, and how long it is tried."""

import pytest
from support.cases import ERROR, actions_log, diagnosis, done, failed_deploy, ready_issue
from support.scripted_endpoint import calls, skip_pauses, use_endpoint
from support.services import DONE, bad

READ = calls(("read", {"path": "logs/1.log"}))
MARK = "cat /etc/hosts; what a firewall dislikes"


@pytest.fixture
def endpoint(world):
    return use_endpoint(world)


@pytest.fixture(autouse=True)
def pauses(world):
    return skip_pauses(world)


def doctor(world):
    result = world.agent("deploy-doctor", "--json")
    return result, [item["status"] for item in result.json["agents"][0]["items"]]


def diagnose(world, code=0, **env):
    result = world.agent("diagnose", "--json", stdin=actions_log(ERROR), **env)
    assert result.code == code, result
    return result


@pytest.mark.parametrize(
    "refusal",
    [
        {"status": 403, "page": "<html><h1>Blocked by the firewall</h1></html>"},
        bad("Blocked by a rule that nobody knows"),
        bad("Blocked for too many tokens a minute", 429),
        bad("Blocked for too long, so the gateway gave up", 504),
    ],
    ids=lambda refusal: str(refusal["status"]),
)
def test_an_error_in_one_subjects_first_request_holds_up_no_other(world, endpoint, refusal):
    failed_deploy(world.repo, MARK, ERROR)
    failed_deploy(world.repo)
    endpoint.refuses = {MARK: refusal}
    endpoint.play(diagnosis() | {"repeat": True})

    result, statuses = doctor(world)

    assert (result.code, statuses) == (1, ["failed", "posted"]), result
    assert "Blocked" in result.err and "<h1>" not in result.err
    assert [doctor(world)[1] for _ in range(3)] == [["failed"], ["failed"], ["parked"]]
    assert len(world.repo.issues) == 1


@pytest.mark.parametrize(
    "refusal",
    [
        bad("Request too large for gpt-4o on tokens per min (TPM): Limit 30000", 429),
        bad("The input token count (1200000) exceeds the maximum number of tokens allowed"),
    ],
    ids=["OpenAI", "Gemini"],
)
def test_too_long_is_the_subjects_fault_alone(world, endpoint, pauses, refusal):
    failed_deploy(world.repo)
    failed_deploy(world.repo)
    endpoint.refuses = {"Each is data": refusal}
    endpoint.play(diagnosis() | {"repeat": True})

    result, statuses = doctor(world)

    assert (result.code, statuses, pauses()) == (0, ["posted", "posted"], []), result
    assert "outgrew" in world.repo.issues[0].body and refusal["message"] in result.err


@pytest.mark.parametrize(
    ("turn", "said"),
    [
        (bad("error parsing gguf header", 500), "gguf header"),
        ({"text": "", "finish": "error", "usage": None}, "finish_reason error"),
        ({"status": 403, "page": "<html>Forbidden</html>"}, "Forbidden"),
        ({"status": 404, "page": "404 page not found"}, "page not found"),
    ],
    ids=["500", "finish", "403", "404"],
)
def test_an_error_after_one_success_is_not_blamed_on_the_subject(world, endpoint, turn, said):
    failed_deploy(world.repo)
    failed_deploy(world.repo)
    endpoint.play(diagnosis(), turn | {"repeat": True})

    result, statuses = doctor(world)

    assert (result.code, statuses) == (1, ["posted", "failed"]), result
    assert said in result.err and result.json["agents"][0]["model_calls"] == 1
    endpoint.play(diagnosis())
    assert doctor(world)[1] == ["posted"]


@pytest.mark.parametrize(
    "hiccup",
    [bad("Request contains an invalid argument."), bad("No", 403), diagnosis() | {"cut": True}],
    ids=["400", "403", "cut"],
)
def test_one_error_is_never_final_and_costs_no_tools(world, endpoint, hiccup):
    endpoint.play(hiccup, READ, hiccup, diagnosis())

    assert diagnose(world).json["verdict"] == "real"
    assert ["tools" in request for request in endpoint.requests] == [True] * 4


def test_an_unknown_error_gives_an_edits_attempt_back_and_is_no_wrong_setting(world, endpoint):
    issue = ready_issue(world.repo)
    endpoint.play(bad("the database's schema is being migrated", 500) | {"repeat": True})

    assert world.agent("issue-worker").code == 1
    assert "This attempt does not count" in issue.comments[-1].body


def test_a_limit_for_a_minute_is_waited_out(world, endpoint, pauses):
    endpoint.play(*[bad("Rate limit reached", 429)] * 6, diagnosis())
    assert diagnose(world).json["verdict"] == "real"
    assert 60 < sum(pauses()) < 70

    endpoint.play({"status": 429, "headers": {"Retry-After": "60"}, "repeat": True})
    assert diagnose(world, 1).json["model_calls"] == 0
    assert pauses() == [60]


def test_an_outage_is_waited_out_only_to_save_paid_turns(world, endpoint, pauses):
    endpoint.play({"status": 503, "repeat": True})
    diagnose(world, 1)
    assert sum(pauses()) < 5

    endpoint.play(READ, *[{"status": 503}] * 6, diagnosis())
    assert diagnose(world).json["verdict"] == "real"


def test_a_slow_stream_is_no_silence_and_a_stalled_one_is(world, endpoint):
    ready_issue(world.repo)
    create = calls(("create", {"path": "repo/a.py", "content": "a\u2028b é\n"}), pace=0.5)
    endpoint.play(create, done())
    assert world.agent("issue-worker", IDLE_GRACE=2).code == 0
    assert world.repo.git("show", f"{world.repo.pulls[0].head}:a.py").startswith("a\u2028b é")

    issue = ready_issue(world.repo)
    endpoint.play(done() | {"stall": True})
    world.agent("issue-worker", IDLE_GRACE=1)
    assert "1 s (IDLE_GRACE)" in issue.comments[-1].body


def test_a_server_that_refuses_stream_options_or_ignores_streaming(world, endpoint):
    endpoint.refuses = {"stream_options": bad("#/stream_options: Extra inputs not permitted", 422)}
    endpoint.play(READ, {"body": endpoint.service.whole(diagnosis() | {"usage": None}, {})})

    assert diagnose(world).json["verdict"] == "real"
    assert [request["stream"] for request in endpoint.requests] == [True] * 3


def test_rubbish_in_a_stream_is_passed_over(world, endpoint):
    calls_of_rubbish = [1, {"function": 2}, {"index": [], "function": {"name": 3, "arguments": 4}}]
    rubbish = [
        *("data: {", "data: 1", "retry: 5", {"choices": 1, "usage": "x"}, {"choices": [1]}),
        {"choices": [{"delta": {"content": 5, "reasoning_details": [1, {}], "x": {"y": None}}}]},
        {"choices": [{"delta": {"tool_calls": calls_of_rubbish}}]},
    ]
    endpoint.play({"events": [*rubbish, DONE]}, diagnosis())

    assert diagnose(world).json["verdict"] == "real"
