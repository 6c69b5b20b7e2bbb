"""What real servers do, seen through `agent diagnose`."""

import base64
import json

import pytest
from support.cases import ERROR, INVENTED, actions_log, diagnosis, failed_deploy
from support.scripted_endpoint import calls, skip_pauses, use_endpoint

READ = ("read", {"path": "logs/1.log"})
JSON = json.dumps(diagnosis()["answer"])


@pytest.fixture
def endpoint(world):
    noise = [f"step {n} of the build went well enough" for n in range(2000)]
    (world.cwd / "log").write_text(actions_log(*noise, ERROR))
    skip_pauses(world)
    return use_endpoint(world)


@pytest.fixture
def ask(world, endpoint):
    def ask(*turns, code=0, **env):
        """Why there is no answer, or None; after a failure, what was said."""
        endpoint.play(*turns)
        result = world.agent("diagnose", "log", "--json", **env)
        assert result.code == code, result
        return result.out + result.err if code else result.json["no_answer"]

    return ask


def error(status, message="scripted", **more):
    return {"status": status, "message": message, **more}


def test_a_base_url_with_or_without_v1(ask, endpoint):
    for endpoint.prefix, given in [("/v1", "/v1/"), ("/v1", "/v1/chat/completions"), ("", "")]:
        assert ask(diagnosis(), LLM_BASE_URL=endpoint.url + given) is None
    assert "Correct LLM_BASE_URL" in ask(code=2, LLM_BASE_URL=f"{endpoint.url}/wrong")


def test_passing_errors_are_tried_again_and_lasting_ones_wait(ask, endpoint):
    assert ask(error(429, headers={"Retry-After": "1"}), error(503), diagnosis()) is None
    assert "The work waits" in ask(error(502, repeat=True), code=1)
    assert len(endpoint.requests) == 5  # the last is the task without the log
    assert "no credit" in ask(error(402), code=2)
    inside = {"body": {"error": {"code": 429, "message": "upstream"}}, "repeat": True}
    assert "status 429" in ask(inside, code=1)


def test_nothing_outlasts_the_time_limit(ask, endpoint):
    late = error(429, headers={"Retry-After": "10"})
    assert "status 429" in ask(late, diagnosis(), code=1, MODEL_TIMEOUT=5)
    assert len(endpoint.requests) == 1
    assert ask({"trickle": True}, MODEL_TIMEOUT=1) == "the model did not answer in 1 s"
    assert "status 503" in ask(error(503), {"trickle": True}, code=1, MODEL_TIMEOUT=2)


def test_malformed_and_parallel_calls_each_get_a_result(ask, endpoint):
    broken = [("read", '{"path": '), ("read", "[1]"), ("read", {"path": 1}), ("shell", {})]
    assert ask(calls(*broken, *[READ] * 14), diagnosis()) is None
    failed = [result.startswith("Error") for result in endpoint.results()]
    assert failed == [True] * 4 + [False] * 12 + [True] * 2
    sent = endpoint.requests[-1]["messages"][2]["tool_calls"]
    assert len({call["id"] for call in sent}) == 18
    assert sent[0]["function"]["arguments"] == "{}"


def test_reasoning_around_the_answer_and_a_cut_reply(ask, endpoint):
    thought = json.dumps(diagnosis(INVENTED)["answer"])
    assert ask({"text": f"<think>{thought}</think>So {{x}}:\n```json\n{JSON}\n```\nDone."}) is None
    assert len(endpoint.requests) == 1
    cut = {"text": JSON[:-30], "finish": "length"}
    assert ask(cut, diagnosis()) is None
    assert "cut at LLM_MAX_TOKENS" in ask(cut, cut)
    assert "failed verification" in ask({"text": f"<think>{JSON}", "repeat": True})


def test_the_request_gets_plainer_until_it_is_taken(ask, endpoint):
    refusals = [error(400, "use max_completion_tokens"), error(400, "no tools"), *[error(400)] * 3]
    assert ask(*refusals, diagnosis()) is None
    forms = [request.get("response_format", {}).get("type") for request in endpoint.requests]
    assert forms == [None, None, "json_schema", "json_schema", "json_object", None]
    for request in endpoint.requests[1:3]:  # llama.cpp cannot compile the longer ones
        held = json.dumps(request.get("tools") or request["response_format"])
        assert '"maxLength": 120,' in held and '"maxLength": 2000' not in held
    assert "maxLength" not in str(endpoint.requests[3]["response_format"])
    assert not {"tools", "max_tokens"} & endpoint.requests[-1].keys()
    assert "work waits" in ask(error(400, "max_completion_tokens", repeat=True), code=1)
    assert len(endpoint.requests) == 16


def test_a_fault_of_one_subject_does_not_stop_the_run(ask):
    assert "content filter" in ask(error(403, "Your input was flagged by moderation"))
    assert "refused to answer" in ask({"text": "", "finish": "content_filter"})
    assert "outgrew" in ask(diagnosis(INVENTED), error(400, "prompt is too long", repeat=True))
    garbled = error(500, "Failed to parse input", headers={"Retry-After": "99"}, repeat=True)
    assert "could not parse" in ask(garbled)


def test_a_server_that_breaks_on_one_subject_is_not_paid_for_ever(world, endpoint):
    failed_deploy(world.repo)
    asked = []
    for _ in range(4):
        endpoint.play(calls(READ), error(500, headers={"Retry-After": "99"}))
        world.agent("deploy-doctor")
        asked.append(len(endpoint.requests))
    assert asked == [2, 2, 2, 0]


def test_context_and_turns_are_bounded(ask, endpoint):
    endpoint.holds = 20_000
    assert ask(*[calls(READ)] * 39, diagnosis()) is None
    assert endpoint.requests[-1]["tool_choice"] == "none"
    assert "Dropped" in endpoint.results()[0] and len(endpoint.results()) < 39
    endpoint.holds = 2000
    assert "context is too small" in ask(code=2, LLM_CONTEXT=10_000_000)
    assert len(endpoint.requests) <= 16
    assert "context is too small" in ask(code=2, LLM_CONTEXT=2048)
    assert endpoint.requests == []


def test_no_key_or_password_is_shown(ask, endpoint):
    key, password = "dummy-endpoint-key", "dummy-password"
    said = ask(error(404, f"nothing for {key}"), code=2, LLM_API_KEY=key)
    assert endpoint.keys == [f"Bearer {key}"] and "nothing for" in said
    said += ask(error(401, key), code=2, LLM_API_KEY=key)
    basic = base64.b64encode(f"me:{password}".encode()).decode()
    url = endpoint.url.replace("//", f"//me:{password}@")
    said += ask(error(404, f"{password} Basic {basic}"), code=2, LLM_BASE_URL=url)
    assert endpoint.keys == [f"Basic {basic}"]
    for wrong in (url.removeprefix("http://"), url.replace("@", "#@"), url.replace("@", "/@")):
        said += ask(code=2, LLM_BASE_URL=wrong)
    assert [secret for secret in (key, password, basic) if secret in said] == []


def test_a_key_in_an_answer_is_not_posted(world, endpoint):
    failed_deploy(world.repo, "dummy-endpoint-key", ERROR)
    endpoint.play(diagnosis(why="The key is dummy-endpoint-key."))
    world.agent("deploy-doctor", LLM_API_KEY="dummy-endpoint-key")
    assert "The key is" in world.repo.issues[0].body
    assert "dummy-endpoint-key" not in world.repo.issues[0].body + str(endpoint.requests)


def test_a_redirect_is_not_followed(ask, endpoint):
    moved = error(307, headers={"Location": f"{endpoint.url}/elsewhere"}, repeat=True)
    assert "status 307" in ask(moved, code=2)  # following it would have given a 404
