"""Real bubblewrap for the tests. The `bubblewrap` fixture turns it on in the `world`."""

import shutil
import subprocess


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
