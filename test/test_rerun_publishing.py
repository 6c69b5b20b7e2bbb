"""A stored re-run is checked when it is published, is sent once, and is told of truthfully."""

from datetime import timedelta

import pytest
from support.cases import failed_deploy
from support.ticks import publish

from lib.base.secrets import Secrets
from lib.base.subject import Subject
from lib.effects.kinds import THE_REASON, Comment, DeployGuard, Guard, Rerun
from lib.effects.sealing import seal
from lib.github.marker import Marker

RERUN = "rerun-failed-jobs"
SHARED = ".github/workflows/ship.yml"


def outcome(world, run, shared=(), **more):
    """Publish a re-run of the run's first attempt, and return what the issue was told."""
    world.hub.permissions["actions"] = "write"
    issue, marker = world.repo.add_issue("Broken"), Marker("triage", Subject("issue/99"))
    world.repo.close(issue)  # so that triage leaves it alone
    done, not_done = (Comment(marker, issue.number, text, False) for text in ("Done", THE_REASON))
    effects = (
        Rerun(run.id, 1, DeployGuard(run.branch, run.sha, [*shared]), [not_done], **more),
        done,
    )
    publish(world, *(seal(effect, Secrets([]), "") for effect in effects))
    [comment] = issue.comments
    return comment.body.partition("\n")[0]


def test_a_rerun_whose_reply_is_lost_is_sent_once(world):
    run = failed_deploy(world.repo)
    world.hub.fault("POST", RERUN, when="after", drop=True)
    assert outcome(world, run) == "Done"
    assert (run.attempt, run.status) == (2, "queued")


def test_an_attempt_that_was_rerun_and_failed_again_is_left(world):
    run = world.repo.rerun(failed_deploy(world.repo))
    assert outcome(world, run) == "Done"
    assert run.attempt == 2


@pytest.mark.parametrize("state", [{"status": "queued"}, {"conclusion": "cancelled"}])
def test_a_newer_run_in_any_state_stops_it(world, state):
    run = failed_deploy(world.repo)
    world.repo.add_run(age=timedelta(), **state)
    world.hub.run_index_lag = 3600
    assert "a newer run of deploy" in outcome(world, run)
    assert run.attempt == 1


def test_after_a_newer_pass_nobody_is_sent_to_mend_that_run(world):
    run = failed_deploy(world.repo)
    world.repo.add_run(age=timedelta(), conclusion="success")
    assert outcome(world, run).endswith("has passed, and a re-run could undo what that deployed")
    assert run.attempt == 1


def test_a_run_that_starts_between_two_tries_stops_it(world):
    run = failed_deploy(world.repo)
    world.hub.fault("POST", RERUN, status=401, call=lambda: world.repo.add_run(status="queued"))
    assert "a newer run of deploy" in outcome(world, run)
    assert run.attempt == 1


def test_a_branch_that_has_moved_stops_it(world):
    run = failed_deploy(world.repo)
    tip = world.repo.commit({"README.md": "New\n"})
    assert f"main has moved on to {tip[:7]}" in outcome(world, run)
    assert run.attempt == 1


def test_a_tag_must_still_name_the_commit(world):
    tagger = ("-c", "user.name=Ann", "-c", "user.email=ann@example.com")
    world.repo.git(*tagger, "tag", "-a", "-m", "One", "v1", "main")
    run = failed_deploy(world.repo, branch="v1")
    world.repo.commit({"README.md": "New\n"})
    assert (outcome(world, run), run.attempt) == ("Done", 2)
    assert "v2 no longer exists" in outcome(world, failed_deploy(world.repo, branch="v2"))


def test_another_caller_of_a_reusable_deploy_stops_it(world):
    world.repo.add_run("hotfix", conclusion="success").calls = [SHARED]
    run = failed_deploy(world.repo)
    world.repo.add_run("hotfix", status="queued")
    assert "a newer run of hotfix" in outcome(world, run, [SHARED])
    assert run.attempt == 1


def test_a_refusal_by_github_is_passed_on(world):
    run = failed_deploy(world.repo, age=timedelta(days=31))
    assert "created over a month ago" in outcome(world, run)


def test_a_rerun_that_is_no_longer_wanted_is_dropped(world):
    run, thread = failed_deploy(world.repo), world.repo.add_issue("Asked here")
    world.repo.close(thread)
    past = "2020-01-01T00:00:00Z"
    assert "held up for too long" in outcome(world, run, until=past)
    assert "was closed" in outcome(world, run, guard=Guard([thread.number], past))
    assert run.attempt == 1
