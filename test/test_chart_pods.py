"""Each rendered container's command and environment, run against the stand-in for GitHub."""

import contextlib
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import timedelta

import psutil
import pytest
import yaml
from support.cases import (
    DISK,
    diagnosis,
    digest,
    failed_deploy,
    open_pull,
    ready_issue,
    review,
    rounding,
)
from support.kubernetes import Release
from support.manual import blocks
from support.world import AGENT, FILES, WORKFLOW

from sandbox.records import Ruleset


@pytest.fixture
def release(cluster, world):
    return Release(cluster, world)


def run_within_its_memory(release, name):
    """`pytest -s` shows the peak: the resident memory of the whole process tree, summed."""
    pod, peak = release.pod(name), 0
    process = release.start(pod)
    root = psutil.Process(process.pid)
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(release.world.finish, process)
        while wait([result], 0.02).not_done:
            with contextlib.suppress(psutil.Error):
                tree = [root, *root.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in tree))
    print(f"{name}: {peak >> 20} MiB")
    assert result.result().code == 0, result.result()
    assert pod["containers"][0]["resources"]["limits"]["memory"] == "1Gi"
    assert 0 < peak < 2**30 * 0.75


@pytest.mark.no_shortcuts
def test_each_job_does_its_work_within_its_memory(release, cluster, world, postgres_url):
    elsewhere, repo = cluster.namespace(), world.repo
    cluster.kubectl("create", "configmap", "health", "-n", elsewhere, f"--from-literal=df={DISK}")
    release.secret("db", uri=postgres_url)
    values = f"""
repos: acme/shop
databaseSecret: db
databaseSecretKey: uri
env: {{MAX_DIFF_BYTES: 2000000, INLINE_REVIEW: false}}
healthDigest: {{configMap: {elsewhere}/health}}
loop: {{enabled: true, repo: acme/shop, approvers: [alice, maintainer]}}
"""
    release.install(values)
    Release(cluster, world).install(values)  # its Role is in the same namespace as ours

    failed_deploy(repo)
    open_pull(repo)
    world.model.play(diagnosis(), review(), digest(), *rounding(), *rounding())
    run_within_its_memory(release, "tick")
    assert "the database address is missing" in repo.issues[0].title
    assert world.model.calls == 2
    run_within_its_memory(release, "health-digest")
    assert DISK in repo.issues[1].comments[0].body
    first, second = ready_issue(repo), ready_issue(repo, "loop/ready")
    run_within_its_memory(release, "issue-worker")
    run_within_its_memory(release, "loop")
    expected = ["mean", f"agents/issue-{first.number}", f"loop/issue-{second.number}"]
    assert [pull.branch for pull in repo.pulls] == expected
    history = world.agent("history", AGENTS_DB_URL=postgres_url)
    assert "deploy-doctor" in history.out, history


def test_shards_cover_the_fleet_once_and_one_failure_ends_no_other(release, world, postgres_url):
    names = ["acme/shop", *(f"acme/site{n}" for n in range(4))]
    for name in names[1:]:
        world.hub.add_repo(name, files=dict(FILES)).add_workflow("deploy", WORKFLOW)
    release.secret("db", AGENTS_DB_URL=postgres_url)
    release.install(
        "{shards: 2, databaseSecret: db, env: {TICK_AGENTS: pr-reviewer}}", "--set=repos=acme/*"
    )
    for name in ("tick", "issue-worker"):
        release.kubectl("create", "job", name, f"--from=cronjob/agents-{name}")
        job = release.get("job", name)["spec"]
        assert (job["completionMode"], job["completions"], job["parallelism"]) == ("Indexed", 2, 2)
        assert (job["backoffLimitPerIndex"], job.get("maxFailedIndexes")) == (0, None)
        assert job["backoffLimit"] > 100
    assert release.variables(release.pod("health-digest"))["SHARDS"] == "1"

    shares = []
    for index in range(2):
        world.hub.requests.clear()
        run = release.run(release.pod("tick"), JOB_COMPLETION_INDEX=index)
        assert run.code == 0, run
        paths = {request.path for request in world.hub.requests}
        shares.append([name for name in names if f"/repos/{name}" in paths])
    assert all(shares)
    assert sorted(shares[0] + shares[1]) == names


def test_the_manuals_values_install_and_its_bare_pod_runs(release, cluster, world):
    values, sqlite, pod = blocks("kubernetes.md", "yaml")
    cluster.kubectl("create", "namespace", "monitoring")
    assert "WARNING" not in release.install(sqlite, "--set=repos=acme/shop")
    release.install(values)
    assert len(release.jobs) == 4
    release.kubectl("create", "-f-", stdin=pod)
    failed_deploy(world.repo)
    world.model.play(diagnosis())
    result = release.run(yaml.safe_load(pod)["spec"])
    assert (result.code, len(world.repo.issues)) == (0, 1), result


def test_the_commands_for_taking_over_keep_the_lessons_and_repeat_no_work(world):
    repo = world.repo
    repo.rulesets.append(Ruleset())
    world.hub.advance(-60)
    failed_deploy(repo)
    open_pull(repo)
    world.hub.advance(60)
    old = {key: value for key, value in world.env.items() if key != "REPO"}
    machine = {key: old.pop(key) for key in ("PATH", "HOME", "TMPDIR", "PYTHONPYCACHEPREFIX")}
    machine["PATH"] += f":{AGENT.parent}"
    (world.cwd / "agents.env").write_text("".join(f"{k}={v}\n" for k, v in old.items()))
    (world.cwd / "old-lessons.txt").write_text("Staging has no database.\n\nDNS is slow.\n")

    def shell(script):
        done = subprocess.run(
            ["sh", "-ec", script], cwd=world.cwd, env=machine, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    settings, rules, lessons, trial = blocks("taking-over.md", "sh")
    shell(settings + rules)
    files = world.cwd.glob(".github/agents/*")
    repo.commit({str(file.relative_to(world.cwd)): file.read_text() for file in files})
    assert "2 lessons added" in shell(lessons)
    assert re.search("0 lessons added.*DNS is slow", shell(lessons), re.DOTALL)
    shell(trial)
    assert (world.model.calls, repo.issues) == (0, [])

    line = "error: registry mirror is warming up"
    world.hub.advance(5)
    failed_deploy(repo, line, age=timedelta())
    world.model.play(diagnosis(line))
    assert "transient" in shell("agent tick --env-file agents.env --dry-run")
    assert world.model.calls == 1
