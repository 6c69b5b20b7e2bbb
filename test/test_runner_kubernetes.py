"""The Kubernetes runner and its part of the chart, on a real API server where no pod starts.

bench/runner_kubernetes.py has what needs a kubelet.
"""

import json
import time

import pytest
from support import boxes
from support.kubernetes import CHART, IMAGE, Release
from test_chart import ALL, deadlines

from agents.issue_worker.agent import ISSUE_WORKER
from cli.settings import model_roles
from lib.base.environment import Environment
from lib.config.settings import read_settings

TOOLS = "localhost/tools:1"


@pytest.fixture
def release(cluster, world):
    release = Release(cluster, world)
    world.env |= release.with_runner(TOOLS, ALL) | {"RUNNER_START_TIMEOUT": "1"}
    return release


def in_runner(release, *args, **options):
    return release.cluster.kubectl("-n", release.world.env["RUNNER_NAMESPACE"], *args, **options)


def jobs(release):
    return json.loads(in_runner(release, "get", "jobs", "-o", "json").stdout)["items"]


def problem(world, checking=None, **env):
    result = world.finish(checking) if checking else world.agent("check", "--json", **env)
    (line,) = (line for line in result.json["checks"] if line["name"] == "runner")
    assert (result.code, line["state"]) == (2, "problem"), result
    return line["message"]


def test_with_no_pod_nothing_runs_and_the_pull_request_says_so(release, world):
    boxes.ask_for_change(world, test="true")

    result = world.agent("issue-worker")

    assert "did not start within 1 seconds (the Job has made no pod)" in result.err
    assert "I ran none of this repository's commands" in world.repo.pulls[0].body
    assert world.env["RUNNER_NAMESPACE"] not in world.repo.pulls[0].body
    assert jobs(release) == []


def test_the_pod_is_restricted_and_one_that_the_cluster_gave_a_secret_is_refused(release, world):
    in_runner(release, "create", "serviceaccount", "default")
    checking = world.start("check", "--json", RUNNER_START_TIMEOUT="30")
    while not (found := jobs(release)):
        assert checking.poll() is None, world.finish(checking)
        time.sleep(0.1)
    job, name = found[0]["spec"], found[0]["metadata"]["name"]
    pod = {"apiVersion": "v1", "kind": "Pod"} | job["template"]
    pod["metadata"]["name"] = name

    def create(*args):  # as the Job controller would
        return in_runner(release, "create", "-f-", *args, stdin=json.dumps(pod), check=False)

    admitted = json.loads(create("--dry-run=server", "-o=json").stdout)["spec"]
    assert [set(volume) for volume in admitted["volumes"]] == [{"name", "emptyDir"}] * 3
    assert admitted["containers"][0]["resources"]["limits"]["memory"] == "2Gi"
    assert admitted["volumes"][0]["emptyDir"] == {"sizeLimit": "5121Mi"}
    assert (job["activeDeadlineSeconds"] < 200, job["ttlSecondsAfterFinished"]) == (True, 15)
    assert not any(world.env[key] in json.dumps(job) for key in ("ANTHROPIC_API_KEY", "REPO"))
    pod["spec"]["hostNetwork"] = True
    assert 'violates PodSecurity "restricted' in create("--dry-run=server").stderr

    pod["spec"]["hostNetwork"] = False
    pod["spec"]["volumes"].append({"name": "identity", "secret": {"secretName": "dummy"}})
    assert create().returncode == 0
    assert "The cluster added the volume identity" in problem(world, checking)
    assert jobs(release) == []


def test_the_account_has_rights_only_for_jobs_in_the_runners_namespace(release, world):
    def rights(namespace, account):
        user = f"--as=system:serviceaccount:{release.namespace}:{account}"
        table = release.cluster.kubectl("auth", "can-i", "--list", "-n", namespace, user).stdout
        return {" ".join(line.split()) for line in table.splitlines()}

    there, account = world.env["RUNNER_NAMESPACE"], release.pod("tick")["serviceAccountName"]
    anyones = rights(there, "default")

    assert rights(release.namespace, account) == anyones
    assert rights(there, account) - anyones == {
        "jobs.batch [] [] [create patch delete]",
        "pods [] [] [list patch]",
        "pods/exec [] [] [get create]",
        "events [] [] [list]",
        "networkpolicies.networking.k8s.io [] [] [list]",
        f"namespaces [] [{there}] [get]",
    }


def test_check_refuses_a_namespace_that_confines_less(release, world):
    dns = {"podSelector": {}, "policyTypes": ["Egress"], "egress": [{"ports": [{"port": 53}]}]}
    policy = {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "spec": dns}
    in_runner(release, "create", "-f-", stdin=json.dumps(policy | {"metadata": {"name": "dns"}}))
    assert "The NetworkPolicy dns in" in problem(world)

    in_runner(release, "delete", "networkpolicy", "dns", "closed")
    assert "No NetworkPolicy in" in problem(world)

    namespace = world.env["RUNNER_NAMESPACE"]
    in_runner(release, "label", "namespace", namespace, "pod-security.kubernetes.io/enforce-")
    assert "lacks the label" in problem(world)

    (world.folder / "account" / "namespace").write_text(namespace)
    assert "holds the agents' own Secrets" in problem(world)


def test_check_names_the_fix_for_credentials_that_do_not_work(release, world):
    assert "Bind the agents' account to the Role" in problem(world, RUNNER_NAMESPACE="default")
    assert "lacks the label" in problem(
        world, RUNNER_NAMESPACE="default", KUBECONFIG=release.cluster.kubeconfig
    )
    (broken := world.folder / "kubeconfig").write_text("token: [dummy-token")
    assert "(the file is no kubeconfig). Set KUBECONFIG" in problem(world, KUBECONFIG=broken)
    (world.folder / "account" / "token").write_text("expired")
    assert "Renew the agents' credentials" in problem(world)
    (world.folder / "account" / "token").unlink()
    assert "mount its token" in problem(world)


def test_deadlines_allow_for_the_commands(release):
    env = release.variables(release.pod("issue-worker"))
    assert (env["RUNNER"], env["RUNNER_NETWORK"]) == ("kubernetes", "0")
    assert "RUNNER" not in release.variables(release.pod("health-digest"))
    given = {"RUNNER": "kubernetes", "RUNNER_NAMESPACE": "any", "RUNNER_IMAGE": TOOLS}
    given |= {"CHECKER_MODEL": "claude-haiku-5-5"}
    code = read_settings(Environment(given), model_roles())
    around = code.runner.start_timeout + 300

    found = deadlines(release)

    assert found["issue-worker"] == ISSUE_WORKER.seconds(code) + around
    assert (found["tick"], found["health-digest"]) == (code.tick_timeout + around, 1800)
    assert all(release.pod(name)["automountServiceAccountToken"] for name in found)


@pytest.mark.parametrize(
    ("values", "fix"),
    [
        ("runner.image=", "Set runner.image"),
        ("runner.namespace=default", "Set runner.namespace to a new one"),
        ("env.RUNNER_NETWORK=1", "use the value runner.network"),
    ],
)
def test_the_chart_refuses_values_that_cannot_work(cluster, values, fix):
    valid = f"--set=image={IMAGE},repos=acme/shop,runner.enabled=true,runner.image={TOOLS}"

    assert fix in cluster.helm("template", CHART, valid, f"--set={values}", check=False).stderr


@pytest.mark.parametrize("probe", ["registry.invalid:443", "127.0.0.1", "127.0.0.1:0"])
def test_the_probe_is_an_address_and_a_port(world, probe):
    result = world.tick(RUNNER_PROBE=probe)

    assert (result.code, "Write it as IP:PORT" in result.err) == (2, True), result
