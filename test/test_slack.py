"""Threads in Slack: what they are told, and the commands that are given in them."""

from datetime import timedelta
from pathlib import Path

import pytest
import yaml
from support import outages
from support.cases import diagnosis, done, failed_deploy, failed_job, ready_issue, rounding, write
from support.ticks import as_token, killed_tick, logless_deploy

from sandbox.slack import BOT_USER, TOKEN, Slack, SlackFault

ANN, BOB = "U0ANN1", "U0BOB1"
DOCTOR, WORKER, POST = "deploy-doctor", "issue-worker", "chat.postMessage"
LOST = {"AGENTS_DB_URL": "none"}


@pytest.fixture
def slack(world):
    """The bot has the scopes of the manifest that we ship."""
    manifest = yaml.safe_load((Path(__file__).parents[1] / "deploy/slack-manifest.yml").read_text())
    with Slack(manifest["oauth_config"]["scopes"]["bot"]) as slack:
        world.env |= slack.env() | {"SLACK_ALLOW": ANN, "TICK_AGENTS": f"{DOCTOR} mentions"}
        yield slack


@pytest.fixture
def issue(world, slack):
    """We have opened a pull request for it."""
    issue = ready_issue(world.repo, title=f"Round the total {TOKEN}")
    world.model.play(*rounding())
    run(world, WORKER)
    return issue


def run(world, *args, code=0, **env):
    result = world.agent(*args, **env)
    assert result.code == code, result
    assert TOKEN not in result.out + result.err
    return result


def assert_says(messages, *words):
    """Fail unless these are our only messages, in this order."""
    texts = [each["text"] for each in messages if each.get("bot_id")]
    assert len(texts) == len(words), texts
    assert all(word in text for word, text in zip(words, texts, strict=True)), texts


def tell(slack, text, user=ANN):
    """Write in the first thread, and return where the answers will begin."""
    slack.say(user, text.replace("@bot", f"<@{BOT_USER}>"), slack.messages[0])
    return len(slack.messages)


def records(issue):
    return [each.body for each in issue.comments if "Slack member" in each.body]


def test_a_worked_issue_has_one_thread_and_the_channel_hears_little(world, slack, issue):
    repo, (pull,) = world.repo, world.repo.pulls
    slack.page_size = 2
    slack.say(BOB, "Lunch?")
    world.env |= LOST
    failed = {"branch": pull.branch, "event": "pull_request"}
    repo.add_run("ci", jobs=[failed_job()], **failed)
    world.model.play(write("more.py", "MORE = 1\n"), done())
    run(world, WORKER)
    repo.add_run("ci", conclusion="success", **failed)
    run(world, WORKER)
    repo.merge(pull)
    run(world, "tick")
    run(world, WORKER)
    run(world, "tick")

    thread = slack.thread(slack.messages[0]["ts"])
    assert_says(
        thread, "has begun", "is open", "fails its checks", "new commit", "for review", "merged"
    )
    assert TOKEN not in str([each.body for each in issue.comments])
    assert_says(
        slack.shown(), "#1 `Round the total [redacted]`: work has begun", "/pull/2>", "merged"
    )


@pytest.mark.parametrize("end", ["closed", "unlabelled", "merged while blocked"])
def test_the_thread_hears_once_when_a_person_ends_the_work(world, slack, end):
    repo, issue = world.repo, ready_issue(world.repo)
    world.model.play(*([done()] if end == "closed" else rounding()))
    run(world, WORKER)
    at, words = len(slack.messages), "labels were taken off"
    if end == "closed":
        assert not repo.pulls
        repo.close(issue)
        words = "the issue was closed"
    else:
        repo.unlabel(issue, "agent-working")
    if end == "merged while blocked":
        repo.label(issue, "agent-blocked")
        repo.merge(repo.pulls[0])
        repo.close(issue)
        words = "is merged"
    if end == "closed":
        assert words in run(world, "tick", "--dry-run").out
        assert slack.messages[at:] == []
    run(world, "tick")
    assert_says(slack.messages[at:], words)
    repo.close(issue)
    run(world, WORKER, **LOST)
    assert_says(slack.messages[at:], words)
    assert slack.shown()[-1] is slack.thread(slack.messages[0]["ts"])[-1]


def test_an_outage_with_two_issues_has_one_thread_and_the_next_its_own(world, slack):
    outages.bad_merge(world.repo)
    world.model.play(diagnosis(title=f"<!channel> @here <@{ANN}> www.x.example {TOKEN}"))
    assert "would tell Slack: acme/shop: deploy diagnosed" in run(world, DOCTOR, "--dry-run").out
    assert slack.messages == []
    world.model.play(diagnosis(title=f"<!channel> @here <@{ANN}> www.x.example {TOKEN}"))
    run(world, DOCTOR)
    logless_deploy(world.repo, age=timedelta(minutes=30))
    run(world, DOCTOR)
    outages.passed_deploy(world.repo)
    run(world, DOCTOR)
    logless_deploy(world.repo)
    run(world, DOCTOR)
    run(world, DOCTOR, **LOST)

    first = slack.messages[0]
    assert_says(slack.thread(first["ts"]), "as real", "as unclear", "recovered")
    assert_says(slack.shown(), "as real", "recovered", "as unclear")
    assert not [live for live in ("<!", "<@", "www.", TOKEN) if live in str(first)]
    assert first["blocks"][0]["text"]["verbatim"]


def test_an_outages_thread_hears_once_that_its_fix_is_merged_though_slack_was_down(world, slack):
    failed_deploy(world.repo)
    world.model.play(diagnosis(), *rounding())
    run(world, DOCTOR, FIX_PRS=1)
    at = len(slack.messages)
    world.repo.merge(world.repo.pulls[0])
    world.hub.advance(120)
    slack.is_down = True
    run(world, "tick", TICK_AGENTS="mentions")
    slack.is_down = False
    run(world, "tick", TICK_AGENTS="mentions")
    assert_says(slack.messages[at:], "is merged")
    run(world, "tick", **LOST)

    assert_says(slack.messages[at:], "is merged")
    assert slack.thread(slack.messages[0]["ts"])[-1]["text"].endswith("/pull/2>")
    assert slack.messages[-1] not in slack.shown()


@pytest.mark.parametrize("memory", [{}, LOST], ids=["memory", "none"])
@pytest.mark.parametrize("killed", ["after GitHub", "before Slack", "after Slack"])
def test_a_message_is_posted_once_through_a_kill(world, slack, killed, memory):
    logless_deploy(world.repo)
    if killed == "after GitHub":
        killed_tick(world, "POST", "/issues$", "after", **memory)
    else:
        started = []
        slack.faults.append(SlackFault(POST, 0, killed == "after Slack", lambda: started[0].kill()))
        started.append(world.start("tick", **memory))
        assert world.finish(started[0]).code == -9
    run(world, "tick", **memory)
    assert_says(slack.messages, "/acme/shop/issues/1>")
    run(world, "tick", **LOST)
    assert len(slack.messages) == len(world.repo.issues) == 1


def test_slack_hears_that_an_attempt_began_before_it_hears_that_it_died(world, slack):
    ready_issue(world.repo)
    killed_tick(world, "POST", "/comments$", "after", command=WORKER)
    run(world, WORKER)
    assert_says(slack.messages, "has begun", "a person is needed")


def test_no_message_before_the_write_and_none_of_what_came_before_slack(world, slack):
    logless_deploy(world.repo)
    run(world, DOCTOR, SLACK_BOT_TOKEN=None)
    assert slack.calls == []
    logless_deploy(world.repo)
    world.hub.fault("POST", "/issues$")
    run(world, DOCTOR, code=1)
    assert slack.messages == []
    slack.faults += [SlackFault(POST, 429), SlackFault(POST, is_applied=True)]
    run(world, DOCTOR)
    run(world, DOCTOR)
    assert_says(slack.messages, "/issues/2>")
    assert slack.calls.count(POST) == 2


@pytest.mark.parametrize("memory", [{}, LOST], ids=["memory", "none"])
def test_slack_being_down_holds_up_nothing(world, slack, memory):
    slack.is_down = True
    ready_issue(world.repo)
    world.model.play(*rounding())
    assert "waits for a later run" in run(world, WORKER, **memory).err
    assert len(world.repo.pulls) == 1
    slack.is_down = False
    run(world, "tick", **memory)
    assert_says(slack.shown(), "has begun", "is open")


def test_stop_and_retry_are_obeyed_once_and_only_from_allowed_members(world, slack, issue):
    at = tell(slack, "@bot stop", BOB)
    tell(slack, "&gt; @bot stop\nWhy would we stop?")
    tell(slack, "@bot what is this?")
    run(world, "tick")
    assert_says(slack.messages[at:], "you may not", "only `stop` and `retry`")
    assert (issue.labels, records(issue)) == (["agent-working"], [])

    at = tell(slack, "@bot Stop, please")
    assert "-agent-working" in run(world, "tick", "--dry-run").out
    both = [world.start(command) for command in ("tick", WORKER)]
    assert [world.finish(each).code for each in both] == [0, 0]
    run(world, "tick", **LOST)
    assert_says(slack.messages[at:], "Stopped")
    assert slack.shown()[-1] is slack.messages[-1]
    assert issue.labels == [] and len(records(issue)) == 1 and ANN in records(issue)[0]

    at = tell(slack, "retry")
    world.repo.add_run(
        "ci", branch=world.repo.pulls[0].branch, event="pull_request", jobs=[failed_job()]
    )
    world.model.play(write("more.py", "MORE = 1\n"), done())
    run(world, WORKER)
    assert_says(slack.messages[at:], "Queued", "fails its checks", "new commit")
    assert "slack" in run(world, "status").out


def test_two_stops_get_two_answers_and_the_channel_hears_of_one_end(world, slack, issue):
    tell(slack, "stop")
    at = tell(slack, "@bot stop")
    run(world, "tick")
    run(world, "tick", **LOST)
    assert_says(slack.messages[at:], "Stopped", "Stopped")
    assert_says(slack.shown(), "has begun", "is open", "Stopped")


def test_slack_hears_of_a_stop_only_when_github_has_taken_it(world, slack, issue):
    at = tell(slack, "@bot stop")
    refusal = world.hub.fault("DELETE", "/labels/", status=422, times=None)
    assert world.tick().code
    refusal.times = refusal.hits
    assert (slack.messages[at:], issue.labels) == ([], ["agent-working"])
    killed_tick(world, "POST", "/comments$", "after", **LOST)
    run(world, "tick", **LOST)
    run(world, "tick")
    assert_says(slack.messages[at:], "Stopped")
    assert len(records(issue)) == 1


def test_a_retry_that_was_obeyed_is_not_obeyed_again_for_want_of_its_answer(world, slack, issue):
    world.env |= LOST
    at = tell(slack, "@bot retry")
    killed_tick(world, "POST", "/comments$", "after")
    world.repo.unlabel(issue, "agent-ready")
    run(world, "tick")
    assert_says(slack.messages[at:], "Queued")
    assert ("agent-ready" in issue.labels, len(records(issue))) == (False, 1)


def test_a_stop_holds_even_if_the_label_is_back_before_the_push(world, slack):
    """A worker that has decided to begin adds its label after `stop` has taken them off."""
    issue = ready_issue(world.repo)

    def stop():
        tell(slack, "@bot stop")
        run(world, "tick")
        world.repo.label(issue, "agent-working")

    world.model.play({"call": stop}, *rounding())
    run(world, WORKER)
    assert world.repo.pulls == [] and "told to stop" in issue.comments[-1].body


def test_the_record_is_no_command_even_under_a_persons_token(world, slack):
    world.env |= as_token(world.hub.user_token("maintainer")) | {"MENTION_NAME": "maintainer"}
    issue = ready_issue(world.repo)
    world.model.play(*rounding())
    run(world, WORKER)
    at = tell(slack, "@bot retry")
    tell(slack, "@bot stop")
    run(world, "tick")
    count = len(issue.comments)
    run(world, "tick", **LOST)
    assert_says(slack.messages[at:], "before I began", "Stopped")
    assert (issue.labels, len(issue.comments), world.model.calls) == ([], count, 1)


def test_an_idle_tick_asks_slack_twice_and_a_command_wakes_the_repository(world, slack, issue):
    tell(slack, "Looks good to me.", BOB)
    world.hub.advance(600)
    for _ in range(2):
        slack.calls.clear()
        run(world, "tick")
    assert sorted(slack.calls) == ["auth.test", "conversations.history"]
    at = tell(slack, "@bot stop")
    run(world, "tick", SHARDS=2, JOB_COMPLETION_INDEX=0)
    run(world, "tick", SHARDS=2, JOB_COMPLETION_INDEX=1)
    assert_says(slack.messages[at:], "Stopped")


def test_an_outage_takes_no_commands_and_an_alarm_is_told_once(world, slack):
    logless_deploy(world.repo)
    run(world, DOCTOR)
    at = tell(slack, "@bot stop")
    failed_deploy(world.repo)
    for _ in range(2):
        run(world, DOCTOR, MAX_CALLS_PER_DAY=0)
    assert_says(slack.messages[at:], "Nothing was done", "MAX_CALLS_PER_DAY")


def test_a_slack_member_cannot_restart_the_loop_or_stop_a_locked_issue(world, slack):
    world.env |= {"LOOP_REPO": "acme/shop", "LOOP_APPROVERS": "maintainer"}
    world.env["LOOP_LABEL"] = "loop-go"
    issue = ready_issue(world.repo, "loop-go", author="maintainer")
    world.model.play(*rounding())
    run(world, "loop")
    at, labels = tell(slack, "@bot retry"), [*issue.labels]
    run(world, "tick")
    issue.locked = True
    tell(slack, "@bot stop")
    run(world, "tick")
    assert_says(slack.messages[at:], "only an approver", "is locked")
    assert (issue.labels, records(issue)) == (labels, [])


def test_check_names_what_is_missing(world, slack):
    def lines(**env):
        checks = world.agent("check", "--json", REPO="none", **env).json["checks"]
        return [f"{c['state']} {c['message']}" for c in checks if "lack" in str(c).lower()]

    assert lines() == [f"ok @tick-agents is in C0DEPLOYS1, and takes commands from {ANN}"]
    slack.scopes, slack.is_private = ["channels:history"], True
    writing, reading = lines()
    assert "scope chat:write" in writing and "scope groups:history" in reading
    slack.scopes, slack.is_private, slack.is_member = (
        ["channels:history", "chat:write"],
        False,
        False,
    )
    assert "invite the bot" in lines()[0]
    assert "channel's id" in lines(SLACK_CHANNEL="#general")[0]
    assert "Set SLACK_CHANNEL" in lines(SLACK_CHANNEL=None)[0]
    assert POST not in slack.calls
