"""The real Claude Code in each cloud's mode. test_model_providers.py runs this with no network."""

import json

import pytest
from support import no_network
from support.cases import ERROR, actions_log, diagnosis
from support.manual import exported, served_at

SECRET = "dummy-cloud-secret"
NEVER = "2099-01-01T00:00:00Z"
GOOGLE = "/computeMetadata/v1"
AT_ONCE = {"headers": {"x-should-retry": "false"}, "repeat": "forever"}


@pytest.fixture(autouse=True)
def only_the_stand_in(world):
    """Each address that a library would ask is the stand-in's, or is turned off."""
    assert no_network.is_inside(), "run test/test_model_providers.py, and never this file itself"
    url = world.model.url
    addresses = ("BEDROCK", "BEDROCK_MANTLE", "AWS")
    world.env |= {f"ANTHROPIC_{name}_BASE_URL": url for name in addresses}
    world.env |= {
        "ANTHROPIC_VERTEX_BASE_URL": f"{url}/v1",
        "ANTHROPIC_FOUNDRY_BASE_URL": f"{url}/anthropic",
        "AWS_ENDPOINT_URL": url,
        "AWS_EC2_METADATA_DISABLED": "true",
        "GCE_METADATA_HOST": url.removeprefix("http://"),
        "METADATA_SERVER_DETECTION": "assume-present",
    }
    world.model.pages[f"{GOOGLE}/instance/service-accounts/default/token"] = {
        "access_token": SECRET,
        "expires_in": 3600,
    }
    world.model.pages[f"{GOOGLE}/project/project-id"] = "my-project"


def from_the_manual(world, heading):
    settings = exported("providers.md", heading, SECRET)
    for name in (name for name in settings if name.endswith("_BASE_URL")):
        settings[name] = served_at(world.model.url, settings[name])
    return settings


def diagnose(world, *turns, code=0, **env):
    world.model.play(*turns or [diagnosis()])
    result = world.agent("diagnose", "-", "--json", stdin=actions_log(ERROR), **env)
    assert result.code == code, result
    assert code or result.json["verdict"] == "real"
    assert world.env["ANTHROPIC_API_KEY"] not in json.dumps(world.model.requests)
    return result


def credential(world):
    headers = world.model.requests[-1]["headers"]
    return headers.get("authorization") or headers["x-api-key"]


@pytest.mark.parametrize(
    ("heading", "path"),
    [
        ("Amazon Bedrock", "/model/eu.anthropic.claude-sonnet-5-5/invoke-with-response-stream"),
        ("Claude Platform on AWS", "/v1/messages"),
        (
            "Google Vertex AI",
            "/v1/projects/my-project/locations/global/publishers/anthropic/models/"
            "claude-sonnet-5-5:streamRawPredict",
        ),
        ("Microsoft Foundry", "/anthropic/v1/messages"),
    ],
)
def test_the_manuals_example(world, heading, path):
    settings = from_the_manual(world, heading)

    result = diagnose(world, **settings)

    assert world.model.requests[0]["path"] == path
    assert credential(world).removeprefix("Bearer ") == SECRET
    assert result.json["cost_usd"] > 0
    checks = world.agent("check", "--json", **settings).json["checks"]
    (line,) = (line for line in checks if line["name"] == "model credential")
    assert line["state"] != "problem" and heading in line["message"]
    assert [c for c in checks if c["name"] == "settings" and c["state"] != "ok"] == []


BEDROCK = {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_REGION": "us-east-1"}


def test_the_digests_default_has_a_name_on_bedrock_and_mantle_works(world):
    keys = {"AWS_ACCESS_KEY_ID": "DUMMYID", "AWS_SECRET_ACCESS_KEY": SECRET}
    diagnose(world, **BEDROCK, **keys, DEPLOY_DOCTOR_MODEL="claude-haiku-5-5")
    diagnose(world, CLAUDE_CODE_USE_MANTLE="1", AWS_REGION="us-east-1", **keys)

    names = [request["body"]["model"] for request in world.model.requests]
    assert names == ["us.anthropic.claude-haiku-5-5", "anthropic.claude-sonnet-5-5"]
    assert "Credential=DUMMYID/" in credential(world)


@pytest.mark.parametrize(
    "name",
    [
        "au.anthropic.claude-sonnet-4-5-20250929-v1:0",
        "arn:aws:bedrock:ap-southeast-2:123456789012:application-inference-profile/a1b2c3",
    ],
)
def test_an_inference_profile_is_asked_for_as_it_is_written(world, name):
    diagnose(world, **from_the_manual(world, "Amazon Bedrock"), ANTHROPIC_MODEL=name)

    assert world.model.requests[0]["body"]["model"] == name


def test_a_profile_in_the_users_home_signs_in_and_the_model_cannot_read_it(world):
    (world.home / ".aws").mkdir()
    file = world.home / ".aws/credentials"
    file.write_text(f"[work]\naws_access_key_id=PROFILEID\naws_secret_access_key={SECRET}\n")
    reads = [{"tool": "Read", "input": {"file_path": p}} for p in ("~/.aws/credentials", str(file))]

    diagnose(world, *reads, diagnosis(), **BEDROCK, AWS_PROFILE="work")

    assert "Credential=PROFILEID/" in credential(world)
    assert [result["is_error"] for result in world.model.tool_results()] == [True, True]
    assert SECRET not in json.dumps(world.model.requests)
    assert file.exists() and list(world.tmp.iterdir()) == []


def test_a_pod_on_eks_signs_in_either_way(world):
    (world.cwd / "token").write_text("dummy-pod-token")
    world.model.pages["/"] = (
        "<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>"
        f"<AccessKeyId>ROLEID</AccessKeyId><SecretAccessKey>{SECRET}</SecretAccessKey>"
        f"<SessionToken>session</SessionToken><Expiration>{NEVER}</Expiration>"
        "</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>"
    )
    role = "arn:aws:iam::123456789012:role/agents"
    diagnose(world, **BEDROCK, AWS_ROLE_ARN=role, AWS_WEB_IDENTITY_TOKEN_FILE="token")
    assert "Credential=ROLEID/" in credential(world)

    given = {"AccessKeyId": "PODID", "SecretAccessKey": SECRET, "Token": "t", "Expiration": NEVER}
    world.model.pages["/v1/credentials"] = given
    agent = {
        "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{world.model.url}/v1/credentials",
        "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": "token",
    }
    diagnose(world, **BEDROCK, **agent)
    assert "Credential=PODID/" in credential(world)


def test_googles_file_of_credentials_reaches_claude_code(world):
    """It exchanges tokens only with Google itself, so its objection is what shows that it read."""
    account = {
        "type": "external_account",
        "audience": "//iam.example/projects/1/locations/global/workloadIdentityPools/p/providers/p",
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": f"{world.model.url}/token",
        "credential_source": {"file": str(world.cwd / "token")},
    }
    (world.cwd / "account.json").write_text(json.dumps(account))
    settings = from_the_manual(world, "Google Vertex AI")

    result = diagnose(world, code=2, **settings, GOOGLE_APPLICATION_CREDENTIALS="account.json")

    assert "could not sign in" in result.err and "token_url must be" in result.err


def test_az_on_the_users_path_signs_in_with_the_users_login(world):
    (world.home / ".azure").mkdir()
    token = {"accessToken": "from-az", "expires_on": 4_000_000_000, "expiresOn": "2096-01-01"}
    (world.home / ".azure/token.json").write_text(json.dumps(token))
    az = world.folder / "bin/az"
    az.write_text('#!/bin/sh\ncat "$HOME/.azure/token.json"\n')
    az.chmod(0o755)

    diagnose(world, CLAUDE_CODE_USE_FOUNDRY="1", AZURE_TOKEN_CREDENTIALS="dev")

    assert credential(world) == "Bearer from-az"


def test_a_gateway_that_signs_in_for_us_gets_its_own_token(world):
    diagnose(world, **BEDROCK, CLAUDE_CODE_SKIP_BEDROCK_AUTH="true", ANTHROPIC_AUTH_TOKEN=SECRET)

    assert credential(world) == f"Bearer {SECRET}"


@pytest.mark.parametrize(
    ("status", "words", "fix"),
    [
        (400, "The provided model identifier is invalid.", "Correct DEPLOY_DOCTOR_MODEL"),
        (404, "Model use case details have not been submitted.", "form about its use"),
        (403, f"The token {SECRET} is invalid.", "credentials for Amazon Bedrock"),
    ],
)
def test_bedrocks_errors_name_the_right_fix(world, status, words, fix):
    error = {"status": status, "message": words, **AT_ONCE}

    result = diagnose(world, error, code=2, **from_the_manual(world, "Amazon Bedrock"))

    assert fix in result.err
    assert "is invalid" in result.err or status == 404  # Claude Code rewords a 404
    assert "setup-token" not in result.err and SECRET not in result.err + result.out


@pytest.mark.parametrize(
    "settings",
    [
        BEDROCK,
        {"CLAUDE_CODE_USE_VERTEX": "1", "METADATA_SERVER_DETECTION": "none"},
        {"CLAUDE_CODE_USE_FOUNDRY": "1", "AZURE_TOKEN_CREDENTIALS": "dev"},
    ],
    ids=["AWS", "Google", "Azure"],
)
def test_with_no_login_it_says_so_and_anthropic_is_not_asked_instead(world, settings):
    result = diagnose(world, code=2, **settings, ANTHROPIC_VERTEX_PROJECT_ID="my-project")

    assert "could not sign in" in result.err
    assert (world.model.requests, result.json["model_calls"]) == ([], 0)
