"""The commands in action.yml, the crontab, the unit and the plist, run against the sandbox."""

import configparser
import plistlib
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from support import ROOT
from support.cases import diagnosis, failed_deploy, finding, open_pull, review
from support.world import TIMEOUT, Result

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
WORKFLOW = yaml.safe_load((ROOT / "deploy/workflow.yml").read_text())
VENV = Path(sys.executable).parents[1]


def run(world, command, env):
    done = subprocess.run(
        command, env=env, cwd=world.cwd, input="", capture_output=True, text=True, timeout=TIMEOUT
    )
    return Result(done.returncode, done.stdout, done.stderr)


def run_action(world, secrets=True, **inputs):
    """The Action's last step in the example workflow. Our venv stands in for the one it makes."""
    if not (installed := world.folder / "tick-agents").exists():
        installed.symlink_to(VENV)
    permissions = {name.replace("-", "_"): to for name, to in WORKFLOW["permissions"].items()}
    context = {"github.token": world.hub.actions_token(world.repo, permissions)}
    context |= {"secrets.ANTHROPIC_API_KEY": world.env["ANTHROPIC_API_KEY"]} if secrets else {}

    def filled(text):
        return re.sub(r"\$\{\{ (\S+) }}", lambda found: context.get(found[1], ""), text)

    for name, declared in ACTION["inputs"].items():
        context[f"inputs.{name}"] = inputs.get(name, filled(declared["default"]))
    step, (caller,) = ACTION["runs"]["steps"][-1], WORKFLOW["jobs"]["tick"]["steps"]
    kept = ("PATH", "HOME", "TMPDIR", "GITHUB_API_URL", "ANTHROPIC_BASE_URL", "GITHUB_WRITE_PAUSE")
    env = {name: world.env[name] for name in (*kept, "PYTHONPYCACHEPREFIX")} | {
        "GITHUB_ACTIONS": "true",
        "GITHUB_REPOSITORY": "acme/shop",
        "GITHUB_STEP_SUMMARY": str(world.folder / "summary"),
        "RUNNER_TEMP": str(world.folder),
    }
    env |= {name: filled(value) for name, value in (caller["env"] | step["env"]).items()}
    return run(world, ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]], env)


def test_the_example_workflow_reports_once_and_writes_the_summary(world):
    failed_deploy(world.repo)
    pull = open_pull(world.repo)
    world.model.play(diagnosis(), review(finding()))

    no_secret = run_action(world, secrets=False)
    assert no_secret.code == 2, no_secret
    assert "ANTHROPIC_API_KEY" in no_secret.out

    first, second = run_action(world), run_action(world, command="")

    assert (first.code, second.code) == (0, 0), (first, second)
    (issue,), (comment,) = world.repo.issues, pull.comments
    assert issue.author == comment.author == "github-actions[bot]"
    summary = (world.folder / "summary").read_text()
    assert re.findall(r"\*\*(\d+) model calls, \$", summary)[-2:] == ["2", "0"]
    for result in (no_secret, first):
        opening, *_, closing = result.out.splitlines()
        assert re.fullmatch(r"::stop-commands::(\w{32}) ::\1::", f"{opening} {closing}")


def test_the_actions_command_is_words_and_never_shell(world):
    assert not [step for step in ACTION["runs"]["steps"] if "${{" in step.get("run", "")]
    (world.cwd / "file").touch()

    refused = run_action(world, command="tick * $(touch made); touch made")
    two_lines = run_action(world, command="pr-reviewer\n  --json\n")

    assert refused.code == 2, refused
    assert "(* $(touch made); touch made)" in refused.out
    assert not (world.cwd / "made").exists()
    assert two_lines.code == 0, two_lines
    assert '"agent": "pr-reviewer"' in two_lines.out


def test_the_action_lets_python_find_its_library_wherever_the_runner_keeps_it(world):
    """The stand-in fails as setup-python's build does outside /opt/hostedtoolcache."""
    python = world.folder / "_tool/Python/3.13.0/x64/bin/python"
    python.parent.mkdir(parents=True)
    python.write_text(
        f'#!/bin/sh\n[ "$LD_LIBRARY_PATH" = {python.parents[1]}/lib:/theirs ] || exit 127\n'
        '[ "$2" != venv ] || { mkdir -p "$3/bin"; cp "$0" "$3/bin/pip"; cp "$0" "$3/bin/agent"; }\n'
    )
    python.chmod(0o755)
    env = {"PATH": world.env["PATH"], "RUNNER_TEMP": str(world.tmp), "LD_LIBRARY_PATH": "/theirs"}

    for step in ACTION["runs"]["steps"][1:]:
        assert step["env"]["PYTHON"] == "${{ steps.python.outputs.python-path }}"
        result = run(world, ["bash", "-ec", step["run"]], env | {"PYTHON": str(python)})
        assert result.code == 0, result


@pytest.mark.parametrize(
    ("runner", "machine", "installs"),
    [
        (" Bubblewrap", "github-hosted", True),
        ("bubblewrap", "self-hosted", False),
        ("", "github-hosted", False),
    ],
)
def test_the_action_installs_bubblewrap_only_on_githubs_machines(world, runner, machine, installs):
    (world.tmp / "tick-agents/bin").mkdir(parents=True)
    (world.tmp / "tick-agents/bin/pip").symlink_to("/usr/bin/true")
    (sudo := world.folder / "bin/sudo").write_text('#!/bin/sh\necho "$*"\n')
    sudo.chmod(0o755)
    env = {"PATH": world.env["PATH"], "RUNNER_TEMP": str(world.tmp), "PYTHON": "true"}
    env |= {"RUNNER": runner, "RUNNER_ENVIRONMENT": machine}

    result = run(world, ["bash", "-ec", ACTION["runs"]["steps"][1]["run"]], env)

    assert result.code == 0, result
    assert ("install -qq bubblewrap\nsysctl" in result.out) if installs else not result.out


@pytest.fixture
def account(world):
    """The bare environment of an account set up as docs/running.md says, with a space in HOME."""
    home = world.home / "Ada Lovelace"
    for folder in (".local/share", ".config/tick-agents", "Library/Logs"):
        (home / folder).mkdir(parents=True)
    (home / ".local/share/tick-agents").symlink_to(VENV)
    settings = (f"{name}={value}\n" for name, value in world.env.items() if "DB_URL" not in name)
    (home / ".config/tick-agents/env").write_text("".join(settings))
    return {"HOME": str(home)} | {name: world.env[name] for name in ("PATH", "PYTHONPYCACHEPREFIX")}


def test_the_cron_line_ticks_and_logs(world, account):
    logger = world.folder / "bin/logger"
    logger.write_text('#!/bin/sh\ncat >"$HOME/$2.log"\n')
    logger.chmod(0o755)
    command = (ROOT / "deploy/crontab").read_text().splitlines()[-1].split(maxsplit=5)[5]
    assert "%" not in command  # cron would end the command there
    failed_deploy(world.repo)
    world.model.play(diagnosis())

    result = run(world, ["/bin/sh", "-c", command], account)

    assert (result.out, result.err) == ("", "")  # or cron would mail it
    assert len(world.repo.issues) == 1
    assert "deploy-doctor: 1 posted" in Path(account["HOME"], "tick-agents.log").read_text()
    assert list(Path(account["HOME"]).rglob("memory.sqlite3"))


def test_the_unit_and_the_plist_watch_and_stay_down_when_a_person_is_needed(world, account):
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(ROOT / "deploy/tick-agents.service")
    plist = plistlib.loads((ROOT / "deploy/tick-agents.plist").read_bytes())
    world.hub.rename(world.repo, "acme/store")

    command = shlex.split(unit["Service"]["ExecStart"].replace("%h", account["HOME"]))
    systemd = run(world, command, account)
    launchd = run(world, plist["ProgramArguments"], account)

    assert systemd.code == launchd.code == int(unit["Service"]["RestartPreventExitStatus"]), systemd
    assert plist["KeepAlive"] == {"Crashed": True}
    assert "Set REPO" in systemd.err
    assert "Set REPO" in Path(account["HOME"], "Library/Logs/tick-agents.log").read_text()
