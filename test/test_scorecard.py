"""A week with known outcomes, and what the scorecard makes of it."""

import re
from datetime import timedelta

import pytest
from fixtures.saved import Saved
from support.cases import (
    INVENTED,
    diagnosis,
    failed_deploy,
    finding,
    open_pull,
    ready_issue,
    review,
    rounding,
)
from support.load import counted_reads, pass_days
from support.outages import doctor, passed_deploy
from support.reviews import push, reviewed, threads, with_verdicts
from support.scripted_endpoint import use_endpoint
from support.ticks import killed_tick, sql

from lib.base.clock import parse_time, stamp

BOTH = pytest.mark.parametrize("memory_url", ["sqlite", "postgres"], indirect=True)
LINES = [f"{name} = load_the_price_of('{name}')" for name in ("tea", "milk", "rice", "salt")]
PRICES = ("\n" * 12).join(LINES) + "\n"
FAULTS = ["Tea is stale.", "Nobody rounds milk.", "The rice lacks a unit.", "Salt can be None."]
NO_FINDINGS = dict.fromkeys(
    ("raised", "fixed", "withdrawn", "dismissed", "merged_unfixed", "moot", "open", "unknown"), 0
)


def run(world, *args, **env):
    result = world.agent(*args, **env)
    assert result.code == 0 and "scorecard is not" not in result.err, result
    return result


def card(world, *args):
    (repo,) = run(world, "scorecard", "--json", *args).json["repos"]
    return repo | {each["agent"]: each for each in repo["agents"]}


def with_a_finding(world, branch):
    pull = open_pull(world.repo, {f"{branch}.py": PRICES}, branch)
    reviewed(world, review(finding(LINES[0], f"{branch}.py")))
    return pull


def own_pull(world):
    ready_issue(world.repo)
    world.model.play(*rounding())
    run(world, "issue-worker")
    return world.repo.pulls[-1]


def pass_time(world, days):
    """Also move the scorecard's own times into the past."""
    pass_days(world, days)
    url = world.env["AGENTS_DB_URL"]
    for place in ("outcomes.began_at", "outcomes.ended_at", "calls.made_at", "reports.created_at"):
        table, column = place.split(".")
        for (time,) in sorted(set(sql(url, f"SELECT {column} FROM {table} WHERE {column} > ''"))):
            earlier = stamp(parse_time(time) - timedelta(days=days))
            sql(url, f"UPDATE {table} SET {column} = '{earlier}' WHERE {column} = '{time}'")


@BOTH
def test_a_week_with_known_outcomes(world, memory_url):
    world.env["AGENTS_DB_URL"], repo = memory_url, world.repo
    # Four findings. The first answer is rejected, and the run is killed as it posts the second.
    first = open_pull(repo, {"prices.py": PRICES}, "prices")
    four = [
        finding(line, "prices.py", problem=why) for line, why in zip(LINES, FAULTS, strict=True)
    ]
    world.model.play(review(finding(INVENTED, "prices.py")), review(*four))
    comments = f"/repos/acme/shop/issues/{first.number}/comments"
    killed_tick(world, "POST", comments, "after", command="pr-reviewer")
    assert reviewed(world) == 0
    tea, milk, rice, salt = threads(first)
    repo.react(rice)
    repo.react(tea, "+1")
    repo.react(first.comments[0], "+1")
    push(world, first, {"prices.py": PRICES.replace(LINES[0], "tea = 3")})
    reviewed(world, with_verdicts(review(), fixed=tea, withdrawn=milk, open=salt))
    repo.merge(first)
    # These two are merged before we look again: one after a push, one with its thread resolved.
    pushed, resolved = with_a_finding(world, "pushed"), with_a_finding(world, "resolved")
    push(world, pushed, {"pushed.py": "tea = 3\n"})
    repo.merge(pushed)
    repo.resolve_thread(threads(resolved)[0])
    repo.merge(resolved)
    closed, merged = own_pull(world), own_pull(world)
    repo.close(closed)
    repo.close(merged)
    run(world, "feedback")
    assert card(world)["issue-worker"]["pulls"]["closed"] == 2
    repo.reopen(merged)
    repo.merge(merged)
    # Two deploys fail in one outage, which lasts an hour and a half.
    failed_deploy(repo, age=timedelta(hours=2))
    doctor(world, diagnosis())
    failed_deploy(repo, age=timedelta(hours=1))
    doctor(world, diagnosis())
    passed_deploy(repo, age=timedelta(minutes=30))
    doctor(world)
    repo.react(repo.issues[-1], "+1")
    world.hub.rename(repo, "acme/store")
    world.env["REPO"] = "acme/*"
    run(world, "feedback")

    week = card(world)

    reviewer, worker, doc = (week[n] for n in ("pr-reviewer", "issue-worker", "deploy-doctor"))
    total = week["total"]
    assert (week["repo"], week["days"], week["is_whole"]) == ("acme/store", 7, False)
    ends = {"fixed": 1, "withdrawn": 1, "dismissed": 2, "merged_unfixed": 1, "unknown": 1}
    assert reviewer["findings"] == total["findings"] == NO_FINDINGS | {"raised": 6, **ends}
    assert worker["findings"] == NO_FINDINGS
    pulls = {"opened": 2, "merged": 1, "closed": 1, "open": 0, "unknown": 0}
    assert worker["pulls"] == total["pulls"] == pulls
    # Three comments, six inline comments, and a reply in each of the two threads that we closed.
    posts = 3 + sum(len(pull.review_comments) for pull in (first, pushed, resolved))
    posts -= sum('"agent":"feedback"' in each.body for each in first.review_comments)
    assert reviewer["thumbs"] == {"up": 2, "down": 1, "posts": posts, "observed": posts}
    assert (doc["thumbs"]["up"], total["thumbs"]["up"], total["thumbs"]["down"]) == (1, 3, 1)
    failed, _, passed = repo.runs
    report = next(issue for issue in repo.issues if '"subject":"run/' in issue.body)
    to_diagnosis, to_recovery = (
        {"median_seconds": (time - failed.updated_at).total_seconds(), "observed": 1}
        for time in (report.created_at, passed.updated_at)
    )
    assert doc["outages"] == total["outages"]
    assert doc["outages"] == {"reported": 1, "recovered": 1, "open": 0, "unknown": 0} | {
        "to_diagnosis": to_diagnosis,
        "to_recovery": to_recovery,
    }
    assert reviewer["answers"] == {"calls": 5, "rejected": 1}
    assert total["answers"] == {"calls": 9, "rejected": 1}
    reports = run(world, "history", "--json", "--repo", "acme/store").json["reports"]
    for figures in (reviewer, worker, doc):
        paid = sum(each["cost_usd"] for each in reports if each["agent"] == figures["agent"])
        assert 0 < figures["cost"]["usd"] == pytest.approx(paid, abs=1e-6)
    assert total["cost"]["usd"] == pytest.approx(sum(r["cost_usd"] for r in reports), abs=1e-6)
    assert total["cost"]["per_fixed_finding"]["usd"] == reviewer["cost"]["usd"]
    assert total["cost"]["per_merged_pull"]["usd"] == worker["cost"]["usd"]
    assert doc["cost"]["per_fixed_finding"] is doc["cost"]["per_merged_pull"] is None
    text = run(world, "scorecard").out
    assert "6 raised, 1 fixed, 1 withdrawn, 2 dismissed, 1 merged unfixed, 1 with an" in text
    assert re.search(r"To recovery +1 h 3\d min \(median of 1\)", text)

    open_pull(repo, {"dry.py": PRICES}, "dry")
    world.model.play(review(finding(LINES[0], "dry.py")))
    assert "divides by zero" in run(world, "pr-reviewer", "--dry-run").out
    run(world, "feedback")
    assert card(world) == week


def test_an_old_pull_request_is_unknown_until_its_end_is_seen_and_counts_in_that_week(world):
    repo = world.repo
    pull, ours = with_a_finding(world, "old"), own_pull(world)
    pass_time(world, 20)
    assert card(world)["agents"] == [] and card(world)["is_whole"]
    total = card(world, "--days", 30)["total"]
    assert (total["findings"]["unknown"], total["pulls"]["unknown"]) == (1, 1)
    assert (total["thumbs"]["up"], total["thumbs"]["observed"]) == (None, 0)

    for _ in range(100):  # the two are no longer on the first page of issues
        repo.add_issue(age=timedelta(days=15))
    repo.close(pull)
    repo.merge(ours)
    run(world, "feedback")
    total = card(world)["total"]
    assert total["findings"] == NO_FINDINGS | {"moot": 1}
    assert total["pulls"] == {"opened": 0, "merged": 1, "closed": 0, "open": 0, "unknown": 0}
    assert total["cost"]["per_merged_pull"] is None  # it was paid for earlier, and was not free

    repo.reopen(pull)
    run(world, "feedback")
    assert card(world, "--days", 30)["total"]["findings"] == NO_FINDINGS | {"raised": 1, "open": 1}

    def reads_of_an_idle_sweep():
        sql(world.env["AGENTS_DB_URL"], "DELETE FROM subjects WHERE subject = 'sweep'")
        world.hub.requests.clear()
        run(world, "tick", TICK_AGENTS="feedback")
        return counted_reads(world)

    pass_days(world, 1)
    repo.pushed_at -= timedelta(days=1)
    run(world, "tick", TICK_AGENTS="feedback")
    while_watching = reads_of_an_idle_sweep()
    sql(world.env["AGENTS_DB_URL"], "DELETE FROM outcomes WHERE kind = 'finding'")
    assert while_watching == reads_of_an_idle_sweep()


def test_a_call_that_was_killed_has_no_price(world):
    def kill():
        process.kill()
        process.wait()

    open_pull(world.repo)
    world.model.play({"call": kill}, review())
    process = world.start("pr-reviewer")
    assert world.finish(process).code == -9
    assert re.search(r"Cost +unknown \(1 of 1 call with no", run(world, "scorecard").out)

    reviewed(world, review())

    cost = card(world)["total"]["cost"]
    assert (cost["usd"], cost["unpriced_calls"]) == (None, 1) and cost["at_least_usd"] > 0
    assert re.search(r"Cost +at least \$", run(world, "scorecard").out)
    assert run(world, "status").out.count("cost at least $") == 2


def test_a_model_with_no_price_is_not_free(world):
    endpoint = use_endpoint(world)
    failed_deploy(world.repo)
    endpoint.play(diagnosis())
    assert "1 model call, cost unknown" in run(world, "deploy-doctor").out

    history, status = run(world, "history").out, run(world, "status", "--html", "board.html").out
    board = (world.cwd / "board.html").read_text()
    assert "unknown" in history and status.count("cost unknown") == 3
    assert "$" not in history + status + board and "Nothing spent" not in board
    assert re.search(r"Cost +unknown \(1 of 1 call with no", run(world, "scorecard").out)
    run(world, "health-digest", HEALTH_SNAPSHOT_FILE="missing.txt")
    assert "$" not in world.repo.issues[-1].comments[-1].body


def test_what_came_before_the_upgrade_is_unknown(world):
    Saved(world, 3).memory_at(world.env["AGENTS_DB_URL"])
    assert "`agent tick` updates it" in world.agent("scorecard").err
    run(world, "feedback")

    assert "The rest of the last 7 days is unknown" in run(world, "scorecard").out
    total = card(world)["total"]
    assert (total["findings"]["raised"], total["pulls"]["opened"]) == (0, 0)


def test_it_says_when_there_is_no_memory_or_nothing_in_it(world):
    result = world.agent("scorecard", AGENTS_DB_URL="none")
    assert result.code == 2 and "needs memory. Set AGENTS_DB_URL" in result.err
    assert "Nothing has been observed yet" in run(world, "scorecard").out
    assert card(world)["total"] is None
    assert world.agent("scorecard", "--days", 0).code == 2
    assert world.hub.requests == []


@pytest.mark.parametrize("private", [True, False])
def test_the_board_shows_costs_and_the_weekly_digest_does_only_in_private(world, private):
    world.repo.private = private
    world.env |= {"HEALTH_SNAPSHOT_FILE": "missing.txt", "DIGEST_PUBLIC": "1"}
    with_a_finding(world, "mean")

    def digest(days_after_the_last=0):
        for comment in world.repo.issues[-1].comments if days_after_the_last else ():
            today = comment.created_at.date()
            comment.body = comment.body.replace(
                str(today), str(today - timedelta(days=days_after_the_last))
            )
        run(world, "health-digest", "--force")
        return world.repo.issues[-1].comments[-1].body

    run(world, "status", "--html", "board.html")
    board, posted = (world.cwd / "board.html").read_text(), digest()
    assert "1 raised, 0 fixed" in board and "1 raised, 0 fixed" in posted
    assert re.search(r"Cost today</dt><dd><b>\$", board) and "Cost, by day" in board
    assert ("$" in posted, "Cost" in posted) == (private, private)
    if private:
        assert "1 raised" in digest(days_after_the_last=7)
        assert "1 raised" not in digest(days_after_the_last=6)
