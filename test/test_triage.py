"""Triage: labels, duplicates and questions, once for each new issue."""

from datetime import timedelta

import pytest
from support.cases import INVENTED, open_pull
from support.load import Gate
from support.ticks import killed_tick, logless_deploy, sql

from lib.base.clock import now, stamp

CRASH = "The cart crashes when it is empty"
QUESTION = "Which steps lead to it?"
OLD = timedelta(days=30)


def triaged(labels=(), duplicates=(), questions=()):
    claims = [{"file": file, "quote": quote, "why": "Same crash."} for file, quote in duplicates]
    return {"answer": {"labels": [*labels], "duplicates": claims, "questions": [*questions]}}


def triage(world, *args, **env):
    result = world.agent("triage", *args, **env)
    assert result.code == 0, result
    return result


def lose_memory(world):
    world.env["AGENTS_DB_URL"] += "-new"


@pytest.mark.no_shortcuts
def test_a_new_issue_gets_own_labels_a_duplicate_and_questions_once(world):
    controlling = ["Agent-Fix", "report-wrong", "flake-update", "deps"]
    for name in ("Bug", *controlling):
        world.repo.add_label(name)
    world.repo.close(world.repo.add_issue("Crash", f"Hello\r\n{CRASH}\r\n", age=OLD))
    issue = world.repo.add_issue("It broke", None, author="stranger")
    twice = [("issues/1.md", CRASH)] * 2
    world.model.play(triaged([" bug", *controlling], twice, [QUESTION, QUESTION, "And @acme/all?"]))

    triage(world, UPDATE_LABELS="deps")
    lose_memory(world)
    assert "nothing to do" in triage(world).out

    (comment,) = issue.comments
    assert (issue.labels, issue.state, world.model.calls) == (["Bug"], "open", 1)
    assert (comment.body.count(CRASH), comment.body.count(QUESTION)) == (1, 1)
    assert "/acme/shop/issues/1)" in comment.body
    assert "@acme/all" not in comment.body


def test_it_is_silent_with_nothing_verified_to_add_and_does_not_ask_again(world):
    world.repo.add_label("duplicate")
    world.repo.add_issue(CRASH, age=OLD)
    world.repo.add_issue(CRASH)
    false = [("issues/1.md", INVENTED), ("issues/99.md", CRASH), ("issue.md", CRASH)]
    world.model.play(triaged(["duplicate", "made-up"], false, [" "]) | {"repeat": 2})

    assert triage(world).err.count("rejected duplicates") == 6
    assert "nothing to do" in triage(world).out
    assert (world.hub.writes(), world.model.calls) == ([], 2)


def test_a_label_that_was_taken_off_stays_off_when_memory_is_lost(world):
    world.repo.add_label("Bug")
    issue = world.repo.add_issue()
    world.model.play(triaged(["Bug"]) | {"repeat": 2})
    ((item,),) = [agent["items"] for agent in triage(world, "--json").json["agents"]]
    assert (item["status"], issue.labels) == ("applied", ["Bug"])
    world.repo.unlabel(issue, "Bug")
    lose_memory(world)

    triage(world)

    assert (issue.labels, issue.comments) == ([], [])


def test_it_is_off_by_default_and_without_memory_and_skips_what_is_not_new(world):
    world.repo.add_issue(age=timedelta(days=2))
    logless_deploy(world.repo)
    assert "triage" not in world.tick().out
    world.repo.add_issue(author="renovate[bot]")
    closed, locked, pull = world.repo.add_issue(), world.repo.add_issue(), open_pull(world.repo)
    world.repo.close(closed)
    locked.locked = True

    assert "needs a memory" in triage(world, AGENTS_DB_URL="none").out
    assert "nothing to do" in triage(world).out
    for number, said in [
        (closed.number, "is closed"),
        (locked.number, "is locked"),
        (pull.number, "is a pull request"),
        (99, "has no issue #99"),
    ]:
        result = world.agent("triage", "--issue", number)
        assert (result.code, said in result.err) == (2, True), result
    assert world.model.calls == 0


def test_a_named_issue_is_compared_with_those_before_it_however_old(world):
    world.repo.add_issue(CRASH, age=OLD)
    issue = world.repo.add_issue(age=OLD)
    for _ in range(301):
        world.repo.add_issue(age=timedelta(days=2))
    world.model.play(triaged(duplicates=[("issues/1.md", CRASH)]))

    triage(world, "--issue", issue.number)

    assert CRASH in issue.comments[0].body


def test_an_issue_that_waits_for_days_is_not_passed(world):
    triage(world)
    outage = f"UPDATE subjects SET version = '{stamp(now() - OLD)}' WHERE subject = 'horizon'"
    sql(world.env["AGENTS_DB_URL"], outage)
    too_old, issue = (world.repo.add_issue(age=timedelta(days=days)) for days in (8, 3))
    world.model.play(triaged(questions=[QUESTION]))
    assert "1 waiting" in triage(world, MAX_CALLS_PER_TICK=0).out

    triage(world)

    assert (len(too_old.comments), len(issue.comments)) == (0, 1)


@pytest.mark.no_shortcuts
def test_an_old_issue_whose_call_is_stopped_is_not_passed(world):
    triage(world)
    outage = f"UPDATE subjects SET version = '{stamp(now() - OLD)}' WHERE subject = 'horizon'"
    sql(world.env["AGENTS_DB_URL"], outage)
    issue, gate = world.repo.add_issue(age=timedelta(days=3)), Gate(world)
    world.model.play(gate.turn, triaged(questions=[QUESTION]) | {"repeat": "forever"})
    process = world.start("triage")
    gate.wait_for(1)
    process.terminate()
    assert (world.finish(process).code, issue.comments) == (1, [])
    gate.open()

    triage(world)

    assert len(issue.comments) == 1


def test_a_kill_between_the_labels_and_the_comment_is_finished(world):
    world.repo.add_label("bug")
    issue = world.repo.add_issue()
    world.model.play(triaged(["bug"], questions=[QUESTION]))
    killed_tick(world, "POST", "/labels$", "after", TICK_AGENTS="triage")

    triage(world)

    assert (issue.labels, len(issue.comments), world.model.calls) == (["bug"], 1, 1)
