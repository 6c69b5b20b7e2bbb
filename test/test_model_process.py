"""Claude Code as a process, with a script in its place for what the real one will not do."""

import contextlib
import json
import sys

import psutil
import pytest
from support.cases import ERROR, actions_log, diagnosis, failed_deploy

pytestmark = pytest.mark.real_claude

PRELUDE = """
import json, os, signal, subprocess, sys, time
from pathlib import Path

def say(**event):
    print(json.dumps(event), flush=True)

def succeed(**fields):
    say(type="result", is_error=False, **{"structured_output": ANSWER} | fields)

def spawn():
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    children = [
        subprocess.Popen(["sleep", "600"], start_new_session=apart) for apart in (False, True)
    ]
    (FOLDER / "pids").write_text(json.dumps([os.getpid(), *(c.pid for c in children)]))
"""


def fake_claude(world, body, path="fake-claude"):
    script = world.folder / path
    values = f"FOLDER = Path({str(world.folder)!r})\nANSWER = {diagnosis()['answer']!r}"
    script.write_text(f"#!{sys.executable} -IS{PRELUDE}\n{values}\n{body}\n")
    script.chmod(0o755)
    return script


def diagnose(world, claude, **env):
    return world.agent(
        "diagnose", "-", "--json", stdin=actions_log(ERROR), CLAUDE_BIN=claude, **env
    )


def survivors(world):
    """The script's processes that still run. They are killed, so a failing test leaves none."""
    alive = []
    for pid in json.loads((world.folder / "pids").read_text()):
        with contextlib.suppress(psutil.NoSuchProcess):
            process = psutil.Process(pid)
            for _ in range(100):
                if process.status() == psutil.STATUS_ZOMBIE:
                    break
                psutil.wait_procs([process], timeout=0.1)
            else:
                alive.append(pid)
                process.kill()
    return alive


def test_its_environment_is_built_from_nothing_and_the_prompt_comes_on_stdin(world):
    failed_deploy(world.repo)
    record = """
seen = {"env": dict(os.environ), "argv": sys.argv, "stdin": sys.stdin.read(), "cwd": os.listdir()}
(FOLDER / "seen").write_text(json.dumps(seen))
succeed()
"""
    (world.folder / "ca.pem").touch()
    result = world.agent(
        "deploy-doctor",
        CLAUDE_BIN=fake_claude(world, record),
        NO_PROXY="127.0.0.1",
        SSL_CERT_FILE=world.folder / "ca.pem",
        NODE_OPTIONS="--no-warnings",
        CLAUDE_CONFIG_DIR=world.home,
    )

    assert result.code == 0, result
    seen = json.loads((world.folder / "seen").read_text())
    switches = ("CLAUDE_CODE_DISABLE_", "DISABLE_", "CLAUDE_CODE_MAX_RETRIES", "LC_", "__CF_")
    assert {name for name in seen["env"] if not name.startswith(switches)} == {
        *("PATH", "HOME", "TMPDIR", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"),
        *("NO_PROXY", "no_proxy", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO"),
    }
    assert seen["env"]["NODE_EXTRA_CA_CERTS"] == str(world.folder / "ca.pem")
    assert seen["env"]["HOME"] != str(world.home)
    assert seen["stdin"].startswith("Diagnose a failed deploy.")
    for text in ("Diagnose a failed", world.env["ANTHROPIC_API_KEY"]):
        assert text not in " ".join(seen["argv"])
    assert {"logs", "repo", "run.md"} <= set(seen["cwd"])
    assert world.hub.credentials
    assert not [token for token in world.hub.credentials if token in json.dumps(seen)]


def test_a_claude_on_the_path_is_preferred_to_the_bundled_one(world):
    fake_claude(world, "succeed()", "bin/claude")

    assert diagnose(world, None).json["verdict"] == "real"
    assert world.model.requests == []


def test_a_claude_on_the_path_that_lacks_a_flag_gives_way_to_the_pinned_one(world):
    fake_claude(world, """sys.exit("error: unknown option '--restricted'")""", "bin/claude")
    world.model.play(diagnosis())

    result = diagnose(world, None)

    assert result.json["verdict"] == "real"
    check = world.agent("check", "--json").json["checks"]
    program, flags = (line for line in check if line["name"] in ("model program", "model flags"))
    assert (program["state"], flags["state"]) == ("ok", "ok")
    for said in (result.err, program["message"]):
        assert "--restricted" in said and "the pinned one is used" in said


def test_one_that_stays_alive_after_its_result_is_used_and_ended(world):
    result = diagnose(world, fake_claude(world, "spawn(); succeed(); time.sleep(600)"))

    assert survivors(world) == []
    assert (result.code, result.json["verdict"]) == (0, "real")


def test_the_time_limit_ends_the_whole_tree(world):
    result = diagnose(world, fake_claude(world, "spawn(); time.sleep(600)"), MODEL_TIMEOUT=3)

    assert survivors(world) == []
    assert "time limit of 3 s" in result.json["no_answer"]
    assert list(world.tmp.iterdir()) == []


def test_a_time_limit_spent_on_errors_is_an_unavailable_model(world):
    script = fake_claude(world, 'say(type="system", subtype="api_retry"); time.sleep(600)')

    result = diagnose(world, script, MODEL_TIMEOUT=3)

    assert result.code == 1, result
    assert "unavailable" in result.err


def test_a_child_that_holds_the_pipe_does_not_hide_a_crash(world):
    result = diagnose(world, fake_claude(world, 'subprocess.Popen(["sleep", "600"]); sys.exit(9)'))

    assert result.code == 1, result
    assert "ended with code 9" in result.err


def test_a_result_among_rubbish_and_in_pieces_is_read(world):
    body = r"""
os.write(1, b'Update available!\n\xff\xfe}\n[1]\n{"type": "news"}\n')
print('{"a":' * 100_000 + "}", flush=True)
for message in (None, "text", {"id": []}, {"content": 1}, {"content": [1]}):
    say(type="assistant", message=message)
for field in ("usage", "modelUsage", "num_turns", "total_cost_usd"):
    succeed(structured_output=None, **{field: "rubbish"})
whole = json.dumps({"type": "result", "structured_output": ANSWER, "is_error": False}).encode()
os.write(1, whole[:50]); time.sleep(0.3); os.write(1, whole[50:])
"""

    assert diagnose(world, fake_claude(world, body)).json["verdict"] == "real"


@pytest.mark.parametrize(
    "body",
    [
        "succeed(structured_output=None, result=json.dumps(ANSWER))",
        'succeed(structured_output={"verdict": "real", "why": "placeholder"})',
        'succeed(structured_output=ANSWER | {"why": "placeholder", "evidence": []})',
    ],
    ids=["only raw text", "fields missing", "no evidence"],
)
def test_a_success_is_checked_again(world, body):
    result = diagnose(world, fake_claude(world, body))

    assert (result.json["verdict"], result.json["why"]) == ("unclear", None)
    assert result.json["model_calls"] == 2


@pytest.mark.parametrize(
    ("script", "code", "said"),
    [
        ("#!/bin/sh\necho \"unknown option '--restricted'\" >&2; exit 1", 2, "unknown option"),
        ("#!/no/such/interpreter\n", 2, "would not start"),
        ("#!/bin/sh\necho rubbish", 1, "no result"),
    ],
    ids=["flags", "no program", "rubbish"],
)
def test_a_program_that_gives_no_result_posts_nothing(world, script, code, said):
    failed_deploy(world.repo)
    claude = world.folder / "broken"
    claude.write_text(script)
    claude.chmod(0o755)

    result = world.agent("deploy-doctor", CLAUDE_BIN=claude)

    assert result.code == code, result
    assert said in result.err
    assert ("Set CLAUDE_BIN" in result.err) == (code == 2)
    assert world.hub.writes() == []
