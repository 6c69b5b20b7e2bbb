"""Who gets the model first."""

import weakref
from datetime import timedelta

import pytest
from support.cases import diagnosis, failed_deploy, open_pull, review
from support.load import ask, calls_made, fleet, open_pulls, reply

from lib.base.clock import now
from lib.runner.work_queue import Job, WorkQueue
from lib.task.agent import Urgency


def is_reviewed(pull):
    return any("No problems found" in comment.body for comment in pull.comments)


def test_deploys_then_people_who_asked_then_people_then_bots_and_strangers(world):
    second, first, third = fleet(world, 3)
    open_pull(first, branch="bot", author="renovate[bot]")
    open_pull(first, branch="fork", author="stranger", fork=True)
    open_pull(second)
    ask(second)
    third.add_workflow("deploy")
    failed_deploy(third)
    world.model.play(diagnosis(), reply(), review() | {"repeat": 3})

    result = world.tick("--json")

    assert calls_made(world) == [
        ("site2", "deploy-doctor"),
        ("shop", "mentions"),
        ("shop", "pr-reviewer"),
        ("site1", "pr-reviewer"),
        ("site1", "pr-reviewer"),
    ], result
    turns = [(each["repo"], each["agent"]) for each in result.json["agents"]]
    assert [repo for repo, _ in turns[::7]] == ["acme/shop", "acme/site1", "acme/site2"]
    assert [agent for _, agent in turns[:3]] == ["deploy-doctor", "pr-reviewer", "mentions"]


@pytest.mark.parametrize("memory", [{}, {"AGENTS_DB_URL": "none"}])
def test_a_mention_behind_many_reviews_gets_the_first_call(world, memory):
    open_pulls(world.repo, 5, age=timedelta(days=2))
    issue = ask(world.repo)
    world.model.play(reply())

    result = world.tick(MAX_CALLS_PER_TICK=1, **memory)

    assert "It adds them up." in issue.comments[-1].body, result
    agents = [line.split()[1] for line in result.out.splitlines()[:3]]
    assert agents == ["deploy-doctor:", "pr-reviewer:", "mentions:"]


def test_items_keep_their_order_although_the_work_does_not(world):
    by_bot = open_pull(world.repo, branch="bot", author="renovate[bot]", age=timedelta(minutes=9))
    by_person = open_pull(world.repo)
    world.model.play(review())

    result = world.agent("pr-reviewer", "--json", MAX_CALLS_PER_TICK=1)

    assert (is_reviewed(by_bot), is_reviewed(by_person)) == (False, True)
    assert [item["status"] for item in result.json["agents"][0]["items"]] == ["waiting", "posted"]


def test_what_has_waited_long_gets_every_fourth_call_even_from_tick_to_tick(world):
    old = open_pull(world.repo, branch="old", author="renovate[bot]", age=timedelta(hours=7))
    young = open_pull(world.repo, branch="young", author="renovate[bot]", age=timedelta(hours=5))
    open_pulls(world.repo, 8)
    world.model.play(review() | {"repeat": "forever"})

    assert world.agent("pr-reviewer", MAX_CALLS_PER_TICK=3).code == 0
    assert not is_reviewed(old)
    assert world.agent("pr-reviewer", MAX_CALLS_PER_TICK=1).code == 0
    assert is_reviewed(old)
    assert world.agent("pr-reviewer", MAX_CALLS_PER_TICK=4).code == 0
    assert not is_reviewed(young)


def test_stop_is_obeyed_before_any_call_starts(world):
    failed_deploy(world.repo)
    issue = world.repo.add_issue(labels=["agent-ready"])
    world.repo.add_comment(issue.number, "@tick-agents stop")
    at_the_call = []
    world.model.play({"call": lambda: at_the_call.append(len(issue.comments))}, diagnosis())

    assert world.tick().code == 0

    assert at_the_call == [2] and not world.repo.has_label(issue, "agent-ready")


def test_the_queue_lets_go_of_old_work_that_a_later_tick_has_taken_over():
    queue = WorkQueue({}, calls_today=3)
    for days, repo in enumerate(["acme/shop", "acme/blog", "acme/docs"], 1):
        since = now() - timedelta(days=days)
        queue.add(Job(repo, ("pr-reviewer", "pull/1"), Urgency.OTHERS, since, [], [], None, None))

    (taken_over,) = map(weakref.ref, queue.withdraw("acme/shop"))

    assert (taken_over(), queue.take().repo) == (None, "acme/docs")
