"""Give a pod the network and take it away, and prove each time that it worked.

Kubernetes accepts a NetworkPolicy even if nothing enforces it, and does not say when a change has
taken effect. So the pod tries to connect to one address of the operator's. A failure alone would
prove little, so the same probe must first succeed while the pod is open, and only the failures
that a firewall causes count.
"""

import re
import socket
import time

from lightkube import Client

from lib.base.stopping import sleep
from lib.config.runner import RunnerSettings
from lib.isolation.interface import NoIsolation
from lib.isolation.kubernetes.manifest import NETWORK_LABEL, OBSERVER
from lib.isolation.kubernetes.namespace import require_closing_policies
from lib.isolation.kubernetes.pod import Pod

_CHANGE_SECONDS = 20
_FAILURES_IN_A_ROW = 2
_PROBE = """
host=${1:-$KUBERNETES_SERVICE_HOST} port=${2:-$KUBERNETES_SERVICE_PORT}
export LC_ALL=C
if command -v bash >/dev/null; then
  timeout 2 bash --norc -c 'exec 3<>"/dev/tcp/$0/$1"' "$host" "$port"
  code=$?
  case $code in 124 | 143) echo timed out ;; esac
else
  case $(nc -h 2>&1) in *-z*) set -- -vz ;; *) set -- ;; esac
  nc "$@" -w 2 "$host" "$port" </dev/null
  code=$?
fi 2>&1
echo "exit code $code"
"""
_CONNECTED = "exit code 0"
_BLOCKED = re.compile(r"(?i)timed out|refused|unreachable|no route to host|not permitted")


class Network:
    """The pod must be as it started: open, and with nothing of the repository in it."""

    def __init__(self, client: Client, pod: Pod, settings: RunnerSettings) -> None:
        self._client, self._pod, self._address = client, pod, settings.probe
        self._target = "RUNNER_PROBE" if settings.probe else "the API server"
        self._wait_until_open()
        self._is_open = True

    def open(self) -> None:
        if not self._is_open:
            self._is_open = True
            self._pod.label(NETWORK_LABEL, "open")
            self._wait_until_open()

    def close(self) -> None:
        """The proof is made anew each time, since a policy can be removed at any moment."""
        needed = _FAILURES_IN_A_ROW if self._is_open else 1
        if self._is_open:
            self._pod.label(NETWORK_LABEL, "closed")
            self._is_open = False
        ends, failures = time.monotonic() + _CHANGE_SECONDS, 0
        while failures < needed:
            said = self._probe()
            if not said.endswith(_CONNECTED) and _BLOCKED.search(said):
                failures += 1
            elif time.monotonic() < ends:
                failures, needed = 0, _FAILURES_IN_A_ROW
                sleep(0.5)
            elif said.endswith(_CONNECTED):
                raise NoIsolation(
                    f"The runner's pod still reaches {self._target} when it should have no "
                    "network. Use a network plugin that enforces NetworkPolicy. If that address is "
                    "on the pod's own node, set RUNNER_PROBE to one of yours that is not."
                )
            else:
                raise NoIsolation(
                    f"Nothing proves that the runner's pod has no network: the probe said "
                    f"{said!r}. Check the pod's node."
                )
        self._require_target_up()
        require_closing_policies(self._client)

    def _wait_until_open(self) -> None:
        ends = time.monotonic() + _CHANGE_SECONDS
        while not (said := self._probe()).endswith(_CONNECTED):
            if "not found" in said:
                raise NoIsolation(
                    f"The runner's pod cannot test its network ({said!r}). Set RUNNER_IMAGE to an "
                    "image that has nc, or bash and timeout."
                )
            if time.monotonic() > ends:
                raise NoIsolation(
                    f"The runner's pod does not reach {self._target} while its network is open "
                    f"({said!r}), so a failure would prove nothing. Allow that in the "
                    "NetworkPolicy, or set RUNNER_PROBE to an address of yours that it may reach."
                )
            sleep(0.5)

    def _probe(self) -> str:
        address = map(str, self._address or ())
        said = self._pod.output(OBSERVER, "test its network", _PROBE, *address)
        return " ".join(said.decode(errors="replace").split())[-200:]

    def _require_target_up(self) -> None:
        """The API server needs no such test: the probe's own answer came through it."""
        if not self._address:
            return
        try:
            socket.create_connection(self._address, timeout=5).close()
        except OSError as error:
            raise NoIsolation(
                f"RUNNER_PROBE does not answer the agents either ({error}), so nothing proves "
                "that the runner's pod has no network. Name an address of yours that is always up."
            ) from None
