"""The Job that holds a box.

Its pod has two containers of the operator's image. The repository's code runs in COMMANDS. Whatever
we must be able to believe runs in OBSERVER, which shares the network and can read the files, but
whose processes and programs that code cannot touch.
"""

from typing import Any, cast

from lightkube.models.core_v1 import PodSpec
from lightkube.resources.batch_v1 import Job

from lib.config.runner import RunnerSettings
from lib.isolation.interface import NoIsolation

COMMANDS, OBSERVER = "commands", "observer"
TREE = "/box/tree"
NETWORK_LABEL = "tick-agents/network"
"""The chart's second NetworkPolicy selects the pods on which this is `open`."""

_USER = 10001
_FOLDERS = {"tree": TREE, "home": "/box/home", "tmp": "/box/tmp"}
# The official images of Go, Rust and Ruby download to folders that are read-only here.
_DOWNLOADS = {"GOPATH": "go", "CARGO_HOME": ".cargo", "GEM_HOME": ".gem"}
# Without a request, Kubernetes would reserve the whole limit, and a rootless node offers none.
_NO_DISK = {"ephemeral-storage": "0"}
_WAIT = "trap exit TERM; while :; do sleep 3600 & wait; done"
# Process 1 is the only one that outlives a command, so no command may take it over. Linux lets
# nobody trace a process whose program cannot be read. It also ignores every signal.
_WAIT_UNTRACEABLY = (
    "cp /proc/$$/exe /tmp/sh && chmod 111 /tmp/sh && "
    "exec /tmp/sh -c 'rm /tmp/sh; while :; do sleep 3600; done'"
)


def job(name: str, settings: RunnerSettings, seconds: int) -> Job:
    """Kubernetes ends and removes it after `seconds`, unless we ask for more."""
    pod = {
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": 1,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": _USER,
            "runAsGroup": _USER,
            "fsGroup": _USER,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [_commands(settings), _observer(settings)],
        "volumes": [
            {"name": folder, "emptyDir": {"sizeLimit": _eviction_size(settings)}}
            for folder in _FOLDERS
        ],
    }
    labels = {"app.kubernetes.io/name": "tick-agents", "app.kubernetes.io/component": "runner"}
    spec = {
        "backoffLimit": 0,
        "activeDeadlineSeconds": seconds,
        "ttlSecondsAfterFinished": 15,  # so that we can still read why its pod has ended
        # It starts with the network, and with nothing of the repository. network.py says why.
        "template": {"metadata": {"labels": labels | {NETWORK_LABEL: "open"}}, "spec": pod},
    }
    return cast(Job, Job.from_dict({"metadata": {"name": name, "labels": labels}, "spec": spec}))


def refuse_additions(pod: PodSpec) -> None:
    """A cluster's webhooks may add to any pod: a cloud's token, a Secret or a mesh's proxy."""
    containers = [*pod.containers, *(pod.initContainers or [])]
    added = [f"the volume {v.name}" for v in pod.volumes or [] if v.name not in _FOLDERS]
    added += [f"the container {c.name}" for c in containers if c.name not in (COMMANDS, OBSERVER)]
    for container in containers:
        variables = (each.valueFrom for each in container.env or [])
        if container.envFrom or any(each and each.secretKeyRef for each in variables):
            added.append("variables from a Secret or a ConfigMap")
    if added:
        raise NoIsolation(
            f"The cluster added {added[0]} to the runner's pod, which must hold no credential. "
            "Exempt RUNNER_NAMESPACE from the webhook or policy that does this."
        )


def _commands(settings: RunnerSettings) -> dict[str, Any]:
    variables = {"HOME": _FOLDERS["home"], "TMPDIR": "/tmp", "USER": "runner", "CI": "true"}
    if settings.network:
        variables |= {name: f"{_FOLDERS['home']}/{path}" for name, path in _DOWNLOADS.items()}
    limits = {"memory": f"{settings.memory_mb}Mi", "ephemeral-storage": _eviction_size(settings)}
    requests = {"cpu": "100m", "memory": f"{min(settings.memory_mb, 256)}Mi"} | _NO_DISK
    return _container(COMMANDS, settings, _WAIT_UNTRACEABLY) | {
        "env": [{"name": name, "value": value} for name, value in variables.items()],
        "resources": {"limits": limits, "requests": requests},
        "volumeMounts": [
            {"name": name, "mountPath": path} for name, path in (_FOLDERS | {"tmp": "/tmp"}).items()
        ],
    }


def _observer(settings: RunnerSettings) -> dict[str, Any]:
    limits = {"memory": "128Mi", "ephemeral-storage": "16Mi"}
    return _container(OBSERVER, settings, _WAIT) | {
        "resources": {"limits": limits, "requests": {"cpu": "10m", "memory": "16Mi"} | _NO_DISK},
        "volumeMounts": [
            {"name": name, "mountPath": path, "readOnly": True} for name, path in _FOLDERS.items()
        ],
    }


def _container(name: str, settings: RunnerSettings, script: str) -> dict[str, Any]:
    return {
        "name": name,
        "image": settings.image,
        "command": ["sh", "-c", script.replace("$", "$$")],  # Kubernetes would expand $(NAME)
        "workingDir": "/",
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
    }


def _eviction_size(settings: RunnerSettings) -> str:
    """Above our own limit, so that we usually end the command before the kubelet ends the pod."""
    return f"{settings.disk_mb * 5 // 4 + 1}Mi"
