"""A new title for our pull request, when a check or a maintainer objects to the old one."""

from datetime import timedelta

import pytest
from support.cases import done, failed_job, open_pull, write
from support.ticks import killed_tick
from test_reverts import say
from test_worker import read, said, states, step

OLD, NEW = "Round the total", "fix: round the total"
COMPLAINT = "The title must start with a type such as fix: or feat:"


def run(world, pull, output=COMPLAINT, workflow="lint", **changes):
    jobs = {} if "conclusion" in changes else {"jobs": [failed_job(output)]}
    return world.repo.add_run(workflow, branch=pull.branch, event="pull_request", **jobs | changes)


def run_again(world, pull, **changes):
    run(world, pull, age=timedelta(), **changes)
    step(world)


def retitle(world, pull):
    run(world, pull)
    world.model.play(read("title.md"), done(title=NEW))
    step(world)


def renames(pull):
    return [event for event in pull.events if event.kind == "renamed"]


def make_older(issue, pull, **time):
    for comment in issue.comments:
        comment.created_at -= timedelta(**time)
    for event in renames(pull):
        event.created_at -= timedelta(**time)


def test_a_failed_check_on_the_title_gets_a_new_title_and_no_commit(world, issue, pull):
    world.env["AGENTS_DB_URL"], head = "none", pull.head
    retitle(world, pull)
    assert OLD in str(world.model.tool_results()[-1])
    assert (pull.title, pull.head, f"`{NEW}`" in said(issue)) == (NEW, head, True)
    step(world)  # the old run is still red
    run_again(world, pull, conclusion="success")
    assert states(issue)[2:] == ["charged", "retitled", "green"]
    assert (issue.labels, world.model.calls) == (["agent-working"], 2)


def test_the_same_complaint_about_the_new_title_goes_to_a_person(world, issue, pull):
    retitle(world, pull)
    run_again(world, pull)
    assert (states(issue)[-1], issue.labels) == ("same failure", ["agent-blocked"])


def test_a_check_that_never_sees_the_new_title_is_explained(world, issue, pull):
    run(world, pull, age=timedelta(hours=4))
    world.model.play(done(title=NEW))
    step(world)
    make_older(issue, pull, hours=3)
    step(world)
    assert (states(issue)[-1], "`edited`" in said(issue)) == ("pending", True)


def test_another_failure_is_repaired_once_the_title_has_passed(world, issue, pull):
    run(world, pull, "AssertionError: 1 != 2", "tests", age=timedelta(hours=1))
    retitle(world, pull)
    make_older(issue, pull, minutes=15)
    world.model.play(write("more.py", "MORE = 1\n"), done())
    run_again(world, pull, conclusion="success")
    assert (states(issue)[3:], pull.title) == (["retitled", "charged", "pushed"], NEW)


def test_one_repair_can_mend_the_title_and_the_code(world, issue, pull):
    run(world, pull)
    world.model.play(write("more.py", "MORE = 1\n"), done(pull_title=f"{NEW} [skip ci]"))
    step(world)
    assert (pull.title, states(issue)[-1]) == (f"{NEW} (skip ci)", "pushed")
    assert world.repo.git("log", "-1", "--format=%s", pull.head) == OLD


def test_a_new_title_is_no_repair_for_a_failed_test(world, issue, pull):
    run(world, pull, "AssertionError: <title> is missing")
    world.model.play(done(title=NEW))
    step(world)
    assert (pull.title, states(issue)[-1]) == (OLD, "unchanged")


def test_a_review_that_asks_for_a_title_is_acted_on_once(world, issue, pull):
    world.repo.add_review(pull, "Start the title with fix:", age=timedelta(minutes=5))
    world.model.play(done(pull_title=NEW))
    step(world)
    step(world)
    assert (pull.title, states(issue)[2:]) == (NEW, ["charged", "retitled"])


@pytest.mark.parametrize("meanwhile", [False, True])
def test_a_title_that_a_person_has_set_stays(world, issue, pull, meanwhile):
    def rename():
        world.repo.edit_issue(pull, "maintainer", title="Mine")

    if meanwhile:
        world.model.play({"call": rename})
    else:
        rename()
    retitle(world, pull)
    assert (pull.title, states(issue)[-1], NEW in said(issue)) == ("Mine", "withdrawn", True)


def test_the_title_stays_once_auto_merge_is_on(world, issue, pull):
    world.model.play({"call": lambda: setattr(pull, "auto_merge", "maintainer")})
    retitle(world, pull)
    assert (pull.title, states(issue)[-1]) == (OLD, "withdrawn")


def test_change_sets_the_title_of_our_own_pull_request_alone(world, pull):
    theirs = open_pull(world.repo)
    for each in (pull, theirs):
        world.model.play(done(pull_title=NEW))
        say(world, each, "change the title")
    assert (pull.title, theirs.title) == (NEW, "Add the mean price")


def test_a_dry_run_shows_the_title_and_a_kill_does_not_lose_it(world, issue, pull):
    run(world, pull)
    world.model.play(done(title=NEW), done(title=NEW))
    assert f"set its title to {NEW}" in world.agent("issue-worker", "--dry-run").out
    assert pull.title == OLD
    killed_tick(world, "PATCH", r"/pulls/\d+$", "after", command="issue-worker")
    step(world)
    assert (len(renames(pull)), states(issue)[2:]) == (1, ["charged", "retitled"])
