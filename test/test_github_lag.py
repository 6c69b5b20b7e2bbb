"""GitHub's lists lag, or shift while they are read. Nothing is posted twice or passed over."""

from datetime import timedelta

import pytest
from support.cases import (
    diagnosis,
    failed_deploy,
    failed_job,
    finding,
    open_pull,
    ready_issue,
    review,
    rounding,
)
from support.ticks import killed_tick, logless_deploy
from test_mentions import mentions, replies
from test_worker import states, step

NO_MEMORY = {"AGENTS_DB_URL": "none"}
OLD = timedelta(minutes=10)


@pytest.mark.parametrize("memory", [{}, NO_MEMORY], ids=["memory", "none"])
def test_an_issue_that_no_list_shows_yet_is_not_opened_again(world, memory):
    world.hub.list_lag = 60
    logless_deploy(world.repo)
    world.repo.delete_issue(world.repo.add_issue())
    killed_tick(world, "POST", "/issues$", "after", **memory)

    result = world.agent("deploy-doctor", **memory)

    assert (result.code, len(world.repo.issues)) == (0, 1), result


def test_a_comment_that_no_list_shows_yet_is_waited_for(world):
    world.hub.list_lag = 60
    issue = world.repo.add_issue(age=OLD)
    world.repo.add_comment(issue.number, "@bot help", age=OLD)
    killed_tick(world, "POST", "/comments$", "after", command="mentions", MENTION_NAME="bot")

    assert "does not list all the comments on #1 yet" in mentions(world).err
    world.hub.advance(60)
    assert "waiting" not in mentions(world).out

    assert len(replies(issue.comments)) == 1


def test_a_review_that_no_list_shows_yet_is_not_posted_again(world):
    world.hub.list_lag = 3
    pull = open_pull(world.repo, age=OLD)
    world.model.play(review(finding()))
    world.hub.fault("POST", "/reviews$", when="after", drop=True)

    result = world.agent("pr-reviewer")

    assert (result.code, len(pull.reviews), len(pull.comments)) == (0, 1, 1), result


def test_our_recent_posts_are_read_by_their_ids(world):
    world.hub.list_lag = 60
    pull = open_pull(world.repo, age=OLD)
    world.model.play(review() | {"repeat": 2})
    world.agent("pr-reviewer")
    world.repo.commit({"more.py": "more = 1\n"}, branch=pull.branch)

    result = world.agent("pr-reviewer")

    (comment,) = pull.comments
    assert pull.head in comment.body and '"count":2' in comment.body, result


def test_a_pull_request_whose_reply_was_lost_is_found_and_not_withdrawn(world):
    world.hub.list_lag = 3
    issue = ready_issue(world.repo, age=OLD)
    world.model.play(*rounding())
    world.hub.fault("POST", "/pulls$", when="after", drop=True)

    step(world, **NO_MEMORY)

    assert (states(issue), len(world.repo.pulls)) == (["charged", "pushed"], 1)


def test_a_label_that_shows_before_its_event_is_not_passed_over(world):
    world.hub.list_lag = 60
    issue = ready_issue(world.repo, age=OLD)
    world.model.play(*rounding())

    assert "does not list who labelled #1 yet" in step(world).err
    world.hub.advance(60)
    step(world)

    assert states(issue) == ["charged", "pushed"]


def test_a_stop_that_no_list_shows_yet_still_stops_the_push(world):
    issue = ready_issue(world.repo, age=OLD)

    def stop():
        world.hub.list_lag = 3
        world.repo.add_comment(issue.number, "@bot stop")

    world.model.play({"call": stop}, *rounding())
    step(world, MENTION_NAME="bot")

    assert (states(issue), world.repo.pulls) == (["charged", "withdrawn"], [])


def test_a_count_that_the_list_never_reaches_holds_nothing_up_for_good(world):
    """GitHub counts the comments of an account that it hides."""
    issue = world.repo.add_issue(age=OLD)
    world.repo.add_comment(issue.number, "@bot help", age=OLD * 2)
    world.repo.add_comment(issue.number, "Buy this.", author="stranger", age=OLD)
    world.hub.list_lag = 1.5 * OLD.total_seconds()

    mentions(world)

    assert len(replies(issue.comments)) == 1


def test_pages_that_shift_hide_no_post_of_ours(world):
    for _ in range(4):
        logless_deploy(world.repo)
    world.agent("deploy-doctor", **NO_MEMORY)
    world.hub.max_per_page, world.hub.shifting_lists = 2, True

    results = [world.agent("deploy-doctor", **NO_MEMORY) for _ in range(3)]

    assert len(world.repo.issues) == 4, results


def test_an_issue_that_falls_between_two_pages_is_not_opened_again(world):
    world.repo.add_issue()
    logless_deploy(world.repo)
    killed_tick(world, "POST", "/issues$", "after", command="deploy-doctor")
    for _ in range(2):  # ours becomes the first of the second page, which the first reading skips
        world.repo.add_issue()
    world.hub.max_per_page, world.hub.shifting_lists = 2, True

    result = world.agent("deploy-doctor")

    assert (result.code, len(world.repo.issues)) == (0, 4), result


def test_a_log_that_is_not_there_yet_is_waited_for(world):
    world.hub.log_lag = 30
    failed_deploy(world.repo, age=timedelta(seconds=6), jobs=[failed_job(minutes=0.1)])
    world.model.play(diagnosis())

    first = world.agent("deploy-doctor")
    assert (first.code, world.repo.issues) == (0, []) and "not there yet" in first.err
    world.hub.advance(30)
    world.agent("deploy-doctor")

    assert "database address" in world.repo.issues[0].title


def test_no_fix_is_paid_for_after_a_pass_that_the_index_has_not_seen(world):
    world.hub.run_index_lag = 86_400
    failed_deploy(world.repo, age=OLD)
    world.repo.add_run(conclusion="success")
    world.model.play(diagnosis())

    result = world.agent("deploy-doctor", FIX_PRS=1)

    assert "no fix is tried (passed)" in result.err and world.model.calls == 1


def test_green_is_said_from_the_plain_list_and_not_from_the_index(world):
    repo, issue = world.repo, ready_issue(world.repo)
    world.model.play(*rounding())
    step(world)
    on_it = {"branch": repo.pulls[0].branch, "event": "pull_request"}
    repo.add_run("lint", conclusion="success", **on_it)
    slow = repo.add_run("tests", status="in_progress", age=timedelta(), **on_it)
    world.hub.run_index_lag = 120

    step(world)
    assert states(issue)[-1] == "pushed"
    repo.rerun(slow, "success")
    step(world)
    assert states(issue)[-1] == "green"


def test_our_recent_review_and_inline_reply_are_read_by_their_ids(world):
    pull = open_pull(world.repo, age=OLD)
    asked = world.repo.add_review_comment(pull, "@bot help", age=OLD)
    world.hub.list_lag = 60
    mentions(world)
    world.model.play(review(finding()) | {"repeat": 2})
    world.agent("pr-reviewer")
    world.repo.commit({"more.py": "more = 1\n"}, branch=pull.branch)
    world.repo.edit_comment(asked, "@bot help!")

    result = world.tick(TICK_AGENTS="pr-reviewer mentions", MENTION_NAME="bot")

    assert "waiting" not in result.out and pull.head in pull.comments[0].body, result
    assert len(replies(pull.review_comments)) == 2  # the reply and the finding, each once
