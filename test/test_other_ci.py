"""The check runs and commit statuses of CI other than GitHub Actions."""

from datetime import timedelta

import pytest
from support.cases import done, open_pull, ready_issue, rounding, write
from support.ticks import as_token
from test_check import check
from test_mentions import answer, mentions, replies
from test_worker import states, step

BOTH = {"checks": "read", "statuses": "read"}
TOKEN = "ghp_" + "a1B2" * 9


@pytest.fixture
def pull(world):
    world.hub.permissions |= BOTH
    ready_issue(world.repo)
    world.model.play(*rounding())
    step(world)
    return world.repo.pulls[0]


def last_state(world):
    return states(world.repo.issues[0])[-1]


def last_note(world):
    return world.repo.issues[0].comments[-1].body


def dossier(world, name):
    (path,) = world.cwd.glob(f"kept/*/{name}")
    return path.read_text()


def test_other_ci_alone_is_green_once_none_is_pending(world, pull):
    repo = world.repo
    repo.add_check_run(pull.head, "build", "failure")
    repo.add_check_run(pull.head, "build", "success")
    repo.add_check_run(pull.head, "optional", "neutral")
    repo.add_check_run(pull.head, "review", app=world.hub.slug).external_id = "tick-agents:pull/2"
    repo.add_status(pull.head, "ci/tests", "pending")
    step(world)
    assert last_state(world) == "pushed"

    repo.add_status(pull.head, "ci/tests", "success")
    step(world)
    assert last_state(world) == "green"
    assert "Other CI, passed: `build`, `ci/tests`." in last_note(world)
    assert "unseen" not in last_note(world)


def test_a_failed_check_reaches_the_repair_and_is_not_repaired_twice(world, pull):
    repo = world.repo
    world.env["KEEP_DOSSIER"] = "kept"
    world.model.play(write("more.py", "MORE = 1\n"), done())
    for seconds in (12, 15):
        repo.add_run("ci", branch=pull.branch, event="pull_request", conclusion="success")
        report = f"test_needs_approval failed after {seconds}s with {TOKEN}"
        repo.add_check_run(pull.head, "unit", title="1 test failed", summary=report)
        repo.add_status(pull.head, "license/cla", "pending", "Not signed yet")  # it delays nothing
        step(world)

    assert states(repo.issues[0])[2:] == ["charged", "pushed", "same failure"]
    runs, report = (
        max(path.read_text() for path in world.cwd.glob(f"kept/*/{name}"))
        for name in ("runs.md", "checks/1.txt")
    )
    assert "Check unit: failed\n    1 test failed" in runs and "Check ci:" not in runs
    assert "test_needs_approval failed" in report and TOKEN not in report


def test_green_waits_for_the_check_that_was_repaired(world, pull):
    world.repo.add_status(pull.head, "ci/tests")
    world.model.play(write("more.py", "MORE = 1\n"), done())
    step(world)
    world.repo.add_run("ci", branch=pull.branch, event="pull_request", conclusion="success")
    step(world)
    assert last_state(world) == "pushed"

    for post in (pull, *world.repo.issues[0].comments):
        post.created_at -= timedelta(hours=3)
    step(world)
    assert last_state(world) == "green"
    assert "has not reported on this commit: `ci/tests`." in last_note(world)


def test_a_check_that_waits_for_a_person_is_neither_repaired_nor_green(world, pull):
    repo, calls = world.repo, world.model.calls
    repo.commit({".github/agents/waits-for-person.txt": "^legal:\n"})
    repo.add_run("ci", branch=pull.branch, event="pull_request", conclusion="success")
    repo.add_check_run(pull.head, "gate", "action_required")
    repo.add_status(pull.head, "cla/google", "error")
    repo.add_status(pull.head, "legal", "failure")
    repo.add_status(pull.head, "owners", "failure", "Needs 1 more approval from @acme/core")
    for post in (pull, *repo.issues[0].comments):
        post.created_at -= timedelta(hours=3)
    step(world)

    assert (last_state(world), world.model.calls) == ("pending", calls)
    assert "waiting for a person: `cla/google`, `gate`, `legal`, `owners`." in last_note(world)


def test_green_says_what_it_could_not_see_and_a_failed_read_is_not_green(world, pull):
    del world.hub.permissions["statuses"]
    world.repo.add_status(pull.head)
    world.repo.add_run("ci", branch=pull.branch, event="pull_request", conclusion="success")
    world.hub.fault("GET", "/check-runs", 500, times=3)
    assert (world.agent("issue-worker").code, last_state(world)) == (1, "pushed")

    step(world)
    assert last_state(world) == "green"
    assert "unseen, for lack of Commit statuses: read." in last_note(world)


def test_agent_check_names_the_permission_that_is_missing(world):
    hub, name = world.hub, "acme/shop other CI"
    assert "grant checks: read and statuses: read" in check(world)[1][name]
    action = hub.actions_token(world.repo, {**hub.permissions, "checks": "write"})
    assert "grant statuses: read" in check(world, **as_token(action))[1][name]
    hub.permissions |= BOTH
    assert check(world)[1][name] == "ok: its check runs and commit statuses are read"


@pytest.mark.parametrize(
    ("url", "linked"),
    [
        ("https://ci.example/b/7?x=(1)", "(https://ci.example/b/7?x=%281%29)"),
        ("https://ada:hunter2@ci.example/b/7", "/runs/"),
    ],
    ids=["plain", "password"],
)
def test_an_answer_quotes_a_check_with_a_safe_link(world, url, linked):
    world.env |= as_token(world.hub.user_token("maintainer"))
    pull, said = open_pull(world.repo), "Coverage of cart.py fell to 61 percent"
    world.repo.add_check_run(pull.head, "cover @ada", title="Too low", summary=said, url=url)
    world.repo.add_comment(1, "@bot ready?")
    world.model.play(answer(said, "checks/1.txt"))
    mentions(world, KEEP_DOSSIER="kept")

    (reply,) = replies(pull.comments)
    assert said in reply and linked in reply
    assert "`the check cover @ada`" in reply and "hunter2" not in reply
    assert "for lack of Commit statuses: read" in reply
    assert "Check cover @ada: failed" in dossier(world, "runs.md")


def test_an_answer_about_the_code_does_not_speak_of_unseen_checks(world):
    pull = open_pull(world.repo)
    world.repo.add_comment(1, "@bot what does total do?")
    world.model.play(answer())
    mentions(world, KEEP_DOSSIER="kept")
    assert "unseen" not in replies(pull.comments)[0] and "unseen" in dossier(world, "runs.md")
