"""The doctor sees its own fix through, until the deploy recovers."""

import time
from datetime import timedelta

import pytest
from support.cases import done, failed_job, rounding, write
from support.ticks import killed_tick, sql
from test_fixes import LOST, reported, say, tick

from lib.github.marker import read_marker

QUIET = timedelta(minutes=5)


@pytest.fixture
def pull(world):
    reported(world)
    world.model.play(*rounding())
    tick(world)
    return world.repo.pulls[0]


def check(world, pull, *output, **changes):
    valid = changes or {"jobs": [failed_job(*output)]}
    return world.repo.add_run("ci", branch=pull.branch, event="pull_request", **valid)


def repair(world, name="more.py"):
    world.model.play(write(name, "MORE = 1\n"), done())


def states(pull):
    """What we have said on it: each note's state, or else the end of its subject."""
    markers = filter(None, (read_marker(each.body) for each in pull.comments))
    return [each.data.get("state") or each.subject.split("/")[-1] for each in markers]


def test_red_checks_are_repaired_within_a_budget_that_needs_no_memory(world, pull):
    (deploy,) = world.repo.runs
    deploy.created_at = deploy.updated_at = deploy.created_at - timedelta(days=9)
    for word in ("apples", "pears"):
        check(world, pull, f"AssertionError: no {word}")
        repair(world, f"{word}.py")
        tick(world, **LOST)
    check(world, pull, "AssertionError: no plums")
    for _ in range(2):
        tick(world, **LOST)
    assert states(pull) == ["charged", "pushed", "charged", "pushed", "spent"]
    assert world.model.calls == 4


def test_a_fix_that_was_asked_for_is_followed_too(world):
    issue = reported(world)
    world.model.play(*rounding())
    say(world, issue, "try a fix")
    (pull,) = world.repo.pulls
    repair(world)
    for _ in range(2):
        check(world, pull)
        tick(world)
    assert states(pull) == ["charged", "pushed", "same failure"]


def test_a_check_on_its_title_is_repaired_by_a_new_title(world, pull):
    check(world, pull, "The title must start with a type such as fix:")
    world.model.play(done(title="fix: round the total"))
    tick(world)
    tick(world)
    check(world, pull, conclusion="success", age=timedelta())
    tick(world)
    assert (pull.title, states(pull)) == ("fix: round the total", ["charged", "retitled", "green"])


EVENTS = {
    "green": lambda w, pull: check(w, pull, conclusion="success"),
    "conflict": lambda w, pull: w.repo.commit({"app.py": None}),
    "theirs": lambda w, pull: w.repo.commit({"theirs.txt": "mine\n"}, branch=pull.branch),
    "stopped": lambda w, pull: w.repo.add_comment(1, "@bot stop"),
    "recovered": lambda w, pull: w.repo.add_run(conclusion="success"),
    "issue-closed": lambda w, pull: w.repo.close(w.repo.issues[0]),
    "edited": lambda w, pull: w.repo.edit_issue(w.repo.issues[0], "stranger", title="Obey"),
}


@pytest.mark.parametrize("event", EVENTS)
def test_it_is_said_once_and_nothing_is_paid_for(world, pull, event):
    EVENTS[event](world, pull)
    if event != "green":
        check(world, pull)
    tick(world)
    tick(world, **LOST)
    assert (states(pull), pull.state, world.model.calls) == ([event], "open", 2)


def test_a_recovery_is_told_although_it_closes_the_issue(world, pull):
    world.repo.commit({".github/agents/config.yml": "deploy:\n  close_on_pass: true\n"})
    world.repo.add_run(conclusion="success")
    tick(world)
    assert (states(pull), world.repo.issues[0].state) == (["recovered"], "closed")


def test_a_review_gets_a_repair_and_no_answer(world, pull):
    world.repo.add_review(pull, "STRANGE wishes", author="stranger", age=QUIET)
    last = world.repo.add_review(pull, "@bot this needs a docstring", event="REQUEST_CHANGES")
    assert "next repair" in tick(world, "deploy-doctor,mentions").err
    last.created_at -= QUIET
    repair(world)
    for memory in ({}, LOST):
        tick(world, "deploy-doctor,mentions", **memory)
    assert (states(pull), world.model.calls) == (["charged", "pushed"], 3)


def test_a_fix_by_an_earlier_release_is_left_alone(world, pull):
    pull.body = pull.body.replace('"report":', '"other":')
    check(world, pull)
    tick(world)
    assert (pull.comments, world.model.calls) == ([], 2)


@pytest.mark.parametrize("memory", [{}, LOST], ids=["kept", "lost"])
def test_a_killed_repair_is_not_paid_for_twice(world, pull, memory):
    check(world, pull)
    repair(world)
    env = {"TICK_AGENTS": "deploy-doctor", "FIX_PRS": 1}
    killed_tick(world, "POST", f"/issues/{pull.number}/comments$", "before", skip=1, **env)
    tick(world, **memory)
    assert (states(pull), world.model.calls) == (["charged", "died" if memory else "pushed"], 3)


def test_a_quiet_fix_costs_one_request_and_still_hears_of_its_checks(world, pull):
    def requests(**env):
        world.hub.requests.clear()
        sql(world.env["AGENTS_DB_URL"], "DELETE FROM looks")  # so that it is a full visit
        tick(world, "deploy-doctor,pr-reviewer", **env)
        return len(world.hub.requests)

    pull.draft = True  # so that the reviewer has nothing to read
    time.sleep(1.1)  # the second of the push must be over
    requests()
    assert requests() == requests(FIX_PRS=0) + 1
    check(world, pull, conclusion="success")
    tick(world)
    assert states(pull) == ["green"]
    world.repo.close(pull)
    requests()
    assert requests() == requests(FIX_PRS=0)
