"""Run one command in the pod, and end it at the first limit that it reaches."""

import os
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from io import BytesIO
from typing import BinaryIO

from lib.base.deadline import TooSlow
from lib.base.stopping import short_waits, sleep
from lib.config.runner import RunnerSettings
from lib.config.settings import Settings
from lib.isolation.interface import NO_PLAIN_FILE, Limit, NoIsolation, Ran
from lib.isolation.kubernetes import files, namespace
from lib.isolation.kubernetes.api import connect
from lib.isolation.kubernetes.manifest import COMMANDS, TREE
from lib.isolation.kubernetes.network import Network
from lib.isolation.kubernetes.pod import BROKEN_OFF, SCRIPT_SECONDS, Collector, Pod, running_pod
from lib.isolation.output import Output

_KILLED = 137
_TOOLS = ("cat", "du", "find", "head", "sha256sum", "sort", "tail", "tar", "uniq", "xargs")
_HAS_TOOLS = 'for t; do command -v "$t" >/dev/null || { echo "$t is missing" >&2; exit 1; }; done'
_SHORTEST_PAUSE = 1
_END_SECONDS = 10
# `kill -1` reaches every process of the container but the caller and process 1, in one step.
_END_ALL = "kill -9 -1 2>/dev/null"
# The command comes on stdin, since arguments travel in the URL and end up in audit logs. A part
# of it must not run, since an empty command would pass. Read it before closing stderr: containerd
# then ends stdin too.
_END_OF_LINE = "_end_of_the_command"
_LAUNCHER = f"""
ulimit -c 0; ulimit -f "$1"
export PATH="$PATH:$HOME/.local/bin"
line=$(cat)
case $line in *{_END_OF_LINE}) ;; *) {BROKEN_OFF} ;; esac
exec 2>&1
cd {TREE} && sh -c -- "${{line%{_END_OF_LINE}}}" </dev/null
code=$?
{_END_ALL}
exit $code
"""


class KubernetesBox:
    def __init__(self, pod: Pod, network: Network, settings: RunnerSettings) -> None:
        self._pod, self._network, self._settings = pod, network, settings
        self._is_gone = False
        self._known: dict[str, str] = {}
        """The digests that we have taken since the last command."""

    def unpack(self, archive: BinaryIO) -> None:
        seconds = SCRIPT_SECONDS + (archive.seek(0, os.SEEK_END) >> 20)  # and one for each MB
        archive.seek(0)
        unpack = f"tar -xf - -C {TREE}"
        self._pod.output(COMMANDS, "unpack the files", unpack, stdin=archive, seconds=seconds)

    def run(self, command: str, seconds: float, wants_network: bool) -> Ran:
        if self._is_gone:
            raise NoIsolation(
                "Kubernetes ended the runner's pod at a limit, during an earlier command. Raise "
                "RUNNER_MEMORY_MB or RUNNER_DISK_MB."
            )
        self._known.clear()
        if wants_network and self._settings.network:
            self._network.open()
        else:
            self._network.close()
        began, collector = time.monotonic(), Collector()
        running = self._start(command, collector, seconds + _END_SECONDS)
        try:
            limit = self._follow(running, collector.output, seconds)
            took = time.monotonic() - began
            # Again, since a command can kill the shell that was to do this.
            self._pod.output(COMMANDS, "end a command's processes", f"{_END_ALL}; true")
            code = _KILLED if limit else running.result()
            limit = limit or self._limit_reached(collector.output)
        except NoIsolation as error:
            code, limit, took = _KILLED, self._limit_of_kubernetes(error), time.monotonic() - began
        for short in short_waits(_END_SECONDS):  # for the last of its output
            if wait([running], short).done:
                break
        return Ran(code, collector.output.kept(), took, limit)

    def digests(self, paths: Sequence[str]) -> dict[str, str]:
        found = files.digests(self._pod, paths)
        self._known |= found
        return found

    def read(self, path: str) -> bytes | None:
        digest = self._known.get(path) or self.digests([path]).get(path, NO_PLAIN_FILE)
        return None if digest == NO_PLAIN_FILE else files.read(self._pod, path, digest)

    def _start(self, command: str, collector: Collector, seconds: float) -> Future[int]:
        running = Future[int]()
        script = [_LAUNCHER, str(self._settings.disk_mb * 2048 + 2048)]  # in blocks of 512 bytes
        line = BytesIO((command.replace("\0", "") + _END_OF_LINE).encode(errors="replace"))
        streams = line, collector, collector

        def run() -> None:
            try:
                running.set_result(self._pod.execute(COMMANDS, script, streams, seconds))
            except BaseException as error:  # noqa: BLE001
                running.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        return running

    def _follow(self, running: Future[int], output: Output, seconds: float) -> Limit:
        due = time.monotonic() + _SHORTEST_PAUSE
        for short in short_waits(seconds):
            if wait([running], short).done:
                return "time" if isinstance(running.exception(), TooSlow) else ""
            if output.is_flood or time.monotonic() >= due:
                began = time.monotonic()
                if limit := self._limit_reached(output):
                    return limit
                # A large tree is measured less often.
                due = time.monotonic() + max(_SHORTEST_PAUSE, 5 * (time.monotonic() - began))
        return "time"

    def _limit_reached(self, output: Output) -> Limit:
        if output.is_flood:
            return "output"
        return "disk" if files.used_bytes(self._pod) > self._settings.disk_mb << 20 else ""

    def _limit_of_kubernetes(self, error: NoIsolation) -> Limit:
        """A request has failed. Raises unless the command has made Kubernetes end the pod."""
        for _ in range(_END_SECONDS):  # the kubelet takes a moment to report it
            if ending := self._pod.ending():
                break
            sleep(1)
        else:
            raise error
        self._is_gone = True
        if ending.startswith("OOMKilled"):
            return "memory"
        if ending.startswith("Evicted") and "exceeds" in ending and "The node" not in ending:
            return "disk"
        raise NoIsolation(f"The runner's pod ended during a command ({ending}). Check its node.")


@contextmanager
def kubernetes_box(settings: Settings) -> Iterator[KubernetesBox]:
    """An empty box that is known to have no network."""
    with connect(settings) as client:
        namespace.require_restricted(client)
        namespace.require_closing_policies(client)
        with running_pod(client, settings.runner) as pod:
            pod.output(COMMANDS, "find its tools", _HAS_TOOLS, *_TOOLS)
            network = Network(client, pod, settings.runner)
            network.close()
            yield KubernetesBox(pod, network, settings.runner)
