"""ci-doctor: what only looks like a flake or a broken base, and what changes under its comment."""

from datetime import timedelta
from functools import partial

import pytest
from support.cases import diagnosis, failed_job, open_pull
from support.ticks import killed_tick
from test_ci_doctor import (
    BROKEN,
    CONFIG,
    RACE,
    RERUN,
    ZERO,
    check,
    flake,
    jobs,
    on_main,
    said,
    tick,
)

from sandbox import Job

VAGUE = "Some checks failed"


@pytest.fixture
def world(world):
    world.env["TICK_AGENTS"] = "ci-doctor"
    world.hub.permissions |= {"checks": "read", "statuses": "read", "actions": "write"}
    world.repo.commit({CONFIG: RERUN})
    return world


def test_a_second_run_of_a_pull_request_shows_no_flake(world):
    """Its title was corrected, or it was reopened on a mended base."""
    other = open_pull(world.repo, {"b.txt": "b"}, "other")
    check(world, other, ZERO)
    check(world, other, jobs=[Job("job 0", "success")])
    run = check(world, pull := open_pull(world.repo), ZERO)
    tick(world, diagnosis(ZERO))
    assert "Flaky" not in said(pull) and run.attempt == 1


@pytest.mark.parametrize("where", ["flake", "base"])
def test_a_log_that_names_no_cause_excuses_only_its_own_matrix(world, where):
    run = on_main(world, VAGUE, jobs=[failed_job(VAGUE, name="e2e (1)")])
    if where == "flake":
        world.repo.rerun(run, "success", [Job("e2e (1)", "success")])
    pulls = {name: open_pull(world.repo, {name: "x"}, name) for name in ("e2e", "build")}
    for name, pull in pulls.items():
        check(world, pull, VAGUE, jobs=[failed_job(VAGUE, name=f"{name} (2)")])

    tick(world, diagnosis(VAGUE))

    assert "Unclear" in said(pulls["build"]) and "Unclear" not in said(pulls["e2e"])


def test_a_flake_that_keeps_failing_is_diagnosed(world):
    flake(world)
    repo, pull = world.repo, open_pull(world.repo)
    run = repo.rerun(check(world, pull, conclusion="cancelled"), "failure", jobs(RACE))
    tick(world)
    assert "probably cure" in said(pull)
    repo.rerun(run, status="in_progress")
    tick(world)
    assert said(pull) == f"⏳ Running again at `{pull.head[:7]}` after a failure: `ci`."
    repo.finish(run, "failure", [failed_job(RACE, name="job 0", minutes=3)])
    tick(world)
    assert "may be real" in said(pull)
    repo.rerun(run, "failure", [failed_job(RACE, name="job 0", minutes=4)])
    tick(world, diagnosis(RACE))
    assert "Flaky" not in said(pull)


def test_the_base_is_followed_by_the_job_until_it_is_mended(world):
    def push(*ends):
        return on_main(world, ZERO, sha=world.repo.commit({"n": str(ends)}), jobs=ends)

    on_main(world, BROKEN)
    check(world, pull := open_pull(world.repo), BROKEN)
    push(Job("job 0", "cancelled", minutes=0), failed_job(ZERO, name="lint"))
    tick(world)
    assert "`main` fails in the same way" in said(pull)
    push(*jobs(ZERO))
    tick(world)
    assert "in another way" in said(pull)
    mend = push(Job("job 0", "success"), failed_job(ZERO, name="lint"))
    tick(world)
    assert "has been fixed since" in said(pull) and f"/runs/{mend.id})" in said(pull)


def test_a_skipped_run_hides_no_failure(world):
    """A new label starts the workflow again, and its `if` skips every job."""
    del world.hub.permissions["checks"], world.hub.permissions["statuses"]
    check(world, pull := open_pull(world.repo), ZERO)
    check(world, pull, conclusion="skipped")
    tick(world, diagnosis(ZERO))
    assert ZERO in said(pull)


def test_a_stored_rerun_is_dropped_after_a_push(world):
    flake(world)
    run = check(world, pull := open_pull(world.repo), RACE)
    killed_tick(world, "POST", "/comments", "after")
    world.repo.commit({"b.txt": "b"}, branch=pull.branch)
    check(world, pull, status="in_progress")
    tick(world)
    assert run.attempt == 1 and "re-running" not in said(pull)


def test_a_push_just_before_the_rerun_stops_it(world):
    flake(world)
    run = check(world, pull := open_pull(world.repo), RACE)
    push = partial(world.repo.commit, {"b.txt": "b"}, branch=pull.branch)
    world.hub.fault("POST", "/comments", None, call=push)
    tick(world)
    assert run.attempt == 1
    tick(world)
    assert run.attempt == 1 and "re-running" not in said(pull)


def test_a_run_that_was_started_by_hand_is_not_rerun(world):
    flake(world)
    run = check(world, pull := open_pull(world.repo), RACE, event="workflow_dispatch")
    tick(world)
    assert run.attempt == 1 and "not started for this pull request" in said(pull)


@pytest.mark.parametrize(
    "error",
    [
        {"type": "FORBIDDEN", "message": "Resource not accessible by integration"},
        {"extensions": {"code": "undefinedField"}, "message": "No field checkRunCountsByState"},
        {"message": "Something went wrong while executing your query"},
        None,
    ],
    ids=["forbidden", "old server", "trouble", "one permission"],
)
def test_other_ci_is_read_without_the_counts(world, error):
    pulls = [open_pull(world.repo, {"n": str(n)}, f"b{n}") for n in range(11)]
    world.repo.pushed_at -= timedelta(hours=1)
    tick(world)  # it reads and keeps the config, with another query
    if error:
        world.hub.fault("POST", "/graphql", 200, times=None).errors = [error]
    else:
        del world.hub.permissions["checks"]
    world.repo.add_status(pulls[-1].head, "ci/circle")
    tick(world)
    assert "ci/circle" in said(pulls[-1])


@pytest.mark.parametrize(
    ("log", "line"),
    [
        (["CartTest > locks() FAILED", "Execution failed for task ':test'."], 0),
        (["======= ERRORS =======", "ImportError: no module named tax"], 1),
        (["The bundle is 3 kB over its limit", "make: *** [size] Error 1"], 0),
    ],
    ids=["summary", "heading", "no failure"],
)
def test_the_quoted_line_is_the_cause(world, log, line):
    failed = [failed_job(*log)]
    on_main(world, ZERO, jobs=failed)
    check(world, pull := open_pull(world.repo), ZERO, jobs=failed)
    tick(world)
    assert f"```text\n{log[line]}\n```" in said(pull)
