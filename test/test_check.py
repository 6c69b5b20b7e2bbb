"""`agent check` finds each problem, names its fix, and changes nothing."""

import re

import psycopg
from support import ROOT
from support.scripted_endpoint import ScriptedEndpoint
from support.ticks import as_token, sql

from cli.check.spelling import misspelt
from sandbox.records import Ruleset


def check(world, *args, **env):
    """The exit code, and each line as "state: message" by its repository and name."""
    before, minted = len(world.hub.requests), len(world.hub.tokens)
    result, lines = world.agent("check", "--json", *args, **env), {}
    assert result.json["exit_code"] == result.code
    for line in result.json["checks"]:
        key = " ".join(filter(None, (line["repo"], line["name"])))
        lines[key] = lines.get(key, "") + f"{line['state']}: {line['message']}"
    others = {r.path.rpartition("/")[2] for r in world.hub.requests[before:] if r.method != "GET"}
    assert others <= {"access_tokens", "graphql"}  # no query of ours changes anything
    assert all("write" not in token.permissions.values() for token in world.hub.tokens[minted:])
    assert world.model.requests == []
    assert list(world.tmp.iterdir()) == []
    return result.code, lines


def states(lines, state):
    return {name for name, line in lines.items() if line.startswith(state)}


def test_a_good_setup_and_nothing_is_left_behind(world):
    world.repo.rulesets.append(Ruleset())
    code, lines = check(world)
    assert (code, set(lines) - states(lines, "ok")) == (0, {"snapshot"}), lines
    assert "tested version" not in lines["model program"]
    assert "deploy (deploy.yml)" in lines["acme/shop workflows"]
    text = world.agent("check", AGENTS_DB_URL=None).out.splitlines()
    assert [line[:16].strip() for line in text] == ["ok"] * (len(lines) - 1) + ["could not check"]
    assert not (world.folder / "memory").exists()
    assert list(world.home.iterdir()) == []


def test_it_goes_on_after_each_problem(world):
    old = world.folder / "claude"
    old.write_text(
        '#!/bin/sh\n[ "$1" = --version ] && echo "1.0.0 (Claude Code)" && exit\n'
        "echo \"error: unknown option '--restricted'\" >&2; exit 1\n"
    )
    old.chmod(0o755)
    del world.hub.permissions["issues"]
    world.repo.has_issues = False
    code, lines = check(
        world,
        LOG_LINES="many",
        FIX_PRS="perhaps",
        TICK_AGENTS="deploy-doctor nobody",
        DEPLOY_WORKFLOWS="ship",
        CLAUDE_BIN=old,
        ANTHROPIC_API_KEY="sk-ant-oat01-dummy",
        AGENTS_DB_URL=(old / "memory").as_uri(),
        HEALTH_SNAPSHOT_FILE="gone.txt",
    )
    assert code == 2
    for name, words in {
        "settings": ("LOG_LINES", "FIX_PRS", "nobody"),
        "acme/shop issues": ("disabled",),
        "acme/shop permission issues": ("triage", "take deploy-doctor out"),
        "acme/shop workflows": ("'ship'", "deploy (deploy.yml)"),
        "acme/shop branch": ("push to main", "ruleset"),
        "model flags": ("--restricted", "CLAUDE_BIN"),
        "model credential": ("Move it to CLAUDE_CODE_OAUTH_TOKEN",),
        "database": ("cannot be written",),
        "snapshot": ("gone.txt is missing",),
    }.items():
        assert all(word in lines[name] for word in ("problem: ", *words)), lines[name]
    assert "sk-ant" not in str(lines)


def test_without_github_the_rest_is_still_checked(world):
    code, lines = check(world, GH_APP_ID="1", REPO=None, ANTHROPIC_API_KEY=None)
    assert (code, states(lines, "problem")) == (2, {"key", "repositories", "model credential"})
    # With no credential, a fault here could not send anything to the default host.
    _, lines = check(world, GITHUB_API_URL="host", GH_APP_ID=None, GH_APP_PRIVATE_KEY_B64=None)
    assert lines["key"].startswith("unknown: It needs GITHUB_API_URL")
    world.hub.fault("GET", "/app$", 500, times=None)
    code, lines = check(world)
    assert (code, states(lines, "problem"), lines["database"][:2]) == (1, set(), "ok")


def test_each_default_branch_of_a_fleet(world):
    cases = {
        "bound": ([Ruleset(bypass="always"), Ruleset("Strict")], "ok: the ruleset 'Strict'"),
        "bypassed": (
            [Ruleset(bypass="always")],
            "problem: No agent does so, but the App could push",
        ),
        "by-pull": (
            [Ruleset(bypass="pull_requests_only")],
            "could merge into a/b unreviewed, since",
        ),
        "no-approval": ([Ruleset(approvals=0)], "could merge into a/b unreviewed."),
        "untold": ([Ruleset(bypass=None)], "unknown: GitHub does not say"),
        "classic": ([], "unknown: a/b has classic protection"),
        "free": ([], "problem: "),
    }
    repos = {name: world.hub.add_repo(f"acme/{name}", default_branch="a/b") for name in cases}
    for name, (rulesets, _) in cases.items():
        repos[name].rulesets = rulesets
    repos["classic"].protected_branches.add("a/b")
    repos["free"].plan_has_rules = False
    world.repo.installed = False
    code, lines = check(world, "--repo", "acme/shop acme/* other/*")
    assert code == 2
    for name, (_, words) in cases.items():
        assert words in lines[f"acme/{name} branch"]
        assert lines[f"acme/{name} workflows"].startswith("ok")
    assert "not installed" in lines["acme/shop installation"]
    assert "not installed" in lines["other/* installation"]


def test_an_app_that_cannot_push_is_no_problem(world):
    world.hub.permissions["contents"] = "read"
    code, lines = check(world)
    assert code == 0
    assert "turns off mirror-keeper, issue-worker" in lines["acme/shop permission contents"]
    assert "cannot push" in lines["acme/shop branch"]


def test_plain_tokens(world):
    world.env |= {"GH_APP_ID": None, "GH_APP_PRIVATE_KEY_B64": None}
    code, lines = check(world, GH_TOKEN=world.hub.user_token("maintainer"))
    assert (code, lines["key"]) == (0, "ok: a token of maintainer")
    assert {"acme/shop permission issues", "acme/shop branch"} <= states(lines, "unknown")
    token = world.hub.actions_token(world.repo, {"issues": "write", "actions": "read"})
    code, lines = check(world, GITHUB_TOKEN=token)
    assert states(lines, "problem") == {
        "acme/shop permission contents",
        "acme/shop permission pull_requests",
    }
    world.repo.collaborators["reader"] = "read"
    _, lines = check(world, GH_TOKEN=world.hub.user_token("reader"))
    assert "only --dry-run works" in lines["acme/shop permissions"]


def test_postgres_is_read_and_not_set_up(world, postgres_url):
    _, lines = check(world, AGENTS_DB_URL=postgres_url)
    assert lines["database"] == "ok: PostgreSQL; the first tick makes its tables"
    with psycopg.connect(postgres_url) as database:
        assert database.execute("SELECT to_regnamespace('tick_agents')").fetchone() == (None,)
    assert world.tick(AGENTS_DB_URL=postgres_url).code == 0
    assert "PostgreSQL, format" in check(world, AGENTS_DB_URL=postgres_url)[1]["database"]
    _, lines = check(world, AGENTS_DB_URL=postgres_url + "x")
    assert lines["database"].startswith("problem")


def test_the_variables_of_other_programs_are_no_misspelt_settings(world):
    world.repo.rulesets.append(Ruleset())
    foreign = """GITHUB_REPOSITORY_ID GITHUB_REPOSITORY_OWNER GITHUB_ACTION GITHUB_ACTION_REF
        GITHUB_SERVER_URL GHE_TOKEN VLLM_API_KEY VLLM_BASE_URL VLLM_MODEL ANTHROPIC_API_URL
        CLAUDE_CODE_OAUTH_TOKEN_FD ANTHROPIC_AWS_API_KEY AWS_CA_BUNDLE FTP_PROXY SSL_CERT_DIR
        KUBERNETES_SERVICE_PORT_HTTPS MODEL_TIMEOUT_S MY_HEALTH_CONFIGMAP RUNNER_NAME"""
    code, lines = check(world, **dict.fromkeys(foreign.split(), "1"))
    assert code == 0, lines

    slips = ("AGENT_DB_URL", "ANTHROPIC_APIKEY", "GH_APP_PRIVATE_KEY", "MAX_CALL_PER_DAY")
    assert [len([*misspelt([name])]) for name in slips] == [1] * len(slips)


def test_a_repository_need_not_deploy(world):
    world.repo.rulesets.append(Ruleset())
    world.repo.workflows.clear()
    world.repo.add_workflow("ci", ".github/workflows/ci.yml")
    code, lines = check(world)
    assert (code, "ci (ci.yml)" in lines["acme/shop workflows"]) == (0, True), lines


def test_the_loops_repository_is_checked_with_the_loops_app(world):
    world.repo.rulesets.append(Ruleset())
    assert "LOOP_APPROVERS is not set" in check(world, LOOP_REPO="acme/shop")[1]["loop"]
    world.env["LOOP_APPROVERS"] = "maintainer"
    code, lines = check(world, LOOP_REPO="acme/shop acme/gone")
    assert (code, states(lines, "problem")) == (2, {"acme/gone loop installation"})
    assert "LOOP_REPO" in lines["acme/gone loop installation"]
    own = {"PIRSIG_APP_ID": "1", "PIRSIG_APP_PRIVATE_KEY_B64": world.env["GH_APP_PRIVATE_KEY_B64"]}
    assert states(check(world, LOOP_REPO="acme/shop", **own)[1], "problem") == {"loop key"}


def test_each_broken_rule_file_is_named(world):
    files = {"protected.txt": "*.pem\r\n", "mirrors.txt": "a.md b.md\n", "notes.txt": "(\n"}
    files = {file.name: "# None of our own.\n" for file in (ROOT / "rules").glob("*.txt")} | files
    world.repo.commit({f".github/agents/{name}": text for name, text in files.items()})
    assert check(world)[1]["acme/shop rules"].startswith("ok")

    files = {"transient.txt": "# ours\n(\n", "mirrors.txt": "a.md\n", "credential.txt": "x\n"}
    world.repo.commit({f".github/agents/{name}": text for name, text in files.items()})
    said = check(world)[1]["acme/shop rules"]
    for words in ("transient.txt line 2 is not", "mirrors.txt line 1", "Name it credentials.txt"):
        assert words in said
    assert said.count("problem: ") == 3


def test_a_role_that_may_only_read_is_a_problem(world, postgres_url):
    world.tick(AGENTS_DB_URL=postgres_url)
    role, address = postgres_url.rpartition("/")[2], postgres_url.partition("@")[2]
    sql(postgres_url, f"CREATE ROLE {role} LOGIN PASSWORD 'a-password' IN ROLE pg_read_all_data")
    url = f"postgresql://{role}:a-password@{address}"
    assert "problem: " in check(world, AGENTS_DB_URL=url)[1]["database"]
    sql(postgres_url, f"GRANT pg_write_all_data TO {role}")
    assert check(world, AGENTS_DB_URL=url)[1]["database"].startswith("ok")


def test_check_runs_are_optional_unless_a_merge_is_to_be_blocked(world):
    name, hub = "acme/shop permission checks", world.hub
    hub.permissions["contents"] = "read"
    code, lines = check(world)
    assert (code, lines[name][:36]) == (0, "ok: The reviewer's check run is off.")
    assert "resolving review threads" in lines["acme/shop permission contents"]

    world.repo.commit({".github/agents/config.yml": "review:\n  block: High\n"})
    for token, said in [
        (None, "problem: review.block is set.* accept it on the installation"),
        (hub.user_token("maintainer"), "problem: .* a person's token cannot"),
        (hub.actions_token(world.repo), "problem: .* the workflow's permissions"),
        (hub.actions_token(world.repo, {**hub.permissions, "checks": "write"}), "unknown: "),
    ]:
        assert re.match(said, check(world, **(as_token(token) if token else {}))[1][name])

    hub.permissions["checks"] = "write"
    code, lines = check(world)
    assert (code, lines[name]) == (0, "ok: write")


def test_it_says_when_the_cap_on_money_cannot_work_as_expected(world):
    def cap(amount="$25", **env):
        return check(world, MAX_USD_PER_DAY=amount, **env)[1].get("money cap")

    assert cap(None) is None
    assert cap() == "ok: no call starts once a UTC day has cost $25.00"
    assert "no model is asked" in cap("0")
    assert re.match("problem: .* one run only", cap(AGENTS_DB_URL="none"))
    with ScriptedEndpoint() as endpoint:
        world.env |= {"LLM_BASE_URL": endpoint.url, "LLM_MODEL": "small"}
        assert re.match("unknown: .* never stops them. Set LLM_INPUT_PRICE and", cap())
        assert re.match("unknown: .* set LLM_OUTPUT_PRICE", cap(LLM_INPUT_PRICE=1))
        assert cap(LLM_INPUT_PRICE=1, LLM_OUTPUT_PRICE=2).startswith("ok")
