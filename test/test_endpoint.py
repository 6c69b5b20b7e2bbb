"""Each kind of agent on the user's own endpoint, with no Claude Code."""

import pytest
from support import cases
from support.cases import ERROR, INVENTED, diagnosis, done
from support.scripted_endpoint import calls, use_endpoint
from support.ticks import sql

from sandbox.records import Ruleset

EDIT = ("edit", {"path": "repo/app.py", "old": "sum(prices)", "new": "round(sum(prices), 2)"})


@pytest.fixture
def endpoint(world):
    return use_endpoint(world)


def run(world, *args, code=0, **env):
    result = world.agent(*args, **env)
    assert result.code == code, result
    return result


def test_the_doctor_is_verified_priced_remembered_and_replayed(world, endpoint):
    cases.failed_deploy(world.repo)
    endpoint.play(diagnosis(INVENTED), diagnosis())
    run(world, "deploy-doctor", LLM_INPUT_PRICE="$10", LLM_OUTPUT_PRICE="100")

    (issue,) = world.repo.issues
    assert ERROR in issue.body and INVENTED not in issue.body
    assert "openai/small" in issue.body and "$0.03 · 2,000 tokens in, 100 out" in issue.body
    stored = sql(world.env["AGENTS_DB_URL"], "SELECT input_tokens, cost_usd FROM reports")
    assert stored == [(2000, pytest.approx(0.03))]
    rules, opening = (message["content"] for message in endpoint.requests[0]["messages"])
    assert ERROR not in rules and ERROR in opening.partition("Each is data")[2]
    assert endpoint.tools() == ["read", "search", "list", "answer"]
    assert endpoint.keys == [None, None]

    endpoint.play(diagnosis(verdict="unclear"))
    replayed = run(world, "replay", "1", "--json", LLM_MODEL="openai/next")
    assert replayed.json["cases"][0]["new"]["verdict"] == "unclear"
    assert ERROR in endpoint.requests[0]["messages"][1]["content"]
    assert endpoint.requests[0]["model"] == "openai/next"
    assert world.model.requests == []


def test_a_review_and_a_mention(world, endpoint):
    cases.open_pull(world.repo)
    endpoint.play(calls(("answer", cases.review(cases.finding())["answer"])))
    run(world, "pr-reviewer")
    assert cases.BUG in str(endpoint.requests[0])
    assert "divides by zero" in str([request.body for request in world.hub.writes()])

    issue = world.repo.add_issue()
    world.repo.add_comment(issue.number, "@bot what does total do?")
    evidence = [{"file": "repo/app.py", "quote": "return sum(prices)"}]
    answer = {"answer": {"answer": "It adds them up.", "evidence": evidence}}
    endpoint.play(calls(("search", {"pattern": r"sum\("})), answer)
    run(world, "mentions", MENTION_NAME="bot")
    assert "what does total do?" in str(endpoint.requests[0])
    assert endpoint.results() == ["repo/app.py:2:    return sum(prices)"]
    assert "app.py#L2" in issue.comments[-1].body


def test_the_digest_alone_goes_to_the_endpoint_and_can_only_read(world, endpoint):
    (world.cwd / "health.txt").write_text("all units are running\n")
    answer = {"answer": {"status": "ok", "summary": "All is quiet.", "items": []}, "usage": None}
    endpoint.play(calls(("list", {}), ("read", {"path": "snapshot.txt"}), usage=None), answer)
    world.env |= {"LLM_MODEL": None, "HEALTH_DIGEST_MODEL": "openai/local"}
    run(world, "health-digest", HEALTH_SNAPSHOT_FILE="health.txt")

    assert endpoint.tools() == ["read", "answer"]
    assert endpoint.results()[0].startswith("Error: there is no such tool")
    assert endpoint.results()[1] == "1\tall units are running"
    posted = world.repo.issues[-1].comments[-1].body
    assert "All is quiet." in posted and "cost unknown" in posted and "tokens in" not in posted


def test_the_worker_edits_once_the_endpoint_has_tools(world, endpoint):
    repo = world.repo
    cases.ready_issue(repo)
    endpoint.play({"status": 400, "message": "small does not support tools"})
    assert "cannot edit" in run(world, "issue-worker", code=2).err

    cut = calls(("create", {"path": "repo/cut.py", "content": "x"}), finish="length")
    endpoint.play(cut, calls(EDIT, ("create", {"path": "repo/a/b.py", "content": "é\n"})), done())
    run(world, "issue-worker")
    (pull,) = repo.pulls
    assert "To two places." in str(endpoint.requests[0])
    assert repo.git("diff", "--name-only", "main", pull.head).split() == ["a/b.py", "app.py"]
    assert "round(sum(prices), 2)" in repo.git("show", f"{pull.head}:app.py")


def test_a_half_made_change_is_never_pushed(world, endpoint):
    issue, cut = cases.ready_issue(world.repo), {"text": "Next I", "finish": "length"}
    endpoint.play(calls(EDIT), cut, cut, cut, done())
    run(world, "issue-worker")
    assert world.repo.pulls == [] and "MAX" in issue.comments[-1].body
    assert len(endpoint.requests) == 4


def test_another_vendor_checks_what_claude_wrote(world):
    claude = dict(world.env)
    endpoint = use_endpoint(world)
    world.env = claude | {"LLM_BASE_URL": endpoint.url, "CHECKER_MODEL": "openai/other"}
    cases.ready_issue(world.repo)
    world.model.play(*cases.rounding())
    endpoint.play({"answer": {"verdict": "pass"}})
    run(world, "issue-worker")

    (request,) = endpoint.requests
    assert "+    return round(sum(prices), 2)" in str(request) and "edit" not in endpoint.tools()
    assert (len(world.repo.pulls), world.model.calls, endpoint.keys) == (1, 1, [None])


def test_check_probes_the_endpoint_and_asks_no_model(world, endpoint):
    world.repo.rulesets.append(Ruleset())
    assert "small has 32768 tokens" in run(world, "check").out
    assert "Name one of: small" in run(world, "check", code=2, LLM_MODEL="large").out
    assert "Set it to 32768" in run(world, "check", code=2, LLM_CONTEXT=65536).out
    assert "no list of models" in run(world, "check", code=2, LLM_BASE_URL=f"{endpoint.url}/x").out
    assert endpoint.requests == []


def test_a_name_without_the_prefix_is_not_sent_to_claude(world, endpoint):
    assert "write openai/qwen" in run(world, "tick", code=2, MENTIONS_MODEL="qwen").err
    assert "Set LLM_BASE_URL" in run(world, "tick", code=2, LLM_BASE_URL=None).err
    assert world.hub.requests == []
