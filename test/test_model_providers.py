"""Claude through a gateway or a cloud: who gets which credential.

Here a script stands in for Claude Code whenever a cloud is named. isolated/clouds.py has the tests
with the real one.
"""

import json
import re
import sys
from pathlib import Path

import pytest
from support.cases import ERROR, actions_log, diagnosis, failed_deploy
from support.manual import DOCS, exported, served_at
from test_model_process import fake_claude

from cli.check.spelling import misspelt
from cli.settings import settings_from
from lib.config import claude_access

pytestmark = pytest.mark.real_claude

RECORD = '(FOLDER / "seen").write_text(json.dumps(dict(os.environ))); succeed()'
EVERYONES = {
    "ANTHROPIC_API_KEY": "dummy-for-anthropic",
    "CLAUDE_CODE_OAUTH_TOKEN": "dummy-for-anthropic",
    "ANTHROPIC_AUTH_TOKEN": "dummy-for-a-gateway",
    "AWS_SECRET_ACCESS_KEY": "dummy-for-aws",
    "GOOGLE_APPLICATION_CREDENTIALS": "/dummy-for-google",
    "AZURE_CLIENT_SECRET": "dummy-for-azure",
    "AZURE_FEDERATED_TOKEN_FILE": "/dummy-for-azure",
    "ANTHROPIC_FOUNDRY_RESOURCE": "my-resource",
    "LLM_API_KEY": "dummy-for-an-endpoint",
}


def test_the_real_claude_code_in_each_cloud(no_network, monkeypatch):
    monkeypatch.delenv("CI", raising=False)  # CI insists on PostgreSQL, which cannot run in there
    tests = Path(__file__).with_name("isolated") / "clouds.py"

    done = no_network(sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", tests)

    assert done.returncode == 0, done.stdout


def test_the_manuals_gateway_gets_its_token_and_headers_and_not_anthropics_key(world):
    settings = exported("providers.md", "A gateway", "dummy-gateway-secret")
    settings["ANTHROPIC_BASE_URL"] = served_at(world.model.url, settings["ANTHROPIC_BASE_URL"])
    world.model.play(diagnosis())

    result = world.agent(
        "diagnose", stdin=actions_log(ERROR), **settings, ANTHROPIC_DEFAULT_SONNET_MODEL="ours"
    )

    assert result.code == 0, result
    (request,) = world.model.requests
    headers = request["headers"]
    assert (headers["authorization"], headers.get("x-api-key")) == (
        "Bearer dummy-gateway-secret",
        None,
    )
    assert (headers["x-team"], headers["x-gateway-key"]) == ("payments", "dummy-gateway-secret")
    assert request["body"]["model"] == "ours"
    assert "ANTHROPIC_AUTH_TOKEN is set" in world.agent("check", **settings).out


@pytest.mark.parametrize(
    ("switch", "whose"),
    [
        ({"CLAUDE_CODE_USE_BEDROCK": "True\r"}, "aws"),
        ({"CLAUDE_CODE_USE_VERTEX": "1", "CLAUDE_CODE_USE_BEDROCK": "0"}, "google"),
        ({"CLAUDE_CODE_USE_FOUNDRY": '"1"'}, "azure"),
        ({}, "a-gateway"),
        ({"ANTHROPIC_AUTH_TOKEN": ""}, "anthropic"),
    ],
)
def test_only_one_providers_credentials_are_passed_on(world, switch, whose):
    claude = fake_claude(world, RECORD)

    result = world.agent(
        "diagnose", stdin=actions_log(ERROR), CLAUDE_BIN=claude, **EVERYONES | switch
    )

    assert result.code == 0, result
    seen = json.loads((world.folder / "seen").read_text())
    assert set(re.findall(r"dummy-for-([\w-]+)", json.dumps(seen))) == {whose}
    switches = [value for name, value in seen.items() if name.startswith("CLAUDE_CODE_USE_")]
    assert switches == (["1"] if whose in ("aws", "google", "azure") else [])
    assert ("ANTHROPIC_BASE_URL" in seen) == (not switches)


def test_a_providers_secrets_are_not_posted(world):
    secrets = {name: f"dummy-{n}-value" for n, name in enumerate(claude_access.SECRETS)}
    headers = "X-Team: payments\r\nAuthorization: Bearer dummy-header-value"
    leaked = " ".join([*secrets.values(), "dummy-header-value", "payments"])
    failed_deploy(world.repo, leaked, ERROR)
    world.model.play(diagnosis(why=leaked))

    result = world.agent("deploy-doctor", **secrets, ANTHROPIC_CUSTOM_HEADERS=headers)

    assert result.code == 0, result
    assert "payments" in world.repo.issues[0].body and "dummy-" not in world.repo.issues[0].body


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"CLAUDE_CODE_USE_BEDROCK": 1, "CLAUDE_CODE_USE_VERTEX": 1}, "Keep one"),
        ({"CLAUDE_CODE_USE_BEDROK": 1}, "Rename it to CLAUDE_CODE_USE_BEDROCK"),
        ({"CLAUDE_CODE_USE_FOUNDRY": 1}, "needs ANTHROPIC_FOUNDRY_RESOURCE or"),
        ({"CLAUDE_CODE_USE_VERTEX": 1, "GOOGLE_APPLICATION_CREDENTIALS": "gone"}, "is not there"),
        ({"ANTHROPIC_AUTH_TOKEN": "t", "ANTHROPIC_BASE_URL": None}, "Set ANTHROPIC_BASE_URL too"),
        ({"ANTHROPIC_CUSTOM_HEADERS": "X-Key=dummy-value"}, "as Name: value"),
    ],
)
def test_check_names_what_is_wrong(world, settings, said):
    result = world.agent("check", CLAUDE_BIN=fake_claude(world, ""), **settings)

    assert result.code == 2 and said in result.out, result
    assert "dummy-value" not in result.out


def test_the_first_name_that_is_set_counts():
    def names(**variables):
        found = settings_from(variables).model.names
        return found["pr-reviewer"], found["health-digest"]

    pins = {"ANTHROPIC_DEFAULT_SONNET_MODEL": "big", "ANTHROPIC_DEFAULT_HAIKU_MODEL": "small"}
    cloud = {"CLAUDE_CODE_USE_BEDROCK": "1"}
    assert names(**pins, ANTHROPIC_MODEL="one") == ("claude-sonnet-5-5", "claude-haiku-5-5")
    assert names(**cloud, **pins) == ("big", "small")
    assert names(**cloud, ANTHROPIC_MODEL="one") == ("one", "one")
    assert names(**cloud, **pins, ANTHROPIC_MODEL="one") == ("one", "small")
    assert names(**cloud, **pins, PR_REVIEWER_MODEL="arn:aws:x/y") == ("arn:aws:x/y", "small")


def test_the_manual_lists_what_is_passed_on_and_a_clouds_other_variables_are_no_slips():
    table = (DOCS / "providers.md").read_text().partition("## What Claude Code is given")[2]
    listed = set(re.findall(r"`([A-Z][A-Z0-9_*]+)`", table)) - {"PATH"}

    assert listed == set(claude_access.VARIABLES) - {"ANTHROPIC_MODEL"}
    assert [*misspelt({*listed, "AWS_ENDPOINT_URL_S3", "GOOGLE_CLOUD_PROJECT_ID"})] == []
