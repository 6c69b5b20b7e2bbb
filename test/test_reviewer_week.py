"""The comment, the threads and the check follow what happens around a pull request."""

import pytest
from support.cases import BUG, BUGGY_APP, finding, open_pull, review
from support.reviews import first_line, fix, push, reviewed, threads, with_verdicts, words

CONFIG = ".github/agents/config.yml"


@pytest.fixture(autouse=True)
def with_a_gate(world):
    world.hub.permissions["checks"] = "write"
    world.env["MENTION_NAME"] = "helper"
    world.repo.commit({CONFIG: "review: {block: medium}"})


@pytest.fixture
def pull(world):
    """It has one open finding."""
    pull = open_pull(world.repo)
    reviewed(world, review(finding()))
    return pull


def check(world, commit):
    run = [run for run in world.repo.check_runs if run.head_sha == commit][-1]
    return run.conclusion or run.status


def stack(world):
    """The branch `lower` has the fault, and `upper` builds on it."""
    world.repo.commit({"app.py": BUGGY_APP}, branch="lower")
    world.repo.commit({"upper.py": "Y = 2\n"}, branch="upper", start="lower")


@pytest.mark.parametrize("memory_url", ["sqlite", "none"], indirect=True)
def test_lines_that_a_rewritten_base_brings_into_the_diff_are_read(world, memory_url):
    world.env["AGENTS_DB_URL"] = memory_url
    stack(world)
    world.repo.add_pull("lower", draft=True)
    pull = world.repo.add_pull("upper", base="lower")
    reviewed(world, review())

    world.repo.commit({"more.py": "Z = 3\n"}, branch="lower")
    assert (reviewed(world), pull.comments[0].edits) == (0, 0)

    world.repo.commit({"amended.py": "Z = 4\n"}, branch="lower", start="main")
    reviewed(world, MAX_CALLS_PER_TICK=0)
    assert (first_line(pull)[0], check(world, pull.head)) == ("⚪", "queued")

    reviewed(world, review(finding()))
    assert f"+{BUG}" in world.model.prompts[1] and "+Y = 2" not in world.model.prompts[1]
    assert (first_line(pull)[0], check(world, pull.head)) == ("🔴", "failure")


def test_a_finding_that_goes_to_the_base_is_not_called_fixed(world):
    stack(world)
    pull = world.repo.add_pull("upper")
    reviewed(world, review(finding()))

    pull.base, pull.base_sha = "lower", world.repo.tip("lower")
    reviewed(world, review())

    assert words(pull.comments[0]) == f"✅ **No problems found** at `{pull.head[:7]}`."
    assert words(pull.review_comments[1]).startswith("This code is in the base branch now")


def test_a_reopened_thread_brings_its_finding_back(world, pull):
    (thread,) = threads(pull)
    world.repo.resolve_thread(thread)
    reviewed(world)
    assert check(world, pull.head) == "success"

    world.repo.resolve_thread(thread, by=None)

    assert (reviewed(world), first_line(pull)[0], check(world, pull.head)) == (0, "🔴", "failure")
    assert pull.review_comments == [thread]
    assert "can dismiss a finding" in world.repo.check_runs[-1].summary


def test_to_fix_and_resolve_does_not_excuse_the_fault_when_it_comes_back(world, pull):
    fix(world, pull)
    world.repo.resolve_thread(threads(pull)[0])
    reviewed(world, with_verdicts(review(), fixed=threads(pull)[0]))
    assert "### Fixed" in pull.comments[0].body and "dismissed" not in words(pull.comments[0])

    push(world, pull, {"app.py": BUGGY_APP})
    reviewed(world, review(finding()))

    assert (check(world, pull.head), len(threads(pull))) == ("failure", 2)


def test_a_resolved_thread_hears_that_the_fix_did_not_work(world, pull):
    line = "    return sum(prices) // len(prices)"
    push(world, pull, {"app.py": BUGGY_APP.replace(BUG, line)})
    world.repo.resolve_thread(threads(pull)[0])

    reviewed(world, review(finding(line)))

    assert "Not shown: 1 dismissed finding." in pull.comments[0].body
    assert words(pull.review_comments[1]).startswith("This still seems to hold")


def test_a_fix_that_waits_is_not_asked_for_again(world, pull):
    fix(world, pull)

    reviewed(world, MAX_CALLS_PER_TICK=0)

    assert "**Next:** wait for the review" in pull.comments[0].body


def test_a_push_and_a_request_are_one_review(world, pull):
    push(world, pull, {"other.py": "X = 1\n"})
    world.repo.add_comment(pull.number, "@helper review")

    assert reviewed(world, review(finding()), command="tick") == 1

    assert f"+{BUG}" in world.model.prompts[1]
    assert words(pull.comments[-1]).startswith(f"I reviewed `{pull.head[:7]}`")
    push(world, pull, {"other.py": "X = 2\n"})
    reviewed(world, review(), command="tick")
    assert f"+{BUG}" not in world.model.prompts[2]


def test_no_check_stays_queued_after_a_push_or_a_merge(world):
    pull = open_pull(world.repo)
    first = pull.head
    reviewed(world, MAX_CALLS_PER_TICK=0)
    fix(world, pull)
    reviewed(world, MAX_CALLS_PER_TICK=0)
    assert (check(world, first), check(world, pull.head)) == ("cancelled", "queued")

    world.repo.merge(pull)

    assert (reviewed(world), check(world, pull.head)) == (0, "failure")
    assert first_line(pull).endswith("this was merged before it could be reviewed.")
    assert "Next" not in pull.comments[0].body
    before = len(world.hub.requests)
    reviewed(world)
    assert not [each for each in world.hub.requests[before:] if "/pulls/1" in each.path]


def test_one_that_was_closed_while_it_waited_is_reviewed_when_it_is_reopened(world):
    pull = open_pull(world.repo)
    reviewed(world, MAX_CALLS_PER_TICK=0)
    world.repo.close(pull)
    reviewed(world)
    assert "this was closed" in first_line(pull)

    world.repo.reopen(pull)

    assert (reviewed(world, review()), check(world, pull.head)) == (1, "success")


@pytest.mark.parametrize(("found", "result"), [([], "success"), ([finding()], "failure")])
def test_a_merge_queue_gets_the_result_of_the_pull_request(world, found, result):
    open_pull(world.repo)
    reviewed(world, review(*found))
    branch = f"gh-readonly-queue/main/pr-1-{world.repo.tip()}"

    queued = world.repo.commit({"app.py": BUGGY_APP}, branch=branch)

    assert (reviewed(world), check(world, queued)) == (0, result)


def test_a_check_recovers_when_the_other_pull_request_with_its_head_is_closed(world):
    stack(world)
    mistaken = world.repo.add_pull("upper")
    meant = world.repo.add_pull("upper", base="lower")
    reviewed(world, review(finding()), review())
    assert check(world, meant.head) == "failure"

    world.repo.close(mistaken)

    assert (reviewed(world), check(world, meant.head)) == (0, "success")


def test_min_severity_hides_nothing_that_the_gate_stops(world):
    world.repo.commit({CONFIG: "review: {block: medium, min_severity: high}"})
    pull = open_pull(world.repo)
    lesser = finding("def mean(prices):", severity="low")

    reviewed(world, review(finding(severity="medium"), lesser))

    assert (first_line(pull)[0], check(world, pull.head)) == ("🟠", "failure")
    assert "1 finding below medium severity is hidden" in pull.comments[0].body


def test_a_finding_leaves_with_its_skipped_file_which_is_read_again_if_it_returns(world, pull):
    world.repo.commit({CONFIG: "review: {block: medium, skip: {paths: app.py}}"})
    assert (reviewed(world), check(world, pull.head)) == (0, "success")

    world.repo.commit({CONFIG: "review: {block: medium}"})

    assert (reviewed(world, review(finding())), check(world, pull.head)) == (1, "failure")
    assert len(pull.review_comments) == 1
