"""Which pull requests pr-reviewer takes up, and when."""

from datetime import timedelta

import pytest
from support.cases import BUGGY_APP, finding, open_pull, review

from lib.base.clock import today

IDLE = "acme/shop pr-reviewer: nothing to do\n"


def run(world, *args, **env):
    result = world.agent("pr-reviewer", *args, **env)
    assert result.code == 0, result
    return result


def open_lock_update(world, branch, **changes):
    """It gets a comment like any other pull request, and costs no model call."""
    return open_pull(world.repo, {"uv.lock": branch}, branch, **changes)


def push(world, pull, text):
    return world.repo.commit({"uv.lock": text}, branch=pull.branch)


def test_forks_and_bots_are_reviewed_but_not_drafts_or_idle_or_closed_ones(world):
    fork = open_pull(world.repo, author="stranger", fork=True)
    orphan = open_lock_update(world, "orphan", author=None, body=None, fork=True)
    orphan.fork_deleted = True
    bot = open_lock_update(world, "bump", author="dependabot[bot]")
    recent = open_lock_update(world, "recent", age=timedelta(days=13))
    draft = open_lock_update(world, "draft", draft=True)
    idle = open_lock_update(world, "idle", age=timedelta(days=15))
    closed = open_lock_update(world, "closed")
    closed.state = "closed"
    world.model.play(review(finding()))

    run(world)

    assert [len(pull.comments) for pull in (fork, orphan, bot, recent)] == [1, 1, 1, 1]
    assert len(fork.review_comments) == 1
    assert draft.comments == idle.comments == closed.comments == []

    draft.draft = False
    run(world, PR_MAX_AGE_DAYS=16)

    assert [len(pull.comments) for pull in (draft, idle, closed)] == [1, 1, 0]
    assert fork.comments[0].edits == 0


def test_the_sixth_head_of_a_day_waits_for_the_next_even_with_no_memory(world):
    world.env["AGENTS_DB_URL"] = "none"
    pull = open_lock_update(world, "bump")
    for number in range(5):
        fifth = world.repo.commit({"count.py": f"COUNT = {number}\n"}, branch="bump")
        world.model.play(review())
        run(world)
    sixth = world.repo.commit({"app.py": BUGGY_APP}, branch="bump")

    result = run(world)

    (comment,) = pull.comments
    assert "it has had its 5 reports for today" in result.err
    assert (comment.edits, world.model.calls) == (5, 5)
    assert comment.body.startswith(f"⚪ **Out of date** at `{sixth[:7]}`")
    assert f"since `{fifth[:7]}`" in comment.body

    comment.body = comment.body.replace(today(), "2020-01-01")
    world.model.play(review())
    run(world)

    assert comment.body.startswith(f"✅ **No problems found** at `{sixth[:7]}`")
    assert '"count":1' in comment.body


@pytest.mark.parametrize("request_it", [["--pr", 1], []], ids=["--pr", "REVIEW_ON=push"])
def test_review_on_open_passes_over_a_later_head_until_it_is_asked_for(world, request_it):
    pull = open_pull(world.repo)
    world.model.play(review(), review())
    run(world, REVIEW_ON="open")
    head = world.repo.commit({"more.py": "MORE = 1\n"}, branch=pull.branch)

    run(world, REVIEW_ON="open")
    assert run(world, REVIEW_ON="open").out == IDLE
    (comment,) = pull.comments
    assert (comment.body.startswith("⚪ **Out of date**"), world.model.calls) == (True, 1)

    run(world, *request_it, REVIEW_ON="open" if request_it else "push")

    assert comment.body.startswith(f"✅ **No problems found** at `{head[:7]}`")


def test_review_on_request_reviews_only_the_one_named_and_only_once(world):
    world.env["REVIEW_ON"] = "request"
    other = open_lock_update(world, "other")
    named = open_lock_update(world, "named", draft=True, age=timedelta(days=90))

    assert run(world).out == IDLE
    run(world, "--pr", named.number)

    assert run(world, "--pr", named.number, AGENTS_DB_URL="none").out == IDLE
    assert (len(named.comments), other.comments, len(world.hub.writes())) == (1, [], 1)


def test_pr_refuses_what_is_not_an_open_pull_request(world):
    open_lock_update(world, "closed").state = "closed"
    world.repo.merge(open_lock_update(world, "merged"))
    world.repo.add_issue()

    for number, reason in enumerate(("#1 is closed", "#2 is merged", "no pull request #3"), 1):
        result = world.agent("pr-reviewer", "--pr", number)

        assert result.code == 2, result
        assert reason in result.err
    assert world.hub.writes() == []


def test_a_locked_thread_costs_nothing_until_it_is_unlocked(world):
    pull = open_pull(world.repo)
    pull.locked = True

    assert "its conversation is locked" in run(world).err
    assert (world.model.calls, world.hub.writes()) == (0, [])

    pull.locked = False
    world.model.play(review())
    run(world)

    assert len(pull.comments) == 1


def test_a_push_between_the_listing_and_the_fetch_is_reviewed_by_the_next_run(world):
    pull = open_lock_update(world, "bump")
    world.hub.fault("GET", "info/refs", None, call=lambda: push(world, pull, "later\n"))

    assert "its head has just moved" in run(world).err
    assert pull.comments == []

    run(world)

    assert f"`{pull.head[:7]}`" in pull.comments[0].body


def test_a_copy_of_our_marker_by_someone_else_does_not_count_as_a_review(world):
    pull = open_lock_update(world, "bump")
    run(world, AGENTS_DB_URL="none")
    (copy,) = pull.comments
    copy.author = "stranger"

    run(world, AGENTS_DB_URL="none")

    assert (len(pull.comments), copy.edits) == (2, 0)
