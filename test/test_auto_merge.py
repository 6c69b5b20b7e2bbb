"""Nothing merges, so nothing is pushed to a pull request that GitHub would merge by itself."""

import pytest
from support.cases import done, failed_job, open_pull, ready_issue, replace, rounding
from test_mentions import mentions, replies
from test_worker import states, step

CHANGE = replace("app.py", "def mean", "def average"), done()
WAYS = {"auto_merge": "has auto-merge on", "in_merge_queue": "is in a merge queue"}


def turn_on(pull, way="auto_merge"):
    setattr(pull, way, "maintainer" if way == "auto_merge" else True)


def turn_off(pull):
    pull.auto_merge, pull.in_merge_queue = None, False


def asked_for_a_change(world):
    pull = open_pull(world.repo)
    world.repo.add_comment(pull.number, "@bot change its name")
    return pull, pull.head


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("when", ["before the call", "during the call"])
def test_a_change_says_why_it_waits_and_goes_on_later_with_one_call(world, way, when):
    pull, head = asked_for_a_change(world)
    if when == "before the call":
        turn_on(pull, way)
    world.model.play(*[{"call": lambda: turn_on(pull, way)}] * (when != "before the call"), *CHANGE)

    for _ in range(4):  # more often than it takes to park a failure
        assert WAYS[way] in mentions(world).err

    assert (pull.head, world.model.calls) == (head, int(when == "during the call"))
    assert sum(WAYS[way] in reply for reply in replies(pull.comments)) == 1
    turn_off(pull)
    mentions(world)
    assert (world.repo.git("rev-parse", f"{pull.head}^"), world.model.calls) == (head, 1)


def test_it_looks_again_before_each_try_of_the_push(world):
    pull, head = asked_for_a_change(world)
    world.model.play(*CHANGE)
    world.hub.fault("GET", "git-receive-pack", status=503, call=lambda: turn_on(pull))

    assert "has auto-merge on" in mentions(world).err
    assert pull.head == head


def test_another_pull_request_from_the_same_branch_counts_too(world):
    pull, head = asked_for_a_change(world)
    world.repo.commit({"release.txt": "1\n"}, branch="release")
    turn_on(world.repo.add_pull(pull.branch, base="release"))

    assert "#2 has auto-merge on" in mentions(world).err
    assert (pull.head, world.model.calls) == (head, 0)


def test_nothing_is_pushed_while_github_will_not_tell(world):
    pull, head = asked_for_a_change(world)
    world.model.play({"call": lambda: world.hub.fault("POST", "/graphql", times=None)}, *CHANGE)

    mentions(world, code=1)

    assert pull.head == head


def test_a_server_with_no_merge_queues_is_asked_about_auto_merge_alone(world):
    world.hub.old_schema = True
    pull, head = asked_for_a_change(world)
    world.model.play({"call": lambda: turn_on(pull)}, *CHANGE)

    assert "has auto-merge on" in mentions(world).err
    turn_off(pull)
    mentions(world)

    assert pull.head != head


def test_with_no_memory_to_keep_it_in_the_change_is_withdrawn(world):
    pull, head = asked_for_a_change(world)
    world.model.play({"call": lambda: turn_on(pull)}, *CHANGE)

    mentions(world, AGENTS_DB_URL="none")

    assert pull.head == head and states(pull) == ["withdrawn"]
    assert "has auto-merge on" in pull.comments[-1].body


def test_a_repair_that_waits_holds_up_no_other_issue_and_ends_with_the_merge(world):
    repo, first = world.repo, ready_issue(world.repo)
    world.model.play(*rounding())
    step(world)
    (pull,) = repo.pulls
    head = pull.head
    repo.add_run("ci", branch=pull.branch, event="pull_request", jobs=[failed_job()])
    repair = replace("app.py", ", 2)", ", ndigits=2)"), done()
    world.model.play({"call": lambda: turn_on(pull)}, *repair, *rounding())
    step(world)
    second = ready_issue(repo)

    step(world)
    assert states(second) == ["charged", "pushed"]
    assert pull.head == head and "has auto-merge on" in pull.comments[-1].body

    repo.merge(pull)
    step(world)
    assert (repo.tip(pull.branch), states(first)[-1]) == (head, "withdrawn")


def test_status_says_that_a_repair_waits_for_auto_merge(world):
    ready_issue(world.repo)
    world.model.play(*rounding())
    world.agent("issue-worker")
    (pull,) = world.repo.pulls
    turn_on(pull)
    world.repo.add_run("ci", branch=pull.branch, event="pull_request", jobs=[failed_job()])

    assert "#2 has auto-merge on" in world.agent("status", "--issue", "1").out
