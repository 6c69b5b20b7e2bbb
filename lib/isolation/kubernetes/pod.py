"""A Job's pod from its start to its removal, and scripts that run in it."""

import secrets
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from io import BytesIO
from typing import Any, BinaryIO

import httpx2
from lightkube import Client, ConfigError
from lightkube.resources import core_v1
from lightkube.resources.batch_v1 import Job
from lightkube.types import CascadeType

from lib.base.deadline import TooSlow
from lib.base.errors import Stopped
from lib.base.stopping import sleep
from lib.config.runner import RunnerSettings
from lib.isolation.interface import NoIsolation
from lib.isolation.kubernetes import manifest
from lib.isolation.kubernetes.api import ask, ask_within
from lib.isolation.output import Output

LEASE_SECONDS = 90
"""How long a Job lasts after our last sign of life."""
_RENEW_SECONDS = 15
SCRIPT_SECONDS = 120
# If its stream to the node breaks, the API server can report exit code 0. So our scripts say that
# they have succeeded with another code.
_SUCCESS = 213
_MARK_SUCCESS = f"trap 'case $? in 0) exit {_SUCCESS} ;; {_SUCCESS}) exit 1 ;; esac' EXIT"
BROKEN_OFF = "trap - EXIT; exit 0"
"""With this a script says that its input did not arrive whole."""
_HOPELESS = ("ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "CreateContainer")
IMAGE_FIX = "Set RUNNER_IMAGE to an image with the tools that docs/runner-kubernetes.md lists."


class Collector(BytesIO):
    """The client writes a command's output to this, which keeps only a bounded part."""

    def __init__(self) -> None:
        super().__init__()
        self.output = Output()

    def write(self, data: Any) -> int:
        self.output.add(data)
        return len(data)


class Pod:
    def __init__(self, client: Client, job: str, name: str) -> None:
        self._client, self._job, self._name = client, job, name

    def execute(
        self,
        container: str,
        script: Sequence[str],
        streams: tuple[BinaryIO, BinaryIO, BinaryIO],
        seconds: float,
    ) -> int:
        """Run a script with its arguments, and return its exit code. Raises TooSlow."""
        line, *arguments = script
        stdin, stdout, stderr = streams
        code = ask_within(
            seconds,
            "run a command in the pod",
            lambda: self._client.exec(
                self._name,
                container=container,
                command=["sh", "-c", f"{_MARK_SUCCESS}\n{line}", "sh", *arguments],
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
            ),
        ).exit_code
        if not code:
            raise NoIsolation("The connection to the runner's pod broke off. Check its node.")
        return 0 if code == _SUCCESS else code

    def output(
        self,
        container: str,
        what: str,
        *script: str,
        stdin: bytes | BinaryIO = b"",
        seconds: float = SCRIPT_SECONDS,
    ) -> bytes:
        """Run a script of ours, which must succeed. `what` says what it is for."""
        given = BytesIO(stdin) if isinstance(stdin, bytes) else stdin
        out, errors = BytesIO(), Collector()
        try:
            code = self.execute(container, script, (given, out, errors), seconds)
        except TooSlow:
            raise NoIsolation(f"The pod took too long to {what}. Check its node.") from None
        if code:
            said = " ".join(errors.output.kept()[-200:].decode(errors="replace").split())
            raise NoIsolation(f"The pod could not {what} (exit code {code}: {said!r}). {IMAGE_FIX}")
        return out.getvalue()

    def label(self, name: str, value: str) -> None:
        change = {"metadata": {"labels": {name: value}}}
        ask("label the pod", lambda: self._client.patch(core_v1.Pod, self._name, change))

    def ending(self) -> str:
        """Why Kubernetes has ended the pod or a container of it. Empty if it has not."""
        pod = _pod_of(self._client, self._job)
        return _ending(pod) if pod else "Deleted"


@contextmanager
def running_pod(client: Client, settings: RunnerSettings) -> Iterator[Pod]:
    job, done = f"commands-{secrets.token_hex(6)}", threading.Event()
    try:
        ask("create the Job", lambda: client.create(manifest.job(job, settings, LEASE_SECONDS)))
        threading.Thread(target=_renew, args=(client, job, done), daemon=True).start()
        yield Pod(client, job, _wait_for_start(client, job, settings.start_timeout))
    finally:
        done.set()
        # Not through `ask`, which refuses once we are told to stop. If it fails, the lease ends.
        with suppress(httpx2.HTTPError, ConfigError):
            client.delete(Job, job, cascade=CascadeType.BACKGROUND)


def _renew(client: Client, job: str, done: threading.Event) -> None:
    """Keep the Job's deadline just ahead of us, so that it soon ends if we are killed."""
    began = time.monotonic()
    with suppress(Stopped, RuntimeError):  # the client may be closed under us
        while not done.wait(_RENEW_SECONDS):
            with suppress(NoIsolation):
                _set_deadline(client, job, int(time.monotonic() - began) + LEASE_SECONDS)


def _set_deadline(client: Client, job: str, seconds: int) -> None:
    change = {"spec": {"activeDeadlineSeconds": seconds}}
    ask("extend the Job", lambda: client.patch(Job, job, change))


def _wait_for_start(client: Client, job: str, seconds: int) -> str:
    """Return the pod's name."""
    _set_deadline(client, job, LEASE_SECONDS)  # so that a missing right shows now
    ends = time.monotonic() + seconds
    while True:
        pod, cause = _pod_of(client, job), ""
        if pod and pod.spec and pod.metadata and pod.status:
            manifest.refuse_additions(pod.spec)
            if ending := _ending(pod):
                raise NoIsolation(f"The runner's pod ended as it started ({ending}). {IMAGE_FIX}")
            states = [each.state for each in pod.status.containerStatuses or []]
            if states and all(state and state.running for state in states):
                return str(pod.metadata.name)
            cause = _obstacle(pod)
        if cause.startswith(_HOPELESS):
            raise NoIsolation(
                f"The runner's pod cannot start ({cause}). Set RUNNER_IMAGE to an image that the "
                "nodes can pull with no Secret."
            )
        if time.monotonic() > ends:
            cause = cause or _warning(client, pod.metadata.name if pod and pod.metadata else job)
            cause = cause or ("no node has taken it" if pod else "the Job has made no pod")
            raise NoIsolation(
                f"The runner's pod did not start within {seconds} seconds ({cause}). Correct that, "
                "or raise RUNNER_START_TIMEOUT."
            )
        sleep(0.5)


def _pod_of(client: Client, job: str) -> core_v1.Pod | None:
    pods = ask("list the pods", lambda: list(client.list(core_v1.Pod, labels={"job-name": job})))
    return pods[0] if pods else None


def _ending(pod: core_v1.Pod) -> str:
    if not (status := pod.status):
        return ""
    if status.reason:
        return _words(status.reason, status.message)
    for container in status.containerStatuses or []:
        if ended := container.state and container.state.terminated:
            return _words(ended.reason, ended.message or f"exit code {ended.exitCode}")
    return "Deleted" if pod.metadata and pod.metadata.deletionTimestamp else ""


def _obstacle(pod: core_v1.Pod) -> str:
    for container in (pod.status and pod.status.containerStatuses) or []:
        if (waiting := container.state and container.state.waiting) and waiting.message:
            return _words(waiting.reason, waiting.message)
    for condition in (pod.status and pod.status.conditions) or []:
        if (condition.type, condition.status) == ("PodScheduled", "False"):
            return _words(condition.reason, condition.message)
    return ""


def _warning(client: Client, name: str | None) -> str:
    """Only an event says why a Job has no pod, or a pod no network."""
    about = {"involvedObject.name": str(name), "type": "Warning"}
    events = ask("list the events", lambda: list(client.list(core_v1.Event, fields={**about})))
    return _words(events[-1].reason, events[-1].message) if events else ""


def _words(reason: str | None, message: str | None) -> str:
    return " ".join(f"{reason}: {message or ''}".split())[:300].rstrip(":")
