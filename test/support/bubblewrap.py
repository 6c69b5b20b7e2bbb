"""Real bubblewrap for the tests. The `bubblewrap` fixture turns it on in the `world`."""

import shutil
import subprocess

from support.world import AGENT, TIMEOUT, Result


def find_bwrap():
    return shutil.which("bwrap")


def is_possible():
    trial = ["--unshare-all", "--unshare-user", "--disable-userns", "--ro-bind", "/", "/"]
    command = [find_bwrap(), *trial, "--proc", "/proc", "true"]
    return bool(command[0]) and subprocess.run(command, capture_output=True).returncode == 0


def turn_on(world, **settings):
    """Commands then find the programs in /usr/bin, such as `sh` and `sed`."""
    link = world.folder / "bin" / "bwrap"
    if not shutil.which("bwrap", path=world.env["PATH"]):
        link.symlink_to(find_bwrap())
    world.env |= {"RUNNER": "bubblewrap", **settings}


def agent_on_another_machine(world, changes, *args):
    """Run `agent` as an ordinary user, on this machine as bwrap's arguments `changes` alter it."""
    user = ["--unshare-user", "--uid", "1234", "--gid", "1234", "--die-with-parent"]
    command = [find_bwrap(), *user, "--dev-bind", "/", "/", *changes, AGENT, *args]
    done = subprocess.run(
        command, env=world.env, cwd=world.cwd, capture_output=True, text=True, timeout=TIMEOUT
    )
    return Result(done.returncode, done.stdout, done.stderr)


def path_with_one_that_refuses(world):
    """A PATH whose bwrap fails as the real one does where user namespaces are forbidden."""
    program = world.folder / "refusing" / "bwrap"
    program.parent.mkdir()
    program.write_text("#!/bin/sh\necho bwrap: setting up uid map: Permission denied >&2; exit 1\n")
    program.chmod(0o755)
    return f"{program.parent}:{world.env['PATH']}"
