"""`agent diagnose`: deploy-doctor on a saved log."""

import gzip
import os
import pty
import subprocess

import pytest
from support.cases import ERROR, INVENTED, SSH_TIMEOUT, actions_log, diagnosis

NO_MODEL = {"ANTHROPIC_API_KEY": None}
NO_GITHUB = dict.fromkeys(("REPO", "GH_APP_ID", "GH_APP_PRIVATE_KEY_B64"))


@pytest.fixture
def log(world):
    path = world.cwd / "deploy 7.log"
    path.write_text(actions_log(ERROR))
    return path


@pytest.mark.no_shortcuts
def test_it_prints_the_report_and_touches_neither_github_nor_memory(world, log):
    world.model.play(diagnosis())

    result = world.agent("diagnose", log.name, **NO_GITHUB)

    assert result.code == 0, result
    assert result.out.splitlines()[:3:2] == [
        "🔴 **Verdict: real.** A re-run will not help.",
        "**What to do:** Add the variable to the workflow.",
    ]
    assert f"`deploy 7.log`, line 5:\n\n```text\n{ERROR}\n```" in result.out
    assert (world.hub.requests, list(world.tmp.iterdir())) == ([], [])
    assert not (world.folder / "memory").exists()


def test_json_gives_lines_of_the_whole_log_from_stdin(world):
    world.model.play(diagnosis(INVENTED), diagnosis("'DATABASE_URL' is not set"))
    log = b"caf\xe9\x00\r\n" * 1000 + f"{ERROR}\r\n".encode()

    data = world.agent("diagnose", "-", "--json", stdin=log).json

    assert data["verdict"] == "real"
    assert data["evidence"] == [{"file": "logs/1.log", "line": 1001, "quote": ERROR}]
    assert (data["model_calls"], data["no_answer"]) == (2, None)


def test_two_unverifiable_answers_leave_the_facts(world, log):
    world.model.play(diagnosis(INVENTED), diagnosis(INVENTED))

    result = world.agent("diagnose", log, "--json")

    data = result.json
    assert (result.code, data["verdict"], data["evidence"], data["why"]) == (0, "unclear", [], None)
    assert data["no_answer"] == "both of the model's answers failed verification"
    assert ERROR in data["excerpt"][0]["quote"]
    assert INVENTED not in result.out


def test_checkout_shows_the_model_the_files_that_git_does_not_ignore(world, log):
    code = world.folder / "code"
    subprocess.run(["git", "init", "-q", code], check=True)
    (code / ".gitignore").write_text(".env\n")
    (code / ".env").write_text("PRIVATE=1\n")
    (code / "app.py").write_text("import os\nos.environ['DATABASE_URL']\n")
    (code / "outside").symlink_to(log)
    world.model.play(diagnosis("environ['DATABASE_URL']", "repo/app.py"))

    result = world.agent("diagnose", log, "--checkout", code, "--json", KEEP_DOSSIER="kept")

    assert result.json["evidence"] == [
        {"file": "repo/app.py", "line": 2, "quote": "os.environ['DATABASE_URL']"}
    ]
    assert sorted(path.name for path in world.cwd.glob("kept/*/repo/*")) == [".gitignore", "app.py"]


def test_a_checkouts_guidance_reaches_the_model(world, log):
    (world.cwd / "code/.agents/skills").mkdir(parents=True)
    for name in ("AGENTS.md", "AGENTS.md.bak", ".agents/skills/db.md"):
        (world.cwd / "code" / name).write_text("Use SQL.\n")
    world.model.play(diagnosis())

    world.agent("diagnose", log, "--checkout", "code", KEEP_DOSSIER="kept")

    kept = sorted(path.name for path in world.cwd.glob("kept/*/guidance/**/*") if path.is_file())
    assert kept == ["AGENTS.md", "db.md", "index.md"]


def test_a_checkouts_own_rules_count(world, log):
    (world.cwd / ".github/agents").mkdir(parents=True)
    (world.cwd / ".github/agents/transient.txt").write_text("DATABASE_URL\n")

    with_rules = world.agent("diagnose", log, "--checkout", ".", "--json", **NO_MODEL)
    without = world.agent("diagnose", log, "--json", **NO_MODEL)

    assert (with_rules.json["verdict"], without.json["verdict"]) == ("transient", "unclear")


@pytest.mark.parametrize(
    ("env", "why"),
    [(NO_MODEL, "claude setup-token"), ({"CLAUDE_BIN": "absent/claude"}, "absent/claude")],
)
def test_with_no_model_it_prints_the_facts_and_says_why(world, log, env, why):
    token = "ghp_" + "a1B2" * 9
    log.write_text(actions_log(f"using {token}", ERROR))

    result = world.agent("diagnose", log, **env)

    assert result.code == 0, result
    assert "Verdict: unclear" in result.out
    assert f"using [redacted]\n{ERROR}" in result.out
    assert why in result.out and "asking" not in result.err
    assert world.model.calls == 0


@pytest.mark.parametrize(("status", "code"), [(529, 1), (401, 2)])
def test_a_model_that_fails_leaves_the_facts_and_an_exit_code(world, log, status, code):
    world.model.play(
        {"status": status, "headers": {"x-should-retry": "false"}, "repeat": "forever"}
    )

    result = world.agent("diagnose", log)

    assert result.code == code, result
    assert ERROR in result.out


def test_the_output_of_gh_run_view_can_be_piped_in(world):
    lines = actions_log(SSH_TIMEOUT).splitlines()
    piped = "".join(f"deploy (eu)\tRun it\t{line}\n" for line in lines)

    data = world.agent("diagnose", "--json", stdin=piped, **NO_MODEL).json

    assert data["verdict"] == "transient"
    assert data["evidence"] == [{"file": "logs/1.log", "line": 5, "quote": SSH_TIMEOUT}]


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["absent.log"], "absent.log cannot be read"),
        (["."], "cannot be read"),
        (["-"], "stdin is empty"),
        (["log.gz"], "compressed"),
        (["deploy 7.log", "--checkout", "absent"], "absent, which is no folder"),
    ],
)
def test_bad_input_is_named_and_costs_nothing(world, log, args, said):
    (world.cwd / "log.gz").write_bytes(gzip.compress(log.read_bytes()))

    result = world.agent("diagnose", *args, "--json", stdin="\n \n")

    assert (result.code, world.model.calls) == (2, 0)
    assert said in result.json["error"]


def test_at_a_terminal_with_no_log_it_does_not_wait(world):
    ours, theirs = pty.openpty()
    world.callback(os.close, ours)
    world.callback(os.close, theirs)

    result = world.finish(world.start("diagnose", stdin=theirs))

    assert result.code == 2
    assert "No log is given" in result.err


def test_a_broken_clone_is_not_taken_for_a_plain_folder(world):
    subprocess.run(["git", "init", "--quiet", world.cwd], check=True)
    (world.cwd / ".git/config").write_text("[broken\n")

    result = world.agent("diagnose", "-", "--checkout", world.cwd, stdin=actions_log(ERROR))

    assert (result.code, world.model.calls) == (2, 0) and "Repair the clone" in result.err
