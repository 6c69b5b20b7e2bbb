"""The digest's snapshot from a ConfigMap, on a real Kubernetes API server."""

import base64
import json
import socket
import ssl
from pathlib import Path

import certifi
import pytest

DISK = "disk /var is 97% full"
ITEM = {"text": "The disk is filling.", "file": "snapshot.txt", "quote": DISK}
ANSWER = {"answer": {"status": "ok", "summary": "All is quiet.", "items": [ITEM]}}


@pytest.fixture
def namespace(cluster, world):
    """Puts the world in a pod whose service account has no role yet."""
    name = cluster.namespace()
    cluster.kubectl("create", "serviceaccount", "digest", "-n", name)
    world.env |= cluster.pod_env(name, "digest", world.folder / "account")
    world.env["HEALTH_CONFIGMAP"] = f"{name}/health"
    return name


def allow(cluster, namespace):
    rule = ["--verb=get", "--resource=configmaps", "--resource-name=health"]
    cluster.kubectl("create", "role", "digest", "-n", namespace, *rule)
    binding = ["--role=digest", f"--serviceaccount={namespace}:digest"]
    cluster.kubectl("create", "rolebinding", "digest", "-n", namespace, *binding)


def digest(world, *args, code=0, **env):
    result = world.agent("health-digest", *args, **env)
    assert result.code == code, result
    return result


def test_a_missing_role_is_an_error_and_a_missing_configmap_is_the_headline(
    world, cluster, namespace
):
    assert f"a Role in {namespace} that has `get`" in digest(world, code=2).err
    default = digest(world, code=2, HEALTH_CONFIGMAP=None)
    assert "ConfigMap ax-tasks/health-snapshot" in default.err
    assert world.repo.issues == []
    allow(cluster, namespace)

    digest(world)
    cluster.kubectl("create", "configmap", "health", "-n", namespace, "--from-literal=blank= ")
    digest(world, "--force")

    bodies = [comment.body for comment in world.repo.issues[0].comments]
    assert ["warn: the snapshot is missing" in body for body in bodies] == [True, True]
    assert world.model.calls == 0


def test_every_key_is_read_and_only_new_data_makes_it_fresh(world, cluster, namespace):
    allow(cluster, namespace)
    token = Path(world.env["SERVICE_ACCOUNT_DIR"], "token").read_text()
    configmap = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "health", "namespace": namespace},
        "data": {"failed-units": "", "env": f"leaked {token}"},
        "binaryData": {"disks": base64.b64encode(DISK.encode("utf-16")).decode()},
    }
    cluster.kubectl("create", "-f", "-", stdin=json.dumps(configmap))
    it = ["configmap", "health", "-n", namespace]
    # The server ignores a change to the time alone.
    old = [
        {"op": "replace", "path": f"/metadata/managedFields/0/{field}", "value": value}
        for field, value in [("time", "2020-01-01T00:00:00Z"), ("manager", "collector")]
    ]
    cluster.kubectl("patch", *it, "--type=json", "-p", json.dumps(old))
    cluster.kubectl("annotate", *it, "backed-up=today")
    world.model.play(ANSWER, ANSWER)

    digest(world, KEEP_DOSSIER="kept")
    cluster.kubectl("patch", *it, "-p", json.dumps({"data": {"env": "renewed"}}))
    digest(world, "--force")

    stale, fresh = (comment.body for comment in world.repo.issues[0].comments)
    assert stale.startswith("🟠 **warn: the snapshot has not changed for")
    assert fresh.startswith("🟢 **ok**")
    assert f"`ConfigMap {namespace}/health`, line 2" in fresh
    seen = next(world.cwd.glob("kept/*/snapshot.txt")).read_text()
    assert seen.startswith(f"=== disks\n{DISK}\n=== env\nleaked ")
    assert "=== failed-units" in seen
    assert token not in seen


@pytest.mark.usefixtures("namespace")
def test_a_failed_read_is_never_a_missing_snapshot(world):
    folder = Path(world.env["SERVICE_ACCOUNT_DIR"])
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        port = closed.getsockname()[1]
        assert "unreachable" in digest(world, code=1, KUBERNETES_SERVICE_PORT=port).err
    assert "automountServiceAccountToken" in digest(world, code=2, SERVICE_ACCOUNT_DIR="none").err
    for name, text, said in [
        ("token", "", "holds no token"),
        ("token", "\ufeffan-expired-token\r\n", "rejected the pod's token"),
        ("ca.crt", Path(certifi.where()).read_text(), "does not vouch"),
        ("ca.crt", f"{ssl.PEM_HEADER}\ncut short", "does not vouch"),
    ]:
        (folder / name).write_text(text)
        assert said in digest(world, code=2).err

    assert (world.repo.issues, world.model.calls) == ([], 0)
