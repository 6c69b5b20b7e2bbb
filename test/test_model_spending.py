"""Whatever a provider served is charged and recorded, however the call ended."""

import signal
import threading

import pytest
from support import cases
from support.cases import diagnosis, failed_deploy
from support.scripted_endpoint import calls, skip_pauses, use_endpoint
from support.ticks import sql
from support.world import TIMEOUT
from test_model_process import fake_claude

pytestmark = pytest.mark.real_claude

CLAUDE_READS = {"tool": "Read", "input": {"file_path": "repo/app.py"}}
ENDPOINT_READS = calls(("read", {"path": "repo/app.py"}))


class Claude:
    reads, tokens, cost = CLAUDE_READS, 100, 0.0003
    """Of one turn."""

    def __init__(self, world):
        self.play = world.model.play

    def error(self, status, message="scripted"):
        headers = {"x-should-retry": "false"}
        return {"status": status, "message": message, "headers": headers, "repeat": "forever"}

    def silence(self):
        return {"sleep": 600}


class Endpoint:
    reads, tokens, cost = ENDPOINT_READS, 1000, 0.01

    def __init__(self, world):
        self.play = use_endpoint(world).play
        world.env["LLM_INPUT_PRICE"] = "10"
        skip_pauses(world)

    def error(self, status, message="scripted"):
        return {"status": status, "message": message, "repeat": True}

    def silence(self):
        return {"trickle": True}


@pytest.fixture(params=[Claude, Endpoint])
def model(request, world):
    return request.param(world)


def recorded(world):
    """The calls that count against the day's cap, and each report's turns, tokens and cost."""
    url = world.env["AGENTS_DB_URL"]
    reports = sql(url, "SELECT turns, input_tokens, cost_usd FROM reports WHERE calls > 0")
    return len(sql(url, "SELECT id FROM calls")), reports


def statuses(result):
    return [item["status"] for item in result.json["agents"][0]["items"]]


@pytest.mark.parametrize(("status", "code"), [(429, 1), (529, 1), (403, 1), (401, 2)])
def test_an_error_after_good_turns_is_charged(world, model, status, code):
    failed_deploy(world.repo)
    model.play(model.reads, model.reads, model.error(status, "its own words"))
    world.env["MAX_CALLS_PER_DAY"] = "1"

    result = world.agent("deploy-doctor", "--json")

    assert result.code == code and "its own words" in result.err, result
    (agent,) = result.json["agents"]
    assert (agent["model_calls"], agent["cost_usd"]) == (1, pytest.approx(2 * model.cost))
    assert "1 model call" in agent["summary"]
    assert recorded(world) == (1, [(2, 2 * model.tokens, pytest.approx(2 * model.cost))])
    assert statuses(world.agent("deploy-doctor", "--json")) == ["waiting"]
    assert world.hub.writes() == []


def test_a_subject_that_always_fails_after_a_turn_is_parked_and_holds_up_no_other(world, model):
    failed_deploy(world.repo)
    failed_deploy(world.repo)
    once = model.error(504) | {"headers": {"x-should-retry": "false", "Retry-After": "999"}}
    model.play(model.reads, once | {"repeat": 1 if isinstance(model, Claude) else 0}, diagnosis())
    assert statuses(world.agent("deploy-doctor", "--json")) == ["failed", "posted"]

    for _ in range(2):
        model.play(model.reads, model.error(504))
        assert statuses(world.agent("deploy-doctor", "--json")) == ["failed"]
    assert statuses(world.agent("deploy-doctor", "--json")) == ["parked"]
    assert recorded(world)[0] == 4


@pytest.mark.parametrize("words", ["Budget has been exceeded! Current cost: 11", "ask Finance"])
def test_an_error_that_served_nothing_parks_and_finishes_nothing(world, model, words):
    for _ in range(3):
        failed_deploy(world.repo)
    model.play(diagnosis(), model.error(400, words))
    assert statuses(world.agent("deploy-doctor", "--json")) == ["posted", "failed", "waiting"]

    for _ in range(2):
        result = world.agent("deploy-doctor", "--json")
        assert (result.code, statuses(result)) == (1, ["failed", "waiting"])
        assert words in result.err
    model.play(diagnosis(), diagnosis())
    assert statuses(world.agent("deploy-doctor", "--json")) == ["posted", "posted"]
    assert recorded(world)[0] == 3


def test_a_stream_that_is_cut_half_way_is_charged(world, model):
    failed_deploy(world.repo)
    last = [model.error(529)] if isinstance(model, Claude) else []
    model.play(diagnosis() | {"cut": True, "repeat": 1}, *last)

    result = world.agent("deploy-doctor", "--json")

    assert (result.code, result.json["agents"][0]["model_calls"]) == (1, 1), result
    charged, ((turns, tokens, _),) = recorded(world)
    assert (charged, turns, world.hub.writes()) == (1, 0, []) and tokens >= model.tokens


def test_the_time_limit_keeps_what_the_turns_before_it_cost(world, model):
    failed_deploy(world.repo)
    model.play(model.reads, model.silence())

    result = world.agent("deploy-doctor", MODEL_TIMEOUT=8 if isinstance(model, Claude) else 3)

    assert result.code == 0 and "did not answer" in world.repo.issues[0].body, result
    assert recorded(world) == (1, [(1, model.tokens, pytest.approx(model.cost))])


def test_sigterm_records_the_turns_so_far(world, model):
    failed_deploy(world.repo)
    asked = threading.Event()

    class Noticed(dict):
        """A turn that says when the stand-in starts to play it."""

        def __contains__(self, key):
            if process:
                asked.set()
            return super().__contains__(key)

    process = None
    model.play(model.reads, Noticed(model.silence()))
    process = world.start("deploy-doctor", "--json")
    assert asked.wait(TIMEOUT)
    process.send_signal(signal.SIGTERM)
    result = world.finish(process)

    assert (result.json["model_calls"], result.json["cost_usd"]) == (1, pytest.approx(model.cost))
    assert "1 model call" in result.err
    assert recorded(world) == (1, [(1, model.tokens, pytest.approx(model.cost))])


def test_a_crash_records_the_tokens_that_were_seen(world):
    failed_deploy(world.repo)
    crash = 'say(type="assistant", message={"id": "1", "usage": {"input_tokens": 70}}); os.abort()'

    assert world.agent("deploy-doctor", CLAUDE_BIN=fake_claude(world, crash)).code == 1
    assert recorded(world) == (1, [(1, 70, 0)])


def test_an_edit_that_fails_after_a_turn_says_so_and_the_attempts_bound_it(world, model):
    issue = cases.ready_issue(world.repo)
    world.env |= {"WORK_MAX_ATTEMPTS": "2", "AGENTS_DB_URL": "none"}

    for _ in range(2):
        model.play(model.reads, model.error(529, "account 1234"))
        result = world.agent("issue-worker")
        assert result.code == 1 and "account 1234" in result.out, result
        assert "this attempt counts" in issue.comments[-1].body
        assert "A later run makes the next attempt" in issue.comments[-1].body
    assert world.agent("issue-worker").code == 0

    assert "I have used my 2 attempts" in issue.comments[-1].body
    assert not [c for c in issue.comments if "account 1234" in c.body or "died" in c.body]
    assert (issue.labels, world.repo.pulls) == (["agent-blocked"], [])


def test_a_change_that_was_asked_for_ends_with_how_to_ask_again(world):
    pull, model = cases.open_pull(world.repo), Claude(world)
    world.repo.add_comment(pull.number, "@bot change round the total")
    model.play(model.reads, model.error(529))

    assert [world.agent("mentions", MENTION_NAME="bot").code for _ in range(2)] == [1, 0]
    assert "this attempt counts" in pull.comments[-1].body
    assert "For another attempt" in pull.comments[-1].body and world.model.calls == 1


def test_the_checkers_call_outlasts_an_outage_and_is_charged_if_it_does_not(world):
    claude = dict(world.env)
    endpoint = use_endpoint(world)
    world.env = claude | {"LLM_BASE_URL": endpoint.url, "CHECKER_MODEL": "openai/other"}
    skip_pauses(world)
    cases.ready_issue(world.repo)
    world.model.play(*cases.rounding(), *cases.rounding())
    endpoint.play(*[{"status": 503}] * 6, {"answer": {"verdict": "pass"}})
    assert world.agent("issue-worker").code == 0
    assert len(world.repo.pulls) == 1

    second = cases.ready_issue(world.repo)
    endpoint.play(ENDPOINT_READS, {"status": 503, "repeat": True})
    result = world.agent("issue-worker", "--json")

    assert (result.code, result.json["agents"][0]["model_calls"]) == (1, 2), result
    assert "a later run tries again" in second.comments[-1].body
    charged, reports = recorded(world)
    assert (charged, [tokens for _, tokens, _ in reports]) == (4, [1200, 1200])


@pytest.mark.parametrize("then", ["passes", "keeps failing", "the file changes"])
def test_an_edit_is_kept_while_the_checker_is_away(world, then):
    claude = dict(world.env)
    endpoint = use_endpoint(world)
    world.env = claude | {"LLM_BASE_URL": endpoint.url, "CHECKER_MODEL": "openai/other"}
    skip_pauses(world)
    repo, issue = world.repo, cases.ready_issue(world.repo)
    world.model.play(*cases.rounding(), *cases.rounding())
    for _ in range(3 if then == "keeps failing" else 1):
        endpoint.play(ENDPOINT_READS, {"status": 503, "repeat": True})
        assert world.agent("issue-worker").code == 1
    changed = "app.py" if then == "the file changes" else "other.py"
    repo.commit({changed: "# Totals\ndef total(prices):\n    return sum(prices)\n"})
    endpoint.play(ENDPOINT_READS, {"answer": {"verdict": "pass"}})

    assert world.agent("issue-worker").code == 0

    assert world.model.calls == (2 if then == "the file changes" else 1)
    if then == "keeps failing":
        assert "has to approve the change" in issue.comments[-1].body and not repo.pulls
    else:
        assert "round(sum(prices), 2)" in str(endpoint.requests[-1])
        assert repo.git("rev-parse", f"{repo.pulls[0].head}^") == repo.tip()
        assert "attempt 1 of" in issue.comments[0].body and len(issue.comments) == 2
