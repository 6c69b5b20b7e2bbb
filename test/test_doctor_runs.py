"""Which runs get an issue from deploy-doctor.

Most runs here have an empty log, which gets an issue with no model call.
"""

import re
from datetime import timedelta

import pytest
from support.cases import actions_log, diagnosis, failed_deploy
from support.world import WORKFLOW

from lib.github.actions import Workflow, choose, name_words
from sandbox import Job

DAY = timedelta(days=1)
WORKFLOWS = [
    Workflow(1, "Deploy", ".github/workflows/prod.yml"),
    Workflow(2, "Deploy staging", ".github/workflows/stage.yaml"),
    Workflow(3, "Build, test and ship", ".github/workflows/ship.yml"),
    Workflow(4, "staging", ".github/workflows/smoke.yml"),
]
LIMITS = """\
jobs:
  deploy:
    timeout-minutes: 10
  slow:
    timeout-minutes: 60
  regions:
    name: Ship to ${{ matrix.region }}
    timeout-minutes: 20
  computed:
    timeout-minutes: ${{ inputs.limit }}
  release:
    uses: ./.github/workflows/release.yml
  foreign:
    uses: acme/tools/.github/workflows/release.yml@v1
"""


def reported(world):
    """The run that each issue links to."""
    return [int(re.search(r"/actions/runs/(\d+)", issue.body)[1]) for issue in world.repo.issues]


def cancelled(repo, name, minutes, **changes):
    job = Job(name, "cancelled", minutes=minutes, **{"steps": [("Deploy", "cancelled")]} | changes)
    return repo.add_run(conclusion="cancelled", jobs=[job], age=timedelta(hours=7))


def test_only_failed_runs_that_no_pull_request_started_are_work(world):
    repo = world.repo
    for conclusion in ("success", "skipped", "neutral", "action_required", "cancelled"):
        repo.add_run(conclusion=conclusion)
    repo.add_run(status="in_progress")
    repo.add_run(workflow="tests")
    for event in ("pull_request", "pull_request_target", "pull_request_review", "merge_group"):
        repo.add_run(event=event, branch="main", fork=True)
    failed = [repo.add_run(conclusion=c) for c in ("failure", "timed_out", "startup_failure")]
    failed += [repo.add_run(event=e) for e in ("schedule", "workflow_dispatch", "workflow_run")]
    world.hub.max_per_page = 4

    assert world.agent("deploy-doctor").code == 0

    assert reported(world) == [run.id for run in failed]


def test_a_cancelled_job_has_failed_only_if_it_hit_its_time_limit(world):
    repo = world.repo
    called = "jobs:\n  push:\n    timeout-minutes: 30\n"
    repo.commit({WORKFLOW: LIMITS, ".github/workflows/release.yml": called})
    cancelled(repo, "deploy", 4, log=actions_log("##[error]The operation was canceled."))
    cancelled(repo, "slow", 10.2)
    cancelled(repo, "Ship to eu", 10.2)
    cancelled(repo, "release / push", 10.2)
    cancelled(repo, "foreign / push", 10.2)
    cancelled(repo, "deploy", 10.2, steps=[], log_status=404)
    said = "##[error]The job has exceeded the maximum execution time of 7m0s"
    timed_out = [
        cancelled(repo, "deploy", 10.2),
        cancelled(repo, "deploy (eu, blue)", 14),
        cancelled(repo, "Ship to eu", 20.2),
        cancelled(repo, "release / push", 30.2),
        cancelled(repo, "foreign / push", 360.2),
        cancelled(repo, "computed", 7, log=said),
    ]
    world.model.play(diagnosis(said))

    assert world.agent("deploy-doctor").code == 0

    assert reported(world) == [run.id for run in timed_out]
    assert all("`: it hit its time limit" in issue.body for issue in repo.issues)


def test_a_workflow_file_that_cannot_be_read_leaves_the_default_limit(world):
    runs = []
    for text in ("jobs: [", "jobs:\n  deploy:\n", "since: 2026-13-45\n", None):
        world.repo.commit({WORKFLOW: text})
        cancelled(world.repo, "deploy", 10)
        runs.append(cancelled(world.repo, "deploy", 360))

    assert world.agent("deploy-doctor").code == 0

    assert reported(world) == [run.id for run in runs]


def test_jobs_cancelled_beside_a_failed_one_are_not_blamed(world):
    jobs = [Job("build", "success"), Job("us", "cancelled"), Job("eu", "failure")]
    world.repo.add_run(jobs=jobs)
    world.repo.add_run(jobs=jobs, conclusion="cancelled")

    assert world.agent("deploy-doctor").code == 0

    assert [re.findall(r"Job `(\w+)`", issue.body) for issue in world.repo.issues] == [["eu"]] * 2


def test_a_cancelled_run_is_looked_into_once_unless_it_is_run_again(world):
    run = cancelled(world.repo, "deploy", 3)
    world.agent("deploy-doctor")
    world.hub.requests.clear()

    assert "nothing to do" in world.agent("deploy-doctor").out
    assert [request.path for request in world.hub.requests if "/jobs" in request.path] == []

    world.repo.rerun(run, "failure")
    world.agent("deploy-doctor")

    assert reported(world) == [run.id]


def test_a_run_with_an_issue_in_any_state_gets_no_second_one(world):
    runs = [world.repo.add_run() for _ in range(3)]
    world.agent("deploy-doctor")
    _, closed, unlabelled = world.repo.issues
    closed.state = "closed"
    unlabelled.labels, unlabelled.title = [], "Renamed"
    world.hub.max_per_page = 2
    world.hub.requests.clear()

    for memory in (world.env["AGENTS_DB_URL"], "none"):
        assert "nothing to do" in world.agent("deploy-doctor", AGENTS_DB_URL=memory).out

    assert reported(world) == [run.id for run in runs]
    assert (world.model.calls, world.hub.writes()) == (0, [])


def test_a_re_run_is_judged_by_its_latest_attempt(world):
    repo = world.repo
    repo.rerun(failed_deploy(repo), "success")
    repo.rerun(failed_deploy(repo), status="in_progress")
    old = repo.rerun(repo.add_run(jobs=[Job("first")], age=3 * DAY), jobs=[Job("second")])

    assert world.agent("deploy-doctor").code == 0

    assert reported(world) == [old.id]
    assert "attempt 2" in repo.issues[0].body
    assert re.findall(r"Job `(\w+)`", repo.issues[0].body) == ["second"]


def test_lookback_and_ignore_before_go_by_when_a_run_ended(world):
    repo = world.repo
    old, yesterday = repo.add_run(age=3 * DAY), repo.add_run(age=1.1 * DAY)
    long = repo.add_run(age=1.1 * DAY, jobs=[Job(minutes=300)])
    world.agent("deploy-doctor")
    assert reported(world) == [long.id]

    takeover = (world.hub.clock.now() - 2 * DAY).isoformat()
    world.agent("deploy-doctor", LOOKBACK_HOURS=100, IGNORE_BEFORE=takeover)
    assert reported(world) == [long.id, yesterday.id]

    world.agent("deploy-doctor", LOOKBACK_HOURS=100)
    assert reported(world) == [long.id, yesterday.id, old.id]


@pytest.mark.parametrize(
    ("wanted", "ids", "unknown"),
    [
        ("deploy", [1], []),
        ("PROD.yml", [1], []),
        ("prod stage.yaml", [1, 2], []),
        (".github/workflows/prod.yml", [1], []),
        ("Deploy  staging", [2], []),
        ("Deploy, staging", [1, 4], []),
        ("Deploy\nstaging\n", [1, 4], []),
        ("'Deploy staging' \"prod\"", [2, 1], []),
        ("Build, test and ship,deploy", [3, 1], []),
        ("deploy,prod.yml,", [1], []),
        ("Deplyo, prod", [1], ["Deplyo"]),
    ],
)
def test_workflows_are_named_as_people_write_them(wanted, ids, unknown):
    chosen, left = choose(WORKFLOWS, name_words(wanted))

    assert ([workflow.id for workflow in chosen], left) == (ids, unknown)


def test_deploy_workflows_takes_names_or_a_star(world):
    deploy = world.repo.add_run()
    ship = world.repo.add_run("Ship it", ".github/workflows/ship.yml")

    named = world.agent("deploy-doctor", DEPLOY_WORKFLOWS="ship it, gone")

    assert (named.code, reported(world)) == (0, [ship.id])
    assert "No workflow is called 'gone'" in named.err

    world.agent("deploy-doctor", DEPLOY_WORKFLOWS='"*"')

    assert reported(world) == [ship.id, deploy.id]


@pytest.mark.parametrize(("wanted", "code"), [(None, 0), (",", 0), ("release", 2)])
def test_when_no_workflow_matches_those_that_exist_are_named(world, wanted, code):
    world.repo.workflows.clear()
    world.repo.add_run("Ship it", ".github/workflows/ship.yml")

    result = world.agent("deploy-doctor", DEPLOY_WORKFLOWS=wanted)

    assert (result.code, world.repo.issues) == (code, [])
    assert "Ship it (ship.yml)" in result.err


def test_run_picks_one_run_of_any_age_or_workflow_and_only_once(world):
    world.repo.add_run()
    old = world.repo.add_run("tests", age=40 * DAY)

    for _ in range(2):
        assert world.agent("deploy-doctor", "--run", old.id, AGENTS_DB_URL="none").code == 0

    assert reported(world) == [old.id]


def test_run_refuses_what_is_no_failed_deploy(world):
    passed = world.repo.add_run(conclusion="success")
    of_pull = world.repo.add_run(event="pull_request")

    for number in (passed.id, of_pull.id, 77):
        result = world.agent("deploy-doctor", "--run", number)

        assert result.code == 2
        assert str(number) in result.err
    assert world.hub.writes() == []
