"""Work that waits for too long is given up, and that is said on GitHub and in `agent status`."""

from datetime import timedelta

import pytest
from support.cases import diagnosis, failed_deploy, open_pull, review
from support.load import pass_days
from support.reviews import first_line, words
from support.ticks import killed_tick, sql
from test_ci_doctor import ZERO, blame, check
from test_config_keys import configure
from test_flake import judged, update
from test_mentions import answer
from test_mirrors import lagging
from test_status import status
from test_status_pull import said

CAP = "the cap MAX_CALLS_PER_DAY (0) is reached"


@pytest.fixture(autouse=True)
def _capped(world):
    world.env |= {"MAX_CALLS_PER_DAY": 0, "MENTION_NAME": "bot"}


def run(world, agent, *args, **env):
    """Returns the number of requests that it made."""
    before = len(world.hub.requests)
    result = world.agent(agent, *args, **env)
    assert result.code == 0, result
    return len(world.hub.requests) - before


def unfinished(world):
    return sql(world.env["AGENTS_DB_URL"], "SELECT subject FROM subjects WHERE state <> 'done'")


def given_up(world):
    return {(e["agent"], e["subject"]): e["why"] for e in status(world)["repos"][0]["given_up"]}


def ours(comments):
    return [words(comment) for comment in comments if "tick-agents:v1" in comment.body]


def test_a_mention_is_told_once_and_can_be_asked_again(world, memory_url):
    world.env["AGENTS_DB_URL"] = memory_url
    issue = world.repo.add_issue(title="<b>Totals</b>")
    asked = world.repo.add_comment(1, "@bot what does total do?")
    world.repo.add_comment(1, "@bot and me?", author="stranger")
    run(world, "mentions")
    if memory_url == "none":  # nothing knows that it waited
        assert status(world)["repos"][0]["given_up"] is None
        return
    pass_days(world, 2)
    run(world, "mentions", "--dry-run")
    assert not ours(issue.comments) and not given_up(world)
    run(world, "mentions")
    run(world, "mentions", MAX_CALLS_PER_DAY=9)
    (reply,) = ours(issue.comments)
    assert f"#issuecomment-{asked.id}" in reply and "ask again" in reply and "MAX" in reply
    why = f"maintainer got no answer within a day; what held it up: {CAP}"
    assert given_up(world) == {("mentions", f"comment/{asked.id}"): why}
    assert why in world.agent("status", "--html", "board.html").out
    board = (world.cwd / "board.html").read_text()
    assert why in board and "<b>Totals" not in board

    world.repo.add_comment(1, "@bot what does total do?")
    world.model.play(answer())
    run(world, "mentions", MAX_CALLS_PER_DAY=9)
    assert "It adds them up." in ours(issue.comments)[1] and world.model.calls == 1


def test_a_mention_in_any_place_is_told_there(world):
    repo, pull = world.repo, open_pull(world.repo)
    issue = repo.add_issue(body="@bot what does total do?")
    repo.add_review(pull, "@bot why is this here?")
    repo.add_review_comment(pull, "@bot and this?")
    run(world, "mentions")
    pass_days(world, 2)
    run(world, "mentions")
    told = [ours(each) for each in (issue.comments, pull.comments, pull.review_comments)]
    assert [["given it up" in text for text in each] for each in told] == [[True]] * 3
    assert said(world, pull)["mentions"].startswith("blocked: given up at")


def test_a_description_in_a_thread_that_stays_active_is_still_answered(world):
    issue = world.repo.add_issue(body="@bot what does total do?")
    run(world, "mentions")
    pass_days(world, 2)
    world.repo.add_comment(1, "Me too.")
    world.model.play(answer())
    run(world, "mentions", MAX_CALLS_PER_DAY=9)
    assert "It adds them up." in ours(issue.comments)[0]


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_kill_repeats_nothing(world, when):
    issue = world.repo.add_issue()
    world.repo.add_comment(1, "@bot what does total do?")
    run(world, "mentions")
    pass_days(world, 2)
    killed_tick(world, "POST", "/issues/1/comments", when, command="mentions")
    run(world, "mentions")
    assert len(ours(issue.comments)) == len(given_up(world)) == 1


def test_a_tick_posts_ten_and_an_error_stays_private(world):
    issue = world.repo.add_issue()
    for number in range(12):
        world.repo.add_comment(1, f"@bot question {number}?")
    world.env["MAX_CALLS_PER_DAY"] = 99
    assert world.agent("mentions", CLAUDE_BIN="/secret/claude").code
    pass_days(world, 2)
    run(world, "tick")
    assert len(ours(issue.comments)) == 10
    run(world, "tick")
    assert len(ours(issue.comments)) == 12 and "/secret" not in str(ours(issue.comments))
    assert "/secret/claude" in str(given_up(world))


def test_work_that_is_simply_over_is_dropped_and_costs_nothing_again(world):
    repo, agents = world.repo, ("mentions", "flake-annotator", "deploy-doctor", "triage")
    issue, pull, failed = repo.add_issue(), update(repo), failed_deploy(repo)
    asked = repo.add_comment(1, "@bot what does total do?")
    for agent in agents:
        run(world, agent)
    assert len(unfinished(world)) == 4
    repo.delete_comment(asked)
    repo.close(issue)
    repo.close(pull)
    repo.rerun(failed, "success")
    pass_days(world, 15)
    world.hub.advance(1)  # in the second of a push, each run reads the repository's files anew
    first, second, third = ([run(world, agent) for agent in agents] for _ in range(3))
    assert sum(first) > sum(second) and second == third
    assert not (unfinished(world) or given_up(world) or world.hub.writes())


def test_an_agent_that_is_turned_off_and_a_draft_come_back_to_their_work(world):
    pull = update(world.repo)
    run(world, "flake-annotator")
    pull.draft = True
    run(world, "flake-annotator")
    assert not unfinished(world)
    pull.draft = False
    run(world, "flake-annotator")
    assert unfinished(world)
    configure(world, "agents: [mentions]")
    run(world, "flake-annotator")
    assert not unfinished(world) and not given_up(world)
    configure(world, "agents: [flake-annotator]")
    world.model.play(judged())
    run(world, "flake-annotator", MAX_CALLS_PER_DAY=9)
    assert "A new major version." in ours(pull.comments)[0]


def test_failed_deploys_share_one_issue(world):
    repo = world.repo
    early = [failed_deploy(repo, age=timedelta(hours=20)) for _ in range(55)]
    late = failed_deploy(repo)
    run(world, "deploy-doctor")
    pass_days(world, 6.5)
    killed_tick(world, "POST", "/issues$", "after", command="deploy-doctor")
    run(world, "deploy-doctor")
    run(world, "deploy-doctor")
    (issue,) = repo.issues
    assert "--run ID" in issue.body and "given up 55 failed deploys" in issue.comments[0].body
    pass_days(world, 0.6)
    run(world, "deploy-doctor")
    ((listed,),) = (ours(each.comments) for each in repo.issues)
    assert all(listed.count(f"/actions/runs/{each.id})") == 1 for each in (*early, late))
    assert len(given_up(world)) == 56 and not unfinished(world)
    assert "and 36 more" in world.agent("status").out

    command = listed.split("`")[-2].split()
    world.model.play(diagnosis())
    run(world, *command[1:], MAX_CALLS_PER_DAY=9)
    assert "the database address is missing" in repo.issues[1].title


def test_a_fix_that_was_never_tried(world):
    world.env |= {"FIX_PRS": "1", "MAX_CALLS_PER_DAY": 1}
    failed = failed_deploy(world.repo)
    world.model.play(diagnosis())
    run(world, "deploy-doctor")
    pass_days(world, 8)
    run(world, "deploy-doctor")
    (issue,) = world.repo.issues
    assert "`@bot try a fix`" in ours(issue.comments)[-1]
    assert [*given_up(world)] == [("deploy-doctor", f"fix/{failed.id}")]


@pytest.mark.parametrize(("agent", "make"), [("flake-annotator", update), ("mirror-keeper", None)])
def test_our_note_does_not_wake_an_idle_pull_request(world, agent, make):
    pull = make(world.repo) if make else lagging(world)
    run(world, agent)
    pass_days(world, 15)
    run(world, agent)
    run(world, agent, MAX_CALLS_PER_DAY=9)
    (note,) = ours(pull.comments)
    assert f"`agent {agent} --pr 1`" in note and not world.model.calls
    assert said(world, pull)[agent].endswith(f"PR_MAX_AGE_DAYS; what held it up: {CAP}")
    world.repo.commit({"README.md": "# Shop\n\nTwo.\n"}, branch=pull.branch)
    assert said(world, pull)[agent].startswith(f"waiting: {CAP}")


def test_the_reviewer_says_it_in_its_own_comment(world):
    idle, merged = open_pull(world.repo), open_pull(world.repo, {"b.py": "b = 1\n"}, "merged")
    run(world, "pr-reviewer")
    assert "; it has waited since 2" in said(world, idle)["pr-reviewer"]
    world.repo.merge(merged)
    run(world, "pr-reviewer")
    assert [*given_up(world)] == [("pr-reviewer", "pull/2")]
    pass_days(world, 15)
    run(world, "pr-reviewer")
    assert "idle for too long" in first_line(idle) and "merged before" in first_line(merged)
    assert [*given_up(world)] == [("pr-reviewer", "pull/1")]
    world.repo.add_comment(idle.number, "Still wanted.")
    world.model.play(review())
    run(world, "pr-reviewer", MAX_CALLS_PER_DAY=9)
    assert first_line(idle).startswith("✅")
    assert said(world, idle)["pr-reviewer"].startswith("idle: it is reviewed")


def test_a_review_that_has_waited_for_a_week_still_waits_for_free(world):
    open_pull(world.repo)
    run(world, "pr-reviewer")
    settled = run(world, "pr-reviewer")
    pass_days(world, 8)
    run(world, "pr-reviewer")
    assert run(world, "pr-reviewer") <= settled


@pytest.mark.parametrize("is_told", [True, False])
def test_a_red_pull_request_waits_until_it_goes_idle(world, is_told):
    world.env["TICK_AGENTS"] = "ci-doctor"
    idle, active = open_pull(world.repo), open_pull(world.repo, branch="active")
    check(world, idle, ZERO)
    check(world, active, ZERO)
    if not is_told:
        world.hub.fault("POST", "/comments$", 422, times=2)
    assert world.agent("ci-doctor").code == (0 if is_told else 1)
    pass_days(world, 15)
    world.repo.add_comment(active.number, "Why is this red?")
    world.model.play(blame())
    for _ in range(2):
        run(world, "ci-doctor", MAX_CALLS_PER_DAY=9)
    (told,), (explained,) = ours(idle.comments), ours(active.comments)
    assert " active" in told and "the mean of nothing" in explained
    assert [*given_up(world)] == [("ci-doctor", "pull/1")]


def test_triage_tells_only_an_issue_that_nobody_has_seen_to(world):
    alone, seen, locked = (world.repo.add_issue() for _ in range(3))
    run(world, "triage")
    world.repo.add_comment(seen.number, "I am on it.")
    locked.locked = True
    pass_days(world, 8)
    run(world, "triage")
    assert "`agent triage --issue 1`" in ours(alone.comments)[0]
    assert not ours([*seen.comments, *locked.comments]) and len(given_up(world)) == 3
    assert [e["subject"] for e in status(world, "--issue", 2)["repos"][0]["given_up"]] == [
        "issue/2"
    ]
