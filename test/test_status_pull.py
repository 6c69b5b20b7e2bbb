"""`agent status --pr`: what each agent makes of one pull request."""

from datetime import timedelta

import pytest
from support.cases import (
    BUGGY_APP,
    diagnosis,
    failed_deploy,
    open_pull,
    ready_issue,
    review,
    rounding,
)
from support.ticks import sql
from test_ci_doctor import ZERO, check
from test_config_keys import configure
from test_flake import judged, update
from test_mentions import answer
from test_mirrors import lagging
from test_status import status

AGENTS = [
    "pr-reviewer",
    "ci-doctor",
    "flake-annotator",
    "mirror-keeper",
    "mentions",
    "deploy-doctor",
]
NEXT = "next: its next run asks the model"
MEMORY = pytest.mark.parametrize("memory", [{}, {"AGENTS_DB_URL": "none"}], ids=["memory", "none"])


def said(world, pull, **env):
    """It has no model's credential and no Claude Code."""
    env |= {"ANTHROPIC_API_KEY": None, "CLAUDE_BIN": "/no/claude"}
    entries = status(world, "--pr", pull.number, **env)["repos"][0]["work"]
    return {each["agent"]: f"{each['status']}: {each['why']}" for each in entries}


@MEMORY
def test_what_is_next_is_what_the_tick_does(world, memory):
    world.env |= memory | {"MENTION_NAME": "bot"}
    pull = update(world.repo)
    world.repo.commit({"app.py": BUGGY_APP}, branch=pull.branch)
    world.repo.add_comment(pull.number, "@bot what does total do?")
    before = said(world, pull)
    assert [*before] == AGENTS
    due = [agent for agent in before if before[agent] == NEXT]
    assert due == ["pr-reviewer", "flake-annotator", "mentions"]
    assert before["mirror-keeper"] == "idle: no document here has a mirror"
    for agent, turn in zip(due, (review(), judged(), answer()), strict=True):
        world.model.play(turn)
        assert world.agent(agent).code == 0
    after, at = said(world, pull), pull.head[:7]
    assert [after[agent] for agent in due] == [
        f"idle: it is reviewed at {at}, and the review is current",
        f"idle: it has commented on {at}, which is still the head",
        "idle: it has replied to maintainer",
    ]
    assert (world.tick().code, world.model.calls) == (0, 3)
    title, *lines = world.agent("status", "--pr", 1).out.splitlines()[1:]
    assert title == "  #1 Add the mean price" and [line.split()[0] for line in lines] == AGENTS


def test_why_a_pull_request_is_passed_over(world):
    repo = world.repo
    configure(world, "review: {skip: {labels: [no-review]}}")
    draft, old = update(repo, draft=True), update(repo, branch="old", age=timedelta(days=15))
    skipped = open_pull(repo, labels=["no-review"], author="stranger", fork=True)
    closed, paused = open_pull(repo, branch="closed"), open_pull(repo, branch="paused")
    repo.close(closed)
    repo.add_comment(paused.number, "@bot stop")
    repo.add_comment(skipped.number, "@bot review", author="stranger")
    world.env["MENTION_NAME"] = "bot"
    found = said(world, draft)
    assert found["pr-reviewer"] == "idle: this is a draft"
    assert found["flake-annotator"] == found["mirror-keeper"] == "idle: it is a draft"
    found = said(world, old)
    assert "PR_MAX_AGE_DAYS" in found["pr-reviewer"] and "PR_MAX_AGE" in found["flake-annotator"]
    found = said(world, skipped)
    assert found["pr-reviewer"] == "idle: its label or its author is under review.skip"
    assert found["mirror-keeper"] == "idle: it comes from a fork"
    assert "UPDATE_LABELS" in found["flake-annotator"]
    assert found["mentions"].startswith("idle: stranger is not trusted")
    assert said(world, closed)["pr-reviewer"] == "idle: it is closed"
    assert said(world, paused)["pr-reviewer"].startswith("next: a maintainer has paused reviews")
    assert (world.tick().code, world.model.calls) == (0, 0)
    assert said(world, paused)["pr-reviewer"] == "idle: a maintainer has paused reviews here"


def test_which_setting_turns_an_agent_off(world):
    pull = lagging(world)
    check(world, pull, ZERO)
    found = said(world, pull)
    assert found["mirror-keeper"] == NEXT
    assert found["ci-doctor"].startswith("off: a tick runs it only if `agents` in config.yml")
    assert found["ci-doctor"].endswith("scheduled by itself: its next run asks the model")
    found = said(world, pull, TICK_AGENTS="ci-doctor")
    assert found["pr-reviewer"].startswith("off: TICK_AGENTS leaves it out")
    assert found["ci-doctor"] == NEXT
    configure(world, "agents: [ci-doctor]")
    found = said(world, pull)
    assert found["pr-reviewer"] == "off: `agents` in .github/agents/config.yml leaves it out"
    assert found["ci-doctor"] == NEXT
    configure(world, "agents: 7")
    assert "config.yml" in world.agent("status", "--pr", 1).out


def test_waiting_failed_and_parked(world):
    url, pull = world.env["AGENTS_DB_URL"], open_pull(world.repo)
    world.agent("pr-reviewer", MAX_CALLS_PER_DAY=0)
    rows = sql(url, "SELECT * FROM subjects"), sql(url, "SELECT * FROM drafts")
    waits = said(world, pull, MAX_CALLS_PER_DAY=0)["pr-reviewer"]
    assert waits.startswith("waiting: the cap MAX_CALLS_PER_DAY (0) is reached")
    assert said(world, pull)["pr-reviewer"].startswith(NEXT)
    assert rows == (sql(url, "SELECT * FROM subjects"), sql(url, "SELECT * FROM drafts"))

    world.model.play(review())
    world.hub.fault("PATCH", "/issues/comments/", 422, message="Not today", times=99)
    assert world.agent("pr-reviewer").code == 1
    kept = said(world, pull)["pr-reviewer"]
    assert kept.startswith("waiting: its last step is kept") and "Not today" in kept
    for _ in range(2):
        world.agent("pr-reviewer")
    parked = said(world, pull)["pr-reviewer"]
    assert parked.startswith("blocked: set aside") and "--retry-parked" in parked


def test_a_failure_of_the_model_is_named(world):
    pull = update(world.repo)
    world.model.play({"status": 400, "message": "Something is odd", "repeat": "forever"})
    assert world.agent("flake-annotator").code
    result = world.agent("status", "--pr", pull.number)
    assert said(world, pull)["flake-annotator"].startswith("failed: ")
    assert "Something is odd" in result.out and not result.err


def test_the_doctors_note_on_a_merged_pull_request(world):
    pull = open_pull(world.repo)
    sha = world.repo.merge(pull)
    assert said(world, pull)["deploy-doctor"].startswith("idle: no deploy of its merge commit")
    failed_deploy(world.repo, sha=sha)
    assert said(world, pull)["deploy-doctor"] == NEXT
    world.model.play(diagnosis())
    world.agent("deploy-doctor")
    assert said(world, pull)["deploy-doctor"] == "idle: it has reported this failed deploy in #2"


def test_the_issue_worker_speaks_of_its_own(world):
    ready_issue(world.repo)
    world.model.play(*rounding())
    world.agent("issue-worker")
    (pull,) = world.repo.pulls
    check(world, pull, ZERO)
    assert said(world, pull)["issue-worker"].endswith("makes attempt 2 of 3")
    assert "issue-worker" not in said(world, open_pull(world.repo))


def test_each_wrong_question_gets_one_line(world):
    world.repo.add_issue()
    world.hub.add_repo("acme/site")
    for args, words in [
        ((99,), "has no pull request #99"),
        ((1,), "Use --issue 1"),
        ((1, "--issue", 1), "Leave one of them out"),
        ((1, "--html", "board.html"), "Leave out --pr or --html"),
        ((1, "--repo", "acme/*"), "--pr needs one repository"),
    ]:
        result = world.agent("status", "--pr", *args)
        (line,) = (result.out + result.err).removeprefix("acme/shop\n").splitlines()
        assert result.code == 2 and words in line


def test_the_cap_on_money_stands_beside_the_cost(world):
    assert status(world)["today"]["max_usd_per_day"] is None
    world.tick()
    world.env["MAX_USD_PER_DAY"] = "2.5"
    assert status(world)["today"]["max_usd_per_day"] == 2.5
    assert "of $2.50 (MAX_USD_PER_DAY)" in world.agent("status", "--html", "board.html").out
    assert "of $2.50 a day" in (world.cwd / "board.html").read_text()
