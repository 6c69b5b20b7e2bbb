"""With memory, a repository in which nothing changes costs three reads, and so does its backlog."""

import json
import re
import time
from datetime import datetime, timedelta

import pytest
from support.cases import diagnosis, failed_deploy, finding, open_pull, review
from support.load import LONG_AGO, ask, counted_reads, fleet, open_pulls, reply
from support.ticks import as_token, killed_tick, logless_deploy, sql

from lib.base.clock import today

QUICK_LOOK = ["/repos/acme/shop", "/repos/acme/shop/issues", "/repos/acme/shop/actions/runs"]


def tick(world, *args, code=0, **env):
    world.hub.requests.clear()
    result = world.tick(*args, **env)
    assert result.code == code, result
    return result


def settle(world, **env):
    """Let GitHub's lists catch up, and have a visit find nothing new."""
    world.hub.advance(180)
    tick(world, **env)


def make_due(world, *fields):
    url = world.env["AGENTS_DB_URL"]
    for repo, visit in sql(url, "SELECT repo, visit FROM looks"):
        changed = json.dumps(json.loads(visit) | dict.fromkeys(fields, LONG_AGO)).replace("'", "''")
        sql(url, f"UPDATE looks SET visit = '{changed}' WHERE repo = '{repo}'")


@pytest.mark.parametrize("memory_url", ["sqlite", "postgres"], indirect=True)
def test_three_reads_and_the_same_result(world, memory_url):
    world.env["AGENTS_DB_URL"] = memory_url
    world.hub.advance(180)
    full = tick(world, "--json")
    sql(memory_url, f"UPDATE turns SET ended_at = '{LONG_AGO}'")

    quick = tick(world, "--json")

    assert (counted_reads(world), quick.json) == (QUICK_LOOK, full.json)
    assert sql(memory_url, f"SELECT agent FROM turns WHERE ended_at = '{LONG_AGO}'") == []


def test_a_quiet_fleet_costs_two_reads_each_and_prints_one_line(world):
    fleet(world, 4)
    settle(world)

    result = tick(world)

    assert len(counted_reads(world)) == 1 + 4 * 2
    assert (result.out, result.err) == ("4 repositories: nothing to do\n", "")


def test_a_token_that_may_not_read_runs_gets_a_quick_look_too(world):
    rights = {"issues": "write", "pull_requests": "write", "contents": "read"}
    world.env |= as_token(world.hub.user_token("maintainer", rights))
    world.env["TICK_AGENTS"] = "pr-reviewer"
    settle(world)

    tick(world)

    assert counted_reads(world) == QUICK_LOOK


CHANGES = {
    "a run": lambda repo, pull, run: logless_deploy(repo),
    "a re-run": lambda repo, pull, run: repo.rerun(run, conclusion="success"),
    "a comment": lambda repo, pull, run: repo.add_comment(pull.number, "Thanks."),
    "a review": lambda repo, pull, run: repo.add_review(pull, "Fine."),
    "a label": lambda repo, pull, run: repo.label(pull, "bug"),
    "a push": lambda repo, pull, run: repo.commit({"more.txt": "More\n"}),
    "a closing": lambda repo, pull, run: repo.close(pull),
}


@pytest.mark.parametrize("change", CHANGES)
def test_any_change_brings_a_full_visit(world, change):
    pull, run = open_pull(world.repo, draft=True), world.repo.add_run(conclusion="success")
    tick(world)
    settle(world)
    tick(world)
    assert counted_reads(world) == QUICK_LOOK

    CHANGES[change](world.repo, pull, run)
    world.hub.advance(5)
    tick(world)

    assert "/repos/acme/shop/pulls" in counted_reads(world)


def test_so_do_a_setting_a_permission_and_an_agents_own_command(world):
    settle(world)
    tick(world, REVIEW_ON="open")
    assert len(counted_reads(world)) > 3

    world.hub.permissions["checks"] = "read"
    tick(world, REVIEW_ON="open")
    assert len(counted_reads(world)) > 3

    for _ in range(2):
        world.hub.requests.clear()
        assert world.agent("pr-reviewer").code == 0
        assert "/repos/acme/shop/pulls" in counted_reads(world)


def test_a_read_that_fails_is_not_taken_for_no_change(world):
    settle(world)
    logless_deploy(world.repo)
    world.hub.fault("GET", "/shop/actions/runs$", 422)

    tick(world)

    assert len(world.repo.issues) == 1


def test_nor_are_two_that_fail_in_a_row(world):
    settle(world)
    world.hub.fault("GET", "/shop/actions/runs$", 422)
    tick(world)
    logless_deploy(world.repo)
    world.hub.fault("GET", "/shop/actions/runs$", 422)

    tick(world)

    assert len(world.repo.issues) == 1


def test_a_second_change_in_the_second_of_a_look_is_not_missed(world, monkeypatch):
    # An App could not sign in for long to a GitHub whose clock stands still.
    world.env |= {"MENTION_NAME": "bot", **as_token(world.hub.user_token("maintainer"))}
    second = world.hub.clock.now()
    monkeypatch.setattr(world.hub.clock, "now", lambda: second)
    issue = world.repo.add_issue()
    comment = world.repo.add_comment(issue.number, "Hello")
    tick(world)

    comment.body = "@bot help"
    tick(world)

    assert len(issue.comments) == 2


def test_a_visit_that_failed_is_made_again_although_nothing_has_changed(world):
    issue = ask(world.repo, "help")
    world.hub.advance(180)
    fault = world.hub.fault("GET", "/issues/comments$", 422, times=None)
    assert world.tick().code != 0
    fault.times = fault.hits

    tick(world)

    assert len(issue.comments) == 2


def test_a_post_that_the_quick_look_cannot_see_yet_is_not_told_of_twice(world):
    logless_deploy(world.repo)
    world.hub.advance(180)
    world.hub.list_lag = 600

    assert ["1 posted" in tick(world).out for _ in range(2)] == [True, False]


def test_a_fresh_change_gets_a_second_visit_when_the_lists_have_caught_up(world):
    world.repo.add_issue()
    world.hub.advance(5)
    tick(world)

    ((visit,),) = sql(world.env["AGENTS_DB_URL"], "SELECT visit FROM looks")
    at, needed_at = (datetime.fromisoformat(json.loads(visit)[k]) for k in ("at", "needed_at"))
    assert needed_at - at < timedelta(minutes=3)


def test_the_rotation_finds_what_the_quick_look_missed_and_warns(world):
    issue = world.repo.add_issue()
    comment = world.repo.add_comment(issue.number, "Hello")
    settle(world)
    make_due(world, "wanted_at")
    assert tick(world).err == "" and len(counted_reads(world)) > 3

    comment.body = "@tick-agents help"  # an edit that does not move its issue
    tick(world)
    assert len(issue.comments) == 1
    make_due(world, "wanted_at")
    result = tick(world)

    assert len(issue.comments) == 2
    assert "seemed unchanged" in result.err and f"comment/{comment.id}" in result.err


def test_open_findings_ask_for_a_visit_before_the_hour_is_up(world):
    open_pull(world.repo)
    world.model.play(review(finding()))
    tick(world)
    settle(world)

    ((visit,),) = sql(world.env["AGENTS_DB_URL"], "SELECT visit FROM looks")
    at, needed_at = (datetime.fromisoformat(json.loads(visit)[k]) for k in ("at", "needed_at"))
    assert timedelta(minutes=30) < needed_at - at <= timedelta(minutes=46)


def test_work_over_a_cap_costs_nothing_until_it_can_run(world):
    pulls = open_pulls(world.repo, 3, author="stranger", fork=True)
    for _ in range(3):
        failed_deploy(world.repo)
    ask(world.repo)
    world.env["MAX_CALLS_PER_DAY"] = "0"
    tick(world)
    assert all(pull.comments[0].body.startswith("⚪ **Waiting**") for pull in pulls)
    time.sleep(1.1)  # reviews are read again until the second of that comment is over
    settle(world)

    make_due(world, "wanted_at")
    full = tick(world, "--json")
    lists = counted_reads(world)
    quick = tick(world, "--json")

    assert [path for path in lists if re.search(r"/[0-9]+/(?!runs)|collaborators", path)] == []
    assert (counted_reads(world), quick.json) == (QUICK_LOOK, full.json)
    assert sum(len(agent["items"]) for agent in quick.json["agents"]) == 7
    world.model.play(diagnosis() | {"repeat": 3}, reply(), review() | {"repeat": 3})
    tick(world, MAX_CALLS_PER_DAY=20)
    assert all("No problems found" in pull.comments[0].body for pull in pulls)


def test_so_does_work_over_the_strangers_half_of_the_day(world):
    world.env["MAX_CALLS_PER_DAY"] = 2
    open_pulls(world.repo, 2, author="stranger")
    world.model.play(review() | {"repeat": 2})
    tick(world)
    time.sleep(1.1)  # reviews are read again until the second of that comment is over
    settle(world)

    assert "1 waiting" in tick(world).out and counted_reads(world) == QUICK_LOOK
    sql(world.env["AGENTS_DB_URL"], "UPDATE calls SET day = '2001-01-01'")
    assert "1 posted" in tick(world).out


def test_a_backlog_goes_on_in_an_unchanged_repository_when_the_day_turns(world):
    _, other = fleet(world, 2)
    other.add_workflow("deploy")
    failed_deploy(world.repo)
    world.model.play(diagnosis() | {"repeat": 2})
    world.env["MAX_CALLS_PER_DAY"] = "1"
    tick(world)
    failed_deploy(other)
    settle(world)
    assert "site1 deploy-doctor: 1 waiting" in tick(world).out
    assert len(counted_reads(world)) == 1 + 2 * 2

    sql(world.env["AGENTS_DB_URL"], "UPDATE calls SET day = '2001-01-01'")
    result = tick(world)

    assert len(other.issues) == 1 and "seemed unchanged" not in result.err


def test_each_tick_tells_more_of_a_long_backlog_that_it_waits(world):
    world.repo.commit({"more.py": "more = 1\n"}, branch="more")
    pulls = [world.repo.add_pull("more") for _ in range(30)]
    world.hub.permissions.pop("checks", None)

    tick(world, MAX_CALLS_PER_TICK=0)
    assert sum(len(pull.comments) for pull in pulls) == 20
    tick(world, MAX_CALLS_PER_TICK=0)
    assert sum(len(pull.comments) for pull in pulls) == 30


def test_a_report_that_a_kill_left_unposted_is_not_taken_for_work_that_still_waits(world):
    failed_deploy(world.repo)
    world.env["MAX_CALLS_PER_DAY"] = "1"
    url = world.env["AGENTS_DB_URL"]
    assert world.agent("feedback").code == 0
    sql(url, f"INSERT INTO calls (day, repo, agent, stranger) VALUES ('{today()}', '', '', 0)")
    settle(world)
    sql(url, "DELETE FROM calls")
    world.model.play(diagnosis())
    killed_tick(world, "POST", "/shop/labels$", "before")

    tick(world)

    assert (len(world.repo.issues), world.model.calls) == (1, 1)


def test_a_record_in_another_form_costs_only_a_visit(world):
    settle(world)
    sql(world.env["AGENTS_DB_URL"], """UPDATE looks SET visit = '{"turns": 7}'""")

    assert tick(world).err == "" and len(counted_reads(world)) > 3
