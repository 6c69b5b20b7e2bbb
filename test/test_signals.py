"""Stopping in the middle of a model call, and what is shown while one runs."""

import contextlib
import json
import os
import pty
import signal
import subprocess
import threading

import psutil
import pytest
from support.cases import ERROR, actions_log, diagnosis, failed_deploy
from support.load import wait_until
from support.world import AGENT, TIMEOUT

pytestmark = pytest.mark.no_shortcuts

READ = {"tool": "Read", "input": {"file_path": "logs/1.log"}}


def on_a_terminal(world, screen, **env):
    """Run the doctor with stderr on a terminal, whose output is added to `screen`."""
    ours, its = pty.openpty()
    with subprocess.Popen(
        [AGENT, "deploy-doctor"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=its,
        cwd=world.cwd,
        env=world.env | env,
    ) as process:
        os.close(its)
        with contextlib.suppress(OSError):  # how Linux says that the other end is closed
            while data := os.read(ours, 4096):
                screen.extend(data)
        os.close(ours)
        out = process.stdout.read()
    assert process.returncode == 0, screen
    return out


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["TERM", "INT"])
def test_a_signal_ends_claude_and_cleans_up_and_the_next_tick_goes_on(world, number):
    failed_deploy(world.repo)
    asked, stopped = threading.Event(), threading.Event()
    world.model.play({"call": asked.set}, {"call": lambda: stopped.wait(TIMEOUT)})
    world.model.play(diagnosis() | {"repeat": 2})
    previous = signal.signal(number, signal.default_int_handler)  # an ignored one is inherited
    process = world.start("tick")
    signal.signal(number, previous)
    assert asked.wait(TIMEOUT)
    claude, *_ = psutil.Process(process.pid).children()

    process.send_signal(number)
    result = world.finish(process)
    stopped.set()

    assert result.code == 1, result
    assert f"stopped by {number.name}" in result.err
    assert not claude.is_running()
    assert (list(world.tmp.iterdir()), world.hub.writes()) == ([], [])
    assert world.tick().code == 0
    assert len(world.repo.issues) == 1


def test_a_signal_while_a_stubborn_claude_is_being_ended_still_ends_it(world):
    script, log = world.folder / "stubborn", world.folder / "log"
    script.write_text(
        "#!/bin/sh\n"
        "trap 'kill -TERM $PPID' TERM\n"
        f"echo $$ > '{world.folder}/pid'\n"
        """echo '{"type": "result", "is_error": true}'\n"""
        "while :; do sleep 1; done\n"
    )
    script.chmod(0o755)
    log.write_text(actions_log(ERROR))

    result = world.agent("diagnose", log, CLAUDE_BIN=script)

    assert "stopped by SIGTERM" in result.err
    assert not psutil.pid_exists(int((world.folder / "pid").read_text()))
    assert list(world.tmp.iterdir()) == []


def test_a_terminal_shows_progress_during_the_call_and_then_erases_it(world):
    failed_deploy(world.repo)
    screen = bytearray()
    shown = {"call": lambda: wait_until(lambda: b" s, turn 1 Read" in screen)}
    world.model.play(READ, shown, diagnosis())

    out = on_a_terminal(world, screen)

    lasting = [line.rpartition("\r\x1b[K")[2] for line in screen.decode().split("\r\n")]
    assert "asking claude-sonnet-5-5" in "".join(lasting)
    assert "turn 1" not in "".join(lasting)
    assert b"1 posted" in out
    assert b"\x1b" not in out


def test_json_lines_have_no_progress_even_on_a_terminal(world):
    failed_deploy(world.repo)
    screen = bytearray()
    world.model.play(READ, diagnosis())

    on_a_terminal(world, screen, LOG_FORMAT="json")

    assert {json.loads(line)["level"] for line in screen.splitlines()} == {"info"}


def test_a_pipe_gets_plain_lines(world):
    failed_deploy(world.repo)
    world.model.play(READ, diagnosis())

    result = world.agent("deploy-doctor")

    assert "asking claude-sonnet-5-5" in result.err
    assert "\x1b" not in result.err
    assert "turn 1" not in result.err
