"""A mention that cannot be answered at once is answered later, and once."""

from datetime import timedelta

import pytest
from support.cases import BUGGY_APP, open_pull, review
from support.ticks import killed_tick, sql
from test_mentions import answer, mentions, replies

from lib.base.clock import now, stamp

LOST = {"AGENTS_DB_URL": "none"}


def test_after_an_outage_it_looks_back_a_day_at_most(world):
    issue = world.repo.add_issue(age=timedelta(days=3))
    world.repo.add_comment(1, "@bot help", age=timedelta(hours=25))
    missed = world.repo.add_comment(1, "@bot help", age=timedelta(hours=5))
    mentions(world)
    assert not replies(issue.comments)
    last = stamp(now() - timedelta(days=2))
    sql(world.env["AGENTS_DB_URL"], f"UPDATE subjects SET version='{last}' WHERE subject='horizon'")
    mentions(world)

    (reply,) = replies(issue.comments)
    assert f"comment/{missed.id}" in reply


def test_a_usage_limit_and_a_lock_outlast_the_lookback(world):
    issue, locked = world.repo.add_issue(), world.repo.add_issue()
    locked.locked = True
    world.repo.add_comment(2, "@bot why?", age=timedelta(minutes=55))
    world.repo.add_comment(1, "@bot why?", age=timedelta(minutes=30))
    limit = "You have reached your specified API usage limits."
    world.model.play({"status": 400, "message": limit, "repeat": "forever"})
    assert "locked" in mentions(world, code=1).err
    assert (replies(issue.comments + locked.comments), world.model.calls) == ([], 1)
    locked.locked = False
    world.model.play(answer(), answer())
    mentions(world, MENTIONS_LOOKBACK_MINUTES=1)

    assert len(replies(issue.comments)) == len(replies(locked.comments)) == 1


def test_parked_work_is_still_named_after_the_lookback(world):
    issue = world.repo.add_issue()
    world.repo.add_comment(1, "@bot help", age=timedelta(minutes=30))
    world.hub.fault("POST", "/issues/1/comments", status=422, times=3)
    for code in (1, 1, 1, 0):
        mentions(world, code=code)
    assert "set aside" in mentions(world, MENTIONS_LOOKBACK_MINUTES=1).err
    mentions(world, "--retry-parked", MENTIONS_LOOKBACK_MINUTES=1)

    assert len(replies(issue.comments)) == 1


@pytest.mark.parametrize(
    ("when", "memory", "calls"),
    [("before", {}, 1), ("after", {}, 1), ("before", LOST, 2), ("after", LOST, 1)],
)
def test_a_kill_around_the_reply(world, when, memory, calls):
    issue = world.repo.add_issue()
    asked = world.repo.add_comment(1, "@bot why?")
    world.model.play(*[answer()] * calls)
    killed_tick(world, "POST", "/1/comments", when, TICK_AGENTS="mentions", MENTION_NAME="bot")
    mentions(world, **memory)

    assert (len(replies(issue.comments)), len(asked.reactions), world.model.calls) == (1, 1, calls)


def test_a_dry_run_asks_the_model_and_leaves_no_trace(world):
    issue = world.repo.add_issue()
    asked = world.repo.add_comment(1, "@bot why?")
    world.model.play(answer())

    assert "It adds them up." in mentions(world, "--dry-run").out
    assert (issue.comments, asked.reactions) == ([asked], [])
    assert not (world.folder / "memory").exists()


def test_a_review_that_was_held_up_does_not_replace_that_of_a_newer_head(world):
    pull = open_pull(world.repo)
    world.repo.add_comment(1, "@bot review")
    world.model.play(review(), review())
    killed_tick(world, "POST", "/1/comments", "before", TICK_AGENTS="mentions", MENTION_NAME="bot")
    old = pull.head
    world.repo.commit({"app.py": f"{BUGGY_APP}# more\n"}, branch="mean")
    assert world.tick(TICK_AGENTS="pr-reviewer mentions", MENTION_NAME="bot").code == 0

    report, _ = replies(pull.comments)
    assert pull.head in report and old not in report
