"""A throw-away Kubernetes API server on loopback. RBAC and validation are real; no pod starts."""

import base64
import contextlib
import json
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from sandbox import keys
from support import CACHE

CONDA_PREFIX = CACHE / "kubernetes"
PACKAGES = ["kubernetes-server=1.34", "kubernetes-client=1.34", "etcd", "kubernetes-helm=4"]
PROGRAMS = ("etcd", "kube-apiserver", "kubectl", "helm")
HOST = "127.0.0.1"
TIMEOUT = 120
CERTIFICATE = ("--tls-cert-file=server.crt", "--tls-private-key-file=server.key")
ROOT = Path(__file__).parents[2]
CHART = ROOT / "deploy" / "chart"
IMAGE = "tick-agents:test"
_OF_THE_IMAGE = ("PATH", "PYTHONPYCACHEPREFIX")
_OF_THE_CHART = ("HOME", "TMPDIR", "REPO", "AGENTS_DB_URL")


def find_programs():
    """The path of each of PROGRAMS, or None if one is missing."""
    path = os.pathsep.join([str(CONDA_PREFIX / "bin"), os.environ.get("PATH", os.defpath)])
    found = {name: shutil.which(name, path=path) for name in PROGRAMS}
    return found if all(found.values()) else None


class Cluster(contextlib.ExitStack):
    """Runs for as long as its `with` block lasts. Tests share it, so each takes a `namespace()`.

    `programs` holds the paths of kubectl and helm, and `kubeconfig` is the administrator's. Its CA
    writes no key identifiers, as in many a cluster that was made years ago.
    """

    addresses = (HOST,)

    def __init__(self, programs, folder):
        super().__init__()
        self.programs, self._folder = programs, folder
        self.kubeconfig, self.ca = folder / "kubeconfig", folder / "ca.crt"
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
        command = [*map(str, (self.programs[program], *args))]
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
            *CERTIFICATE,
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
        while self.kubectl("get", "--raw=/readyz", check=False).returncode:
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
        issued = keys.issue(*self.addresses, key_ids=False)
        (self._folder / "server.key").write_bytes(issued.key)
        (self._folder / "server.crt").write_bytes(issued.certificate)
        self.ca.write_bytes(issued.authority)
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


class Release:
    """The chart, installed in a namespace of its own with a Secret of the world's variables."""

    def __init__(self, cluster, world, name="agents"):
        self.cluster, self.world, self.name = cluster, world, name
        self.namespace = cluster.namespace()
        level = "pod-security.kubernetes.io/enforce=restricted"
        cluster.kubectl("label", "namespace", self.namespace, level)
        self.kubectl("create", "serviceaccount", "default", check=False)  # or a controller has
        given = {k: v for k, v in world.env.items() if k not in (*_OF_THE_IMAGE, *_OF_THE_CHART)}
        self.secret("agents", **given)

    def kubectl(self, *args, **options):
        return self.cluster.kubectl("-n", self.namespace, *args, **options)

    def get(self, *args):
        return json.loads(self.kubectl("get", *args, "-o", "json").stdout)

    def secret(self, name, **variables):
        file = self.world.folder / f"{name}.env"
        file.write_text("".join(f"{key}={value}\n" for key, value in variables.items()))
        self.kubectl("create", "secret", "generic", name, f"--from-env-file={file}")

    def install(self, values="", *args, chart=CHART):
        """Install or upgrade with this YAML, and return the notes. `jobs` holds the CronJobs."""
        where = [self.name, chart, "-n", self.namespace]
        done = self.cluster.helm(
            "upgrade", "--install", *where, f"--set=image={IMAGE}", "-f-", *args, stdin=values
        )
        self.jobs = {
            job["metadata"]["labels"]["app.kubernetes.io/component"]: job
            for job in self.get("cronjobs")["items"]
        }
        return done.stdout

    def with_runner(self, image, values=""):
        """Install with the runner on. Return the variables that the worker's pod has for it."""
        self.install(values, f"--set=repos=acme/shop,runner.enabled=true,runner.image={image}")
        pod = self.pod("issue-worker")
        account, folder = pod["serviceAccountName"], self.world.folder / "account"
        ours = {k: v for k, v in self.variables(pod).items() if k.startswith("RUNNER")}
        return ours | self.cluster.pod_env(self.namespace, account, folder)

    def job(self, name):
        return self.jobs[name]["spec"]["jobTemplate"]["spec"]

    def pod(self, name):
        return self.job(name)["template"]["spec"]

    def variables(self, pod):
        """The container's environment, put together as the kubelet does."""
        (container,), env = pod["containers"], {}
        for source in container["envFrom"]:
            env |= self._keys(source["secretRef"]["name"])
        for each in container["env"]:
            ref = each.get("valueFrom", {}).get("secretKeyRef")
            env[each["name"]] = (
                self._keys(ref["name"])[ref["key"]] if ref else each.get("value", "")
            )
        return env

    def start(self, pod, **extra):
        """Have the server admit this pod, and start its command here with a new /tmp."""
        manifest = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "run"}, "spec": pod}
        self.kubectl("create", "--dry-run=server", "-f-", stdin=json.dumps(manifest))
        folder = Path(tempfile.mkdtemp(dir=self.world.tmp))
        account = pod.get("serviceAccountName", "default")
        env = self.cluster.pod_env(self.namespace, account, folder / "account")
        if not pod["automountServiceAccountToken"]:
            shutil.rmtree(folder / "account")
        env |= self.variables(pod) | extra
        assert env["HOME"] == "/tmp"
        env |= {"HOME": folder, "TMPDIR": folder}
        program, *args = pod["containers"][0]["args"]
        assert (program, "command" in pod["containers"][0]) == ("agent", False)
        unset = {name: None for name in self.world.env if name not in _OF_THE_IMAGE}
        return self.world.start(*args, **unset | env)

    def run(self, pod, **extra):
        return self.world.finish(self.start(pod, **extra))

    def _keys(self, secret):
        data = self.get("secret", secret)["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}
