"""A one-node Kubernetes cluster with a real kubelet, for pod.py and runner_kubernetes.py.

It needs root on Debian, `ip`, and micromamba or conda. Its programs are unpacked, never installed.
They run in namespaces of their own as users that have no rights outside, and end when we do. The
node has no way out to any network, no cgroups and no plugin for NetworkPolicy.
"""

import ctypes
import json
import os
import shutil
import subprocess
import tarfile
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from lightkube import Client, KubeConfig
from lightkube.resources.core_v1 import Pod
from lightkube.resources.networking_v1 import NetworkPolicy
from prepare import get_from_conda
from support.kubernetes import CERTIFICATE, HOST, PROGRAMS, TIMEOUT, Cluster

from deploy.image_archive import write_archive

# The node's users must be able to read it, which they often cannot in a home folder.
KEPT = Path("/var/tmp/agents-node")
"""The programs stay here for the next run."""
CONDA = ("kubernetes-server=1.34", "kubernetes-node=1.34", "kubernetes-client=1.34", "etcd")
DEBIAN = ("containerd", "runc", "containernetworking-plugins", "busybox-static")
NODE_ADDRESS, API_ADDRESS = "10.77.0.1", "10.96.0.1"
BUSYBOX, GNU, NO_PROBE = (f"localhost/{name}:1" for name in ("busybox", "gnu", "no-probe"))
_GNU_PROGRAMS = """bash sh cat chmod cp du env find grep head ln mkdir mkfifo rm sed seq setsid
    sha256sum sleep sort tail tar timeout tr uniq xargs yes"""
_FIRST_ID = 300_000
_SOCKET = "/run/containerd/containerd.sock"
_CONTROLLERS = (
    "job,serviceaccount,garbagecollector,ttl-after-finished,nodelifecycle,resourcequota,"
    "root-ca-cert-publisher,cronjob,persistentvolume-binder"
)
_PREPARE = f"""
hostname node
for folder in /run /var/lib /var/log /opt; do mount -t tmpfs none $folder; done
mount --make-rshared /
ip link set lo up
ip link add node type veth peer name nowhere
ip address add {NODE_ADDRESS}/24 dev node
ip address add {API_ADDRESS}/32 dev node
ip link set node up
ip link set nowhere up
echo ready
cat
"""
_CONTAINERD = """
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{image}"
disable_cgroup = true
disable_apparmor = true
restrict_oom_score_adj = true
containerd.snapshotter = "native"
cni.bin_dir = "{plugins}"
cni.conf_dir = "{folder}/cni"
"""
_KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "featureGates": {"KubeletInUserNamespace": True},
    "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [],
    "failSwapOn": False,
    "makeIPTablesUtilChains": False,
    "localStorageCapacityIsolation": False,
    "resolvConf": "",
    "volumePluginDir": "/run/volume-plugins",
    "imageGCHighThresholdPercent": 100,
    "evictionHard": {"memory.available": "1Mi"},
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "containerRuntimeEndpoint": f"unix://{_SOCKET}",
}


@contextmanager
def running_node():
    _get_programs(KEPT)
    with tempfile.TemporaryDirectory(dir=KEPT) as folder, Node(KEPT, Path(folder)) as node:
        yield node


def wait_until(condition, seconds):
    """Return how many seconds it took."""
    began = time.monotonic()
    while not condition():
        assert time.monotonic() < began + seconds
        time.sleep(0.5)
    return round(time.monotonic() - began)


def enter_network(namespace):
    """Move this thread, and what it starts later, into the network that this file stands for."""
    with namespace.open() as network:
        if ctypes.CDLL(None, use_errno=True).setns(network.fileno(), 0):
            raise OSError(ctypes.get_errno(), f"{namespace} could not be entered")


def _get_programs(folder):
    conda = folder / "k8s"
    get_from_conda(conda, [*CONDA, "kubernetes-helm=4"], (conda / "bin" / "kubelet").exists)
    if not (folder / "root" / "bin" / "busybox").exists():
        (packages := folder / "debs").mkdir(parents=True, exist_ok=True)
        subprocess.run(["apt-get", "download", *DEBIAN], cwd=packages, check=True)
        for package in packages.glob("*.deb"):
            subprocess.run(["dpkg", "--extract", package, folder / "root"], check=True)


class Node(Cluster):
    """Entering it also moves the calling thread, and what that starts later, into its network."""

    addresses = (HOST, API_ADDRESS)

    def __init__(self, programs, folder):
        super().__init__({name: programs / "k8s" / "bin" / name for name in PROGRAMS}, folder)
        self._debian = programs / "root"
        bins = [programs / "k8s/bin", self._debian / "usr/bin", self._debian / "usr/sbin"]
        self.env["PATH"] = os.pathsep.join([*map(str, bins), "/usr/sbin", "/usr/bin"])
        self.port = 443

    def inside(self, *command):
        """The command line that runs `command` as the node's root."""
        kinds = ["--user", "--mount", "--net", "--pid", "--uts", "--ipc"]
        target = ["--target", str(self._first), f"--wdns={self._folder}"]
        return ["nsenter", *target, *kinds, *map(str, command)]

    def load(self, archive):
        """Give the node an image, so that it need not pull it."""
        load = self.inside("ctr", "-n=k8s.io", "images", "import", "--snapshotter=native", archive)
        subprocess.run(load, env=self.env, check=True, stdout=subprocess.DEVNULL)

    def path(self, name):
        """Where we find the file that the node calls `name`."""
        return Path(f"/proc/{self._first}/root{name}")

    @contextmanager
    def enforcing_policies(self):
        """Do by hand what a network plugin would: drop all packets for a pod that no rule opens."""
        done, blocked = threading.Event(), set()

        def block(wanted):
            for address in wanted ^ blocked:
                verb = "add" if address in wanted else "del"
                rule = self.inside("ip", "rule", verb, "to", address, "blackhole")
                subprocess.run(rule, env=self.env, check=True)
            blocked.clear()
            blocked.update(wanted)

        def enforce():
            while not done.wait(0.5):
                block(self._closed_pods())

        thread = threading.Thread(target=enforce, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
            block(set())

    def _closed_pods(self):
        closed = set()
        for pod in self.client.list(Pod, namespace="*"):
            policies = [
                policy.spec
                for policy in self.client.list(NetworkPolicy, namespace=pod.metadata.namespace)
                if "Egress" in policy.spec.policyTypes
                and (policy.spec.podSelector.matchLabels or {}).items()
                <= pod.metadata.labels.items()
            ]
            if policies and not any(policy.egress for policy in policies):
                closed.add(pod.status.podIP)
        return closed - {None}

    def is_running(self, *command):
        """Whether a process on the node has this command line."""
        for process in psutil.Process(self._first).children(recursive=True):
            with suppress(psutil.Error):
                if tuple(process.cmdline()) == command:
                    return True
        return False

    @contextmanager
    def without_kubelet(self):
        """That breaks every `exec`. The pods go on."""
        for process in psutil.Process(self._kubelet.pid).children():
            process.kill()
        self._kubelet.wait()
        try:
            yield
        finally:
            self._start_kubelet()

    def _start_kubelet(self):
        options = ("--kubeconfig=kubeconfig", "--config=kubelet.json", f"--node-ip={NODE_ADDRESS}")
        self._kubelet = self._serve("kubelet", *options)

    def _start(self):
        self._write_credentials()
        self._write_settings()
        for path in (self._folder, *self._folder.rglob("*")):
            os.chown(path, _FIRST_ID, _FIRST_ID)
        self._make_namespaces()
        self._serve("etcd", "--data-dir=/run/etcd")
        self._serve("containerd", "--config=containerd.toml")
        self._serve(
            "kube-apiserver",
            "--etcd-servers=http://127.0.0.1:2379",
            *CERTIFICATE,
            f"--secure-port={self.port}",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            f"--service-cluster-ip-range={API_ADDRESS[:-1]}0/24",
            "--service-account-issuer=local",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
            "--kubelet-preferred-address-types=InternalIP",
        )
        self._wait_for("get", "--raw=/readyz")
        config = KubeConfig.from_file(self.kubeconfig)
        self.client = self.enter_context(Client(config, trust_env=False))
        for image in self._folder.glob("*.tar"):
            self.load(image)
        alone = ("--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0")
        controllers = (f"--controllers={_CONTROLLERS}", f"--root-ca-file={self.ca}")
        self._serve("kube-controller-manager", *alone, *controllers)
        self._serve("kube-scheduler", *alone)
        self._start_kubelet()
        self._wait_for("wait", "--for=condition=Ready", "node/node")

    def _make_namespaces(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": self.env}
        users = self.enter_context(
            subprocess.Popen(["unshare", "--user", "sh", "-c", "echo; cat"], **pipes)
        )
        users.stdout.readline()
        for kind in ("uid", "gid"):
            Path(f"/proc/{users.pid}/{kind}_map").write_text(f"0 {_FIRST_ID} 65536\n")
        kinds = ["--mount", "--net", "--pid", "--uts", "--ipc", "--mount-proc", "--kill-child"]
        enter = ["nsenter", "--target", str(users.pid), "--user"]
        # When our end of its stdin closes, process 1 ends, and the kernel ends all the others.
        first = self.enter_context(
            subprocess.Popen([*enter, "unshare", *kinds, "sh", "-ec", _PREPARE], cwd="/", **pipes)
        )
        if not first.stdout.readline():
            raise RuntimeError("The node's namespaces could not be made.")
        self._first = int(Path(f"/proc/{first.pid}/task/{first.pid}/children").read_text())
        enter_network(Path(f"/proc/{self._first}/ns/net"))

    def _serve(self, program, *args):
        with (self._folder / f"{program}.log").open("a") as log:
            command = self.inside(program, *args)
            return subprocess.Popen(command, env=self.env, stdout=log, stderr=log)

    def _wait_for(self, *args):
        ends = time.monotonic() + 2 * TIMEOUT
        while self.kubectl(*args, check=False).returncode:
            if time.monotonic() > ends:
                logs = (log.read_text()[-1500:] for log in self._folder.glob("*.log"))
                raise RuntimeError("The node did not start:\n" + "\n".join(logs))
            time.sleep(1)

    def _write_settings(self):
        folder = self._folder
        addresses = {
            "type": "host-local",
            "subnet": "10.88.0.0/24",
            "routes": [{"dst": "0.0.0.0/0"}],
        }
        network = {"cniVersion": "0.4.0", "name": "pods"}
        network["plugins"] = [{"type": "ptp", "ipam": addresses}]
        (folder / "cni").mkdir()
        (folder / "cni" / "pods.conflist").write_text(json.dumps(network))
        (folder / "kubelet.json").write_text(json.dumps(_KUBELET))
        (folder / "containerd.toml").write_text(
            _CONTAINERD.format(image=BUSYBOX, plugins=self._debian / "usr/lib/cni", folder=folder)
        )
        busybox = {"bin/busybox": self._debian / "bin" / "busybox"}
        applets = set(subprocess.check_output([*busybox.values(), "--list"], text=True).split())
        applets.discard("busybox")
        _write_image(folder / "busybox.tar", BUSYBOX, busybox, applets)
        gnu = _this_machines_programs()
        _write_image(folder / "gnu.tar", GNU, gnu, ())
        del gnu["bin/bash"]
        _write_image(folder / "no-probe.tar", NO_PROBE, gnu, ())


def _this_machines_programs():
    """Debian's dash, bash and coreutils, with their libraries."""
    files = {f"bin/{name}": Path(shutil.which(name)) for name in _GNU_PROGRAMS.split()}
    words = subprocess.check_output(["ldd", *files.values()], text=True).split()
    return files | {w[1:]: Path(w) for w in words if w.startswith("/") and not w.endswith(":")}


def _write_image(target, name, files, applets):
    layer = target.with_suffix(".layer")
    with tarfile.open(layer, "w") as archive:
        for path, source in files.items():
            member = tarfile.TarInfo(path)
            member.size, member.mode = source.stat().st_size, 0o755
            with source.open("rb") as content:
                archive.addfile(member, content)
        for applet in applets:
            link = tarfile.TarInfo(f"bin/{applet}")
            link.type, link.linkname = tarfile.SYMTYPE, "busybox"
            archive.addfile(link)
    write_archive(target, name, layer, {"Env": ["PATH=/bin"], "Cmd": ["sleep", "86400"]})
