"""The digest's figures about deploys, outages and flaky failures."""

from datetime import timedelta

import pytest
from support.cases import ERROR, diagnosis, failed_deploy, failed_job
from support.outages import configure, doctor, passed_deploy

from agents.health_digest.endings import MOST_LOOKS
from sandbox.records import Job


def hours(number):
    return {"age": timedelta(hours=number)}


def figures(world):
    """With no snapshot, the digest asks no model."""
    result = world.agent("health-digest", "--force", HEALTH_SNAPSHOT_FILE="missing.txt")
    assert result.code == 0, result
    return world.repo.issues[-1].comments[-1].body


def outages(body):
    return [line for line in body.splitlines() if line.startswith(("- ✅", "- 🔴"))]


def test_outages_are_counted_from_their_first_failure_even_before_the_week(world):
    repo = world.repo
    for age, conclusion in [(400, "failure"), (300, "success"), (240, "failure"), (200, "failure")]:
        repo.add_run(conclusion=conclusion, **hours(age))
    for age, conclusion in [(48, "success"), (30, "failure"), (29, "cancelled"), (28, "success")]:
        repo.add_run(conclusion=conclusion, **hours(age))
    repo.add_run(branch="v1.0", **hours(5))
    repo.add_run(branch="v1.1", **hours(4))

    body = figures(world)

    still, long, short = outages(body)
    assert "`deploy` on tags is still failing, after 4 h 5" in still
    assert "failed for 8 days from" in long and "failed for 2 h from" in short
    assert "2 outages ended, after 4 days 1 h at the median" in body


@pytest.mark.parametrize("grouped", [False, True])
def test_the_doctors_issues_tell_of_an_outage_that_a_rerun_hides(world, grouped):
    repo = world.repo
    if grouped:
        configure(repo)
    runs = [failed_deploy(repo, **hours(age)) for age in (3, 2)]
    doctor(world, diagnosis(), diagnosis())
    repo.rerun(runs[1], "success")
    doctor(world)
    (outage,) = outages(figures(world))
    assert "failed for 2 h 5" in outage and outage.endswith("(#1)." if grouped else "(#1, #2).")

    repo.runs.remove(runs[0])  # now no listed run has failed
    assert outages(figures(world)) == [outage]


def test_only_what_deployed_is_counted_and_the_looks_are_bounded(world):
    repo, path = world.repo, ".github/workflows/deploy.yml"
    caller = f"jobs:\n  ship: {{uses: ./{path}}}\n"
    repo.commit({path: "on: [workflow_call]\njobs: {}\n", ".github/workflows/main.yml": caller})
    repo.add_workflow("deploy")

    def run(conclusion, ship, **changes):
        jobs = [failed_job(name="ship / it", conclusion=ship, **changes), Job("lint", conclusion)]
        repo.add_run("main", conclusion=conclusion, jobs=jobs).calls = [path]

    run("failure", "skipped")
    run("success", "skipped")
    run("failure", "failure", steps=[], log_status=404, minutes=0)  # its approval was refused
    run("failure", "success")
    run("failure", "success")
    run("failure", "failure")
    body = figures(world)
    assert "| Passed | 2 |" in body and "| Failed | 1 |" in body and len(outages(body)) == 1
    (status,) = world.agent("status", "--json").json["repos"]
    assert [sum(days) for days in status["deploys"].values()] == [2, 1]

    for _ in range(MOST_LOOKS):
        run("success", "success")
    world.hub.requests.clear()
    assert "The jobs of 6 runs were not read" in figures(world)
    looks = [r for r in world.hub.requests if r.path.endswith("/jobs") and "filter" not in r.query]
    assert len(looks) == MOST_LOOKS


def test_the_flakiest_failures_are_listed_and_never_stop_the_digest(world):
    repo = world.repo
    passed_deploy(repo)
    for number, line in enumerate(["Error: the port is taken", ERROR, ERROR]):
        repo.commit({"app.py": f"{number}\n"})
        run = repo.add_run("ci", jobs=[failed_job(line, name="unit")])
        repo.rerun(run, "success", [Job("unit", "success")])

    fault = world.hub.fault("GET", "/logs", 500, times=3)
    body = figures(world)
    assert fault.hits and "**Flaky failures** could not be counted" in body
    assert "there was no outage" in body

    most, other = (line for line in figures(world).splitlines() if line.startswith("- On"))
    assert most.startswith("- On 2 commits: [`unit`](") and ERROR in most
    assert other.startswith("- On 1 commit:") and "the port is taken" in other

    world.hub.quota["acme"] = 100
    assert "The search was cut short" in figures(world)
