"""The reviewer's check run, and what becomes of a review by the first release."""

import pytest
from support.cases import BUG, BUGGY_APP, finding, open_pull, review
from support.reviews import first_line, fix, push, reviewed, threads, update_branch, words

from agents.pr_reviewer.findings import finding_id
from lib.evidence.diff import DiffLine
from lib.github.marker import Marker

CONFIG = ".github/agents/config.yml"


@pytest.fixture(autouse=True)
def with_checks(world):
    world.hub.permissions["checks"] = "write"


def shown(world, pull):
    """What GitHub shows is the latest run of the present head."""
    run = [run for run in world.repo.check_runs if run.head_sha == pull.head][-1]
    return run.conclusion or run.status, run.title.replace(pull.head[:7], "HEAD")


def test_the_check_is_skipped_queued_and_done_and_never_fails_by_default(world):
    pull = open_pull(world.repo, draft=True)
    reviewed(world)
    assert shown(world, pull) == ("skipped", "Not reviewed at HEAD: this is a draft.")
    assert pull.comments == []

    pull.draft = False
    reviewed(world, MAX_CALLS_PER_TICK=0)
    why = "the cap MAX_CALLS_PER_TICK (0) is reached"
    assert shown(world, pull) == ("queued", f"Waiting at HEAD: {why}.")

    reviewed(world, review(finding()))
    assert shown(world, pull) == ("neutral", "1 finding at HEAD.")

    fix(world, pull)
    reviewed(world, review())
    update_branch(world, pull, {"other.py": "X = 1\n"})
    reviewed(world)
    assert shown(world, pull) == ("success", "No problems found at HEAD.")


def test_under_block_only_a_head_that_was_read_and_has_nothing_so_grave_passes(world):
    world.repo.commit({CONFIG: "review: {block: medium, skip: {labels: no-review}}"})
    pull = open_pull(world.repo)
    reviewed(
        world, review(finding(severity="medium"), finding("def mean(prices):", severity="low"))
    )
    assert shown(world, pull)[0] == "failure"

    world.repo.react(threads(pull)[0])
    reviewed(world)
    assert shown(world, pull) == ("success", "1 finding at HEAD.")

    push(world, pull, {"b.py": "B = 1\n"})
    reviewed(world, MAX_CALLS_PER_TICK=0)
    assert shown(world, pull)[0] == "queued"

    world.repo.label(pull, "no-review")
    reviewed(world)
    assert shown(world, pull)[0] == "failure"

    world.repo.unlabel(pull, "no-review")
    reviewed(world, {"text": "No.", "repeat": "forever"})
    assert shown(world, pull)[0] == "failure"
    assert first_line(pull).endswith("the model gave no usable answer.")


def test_a_new_permission_or_a_new_block_reaches_the_heads_that_are_done(world):
    del world.hub.permissions["checks"]
    pull = open_pull(world.repo)
    reviewed(world, review(finding()))
    assert world.repo.check_runs == []

    world.hub.permissions["checks"] = "write"
    assert (reviewed(world), shown(world, pull)[0]) == (0, "neutral")

    world.repo.commit({CONFIG: "review: {block: high}"})
    assert (reviewed(world), shown(world, pull)[0]) == (0, "failure")


def review_by_the_first_release(world, pull, opening, with_finding=False):
    name = finding_id("app.py", DiffLine("+", 0, 6, BUG, False))
    briefs = [{"id": name, "file": "app.py", "problem": "It divides by zero."}] * with_finding
    data = {"findings": briefs, "head": pull.head, "day": "2020-01-01", "count": 1}
    body = opening + "\n\n🟠 **Medium** · `app.py`, line 6" * with_finding
    marker = Marker("pr-reviewer", "pull/1", data)
    world.repo.add_comment(1, f"{body}\n\n{marker.line()}", author=world.hub.bot)
    if with_finding:
        marker = Marker("pr-reviewer", f"pull/1/finding/{name}")
        world.repo.add_review_comment(pull, f"So.\n\n{marker.line()}", line=6, author=world.hub.bot)


@pytest.mark.parametrize(
    ("opening", "conclusion", "later"),
    [("✅ **No problems found**", "success", "✅"), ("⚪ **Not reviewed**", "neutral", "⚪")],
)
def test_a_review_by_the_first_release_counts_as_it_stands(world, opening, conclusion, later):
    pull = open_pull(world.repo)
    review_by_the_first_release(world, pull, opening)

    assert (reviewed(world), pull.comments[0].edits, shown(world, pull)[0]) == (0, 0, conclusion)

    update_branch(world, pull, {"other.py": "X = 1\n"})
    assert (reviewed(world), first_line(pull)[0], shown(world, pull)[0]) == (0, later, conclusion)
    assert pull.head[:7] in first_line(pull)


def test_a_finding_by_the_first_release_lives_on(world):
    pull = open_pull(world.repo)
    review_by_the_first_release(world, pull, "🟠 **1 finding**", with_finding=True)

    push(world, pull, {"app.py": "import os\n" + BUGGY_APP})
    reviewed(world, review())
    assert first_line(pull) == f"🟠 **1 finding** at `{pull.head[:7]}`."
    assert f"line 7\n\nIt divides by zero.\n\n```text\n{BUG}" in pull.comments[0].body

    fix(world, pull)
    reviewed(world, review())
    assert words(pull.review_comments[1]).startswith("Fixed") and first_line(pull)[0] == "✅"
