"""Prove the image and the chart on a real kubelet: test/run.sh -n0 -s bench/pod.py

deploy/check_image.py builds the image from the Dockerfile, and Helm installs the chart on the node
of node.py. The controllers, containerd, PostgreSQL and all that is in the image are real. GitHub
and the model's replies are stand-ins. It needs root on Debian, and debootstrap.
"""

import json
import re
import subprocess
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
import yaml
from fixtures.saved import FOLDER
from node import BUSYBOX, running_node, wait_until
from pod_image import IMAGE, built_image
from pod_loopback import relayed_into_pods
from pod_release import PATIENCE, RunningRelease
from support import ROOT, boxes
from support.cases import (
    DISK,
    ERROR,
    diagnosis,
    digest,
    failed_deploy,
    finding,
    open_pull,
    ready_issue,
    review,
    rounding,
)
from support.commands import right_total, with_commands
from support.load import Gate, fleet
from support.manual import blocks
from support.postgres import Postgres, find_programs
from support.ticks import sql
from support.world import World

VALUES = "repos: acme/shop\ndatabaseSecret: db\n"
LOOK_AROUND = """
echo user $(id -u):$(id -g)
echo init $(cat /proc/1/comm)
echo root $(grep ' / ' /proc/mounts | cut -d' ' -f4 | cut -d, -f1)
echo token $(test -e /var/run/secrets/kubernetes.io && echo yes || echo no)
grep -E '^(CapEff|NoNewPrivs|Seccomp):' /proc/1/status
echo claude $(readlink /proc/[0-9]*/exe | grep claude | sort -u)
"""
CONFINED = {
    "user": "10001:10001",
    "init": "tini",
    "root": "ro",
    "token": "no",
    "CapEff:": "0" * 16,
    "NoNewPrivs:": "1",
    "Seccomp:": "2",
    "claude": "/usr/local/bin/claude",
}


@pytest.fixture(scope="session")
def node():
    archive = built_image()
    with running_node() as node:
        node.load(archive)
        yield node


@pytest.fixture(scope="session")
def postgres(node):
    with Postgres(find_programs()) as server:
        yield server


@pytest.fixture
def make_release(node, postgres, tmp_path):
    """Takes `Sandbox` arguments. The Secret `db` names a new database, which `db_url` holds."""
    with ExitStack() as stack:

        def make(**sandbox_options):
            world = stack.enter_context(World(tmp_path, **sandbox_options))
            release = RunningRelease(node, world)
            release.db_url = postgres.create_database()
            release.secret("db", AGENTS_DB_URL=release.db_url)
            urls = (world.hub.origin, world.hub.storage_origin, world.model.url, release.db_url)
            stack.enter_context(relayed_into_pods(node, [urlsplit(url).port for url in urls]))
            stack.callback(release.remove)
            return release

        yield make


@pytest.fixture
def release(make_release):
    return make_release()


@pytest.fixture
def world(release):
    return release.world


def volume(name, path, **source):
    """The values that mount one volume."""
    mounts = [{"name": name, "mountPath": path}]
    return yaml.safe_dump({"volumes": [{"name": name, **source}], "volumeMounts": mounts})


def test_the_cronjob_diagnoses_and_reviews_and_its_next_run_does_nothing(release, world):
    failed_deploy(world.repo)
    pull, gate = open_pull(world.repo), Gate(world)
    read = {"tool": "Read", "input": {"file_path": "logs/1.log"}}
    world.model.play(gate.turn, read, diagnosis(), review(finding()))
    # The scripted model answers in one order, so the calls must come in one order.
    values = "tick: {schedule: '* * * * *'}\nenv: {CONCURRENT_CALLS: 1}\n"
    release.install(VALUES + values, "--set=suspend=false")

    def scheduled():
        return sorted(release.names("jobs", "-lapp.kubernetes.io/component=tick"))

    gate.wait_for(1)
    (job,) = scheduled()
    seen = release.kubectl("exec", f"job/{job}", "--", "sh", "-c", LOOK_AROUND).stdout
    gate.open()
    (first,) = release.results(job)

    assert first.code == 0, first
    assert dict(line.split() for line in seen.splitlines()) == CONFINED
    assert release.get("job", job)["metadata"]["ownerReferences"][0]["kind"] == "CronJob"
    (issue,), (comment,) = world.repo.issues, pull.review_comments
    assert ERROR in issue.body and ERROR in str(world.model.tool_results())
    assert f"user agent · pod {job}" in issue.body.replace("\\", "")
    assert comment.path == "app.py" and "divides by zero" in comment.body
    calls = sql(release.db_url, "SELECT agent FROM calls ORDER BY id")
    assert calls == [("deploy-doctor",), ("pr-reviewer",)]

    writes = len(world.hub.writes())
    wait_until(lambda: scheduled()[1:], PATIENCE)
    (second,) = release.results(scheduled()[1])

    assert second.code == 0, second
    assert (len(world.hub.writes()), world.model.calls) == (writes, 2)


def test_the_digest_reads_its_configmap_and_only_with_its_role(node, release, world):
    elsewhere = node.namespace()
    node.kubectl("create", "configmap", "health", "-n", elsewhere, f"--from-literal=df={DISK}")
    values = f"{VALUES}healthDigest: {{configMap: {elsewhere}/health}}"
    world.model.play(digest())

    release.install(values, "--set=healthDigest.createRole=false")
    assert "may not read the ConfigMap" in release.run_job("health-digest", code=2).out
    release.install(values)
    release.run_job("health-digest")

    (comment,) = world.repo.issues[0].comments
    assert DISK in comment.body


def test_shards_serve_each_repository_once_and_one_that_fails_ends_no_other(release, world):
    repos = fleet(world, 6)
    pulls = [open_pull(repo) for repo in repos]
    world.model.play(review(finding()) | {"repeat": "forever"})
    values = f"{VALUES}shards: 3\nenv: {{TICK_AGENTS: pr-reviewer}}"
    release.install(values, "--set=repos=acme/*")

    job = release.start_job("tick")
    shards = release.results(job)

    assert [shard.code for shard in shards] == [0] * 3, shards
    assert release.ending(job)["completedIndexes"] == "0-2"
    assert ([len(pull.review_comments) for pull in pulls], world.model.calls) == ([1] * 6, 6)
    shares = [set(re.findall(r"acme/\w+", shard.out)) for shard in shards]
    assert sorted(name for share in shares for name in share) == [r.full_name for r in repos]
    assert sum(map(bool, shares)) > 1

    release.install(values, "--set=repos={acme/*,acme/absent}")
    status = release.ending(release.start_job("tick"))

    assert (status["succeeded"], status["failed"], world.model.calls) == (2, 1, 6)


def test_a_pod_that_is_deleted_in_a_call_stops_and_the_next_one_posts_once(node, release, world):
    failed_deploy(world.repo)
    gate = Gate(world)
    world.model.play(gate.turn, diagnosis())
    release.install(VALUES)
    job = release.start_job("tick")
    gate.wait_for(1)
    (pod,) = release.pods_of(job)
    follow = [node.programs["kubectl"], "-n", release.namespace, "logs", "--follow", pod]

    with subprocess.Popen(follow, env=node.env, stdout=subprocess.PIPE, text=True) as log:
        log.stdout.readline()
        release.kubectl("delete", "pod", pod)
        assert "stopped by SIGTERM" in log.stdout.read()
    assert (release.ending(job)["failed"], world.repo.issues) == (1, [])
    release.run_job("tick")

    assert len(world.repo.issues) == 1


def test_sqlite_on_a_volume_outlasts_its_pod(node, release, world):
    folder = f"/opt/{release.namespace}"
    subprocess.run(node.inside("mkdir", folder), env=node.env, check=True)  # root's, as a new disk
    here = {"key": "kubernetes.io/hostname", "operator": "In", "values": ["node"]}
    size = {"storage": "1Gi"}
    disk = {"accessModes": ["ReadWriteOnce"], "capacity": size, "local": {"path": folder}}
    disk["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}}
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": size}}
    for kind, spec in {"PersistentVolume": disk, "PersistentVolumeClaim": claim}.items():
        manifest = {"apiVersion": "v1", "kind": kind, "metadata": {"name": "agents-memory"}}
        release.kubectl("create", "-f-", stdin=json.dumps(manifest | {"spec": spec}))
    release.install(blocks("kubernetes.md", "yaml")[1], "--set=repos=acme/shop")
    failed_deploy(world.repo)
    world.model.play(diagnosis())

    assert "cannot be used" not in release.run_job("tick").out

    assert re.search(r"deploy-doctor +run/\d+ +real", release.run_job("tick", "history").out)


def test_the_first_release_upgrades_with_its_values_and_its_prompts(release, world, tmp_path):
    old = subprocess.check_output(["git", "archive", "b0ba428", "deploy/chart"], cwd=ROOT)
    subprocess.run(["tar", "--extract", "--directory", tmp_path], input=old, check=True)
    prompts, own = FOLDER / "release/prompts", "Ask the platform team."
    report = f"{(prompts / 'deploy-doctor.report.md').read_text()}\n{own}\n"
    files = {path.name: path.read_text() for path in prompts.glob("*.*")}
    configmap = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "prompts"}}
    configmap["data"] = files | {"deploy-doctor.report.md": report}
    release.kubectl("create", "-f-", stdin=json.dumps(configmap))
    values = f"{VALUES}env: {{PROMPTS_DIR: /prompts}}\n"
    values += volume("prompts", "/prompts", configMap={"name": "prompts"})
    release.install(values, chart=tmp_path / "deploy/chart")
    assert "CONCURRENT_CALLS" not in release.variables(release.pod("tick"))
    failed_deploy(world.repo)
    world.model.play(diagnosis())

    release.install("", "--reuse-values")
    release.run_job("tick")

    assert release.variables(release.pod("tick"))["CONCURRENT_CALLS"] == "5"
    assert release.pod("tick")["securityContext"]["runAsUser"] == 10001
    assert own in world.repo.issues[0].body


def test_the_workers_pod_tests_its_change_in_a_job_of_the_runner(node, release, world):
    with_commands(world.repo)
    ready_issue(world.repo, title="Add up two prices")
    world.model.play(*right_total())
    release.install(f"{VALUES}runner: {{enabled: true, image: '{BUSYBOX}'}}")

    with node.enforcing_policies():
        release.run_job("issue-worker")

    (pull,) = world.repo.pulls
    assert [boxes.outcome(pull, name) for name in ("format", "test")] == ["passed."] * 2


def test_the_manuals_bare_pod_runs_with_no_memory(release, world):
    pod = yaml.safe_load(blocks("kubernetes.md", "yaml")[-1])
    pod["spec"]["containers"][0]["image"] = IMAGE
    pull = open_pull(world.repo)
    world.model.play(review(finding()))

    release.kubectl("create", "-f-", stdin=json.dumps(pod))
    (name,) = release.names("pods")
    wait_until(
        lambda: release.get("pod", name)["status"]["phase"] in ("Succeeded", "Failed"), PATIENCE
    )

    assert release.result(name).code == 0
    assert len(pull.review_comments) == 1


def test_a_user_that_the_cluster_picks_and_the_image_does_not_know_can_push(release, world):
    ready_issue(world.repo)
    world.model.play(*rounding())
    release.install(f"{VALUES}runAsUser: auto")
    assert {"runAsUser", "runAsGroup", "fsGroup"}.isdisjoint(
        release.pod("issue-worker")["securityContext"]
    )

    release.run_job("issue-worker", runAsUser=54321, runAsGroup=0, fsGroup=54321)

    (pull,) = world.repo.pulls
    assert "round(sum(prices), 2)" in world.repo.git("show", f"{pull.head}:app.py")
    assert sql(release.db_url, "SELECT agent FROM calls") == [("issue-worker",)]


def test_a_tmp_that_is_too_small_is_named_and_loses_no_work(release, world):
    pull = open_pull(world.repo)
    world.model.play(review(finding()))

    def limited_to(size):
        return VALUES + volume("tmp", "/tmp", emptyDir={"medium": "Memory", "sizeLimit": size})

    release.install(limited_to("8Ki"))
    assert "is writable and not full" in release.run_job("tick", code=1).out
    release.install(limited_to("64Mi"))
    release.run_job("tick")

    assert len(pull.review_comments) == 1


def test_an_enterprise_server_with_an_old_ca_is_trusted_once_that_ca_is_named(make_release):
    release = make_release(prefix="/api/v3", tls=True, key_ids=False)
    world, pull = release.world, open_pull(release.world.repo)
    world.model.play(review(finding()))
    release.kubectl("create", "configmap", "ca", f"--from-file={world.hub.ca_file}")
    values = VALUES + volume("ca", "/ca", configMap={"name": "ca"})

    release.install(values)
    assert "SSL_CERT_FILE" in release.run_job("tick", code=2).out
    release.install(values, "--set=env.SSL_CERT_FILE=/ca/ca.pem")
    release.run_job("tick")

    assert len(pull.review_comments) == 1
