"""`@name rerun`, and `deploy.rerun`."""

from datetime import timedelta

import pytest
from support.cases import SSH_TIMEOUT, diagnosis, failed_deploy, failed_job, open_pull
from support.ticks import as_token, killed_tick, merged_pull
from support.world import WORKFLOW

from lib.repo.request import name_pattern, read_request

RERUN = "rerun-failed-jobs"
LOST_RUNNER = "##[error]The runner has received a shutdown signal."
READS_ACTIONS = {"actions": "read", "contents": "read", "issues": "write", "pull_requests": "write"}
CONFIG = {".github/agents/config.yml": "deploy:\n  rerun: true\n"}


@pytest.fixture(autouse=True)
def _may_rerun(world):
    world.hub.permissions["actions"] = "write"
    world.env |= {"TICK_AGENTS": "deploy-doctor mentions", "MENTION_NAME": "bot"}


def tick(world, *args, **env):
    result = world.tick(*args, **env)
    assert result.code == 0, result
    return result


def transient(world, line=SSH_TIMEOUT, **changes):
    world.model.play(diagnosis(line, verdict="transient"))
    return failed_deploy(world.repo, line, **changes)


def ask(world, thread, text="@bot rerun", **env):
    world.repo.add_comment(thread.number, text)
    tick(world, **env)
    return thread.comments[-1].body


def test_the_ways_to_say_it():
    commands = {
        "re-run it": "rerun",
        "please rerun the failed jobs": "rerun",
        "can you re run CI?": "rerun",
        "rerun the review": "review",
        "rerun only the lint job": "",
        "rerun failed, why?": "",
    }
    name = name_pattern(["bot"])
    assert {said: read_request(f"@bot {said}", name).command for said in commands} == commands


def test_a_transient_report_and_retry_offer_it_and_the_command_does_it(world):
    run = transient(world)
    tick(world)
    [issue] = world.repo.issues
    assert "`@bot rerun`" in issue.body
    assert "Write `@bot rerun`" in ask(world, issue, "@bot retry")
    world.repo.add_comment(issue.number, "@bot rerun")
    assert "would re-run the failed jobs" in tick(world, "--dry-run").out
    assert run.attempt == 1
    tick(world)
    assert "were re-run" in issue.comments[-1].body
    world.hub.advance(2)
    assert "it is running now" in ask(world, issue)
    assert run.attempt == 2
    tokens = [t for t in world.hub.credentials.values() if t.permissions.get("actions") == "write"]
    assert [{*token.permissions} - {"metadata"} for token in tokens] == [{"actions"}]


def test_without_the_permission_it_is_off_and_says_so(world):
    world.hub.permissions["actions"] = "read"
    transient(world)
    tick(world)
    [issue] = world.repo.issues
    assert "rerun" not in issue.body
    assert "I lack write access to Actions" in ask(world, issue)
    assert "The command rerun is off" in world.agent("check").out


def test_a_request_is_good_for_one_attempt_with_no_memory(world):
    world.env["AGENTS_DB_URL"] = "none"
    pull = open_pull(world.repo)
    run = failed_deploy(world.repo, workflow="ci", branch=pull.branch, event="pull_request")
    world.repo.add_comment(pull.number, "@bot rerun")
    killed_tick(world, "POST", RERUN, "after")
    world.repo.finish(run, "failure")
    tick(world)
    assert run.attempt == 2
    assert "were re-run" in pull.comments[-1].body


def test_a_pull_requests_checks_are_rerun_and_its_deploys_are_not(world):
    pull = open_pull(world.repo)
    assert "No run of GitHub Actions has failed" in ask(world, pull)
    runs = [
        failed_deploy(world.repo, workflow=name, branch=pull.branch, event="pull_request")
        for name in ("ci", "lint", "deploy")
    ]
    reply = ask(world, pull, **as_token(world.hub.actions_token(world.repo, READS_ACTIONS)))
    assert "I lack write access to Actions" in reply
    assert "were re-run" not in reply
    assert "did not re-run `deploy`" in ask(world, pull)
    assert [run.attempt for run in runs] == [2, 2, 1]


@pytest.mark.parametrize("memory", [{}, {"AGENTS_DB_URL": "none"}], ids=["memory", "none"])
def test_the_key_reruns_once_and_says_so_even_if_killed(world, memory):
    world.env |= memory
    world.repo.commit(CONFIG)
    run = transient(world)
    killed_tick(world, "POST", RERUN, "after")
    tick(world)
    world.repo.finish(run, "failure", [failed_job(SSH_TIMEOUT)])
    tick(world)
    [issue] = world.repo.issues
    assert "@bot rerun" not in issue.body
    assert sum("were re-run" in comment.body for comment in issue.comments) == 1
    assert run.attempt == 2


@pytest.mark.parametrize(
    ("line", "hours", "attempts", "why"),
    [
        (LOST_RUNNER, 0, 1, "its runner was lost"),
        ("the moon was in the way", 0, 1, "only the model calls it transient"),
        (SSH_TIMEOUT, 0, 2, "it has been re-run before"),
        (SSH_TIMEOUT, 9, 1, "it failed more than 3 hours ago"),
    ],
    ids=["lost-runner", "no-rule", "second-attempt", "old"],
)
def test_the_key_leaves_some_failures_to_a_person(world, line, hours, attempts, why):
    world.repo.commit(CONFIG)
    run = transient(world, line, age=timedelta(hours=hours, minutes=5))
    if attempts > 1:
        world.repo.rerun(run)
    tick(world)
    [note] = world.repo.issues[0].comments
    assert why in note.body
    assert run.attempt == attempts


def test_the_key_is_off_until_set_and_says_nothing_on_old_reports(world):
    run = transient(world)
    tick(world)
    assert run.attempt == 1
    world.repo.issues[0].created_at -= timedelta(hours=4)
    run.created_at -= timedelta(hours=5)
    world.repo.commit(CONFIG)
    tick(world)
    assert (run.attempt, world.repo.issues[0].comments) == (1, [])


def test_a_stored_rerun_is_checked_again_and_its_note_tells_the_truth(world):
    world.repo.commit(CONFIG)
    run = transient(world)
    killed_tick(world, "POST", RERUN, "before")
    world.repo.add_run(status="in_progress", age=timedelta())
    tick(world)
    [note] = world.repo.issues[0].comments
    assert note.body.startswith("I did not re-run")
    assert "a newer run of deploy" in note.body
    assert run.attempt == 1


def test_a_merged_pull_requests_deploy_is_rerun_while_its_merge_is_the_tip(world):
    on_close = "name: deploy\non:\n  pull_request:\n    types: [closed]\n"
    world.repo.commit({WORKFLOW: on_close})
    pull = merged_pull(world.repo)
    run = transient(world, event="pull_request", branch=pull.branch, sha=pull.head, age=timedelta())
    tick(world)
    [issue] = world.repo.issues
    assert "were re-run" in ask(world, issue)
    world.repo.finish(run, "failure", [failed_job(SSH_TIMEOUT)])
    world.repo.commit({"README.md": "New\n"})
    world.hub.advance(2)
    ask(world, issue)  # the reply needs no model, so it comes before the second diagnosis
    assert "main has moved on" in issue.comments[-2].body
    assert run.attempt == 2


def test_setup_asks_for_the_permission_only_when_told_to(world):
    manifests = (world.agent("setup", "--print", *flags).json for flags in ([], ["--rerun"]))
    assert [each["default_permissions"]["actions"] for each in manifests] == ["read", "write"]
