"""The manual's example for each service, against a stand-in that is as strict as that service."""

import pytest
from support import cases, services
from support.cases import ERROR, actions_log, diagnosis
from support.manual import exported, served_at
from support.scripted_endpoint import calls, skip_pauses, use_endpoint
from support.services import KEY

from sandbox.records import Ruleset

READ, LIST = ("read", {"path": "logs/1.log"}), ("list", {"path": "logs"})
EDIT = ("edit", {"path": "repo/app.py", "old": "sum(prices)", "new": "round(sum(prices), 2)"})
SERVICES = {
    "OpenAI": services.OpenAI,
    "Azure OpenAI": services.Azure,
    "Azure OpenAI with a dated API": services.DatedAzure,
    "Gemini": services.Gemini,
    "DeepSeek": services.DeepSeek,
    "OpenRouter": services.OpenRouter,
    "LiteLLM": services.LiteLLM,
    "vLLM": services.VLLM,
    "Ollama": services.Ollama,
}


def set_up(world, heading):
    endpoint, settings = use_endpoint(world), exported("endpoint.md", heading, KEY)
    endpoint.service = service = SERVICES[heading]()
    endpoint.prefix, endpoint.models = service.prefix, service.models(settings["LLM_MODEL"])
    world.env |= settings | {"LLM_BASE_URL": served_at(endpoint.url, settings["LLM_BASE_URL"])}
    skip_pauses(world)
    return endpoint


def diagnose(world, code=0, **env):
    result = world.agent("diagnose", "--json", stdin=actions_log(ERROR), **env)
    assert result.code == code, result
    return result


@pytest.mark.parametrize("heading", SERVICES)
def test_the_manuals_example_passes_check_uses_tools_and_answers(world, heading):
    endpoint = set_up(world, heading)
    world.repo.rulesets.append(Ruleset())
    check = world.agent("check")
    assert check.code == 0, check

    too_early = ("answer", diagnosis(verdict="unclear")["answer"])
    endpoint.play(calls(READ, LIST), calls(too_early, READ), {"text": "I see it."}, diagnosis())
    result = diagnose(world, LLM_INPUT_PRICE=10, LLM_OUTPUT_PRICE=100)

    assert (result.json["verdict"], result.json["model_calls"]) == ("real", 1), result
    assert result.json["cost_usd"] == pytest.approx(4 * 0.015)
    assert "warning" not in result.err
    last = endpoint.requests[-1]
    said = last.get("input") or last["messages"]
    results = [m.get("output") or m["content"] for m in said if {"output", "tool_call_id"} & {*m}]
    assert [ERROR in text for text in results] == [True, False, False, True]
    assert "1.log" in results[1] and all(request["stream"] for request in endpoint.requests)


@pytest.mark.parametrize("heading", ["Gemini", "vLLM", "Azure OpenAI with a dated API"])
def test_a_wrong_key_is_named_as_that(world, heading):
    set_up(world, heading)

    assert "Correct LLM_API_KEY" in diagnose(world, 2, LLM_API_KEY="dummy-wrong").err
    assert "Correct LLM_API_KEY" in world.agent("check", LLM_API_KEY="dummy-wrong").out


def test_a_model_that_wants_the_responses_api_gets_it_and_can_edit(world):
    endpoint = set_up(world, "OpenAI")
    cases.ready_issue(world.repo)
    cut = calls(("create", {"path": "repo/cut.py", "content": "x"}), finish="length")
    endpoint.play(cut, calls(EDIT), calls(("answer", cases.done()["answer"])))

    result = world.agent("issue-worker", LLM_API=None, LLM_CONTEXT=32768, LLM_MAX_TOKENS=None)

    assert result.code == 0 and "LLM_API=responses" in result.err, result
    (pull,) = world.repo.pulls
    assert world.repo.git("diff", "--name-only", "main", pull.head).split() == ["app.py"]
    assert endpoint.requests[-1]["store"] is False and "sealed" in str(endpoint.requests[-1])


def test_responses_without_streaming_or_encrypted_reasoning(world):
    endpoint = set_up(world, "OpenAI")
    endpoint.refuses = {
        '"include"': services.bad("Encrypted content is not supported with this model."),
        '"stream"': services.bad("Your organization must be verified to stream this model."),
    }
    endpoint.play(calls(READ), diagnosis())
    address = f"{endpoint.url}/v1/responses"

    assert diagnose(world, LLM_API=None, LLM_BASE_URL=address).json["verdict"] == "real"
    assert len(endpoint.requests) == 4


def test_a_response_that_fails_or_breaks_off_is_no_answer(world):
    endpoint = set_up(world, "OpenAI")
    failed = {"status": "failed", "error": {"code": "server_error", "message": "It went wrong."}}
    endpoint.play({"events": [{"type": "response.failed", "response": failed}], "repeat": True})
    result = diagnose(world, 1)
    assert "It went wrong." in result.err and result.json["model_calls"] == 0

    endpoint.play(diagnosis() | {"cut": True, "repeat": True})
    result = diagnose(world, 1)
    assert "broke off" in result.err and result.json["model_calls"] == 1


def test_openrouter_reports_the_cost_and_its_providers_words(world):
    endpoint = set_up(world, "OpenRouter")
    endpoint.play(calls(READ), diagnosis())
    assert diagnose(world).json["cost_usd"] == pytest.approx(0.04)

    error = {"code": 502, "message": "Provider returned error", "metadata": {"raw": "out of GPUs"}}
    event = {"error": error, "choices": [{"delta": {"content": ""}, "finish_reason": "error"}]}
    endpoint.play({"events": [": OPENROUTER PROCESSING", event], "repeat": True})
    assert "out of GPUs" in diagnose(world, 1).err

    endpoint.refuses = {'"tools"': services.bad("No endpoints found that support tool use.", 404)}
    endpoint.play(diagnosis())
    assert "the model had no tools" in diagnose(world).err


@pytest.mark.parametrize(("name", "listed"), [("a/b:nitro", "a/b"), ("openai/gpt-4o", "openai/*")])
def test_check_knows_a_variant_and_a_pattern(world, name, listed):
    use_endpoint(world).models = [{"id": listed}]

    assert f"{name} is served" in world.agent("check", LLM_MODEL=name).out


def test_a_reply_limit_above_the_models_own_is_lowered(world):
    endpoint = set_up(world, "Azure OpenAI with a dated API")
    words = "max_tokens is too large: 20000. This model supports at most 16384 completion tokens."
    endpoint.refuses = {'_tokens": 20000': services.bad(words)}
    endpoint.play(calls(READ), diagnosis())

    assert diagnose(world, LLM_MAX_TOKENS=20000).json["verdict"] == "real"
    assert endpoint.requests[-1]["max_completion_tokens"] == 10000


def test_gemini_keeps_its_tools_when_it_refuses_a_schemas_bounds(world):
    endpoint = set_up(world, "Gemini")
    endpoint.refuses = {'"maxItems": ': services.bad("Request contains an invalid argument.")}
    cases.ready_issue(world.repo)
    endpoint.play(calls(EDIT), cases.done())

    assert world.agent("issue-worker").code == 0
    assert len(world.repo.pulls) == 1


@pytest.mark.parametrize("start", ["{", '{"path": "logs/1.log"}'])
def test_arguments_that_vllm_sends_twice_are_read_once(world, start):
    endpoint = set_up(world, "vLLM")
    endpoint.play(calls(("read", start + '{"path": "logs/1.log"}')), diagnosis())

    diagnose(world)

    assert ERROR in endpoint.results()[0]
