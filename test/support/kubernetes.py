"""A throw-away Kubernetes API server on loopback. RBAC and validation are real; no pod starts."""

import contextlib
import json
import os
import secrets
import shutil
import socket
import subprocess
import time

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from support import CACHE

CONDA_PREFIX = CACHE / "kubernetes"
PACKAGES = ["kubernetes-server=1.34", "kubernetes-client=1.34", "etcd", "kubernetes-helm=4"]
PROGRAMS = ("etcd", "kube-apiserver", "kubectl", "helm")
HOST = "127.0.0.1"
TIMEOUT = 120


def find_programs():
    """The path of each of PROGRAMS, or None if one is missing."""
    path = os.pathsep.join([str(CONDA_PREFIX / "bin"), os.environ.get("PATH", os.defpath)])
    found = {name: shutil.which(name, path=path) for name in PROGRAMS}
    return found if all(found.values()) else None


class Cluster(contextlib.ExitStack):
    """Runs for as long as its `with` block lasts. Tests share it, so each takes a `namespace()`.

    `programs` holds the paths of kubectl and helm, and `kubeconfig` is the administrator's.
    """

    def __init__(self, programs, folder):
        super().__init__()
        self.programs, self._folder = programs, folder
        self.kubeconfig, self.ca = folder / "kubeconfig", folder / "certs" / "apiserver.crt"
        # Nothing is inherited, so no program can find the developer's own cluster.
        self.env = {"PATH": os.defpath, "HOME": str(folder), "KUBECONFIG": str(self.kubeconfig)}

    def __enter__(self):
        try:
            self._start()
        except BaseException:
            self.close()
            raise
        return self

    def kubectl(self, *args, stdin="", check=True):
        """Run it as the administrator, and return the CompletedProcess."""
        return self._run("kubectl", args, stdin, check)

    def helm(self, *args, stdin="", check=True):
        return self._run("helm", args, stdin, check)

    def namespace(self):
        """The name of a new, empty namespace."""
        name = f"test-{secrets.token_hex(4)}"
        self.kubectl("create", "namespace", name)
        return name

    def token(self, namespace, account):
        """A token of a service account that exists."""
        return self.kubectl("create", "token", account, "-n", namespace).stdout.strip()

    def pod_env(self, namespace, account, folder):
        """Fill `folder` as a pod's service account is mounted, and return that pod's variables."""
        folder.mkdir(exist_ok=True)
        (folder / "token").write_text(self.token(namespace, account))
        shutil.copyfile(self.ca, folder / "ca.crt")
        return {
            "KUBERNETES_SERVICE_HOST": HOST,
            "KUBERNETES_SERVICE_PORT": str(self.port),
            "SERVICE_ACCOUNT_DIR": str(folder),
        }

    def _run(self, program, args, stdin, check):
        command = [self.programs[program], *map(str, args)]
        done = subprocess.run(
            command, input=stdin, env=self.env, capture_output=True, text=True, timeout=TIMEOUT
        )
        if check and done.returncode:
            raise RuntimeError(f"{' '.join(command)} failed:\n{done.stderr}")
        return done

    def _start(self):
        with contextlib.ExitStack() as held:  # all at once, so that they differ
            probes = [held.enter_context(socket.create_server((HOST, 0))) for _ in range(3)]
            self.port, *others = (probe.getsockname()[1] for probe in probes)
        clients, peers = (f"http://{HOST}:{port}" for port in others)
        self._write_credentials()
        etcd = self._serve(
            "etcd",
            "--data-dir=etcd",
            f"--listen-client-urls={clients}",
            f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={peers}",
            f"--initial-advertise-peer-urls={peers}",
            f"--initial-cluster=default={peers}",
        )
        server = self._serve(
            "kube-apiserver",
            f"--etcd-servers={clients}",
            f"--cert-dir={self.ca.parent}",
            f"--secure-port={self.port}",
            f"--bind-address={HOST}",
            f"--advertise-address={HOST}",
            "--endpoint-reconciler-type=none",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-cluster-ip-range=127.1.0.0/24",
            "--service-account-issuer=local",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
        )
        deadline = time.monotonic() + TIMEOUT
        while not self.ca.exists() or self.kubectl("get", "--raw=/readyz", check=False).returncode:
            if (etcd.poll(), server.poll()) != (None, None) or time.monotonic() > deadline:
                logs = (log.read_text()[-3000:] for log in self._folder.glob("*.log"))
                raise RuntimeError("Kubernetes did not start:\n" + "\n".join(logs))
            time.sleep(0.3)

    def _serve(self, program, *args):
        with (self._folder / f"{program}.log").open("w") as log:
            command = [self.programs[program], *args]
            process = subprocess.Popen(
                command, cwd=self._folder, env=self.env, stdout=log, stderr=log
            )
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def _write_credentials(self):
        key = rsa.generate_private_key(65537, 2048).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
        (self._folder / "accounts.key").write_bytes(key)
        token = secrets.token_hex(16)
        (self._folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
        server = {"server": f"https://{HOST}:{self.port}", "certificate-authority": str(self.ca)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "admin", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
            "current-context": "test",
        }
        self.kubeconfig.touch(0o600)
        self.kubeconfig.write_text(json.dumps(config))
