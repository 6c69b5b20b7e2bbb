"""Jobs that leave no log, or part of one: approvals, GitHub's refusals and lost runners."""

from datetime import timedelta

import pytest
from support.cases import SSH_TIMEOUT, actions_log, diagnosis, failed_deploy, failed_job

REJECTED = "The deployment was rejected or didn't satisfy other protection rules."
BRANCH = 'Branch "main" is not allowed to deploy to live due to environment protection rules.'
BILLING = "The job was not started because recent account payments have failed. @ada"
LOST = "The hosted runner lost communication with the server."


@pytest.fixture
def world(world):
    world.hub.permissions["checks"] = "read"
    world.repo.private = True
    return world


def no_log(*reasons, steps=(), **changes):
    notes = [("warning", "Node.js 20 is deprecated"), *(("failure", each) for each in reasons)]
    return failed_job(steps=steps, log_status=404, minutes=0, annotations=notes, **changes)


def tick(world, **settings):
    result = world.agent("deploy-doctor", **settings)
    assert result.code == 0, result
    return [issue.body for issue in world.repo.issues]


def has_lost_runner(body):
    return '"lost_runner":true' in body.replace(" ", "")


def test_an_approval_that_was_not_given_is_no_failure(world):
    sibling = failed_job(name="eu", conclusion="cancelled", steps=[], minutes=0)
    world.repo.add_run(jobs=[no_log(REJECTED), sibling])
    world.repo.add_run(jobs=[no_log()])

    assert tick(world) == []


def test_without_the_permission_a_job_that_never_began_is_no_failure(world):
    del world.hub.permissions["checks"]
    world.repo.add_run(jobs=[no_log(BILLING)])

    assert tick(world) == []


def test_another_reason_is_reported_as_github_gives_it(world):
    world.repo.add_run(jobs=[no_log(BRANCH, REJECTED)])
    world.repo.add_run(jobs=[no_log(BILLING)])
    world.repo.add_run(jobs=[no_log(BILLING)])

    branch, billing, again = tick(world)

    assert f"```\n{BRANCH}\n{REJECTED}\n```" in branch.replace("```text", "```")
    assert BILLING in billing
    assert "The same failure" not in billing
    assert "The same failure as #2" in again
    assert "Node.js" not in branch
    assert "new log" not in branch
    assert world.model.calls == 0


def test_a_runner_that_was_lost_with_its_log_is_transient_once(world):
    for _ in range(2):
        world.repo.add_run(jobs=[no_log(LOST, steps=[("Deploy", None)])])

    first, second = tick(world)

    assert ("Verdict: transient" in first, "Verdict: transient" in second) == (True, False)
    assert first.count(LOST) == 1
    assert has_lost_runner(first)


def test_an_annotation_tells_a_time_limit_from_a_cancellation(world):
    for reason in ("The job has exceeded the maximum execution time of 7m0s", "Canceled by ada."):
        job = no_log(reason, steps=[("Deploy", "cancelled")], conclusion="cancelled")
        world.repo.add_run(conclusion="cancelled", jobs=[job], age=timedelta(hours=1))

    (body,) = tick(world)

    assert "it hit its time limit" in body


def test_expired_logs_are_not_one_failure_for_having_one_exit_code(world):
    for _ in range(2):
        job = no_log("Process completed with exit code 1.", steps=[("Deploy", "failure")])
        world.repo.add_run(jobs=[job])

    assert "The same failure" not in tick(world)[1]


def test_a_lost_runner_is_recorded_whichever_rule_matched(world):
    preempted = "fleet: runner pool-7 was preempted"
    world.repo.commit({".github/agents/transient.txt": "^fleet: \n"})
    broken_off = actions_log(SSH_TIMEOUT).partition(SSH_TIMEOUT)[0] + SSH_TIMEOUT
    world.repo.add_run(jobs=[failed_job(log=broken_off, annotations=[("failure", LOST)])])
    for line in (preempted, "fleet: busy"):
        failed_deploy(world.repo, line)
    world.model.play(*map(diagnosis, (SSH_TIMEOUT, preempted, "fleet: busy")))

    bodies = tick(world)

    assert all("Verdict: transient" in body for body in bodies)
    assert list(map(has_lost_runner, bodies)) == [True, True, False]
