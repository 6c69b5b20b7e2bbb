"""A wrong setting gives one line with its fix, before anything is spent."""

import ast
import json
import re
from pathlib import Path

import pytest
from support.cases import failed_deploy, failed_job

from cli.check.spelling import misspelt, setting_names
from cli.settings import settings_from
from lib.config.settings import repo_names

ROOT = Path(__file__).parent.parent
NAME = r"[A-Z][A-Z0-9_]+"


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ({"REPO": None}, "Set REPO=owner/name"),
        ({"REPO": "shop"}, "as owner/name"),
        ({"GH_APP_ID": None, "GH_APP_PRIVATE_KEY_B64": None}, "GH_TOKEN=$(gh auth token)"),
        ({"GH_APP_ID": None}, "GH_APP_ID is not set"),
        ({"LOOKBACK_HOURS": "1d"}, "LOOKBACK_HOURS is '1d'. Set it to a whole number"),
        ({"MAX_CALLS_PER_TICK": "1001"}, "its ceiling of 1000"),
        ({"MODEL_TIMEOUT": "1500"}, "must be less than TICK_TIMEOUT"),
        ({"TICK_AGENTS": "deploy-doctor docter"}, "docter, which is no agent"),
        ({"REVIEW_ON": "always"}, "push, open, request"),
        ({"LOG_FORMAT": "xml"}, "text, json"),
        ({"IGNORE_BEFORE": "01/02/2026"}, "like 2026-01-31"),
        ({"GITHUB_API_URL": "github.example"}, "starting with https://"),
        ({"AGENTS_DB_URL": "mysql://db"}, "postgresql://user:password@host/database"),
        ({"SSL_CERT_FILE": "no-such.pem"}, "which is no file"),
        ({"ANTHROPIC_API_KEY": "two\nlines"}, "on one line"),
        ({"MENTION_NAME": "two names"}, "Set it to one login"),
        ({"HEALTH_CONFIGMAP": "snapshot"}, "as namespace/name"),
        ({"NOTIFY_URL": "hooks.example/services/T0"}, "NOTIFY_URL is no address"),
        ({"NOTIFY_URL": "https://hooks[example/T0"}, "NOTIFY_URL is no address"),
        ({"SHARDS": "3"}, "Run this as an Indexed Job"),
        ({"SHARDS": "3", "JOB_COMPLETION_INDEX": "3"}, "from 0 to its ceiling of 2"),
        ({"PROMPTS_DIR": "no-such-folder"}, "which is no folder"),
    ],
)
def test_a_wrong_setting_stops_the_run(world, setting, said):
    result = world.tick(**setting)

    assert result.code == 2, result
    (line,) = result.err.splitlines()
    assert said in line
    assert (result.out, world.hub.requests) == ("", [])


def test_settings_as_typed_read_as_clean_ones():
    clean = {
        "TICK_AGENTS": "pr-reviewer deploy-doctor",
        "TRUSTED_USERS": "maintainer tester",
        "LOG_LINES": "50",
        "INLINE_REVIEW": "0",
        "REVIEW_ON": "open",
        "IGNORE_BEFORE": "2026-01-31T09:00:00Z",
        "GITHUB_API_URL": "https://github.example/api/v3",
        "MENTION_NAME": "shop-bot",
        "UPDATE_LABELS": "dependencies,type: update",
    }
    typed = {
        "TICK_AGENTS": " PR-Reviewer,deploy-doctor, \r\n",
        "TRUSTED_USERS": "@Maintainer,\ntester",
        "LOG_LINES": '"50"\r',
        "INLINE_REVIEW": "False",
        "REVIEW_ON": "\ufeffOPEN ",
        "IGNORE_BEFORE": "2026-01-31 06:00-03:00",
        "GITHUB_API_URL": "https://github.example/api/v3/",
        "LOOKBACK_HOURS": "",
        "MENTION_NAME": "@shop-bot[Bot]",
        "UPDATE_LABELS": '"Type: Update", Dependencies,\r\n',
    }

    assert settings_from(typed) == settings_from(clean) != settings_from({})


@pytest.mark.parametrize(
    ("typed", "labels"),
    [("deps nix", {"deps nix", "deps", "nix"}), ("type: update,", {"type: update"}), ("", set())],
)
def test_a_comma_keeps_a_label_with_spaces_whole(typed, labels):
    assert settings_from({"UPDATE_LABELS": typed}).update_labels == {"flake-update", *labels}


def test_repositories_as_typed():
    typed = "acme/shop, ACME/Shop https://github.example/acme/blog.git\r\n"

    assert repo_names(typed) == ["acme/shop", "acme/blog"]


def test_the_option_outranks_repo_which_outranks_the_actions_variable(world):
    assert world.tick("--repo", "acme/shop", REPO="acme/other").code == 0
    assert world.tick(GITHUB_REPOSITORY="acme/other").code == 0
    assert world.tick(REPO=None, GITHUB_REPOSITORY="acme/shop").code == 0
    assert world.tick(REPO=None, GITHUB_REPOSITORY="acme/other").code == 2


def test_a_pod_can_have_json_lines(world):
    failed_deploy(world.repo, jobs=[failed_job(log_status=410)])

    result = world.tick(LOG_FORMAT="json")

    progress, closing = ([*map(json.loads, text.splitlines())] for text in (result.err, result.out))
    assert {tuple(line) for line in progress + closing} == {
        ("time", "level", "repo", "agent", "message")
    }
    assert [(line["agent"], line["message"]) for line in closing] == [
        ("deploy-doctor", "1 posted"),
        ("pr-reviewer", "nothing to do"),
        ("mentions", "nothing to do"),
        ("mirror-keeper", "nothing to do"),
        ("flake-annotator", "nothing to do"),
        ("custom", "nothing to do"),
        ("feedback", "nothing to do"),
    ]


def named_in(source):
    """By reading the code, which finds those that are read anywhere else."""
    reader = r"(.*\b(env|environ)|Environment\(.*\))\.\w+|(os\.)?(environ|getenv)"
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Call(func=through, args=[name, *more]):
                names = [name, *more] if ast.unparse(through).endswith(".some") else [name]
            case ast.Subscript(value=through, slice=name, ctx=ast.Load()):
                names = [name]
            case ast.keyword(arg="envvar", value=name):
                through, names = ast.Name("environ"), [name]
            case _:
                continue

        if re.fullmatch(reader, ast.unparse(through)):
            yield from (name.value.upper() for name in names if isinstance(name, ast.Constant))


def test_the_manual_and_the_code_have_the_same_settings():
    sources = [path for name in ("agents", "cli", "lib") for path in (ROOT / name).rglob("*.py")]
    named = {name for path in sources for name in named_in(path.read_text())}
    first_cells = re.findall(r"(?m)^\|([^|]*)", (ROOT / "docs/settings.md").read_text())

    assert {"LOG_FORMAT", "GITHUB_STEP_SUMMARY", "PIRSIG_APP_ID", "PGPASSWORD"} <= named
    assert set(re.findall(f"`({NAME})`", " ".join(first_cells))) == named | setting_names()
    assert [*misspelt(named | {"GITHUB_ACTION", "GITHUB_GRAPHQL_URL", "REPOS_DIR"})] == []


def test_check_names_a_misspelt_setting(world):
    result = world.agent("check", FIX_PR=0, deploy_workflow="release")

    assert result.code == 2 and "FIX_PR is not a setting. Rename it to FIX_PRS" in result.out
    assert "Rename it to DEPLOY_WORKFLOWS" in result.out


@pytest.mark.parametrize("name", ["PROMPTS_DIR", "CLAUDE_BIN"])
def test_the_home_of_a_user_who_does_not_exist_is_a_wrong_path(world, name):
    failed_deploy(world.repo)

    result = world.agent("deploy-doctor", **{name: "~no-such-user/a"})

    assert result.code == 2 and name in result.err, result
