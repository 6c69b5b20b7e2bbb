"""Work outlasts a failed read, a slow turn and a long wait, and a replay undoes nobody."""

from datetime import timedelta

from support import cases
from support.ticks import as_token, killed_tick, logless_deploy, sql

from lib.base.clock import now, parse_time


def test_a_stored_label_is_not_added_again_once_its_reply_is_there(world):
    issue = world.repo.add_issue()
    world.repo.add_comment(issue.number, "@bot implement")
    world.env |= {"MENTION_NAME": "bot", "TICK_AGENTS": "mentions"}
    killed_tick(world, "POST", "issues/1/comments", "after")
    world.model.play(cases.done(status="blocked"))
    assert world.agent("issue-worker").code == 0
    labels = [*issue.labels]

    assert world.tick().code == world.agent("issue-worker").code == 0

    assert (issue.labels, world.model.calls) == (labels, 1)


def test_one_refused_look_at_a_permission_loses_no_mention(world):
    issue = world.repo.add_issue()
    world.repo.add_comment(issue.number, "@bot help")
    world.hub.fault("GET", "/permission", status=403, times=3)
    env = {"MENTION_NAME": "bot", **as_token(world.hub.user_token("maintainer"))}

    codes = [world.agent("mentions", **env).code for _ in range(2)]

    assert (codes, len(issue.comments)) == ([1, 0], 2)


def test_the_horizon_does_not_pass_what_an_earlier_agent_listed(world):
    cases.open_pull(world.repo)
    asked = []
    world.model.play({"call": lambda: asked.append(now())}, {"sleep": 1.1}, cases.review())

    assert world.tick().code == 0

    where = "agent = 'mentions' AND subject = 'horizon'"
    ((horizon,),) = sql(world.env["AGENTS_DB_URL"], f"SELECT version FROM subjects WHERE {where}")
    assert parse_time(horizon) <= asked[0]


def test_a_failed_deploy_that_waits_outlasts_the_lookback(world):
    cases.failed_deploy(world.repo, age=timedelta(hours=30))
    waiting = world.agent("deploy-doctor", MAX_CALLS_PER_TICK=0, LOOKBACK_HOURS=31)
    assert "1 waiting" in waiting.out
    world.model.play(cases.diagnosis())

    assert world.agent("deploy-doctor").code == 0

    assert len(world.repo.issues) == 1


def test_a_failed_look_at_our_own_name_is_not_taken_for_a_name(world):
    logless_deploy(world.repo)
    token = world.hub.actions_token(world.repo)
    world.env["AGENTS_DB_URL"] = "none"
    assert world.agent("deploy-doctor", **as_token(token)).code == 0
    # A reply with no data, after the one that reads config.yml.
    world.hub.fault("POST", "/graphql", status=200, times=None, skip=1)

    result = world.agent("deploy-doctor", **as_token(token))

    assert (result.code, len(world.repo.issues)) == (1, 1), result
    assert "GraphQL API failed" in result.err
