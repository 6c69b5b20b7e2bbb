"""A sandbox, a model and a memory that can be put back as they were, with `agent` between them."""

import copy
import itertools
import os
import shutil
from contextlib import ExitStack, closing
from pathlib import Path

from support.world import FILES, WORKFLOW

from sandbox import Sandbox
from sandbox.repo import Repo
from sandbox.slack import Slack
from sweep.launcher import Launcher
from sweep.memories import Wiped
from sweep.model import Model
from sweep.store import SavedStore

MEMBER = "U0ANN1"
"""The member of Slack who may give commands."""


class Rig(ExitStack):
    def __init__(self, folder: Path, launcher: Launcher, memory: Wiped) -> None:
        super().__init__()
        self.folder, self.launcher = folder, launcher
        self.memory = self.enter_context(closing(memory))
        self.hub = self.enter_context(Sandbox(folder / "hub"))
        self.model = self.enter_context(Model())
        self.slack = self.enter_context(Slack(["chat:write", "channels:history"]))
        self.hub.add_repo("acme/shop", files=dict(FILES)).add_workflow("deploy", WORKFLOW)
        self.log, self._disk = folder / "log", folder / "disk"
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self._disk),
            "TMPDIR": str(self._disk),
            "REPO": "acme/shop",
            **self.hub.env(),
            "LLM_BASE_URL": self.model.url,
            "LLM_MODEL": "small",
            "CLAUDE_BIN": str(folder / "no-claude"),
            "AGENTS_DB_URL": memory.url or self._disk.as_uri(),
            "GITHUB_WRITE_PAUSE": "0",
            "MENTION_NAME": "bot",
            "FIX_PRS": "0",
            "no_proxy": "127.0.0.1",
        }

    @property
    def repo(self) -> Repo:
        return self.hub.repos[0]

    def join_slack(self) -> None:
        self.env |= self.slack.env() | {"SLACK_ALLOW": MEMBER}

    def run(self, *command: str) -> int:
        """On an empty disk, as in a new pod. `hub.requests` and `slack.calls` hold this run's."""
        self._disk.mkdir()
        self.hub.requests.clear()
        self.slack.calls.clear()
        code = self.launcher.run(command, self.env, self.log)
        with self.log.open("a", encoding="utf-8") as log:
            log.write(f"[exit {code}]\n")
        self.hub.clear_faults()
        self.slack.faults.clear()
        self.memory.await_release()
        shutil.rmtree(self._disk)
        return code

    def prepare(self, *command: str) -> None:
        if self.run(*command):
            raise RuntimeError(f"with no fault, {command[0]} failed:\n{self.log.read_text()}")

    def save(self) -> None:
        self._saved, self._next_id = self.repo, next(self.hub.ids)
        self._store = self.repo.store = SavedStore(self.repo.store, self.folder / "saved.git")
        self._said = self.slack.messages
        self.memory.save()
        self.restore()

    def restore(self) -> None:
        hub, saved = self.hub, self._saved
        hub.ids = itertools.count(self._next_id)
        shared = {id(saved.ids): hub.ids, id(saved.clock): hub.clock, id(saved.store): saved.store}
        hub.repos = [copy.deepcopy(saved, shared)]
        self._store.restore()
        self.slack.messages = copy.deepcopy(self._said)
        self.memory.restore()
        self.model.play()
        self.log.write_text("")
