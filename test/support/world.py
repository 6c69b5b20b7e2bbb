"""The installed `agent` command, between a stand-in for GitHub and a scripted model."""

import contextlib
import functools
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

import sandbox
from support import CACHE
from support.scripted_model import ScriptedModel

AGENT = Path(sys.executable).with_name("agent")
PYTHON_ENV = {"PYTHONPYCACHEPREFIX": str(CACHE / "pycache")}
TIMEOUT = 120
WORKFLOW = ".github/workflows/deploy.yml"
FILES = {
    "README.md": "# Shop\n\nSells things.\n",
    "app.py": "def total(prices):\n    return sum(prices)\n",
    WORKFLOW: """\
name: deploy
on:
  push:
    branches: [main]
jobs:
  deploy:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - name: Deploy
        run: python app.py
""",
}


@dataclass(repr=False)
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        try:
            return json.loads(self.out)
        except ValueError:
            pytest.fail(f"stdout is not JSON: {self!r}")

    def __repr__(self):
        return f"exit {self.code}\n--- stdout\n{self.out}\n--- stderr\n{self.err}"


class World(contextlib.ExitStack):
    """One test's GitHub (`hub`, `repo`), `model` and environment (`env`, which it may change).

    With `forks`, `agent` starts as a fork where it can. That finds the quick stand-in for Claude
    Code, unless `real_claude` is set.
    """

    def __init__(self, folder, forks=None, **sandbox_options):
        super().__init__()
        self.folder, self._forks = folder, forks
        self.real_claude = False
        self.home, self.tmp, self.cwd = folder / "home", folder / "tmp", folder / "cwd"
        for path in (self.home, self.tmp, self.cwd):
            path.mkdir(parents=True)
        self.hub = self.enter_context(sandbox.Sandbox(folder / "hub", **sandbox_options))
        self.repo = self.hub.add_repo("acme/shop", files=dict(FILES))
        self.repo.add_workflow("deploy", WORKFLOW)
        self.model = self.enter_context(ScriptedModel())
        self.env = {
            "PATH": _path_without_claude(folder / "bin"),
            "HOME": str(self.home),
            "TMPDIR": str(self.tmp),
            "REPO": "acme/shop",
            **self.hub.env(),
            "ANTHROPIC_API_KEY": "dummy-key-for-the-scripted-model",
            "ANTHROPIC_BASE_URL": self.model.url,
            "AGENTS_DB_URL": (folder / "memory").as_uri(),
            "GITHUB_WRITE_PAUSE": "0",
            "FIX_PRS": "0",
            **PYTHON_ENV,
        }

    def agent(self, *args, stdin=None, cwd=None, **env):
        """Run `agent` to its end. `stdin` is text or bytes; a variable set to None is removed."""
        if isinstance(stdin, bytes):
            stdin = stdin.decode(errors="surrogateescape")
        return self.finish(self.start(*args, stdin=subprocess.PIPE, cwd=cwd, **env), stdin)

    def tick(self, *args, **env):
        return self.agent("tick", *args, **env)

    def start(self, *args, stdin=subprocess.DEVNULL, cwd=None, **env):
        """Start `agent` and return its Popen. It is killed if it outlives the test."""
        popen = subprocess.Popen
        if self._forks:
            first = [] if self.real_claude else [self._forks.folder]
            popen = functools.partial(self._forks.popen, first_on_path=first)
        process = popen(
            [AGENT, *map(str, args)],
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=cwd or self.cwd,
            env=self._env(env),
            encoding="utf-8",
            errors="surrogateescape",
        )
        self.enter_context(process)
        self.callback(_kill_tree, process)
        return process

    def finish(self, process, stdin=None):
        """Wait for a process from `start`, and return its Result."""
        __tracebackhide__ = True
        try:
            out, err = process.communicate(stdin, timeout=TIMEOUT)
        except subprocess.TimeoutExpired as late:
            _kill_tree(process)
            said = (late.stderr or b"").decode(errors="replace")
            pytest.fail(f"agent was still running after {TIMEOUT} s:\n{said}")
        result = Result(process.returncode, out, err)
        # Only stderr: a report on stdout may well quote a traceback from a deploy's log.
        if "Traceback (most recent call last)" in err:
            pytest.fail(f"agent printed a traceback: {result!r}")
        return result

    def _env(self, changes):
        return {k: str(v) for k, v in (self.env | changes).items() if v is not None}


def _path_without_claude(folder):
    folder.mkdir()
    (folder / "git").symlink_to(shutil.which("git"))
    system = [path for path in ("/usr/bin", "/bin") if not shutil.which("claude", path=path)]
    return os.pathsep.join([str(folder), *system])


def _kill_tree(process):
    if process.poll() is None:
        for child in psutil.Process(process.pid).children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                child.kill()
        process.kill()
