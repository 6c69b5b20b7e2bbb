"""The chart's values, on a real Kubernetes API server."""

import json
import re

import pytest
from support.kubernetes import CHART, IMAGE, Release
from support.manual import DOCS

from cli.setup.sizing import Room
from lib.base.environment import Environment
from lib.config.settings import read_settings

ALL = "repos: acme/shop\nloop: {enabled: true, repo: acme/shop, approvers: [maintainer]}\n"


@pytest.fixture
def release(cluster, world):
    return Release(cluster, world)


def deadlines(release):
    return {name: release.job(name)["activeDeadlineSeconds"] for name in release.jobs}


def test_by_default_three_confined_jobs_run_and_the_lack_of_memory_is_said(release, cluster):
    cluster.helm("lint", "--strict", CHART, f"--set=image={IMAGE},repos=acme/shop")
    assert "WARNING: these pods have no memory" in release.install("", "--set=repos=acme/shop")

    assert set(release.jobs) == {"tick", "health-digest", "issue-worker"}
    for name, job in release.jobs.items():
        pod = release.pod(name)
        assert job["spec"]["concurrencyPolicy"] == "Forbid"
        assert (release.job(name)["backoffLimit"], pod["restartPolicy"]) == (0, "Never")
        assert pod["automountServiceAccountToken"] == (name == "health-digest")
        assert pod["securityContext"]["runAsUser"] == 10001
        assert pod["containers"][0]["securityContext"]["readOnlyRootFilesystem"]
        assert pod["containers"][0]["volumeMounts"] == [{"name": "tmp", "mountPath": "/tmp"}]
    (role,) = release.get("roles")["items"]
    only = {"resources": ["configmaps"], "resourceNames": ["health-snapshot"], "verbs": ["get"]}
    assert role["rules"] == [{"apiGroups": [""], **only}]

    notes = release.install(
        "{repos: acme/shop, databaseSecret: db, healthDigest: {enabled: false}}"
    )
    assert "WARNING" not in notes
    assert (set(release.jobs), release.get("roles")["items"]) == ({"tick", "issue-worker"}, [])


def test_deadlines_follow_the_time_limits_and_no_secret_can_outlast_them(release):
    release.secret("more", TICK_TIMEOUT=9000, WORK_TIMEOUT=9000, CHECKER_MODEL="claude-haiku-5-5")
    release.install(ALL + "extraSecrets: [more]")
    code = read_settings(Environment({}), [])
    around = 600 + code.model.timeout + 300
    assert deadlines(release) == {
        "tick": code.tick_timeout + 300,
        "health-digest": code.tick_timeout + 300,
        "issue-worker": code.work.worker.timeout + around,
        "loop": code.work.loop.timeout + around,
    }
    env = release.variables(release.pod("issue-worker"))
    assert (env["TICK_TIMEOUT"], env["WORK_TIMEOUT"]) == ("1500", "2400")
    assert env["CHECKER_MODEL"] == "claude-haiku-5-5"

    limits = "env: {TICK_TIMEOUT: 5000, MODEL_TIMEOUT: '0900', WORK_TIMEOUT: 7200}"
    release.install(ALL + limits, "--set=tick.env.TICK_TIMEOUT=1000")
    expected = {"tick": 1300, "health-digest": 5300, "issue-worker": 9000, "loop": 5300}
    assert deadlines(release) == expected


def test_values_arrive_as_they_were_typed(release):
    release.install("""
repos: ["acme/shop, acme/*", " https://github.com/acme/site.git "]
env:
  MAX_DIFF_BYTES: 2000000
  FIX_PRS: true
  KEEP_DAYS: 30
  IGNORE_BEFORE: 2026-01-31T09:00:00Z
  TRUSTED_USERS: [alice, bob]
  UPDATE_LABELS: 'a: "b" #c'
  MENTION_NAME:
tick:
  env: {FIX_PRS: false, KEEP_DAYS: 0}
  resources: {limits: {memory: 2Gi}}
volumes: [{name: ca, configMap: {name: ca}}]
volumeMounts: [{name: ca, mountPath: /ca}]
nodeSelector: {pool: bots}
imagePullSecrets: [{name: pull}]
podLabels: {team: ops}
""")
    tick, worker = release.pod("tick"), release.pod("issue-worker")
    expected = {
        "REPO": "acme/shop,acme/*,https://github.com/acme/site.git",
        "MAX_DIFF_BYTES": "2000000",
        "FIX_PRS": "false",
        "KEEP_DAYS": "0",
        "IGNORE_BEFORE": "2026-01-31T09:00:00Z",
        "TRUSTED_USERS": "alice,bob",
        "UPDATE_LABELS": 'a: "b" #c',
        "AGENTS_IMAGE": IMAGE,
    }
    env = release.variables(tick)
    assert {name: env[name] for name in expected} == expected
    assert not env.get("MENTION_NAME")
    assert release.variables(worker)["KEEP_DAYS"] == "30"
    ours, theirs = (pod["containers"][0]["resources"] for pod in (tick, worker))
    assert ours == theirs | {"limits": {"memory": "2Gi"}} != theirs
    assert [volume["name"] for volume in tick["volumes"]] == ["tmp", "ca"]
    assert (tick["nodeSelector"], tick["imagePullSecrets"]) == (
        {"pool": "bots"},
        [{"name": "pull"}],
    )
    assert release.job("tick")["template"]["metadata"]["labels"]["team"] == "ops"


def test_the_user_can_be_another_or_be_left_to_the_cluster(release):
    confined = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    ids = dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup"), 1000630000)

    for user, expected in {"1000630000": confined | ids, "auto": confined}.items():
        release.install(f"{ALL}runAsUser: {user}")
        assert [release.pod(name)["securityContext"] for name in release.jobs] == [expected] * 4


def test_a_volume_of_ones_own_takes_the_place_of_tmp(release):
    limited = {"name": "tmp", "emptyDir": {"medium": "Memory", "sizeLimit": "512Mi"}}
    release.install(f"{ALL}volumes: [{json.dumps(limited)}]")
    pod = release.pod("tick")
    assert pod["volumes"] == [limited]
    assert pod["containers"][0]["volumeMounts"] == [{"name": "tmp", "mountPath": "/tmp"}]
    assert release.variables(pod)["CONCURRENT_CALLS"] == "1"

    own = "volumes: [{name: big, emptyDir: {}}]\nvolumeMounts: [{name: big, mountPath: /tmp/}]"
    release.install(ALL + own)
    pod = release.pod("tick")
    names = [each["name"] for each in (*pod["volumes"], *pod["containers"][0]["volumeMounts"])]
    assert names == ["big", "big"]


def test_a_wrong_value_is_refused_with_its_fix(cluster):
    wrong = {
        "image=": "--set image=NAME:TAG",
        "repos=": "--set repos=owner/name",
        "repos=shop": '"shop" is not a repository',
        "repo=acme/shop": "'repo' not allowed",
        "shards=2": "Set databaseSecret",
        "shards=101": "/shards",
        "runAsUser=0": "/runAsUser",
        "tick.schedule=5m": "/tick/schedule",
        "loop.enabled=true": "Set loop.repo",
        "loop.enabled=true,loop.repo=acme/shop": "Set loop.approvers",
        "env.WORK_TIMEOUT=1h": "a whole number of seconds",
        "env.CONCURRENT_CALLS=33": "a whole number from 1 to 32",
        "resources.limits.memory=2GB": "Write it like 512Mi or 2Gi",
        "env.SHARDS=2": "use the value shards",
        "databaseSecret=db,env.AGENTS_DB_URL=none": "Take it out of env",
        "databaseSecret=postgresql://host/db": "/databaseSecret",
    }
    valid = f"--set=image={IMAGE},repos=acme/shop"
    for value, fix in wrong.items():
        done = cluster.helm("template", CHART, valid, f"--set={value}", check=False)
        assert (done.returncode, fix in done.stderr) == (1, True), (value, done.stderr)


def test_any_release_name_gives_jobs_that_can_be_made_and_that_differ(cluster, world):
    names = set()
    for name in ("a" * 52 + "b", "a" * 52 + "c", "a" * 36, "v1.2", "123"):
        release = Release(cluster, world, name)
        release.install(ALL + "shards: 100\ndatabaseSecret: db")
        names |= {job["metadata"]["name"] for job in release.jobs.values()}
        worker = release.jobs["issue-worker"]
        job = {"apiVersion": "batch/v1", "kind": "Job", **worker["spec"]["jobTemplate"]}
        job["metadata"]["name"] = f"{worker['metadata']['name']}-29970000"  # as a CronJob names it
        release.kubectl("create", "--warnings-as-errors", "-f-", stdin=json.dumps(job))
    assert len(names) == 5 * 4


def test_the_manuals_values_give_every_pod_an_identity_in_the_cloud(release):
    values = re.search(r"(?s)```yaml\n(.*?)```", (DOCS / "providers.md").read_text())[1]
    release.install(ALL + values)

    accounts = {a["metadata"]["name"]: a["metadata"] for a in release.get("sa")["items"]}
    for name in release.jobs:
        pod, is_digest = release.pod(name), name == "health-digest"
        assert pod["serviceAccountName"] == ("agents-health-digest" if is_digest else "agents")
        assert "eks.amazonaws.com/role-arn" in accounts[pod["serviceAccountName"]]["annotations"]
        assert pod["automountServiceAccountToken"] == is_digest
        assert release.variables(pod)["CLAUDE_CODE_USE_BEDROCK"] == "1"

    release.install(ALL + "serviceAccount: {name: default}")
    assert release.pod("tick")["serviceAccountName"] == "default"
    assert "agents" not in [a["metadata"]["name"] for a in release.get("sa")["items"]]


def calls_at_once(release):
    return {
        name: int(release.variables(release.pod(name))["CONCURRENT_CALLS"]) for name in release.jobs
    }


def test_calls_at_once_follow_the_memory_limit_unless_env_sets_them(release):
    release.secret("more", CONCURRENT_CALLS=30, MAX_USD_PER_DAY=9)
    jobs = "issueWorker: {resources: {limits: {memory: 768Mi}}}\nextraSecrets: [more]\n"
    release.install(ALL + jobs + "tick: {env: {CONCURRENT_CALLS: 12, MAX_USD_PER_DAY: 7.50}}")
    assert calls_at_once(release) == {"tick": 12, "issue-worker": 3, "health-digest": 5, "loop": 5}
    caps = [release.variables(release.pod(name))["MAX_USD_PER_DAY"] for name in ("tick", "loop")]
    assert caps == ["7.5", "9"]

    release.install(ALL + "resources: {limits: null, requests: {memory: 640Mi}}")
    assert set(calls_at_once(release).values()) == {2}
    release.install(ALL + "resources: null\nenv: {CONCURRENT_CALLS: null}")
    assert set(calls_at_once(release).values()) == {1}

    release.install("""
repos: acme/shop
resources: {limits: {memory: 1.5Gi}}
volumes: [{name: fast, emptyDir: {medium: Memory}}, {name: ca, configMap: {name: ca}}]
volumeMounts: [{name: fast, mountPath: /fast/}, {name: ca, mountPath: /ca}]
tick: {env: {TMPDIR: /fast}}
issueWorker: {env: {TMPDIR: /faster}}
""")
    assert calls_at_once(release) == {"tick": 3, "issue-worker": 8, "health-digest": 8}
    assert Room(1536 << 20, "", temp_is_in_memory=True).calls == 3


def test_the_chart_reads_any_quantity_and_chooses_as_setup_does(cluster, tmp_path):
    sizes = {"1Gi": 1 << 30, "0.75Gi": 768 << 20, ".5Gi": 1 << 29, "1G": 10**9, "900M": 9 * 10**8}
    sizes |= {"1e9": 10**9, "'1E9'": 10**9, "'+1Gi'": 1 << 30, "1073741824": 1 << 30, "0": 0}
    sizes |= {"786432Ki": 768 << 20, "1288490188800m": 1288490188, "1Ti": 1 << 40, "1E": 10**18}
    values = tmp_path / "values.yaml"
    for written, size in sizes.items():
        values.write_text(f"{{image: a, repos: a/b, resources: {{limits: {{memory: {written}}}}}}}")
        chosen = re.findall(
            r'CONCURRENT_CALLS"\s+value: "(.*)"',
            cluster.helm("template", CHART, "-f", values).stdout,
        )
        assert chosen == [str(Room(size, "", temp_is_in_memory=False).calls)] * 3, written
