"""The `agent` command between the stand-in for GitHub, a model and a memory."""

import os
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from support.postgres import Postgres
from support.world import FILES, WORKFLOW

from sandbox import Sandbox, pushes
from sandbox.hub import Hub
from sandbox.messages import Request, Response
from week.clock import MONDAY_MORNING, SharedClock
from week.model import MIRROR, Model
from week.record import SHARED_FILE, Push, Record, Run

SECONDS_FOR_A_REQUEST, SECONDS_FOR_A_CALL = 0.1, 20
_AGENTS = "deploy-doctor pr-reviewer mentions mirror-keeper flake-annotator feedback triage"
_FILES = {
    **FILES,
    SHARED_FILE: "# Notes\n",
    MIRROR: "# Loja\n",
    "requirements.txt": "requests==2.0.0\n",
}


class Starter:
    """What all weeks of one process share. Make it before any thread.

    With `is_release`, the first release must already be first on `sys.path`.
    """

    def __init__(self, postgres: Postgres | None, is_release: bool) -> None:
        from sweep.launcher import Launcher

        self.postgres, self.is_release, self.clock = postgres, is_release, SharedClock()
        agents_clock = import_module("lib.clock" if is_release else "lib.base.clock")
        self.launchers = [Launcher(lambda: self.clock.take_over(agents_clock)) for _ in range(2)]
        """The second is for a run that overlaps the first."""


class _WatchedSandbox(Sandbox):
    """Tells the rig of each request that takes effect."""

    rig: "Rig"

    def _apply(self, request: Request, answer: Callable[[Hub, Request], Response]) -> Response:
        rig, refs = self.rig, pushes.refs(request)
        is_write, run = request.is_write or bool(refs), rig.running
        if not request.token or rig.clock.seconds() - request.token.minted >= self.token_lag:
            rig.reach("before-write" if is_write else "read")
        rig.clock.advance(SECONDS_FOR_A_REQUEST)
        tips = {ref: rig.repo.store.resolve(ref) for ref in refs}
        response = super()._apply(request, answer)
        for ref, before in tips.items():
            if (after := rig.repo.store.resolve(ref)) != before:
                branch = ref.removeprefix("refs/heads/")
                rig.record.pushes.append(Push(branch, before, after, rig.clock.seconds(), run))
        if is_write and run and response.status < 400:
            run.writes.append(f"{request.method} {request.path}")
            rig.reach("after-write")
        return response


@dataclass
class Interruption:
    """Something that happens at the nth `call`, `read`, `before-write` or `after-write`."""

    moment: str
    left: int
    happen: Callable[[], None]


class Rig(ExitStack):
    def __init__(self, starter: Starter, memory: str) -> None:
        super().__init__()
        self.starter, self.clock, self.record = starter, starter.clock, Record()
        self.clock.go_to(MONDAY_MORNING)
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="week-")))
        self.hub = self.enter_context(_WatchedSandbox(self.folder / "hub"))
        self.hub.rig, self.hub.clock, self.hub.jwts_follow_clock = self, self.clock, True
        self.hub.permissions |= {"checks": "write", "actions": "write", "statuses": "read"}
        self.repo = self.hub.add_repo("acme/shop", files=_FILES)
        self.repo.add_workflow("deploy", WORKFLOW)
        self.model = self.enter_context(Model(self.record, self.clock.seconds))
        self.model.on_call = self._think
        self.interruption: Interruption | None = None
        self._under_way: list[Run] = []
        self.memory = ""
        if memory != "none":
            self.new_memory(in_postgres=memory == "postgres")
        (snapshot := self.folder / "health.txt").write_text("disk /var is 40% full\n")
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder),
            "TMPDIR": str(self.folder),
            "no_proxy": "127.0.0.1",
            "REPO": "acme/shop",
            **self.hub.env(),
            "TICK_AGENTS": _AGENTS if starter.is_release else f"{_AGENTS} ci-doctor custom",
            "LLM_BASE_URL": self.model.url,
            "LLM_MODEL": "small",
            "CLAUDE_BIN": str(self.folder / "no-claude"),
            "SIGNATURE": "short",
            "LOOP_REPO": "acme/shop",
            "LOOP_APPROVERS": "maintainer",
            "HEALTH_SNAPSHOT_FILE": str(snapshot),
        }

    @property
    def running(self) -> Run | None:
        return self._under_way[-1] if self._under_way else None

    def new_memory(self, in_postgres: bool = False) -> None:
        if not in_postgres:
            self.memory = Path(tempfile.mkdtemp(dir=self.folder)).as_uri()
            return
        self.memory = self.starter.postgres.create_database()
        self.callback(self.starter.postgres.drop_database, self.memory)

    def run(self, command: str, memory: str) -> Run:
        run = Run(len(self.record.runs), command, memory)
        self.record.runs.append(run)
        launcher = self.starter.launchers[len(self._under_way)]
        env = self.env | {"AGENTS_DB_URL": memory or "none", "LLM_API_KEY": f"key-{run.number}"}
        log = self.folder / f"{run.number}.log"
        self._under_way.append(run)
        run.code = launcher.run([command], env, log)
        self._under_way.pop()
        self.model.raise_own_errors()
        run.log = log.read_text(encoding="utf-8")
        if run.code < 0 and memory.startswith("postgres"):
            self.starter.postgres.await_release(memory)
        if not self._under_way:
            self.hub.requests.clear()
        return run

    def kill(self) -> None:
        self.starter.launchers[0].kill()

    def reach(self, moment: str) -> None:
        """The run waits here for as long as the interruption takes."""
        if (due := self.interruption) and due.moment == moment:
            due.left -= 1
            if not due.left:
                self.interruption = None
                due.happen()

    def _think(self) -> None:
        self.clock.advance(SECONDS_FOR_A_CALL)
        self.reach("call")
