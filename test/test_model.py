"""What the real Claude Code is asked, and with which model and credential."""

import json

import pytest
from support.cases import (
    ERROR,
    INVENTED,
    actions_log,
    diagnosis,
    failed_deploy,
    open_pull,
    review,
)

from lib.base.secrets import Secrets
from lib.publishing.render import Renderer

pytestmark = pytest.mark.real_claude


def test_each_agent_asks_its_model_with_the_rules_and_its_schema(world):
    failed_deploy(world.repo)
    open_pull(world.repo, title="A title that is only data")
    world.model.play(diagnosis(), review())

    result = world.tick(PR_REVIEWER_MODEL="claude-haiku-5-5", ANTHROPIC_MODEL="claude-not-this")

    assert result.code == 0, result
    bodies = [request["body"] for request in world.model.requests]
    assert [body["model"] for body in bodies] == ["claude-sonnet-5-5", "claude-haiku-5-5"]
    prompts = Renderer(Secrets([]))
    for body, agent in zip(bodies, ["deploy-doctor", "pr-reviewer"], strict=True):
        assert prompts.read("_rules.md").strip() in "".join(p["text"] for p in body["system"])
        (answer,) = (tool for tool in body["tools"] if tool["name"] == "StructuredOutput")
        assert answer["input_schema"]["required"] == prompts.schema(agent)["required"]
    for foreign in (ERROR, "A title that is only data"):
        assert foreign not in json.dumps(bodies)


def test_a_subscriptions_token_is_enough(world):
    world.model.play(diagnosis())
    login = {"ANTHROPIC_API_KEY": None, "CLAUDE_CODE_OAUTH_TOKEN": "dummy-subscription"}

    result = world.agent("diagnose", "-", "--json", stdin=actions_log(ERROR), **login)

    assert result.json["verdict"] == "real", result
    assert world.model.requests[0]["headers"]["authorization"] == "Bearer dummy-subscription"


def test_a_failing_answer_is_retried_once_and_told_what_failed(world):
    failed_deploy(world.repo)
    world.model.play(diagnosis(f"{INVENTED} @repo/README.md", why="A guess."), diagnosis())

    result = world.agent("deploy-doctor")

    assert result.code == 0, result
    first, second = world.model.prompts
    assert second.startswith(first.strip())
    assert INVENTED in second
    assert "the quote is not in that file" in second
    assert "Sells things" not in json.dumps(world.model.requests)  # @path attaches no file
    (issue,) = world.repo.issues
    assert "The app reads a variable" in issue.body
    assert "A guess." not in issue.body
    assert INVENTED not in issue.body
