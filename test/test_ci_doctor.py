"""ci-doctor: one comment that says why a pull request's checks fail."""

from datetime import timedelta

import pytest
from support.cases import BUG, BUGGY_APP, SSH_TIMEOUT, diagnosis, failed_job, open_pull
from support.ticks import killed_tick

from sandbox import Job

ZERO = "ZeroDivisionError: division by zero in mean"
RACE = "AssertionError: the cart was still locked"
BROKEN = "ImportError: cannot import name 'tax' from 'app'"
CONFIG = ".github/agents/config.yml"
RERUN = "ci: {rerun_flaky: true}\n"


@pytest.fixture
def world(world):
    world.env["TICK_AGENTS"] = "ci-doctor"
    world.hub.permissions |= {"checks": "read", "statuses": "read", "actions": "write"}
    return world


@pytest.fixture(params=["memory", "no memory"])
def either(world, request):
    if request.param == "no memory":
        world.env["AGENTS_DB_URL"] = "none"
    return world


def jobs(*errors):
    return [failed_job(error, name=f"job {index}") for index, error in enumerate(errors)]


def check(world, pull, *errors, **changes):
    valid = {"workflow": "ci", "sha": pull.head, "branch": pull.branch, "event": "pull_request"}
    ended = {"jobs": jobs(*errors)} if errors else {"conclusion": "success"}
    return world.repo.add_run(**valid | ended | changes)


def on_main(world, *errors, **changes):
    ended = {"jobs": jobs(*errors)} if errors else {"conclusion": "success"}
    return world.repo.add_run(**{"workflow": "ci"} | ended | changes)


def flake(world, branch="main"):
    sha = world.repo.commit({"n.txt": str(len(world.repo.runs))}, branch=branch)
    run = on_main(world, RACE, sha=sha, branch=branch)
    return world.repo.rerun(run, "success", [Job("job 0", "success")])


def blame(quote=f"+{BUG}", file="changes.diff", **changes):
    evidence = [{"file": file, "quote": quote}, {"file": "logs/1.log", "quote": ZERO}]
    return diagnosis(**{"title": "the mean of nothing", "evidence": evidence} | changes)


def tick(world, *turns, **env):
    """It must make exactly one call for each of the turns."""
    world.model.play(*turns)
    result = world.tick("--json", **env)
    assert result.code == 0, result
    assert sum(agent["model_calls"] for agent in result.json["agents"]) == len(turns), result
    return result


def said(pull):
    (comment,) = pull.comments
    return comment.body.partition("\n\n<sub>")[0]


def requests_of_a_tick(world):
    before = len(world.hub.requests)
    tick(world)
    return [r for r in world.hub.requests[before:] if not r.path.endswith("access_tokens")]


def test_each_failure_is_told_apart_and_only_the_change_costs_a_call(either):
    flaky = flake(either)
    base = on_main(either, BROKEN, sha=either.repo.commit({"tax.py": "pass\n"}))
    pull = open_pull(either.repo)
    check(either, pull, RACE, BROKEN, ZERO, SSH_TIMEOUT)

    tick(either, blame())

    _, change, on_base, is_flaky, transient = said(pull).split("### ")
    assert "This change" in change and "job 2" in change and BUG in change
    assert f"/blob/{pull.head}/app.py#L6" in change
    assert "Already broken" in on_base and BROKEN in on_base and f"/runs/{base.id}/" in on_base
    assert "Flaky" in is_flaky and RACE in is_flaky and "once recently" in is_flaky
    assert f"/runs/{flaky.id}/job/{flaky.earlier_jobs[0].id}" in is_flaky
    assert "Transient" in transient and SSH_TIMEOUT in transient
    again = requests_of_a_tick(either)
    assert not [r for r in again if r.method == "PATCH" or "/jobs" in r.path]


def test_the_comment_follows_the_head_and_a_failure_is_paid_for_once(either):
    repo, pull = either.repo, open_pull(either.repo)
    check(either, pull, ZERO)
    tick(either, blame())

    repo.commit({"app.py": "# Prices\n" + BUGGY_APP}, branch=pull.branch)
    tick(either)
    assert said(pull) == f"⚪ No check has run at `{pull.head[:7]}`."
    run = check(either, pull, status="in_progress")
    check(either, pull, workflow="lint")
    tick(either)
    assert "running" in said(pull) and "pass" not in said(pull)
    repo.finish(run, "failure", jobs(ZERO))
    tick(either)
    assert f"/blob/{pull.head}/app.py#L7" in said(pull)

    repo.commit({"app.py": "def mean(prices):\n    return 1 / 0\n"}, branch=pull.branch)
    run = check(either, pull, ZERO)
    tick(either)
    assert "no longer in the diff" in said(pull) and "This change" not in said(pull)

    repo.commit({"app.py": "pass\n"}, branch=pull.branch)
    check(either, pull, workflow="lint")
    tick(either)
    assert "has not run there: `ci`" in said(pull)
    check(either, pull)
    tick(either)
    assert said(pull) == f"✅ The checks pass at `{pull.head[:7]}`."


@pytest.mark.parametrize(
    ("answer", "heading"),
    [
        (blame(BUG, "repo/app.py"), "This change"),
        (blame("def total(prices):"), "Unclear"),
        (blame("def total(prices):", "repo/app.py"), "Unclear"),
        (blame(caused_by_change=False), "Another cause"),
        (blame(verdict="transient"), "Transient"),
    ],
    ids=["in the tree", "context", "unchanged", "elsewhere", "transient"],
)
def test_only_a_changed_line_can_be_blamed(world, answer, heading):
    check(world, pull := open_pull(world.repo), ZERO)
    tick(world, answer)
    assert f" {heading}: " in said(pull)


def test_a_rule_loses_its_hold_when_the_failure_comes_again(either):
    run = check(either, pull := open_pull(either.repo), SSH_TIMEOUT)
    tick(either)
    either.repo.rerun(run)
    tick(either, diagnosis(SSH_TIMEOUT, caused_by_change=False))
    assert "Another cause" in said(pull)


def test_a_mended_base_is_told_and_excuses_no_later_failure(either):
    repo = either.repo
    on_main(either, BROKEN)
    check(either, pull := open_pull(repo), BROKEN)
    tick(either)
    on_main(either, sha=repo.commit({"tax.py": "pass\n"}))
    check(either, later := open_pull(repo, branch="later"), BROKEN)

    tick(either, diagnosis(BROKEN))

    assert "has been fixed since" in said(pull)
    assert "Already broken" not in said(later)


def test_a_fork_s_main_is_not_the_base_and_a_merge_is_no_second_try(world):
    on_main(world, ZERO, fork=True)
    other = open_pull(world.repo, {"b.txt": "b"}, "other")
    check(world, other, ZERO, age=timedelta(days=2))
    check(world, other, event="push", conclusion="success", jobs=[Job("job 0", "success")])
    check(world, pull := open_pull(world.repo), ZERO)
    tick(world, blame())
    assert "This change" in said(pull)


def test_two_runs_of_one_commit_show_a_flake_and_a_gate_is_left_out(world):
    gate = "jobs:\n  test: {name: job 0}\n  gate: {name: job 1, needs: test, if: always()}\n"
    world.repo.commit({".github/workflows/ci.yml": gate})
    on_main(world, RACE, "a needed job failed")
    on_main(world, conclusion="success", jobs=[Job("job 0", "success"), Job("job 1", "success")])
    flake(world, "elsewhere")
    check(world, pull := open_pull(world.repo), RACE, "a needed job failed")
    tick(world)
    assert said(pull).count("###") == 1 and "2 times" in said(pull)


def test_nothing_is_said_of_a_pass_a_draft_or_an_old_failure(either):
    repo = either.repo
    check(either, open_pull(repo, {"a.txt": "a"}, "green"))
    check(either, open_pull(repo, {"b.txt": "b"}, "draft", draft=True), ZERO)
    check(either, old := open_pull(repo), ZERO, age=timedelta(days=3))
    tick(either)
    assert not [pull for pull in repo.pulls if pull.comments]

    either.model.play(blame())
    assert either.agent("ci-doctor", "--pr", old.number).code == 0
    assert "This change" in said(old)


def test_it_is_off_until_it_is_named(world):
    world.repo.add_status((pull := open_pull(world.repo, draft=False)).head)
    world.repo.commit({CONFIG: "agents: [mentions]\n"})
    tick(world, TICK_AGENTS=None)
    assert not pull.comments
    world.repo.commit({CONFIG: "agents: [ci-doctor]\n"})
    tick(world, TICK_AGENTS=None)
    assert "ci/build" in said(pull)


def test_other_ci_is_listed_and_holds_back_the_pass(either):
    repo, pull = either.repo, open_pull(either.repo)
    tick(either)
    repo.add_status(
        pull.head, "ci/circle", description="2 tests *failed*", url="https://ci.example/1"
    )
    tick(either)
    assert "[`ci/circle`](https://ci.example/1): 2 tests \\*failed\\*" in said(pull)
    check(either, pull)
    repo.add_status(pull.head, "ci/circle", "pending")
    tick(either)
    assert "running" in said(pull)
    repo.add_status(pull.head, "ci/circle", "success")
    tick(either)
    assert said(pull).startswith("✅")


def test_a_stranger_waits_for_their_half_and_sees_what_needs_no_model(world):
    flake(world)
    pulls = [
        open_pull(world.repo, {"app.py": BUGGY_APP, name: name}, name, author=name, fork=True)
        for name in ("ann", "bob")
    ]
    for pull in pulls:
        check(world, pull, ZERO, RACE, fork=True, actor=pull.author)
    world.env["MAX_CALLS_PER_DAY"] = 2

    tick(world, blame())

    assert "half of the cap MAX" in said(pulls[1]) and "Flaky" in said(pulls[1])
    assert not [r for r in requests_of_a_tick(world) if r.method == "PATCH" or "jobs" in r.path]
    tick(world, blame(), MAX_CALLS_PER_DAY=10)
    assert "This change" in said(pulls[1])


def test_a_head_gets_three_diagnoses_and_our_own_pull_request_none(world):
    errors = [f"{name}Error: it went wrong" for name in ("Key", "Type", "Value", "Index")]
    check(world, pull := open_pull(world.repo), *errors)
    body = 'Mine.\n\n<!-- tick-agents:v1 {"agent":"issue-worker","subject":"issue/9"} -->'
    ours = open_pull(world.repo, {"a": "a"}, "ours", author="tick-agents[bot]", body=body)
    body = body.replace('"issue/9"', '"comment/9","report":9').replace("issue-worker", "mentions")
    fix = open_pull(world.repo, {"a": "b"}, "fix", author="tick-agents[bot]", body=body)
    check(world, ours, ZERO)
    check(world, fix, ZERO)

    tick(world, *map(diagnosis, errors[:3]), FIX_PRS=1)

    assert "at most 3 diagnoses" in said(pull) and errors[3] in said(pull)
    assert "my own pull request" in said(ours) and "my own pull request" in said(fix)


def test_a_pull_request_that_merges_between_ticks_is_brought_up_to_date(world):
    flake(world)
    run = check(world, pull := open_pull(world.repo), RACE)
    tick(world)
    world.repo.rerun(run, "success")
    world.repo.merge(pull)
    tick(world)
    assert said(pull).startswith("✅")
    assert not [r for r in requests_of_a_tick(world) if f"/pulls/{pull.number}" in r.path]


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_flaky_run_is_rerun_once_even_after_a_kill(either, when):
    either.repo.commit({CONFIG: RERUN})
    flake(either)
    run = check(either, pull := open_pull(either.repo), RACE)
    killed_tick(either, "POST", "rerun-failed-jobs", when)
    tick(either)
    assert run.attempt == 2

    either.repo.finish(run, "failure", jobs(RACE))
    tick(either)
    assert run.attempt == 2 and "may be real" in said(pull)


@pytest.mark.parametrize("case", ["deploy", "star", "called", "stranger", "actor", "real", "off"])
def test_what_is_never_rerun(world, case):
    config = {"star": RERUN + "deploy: {workflows: ['*']}", "off": "{}"}.get(case, RERUN)
    world.repo.commit({CONFIG: config})
    flake(world)
    pull = open_pull(world.repo, author="ann" if case == "stranger" else "maintainer")
    errors = [RACE, SSH_TIMEOUT] if case == "real" else [RACE]
    changes = {"deploy": {"workflow": "deploy"}, "actor": {"actor": "ann"}}.get(case, {})
    run = check(world, pull, *errors, **changes)
    run.calls = [".github/workflows/deploy.yml"] if case == "called" else []
    tick(world)
    assert run.attempt == 1 and "Flaky" in said(pull)
    assert ("I do not re-run" in said(pull)) == (case != "off")


def test_an_idle_tick_reads_three_lists_and_still_sees_a_rerun_far_down(world):
    flake(world)
    run = check(world, red := open_pull(world.repo), RACE)
    for index in range(8):
        pull = open_pull(world.repo, {"a.txt": str(index)}, f"b{index}")
        for workflow in range(15):
            check(world, pull, workflow=f"w{workflow}")
    tick(world)

    ends = [request.path.rpartition("/")[2] for request in requests_of_a_tick(world)]

    assert ends[ends.index("pulls") :] == ["pulls", "runs", "graphql"]
    world.repo.rerun(run, "success")
    tick(world)
    assert said(red).startswith("✅")


def test_a_diagnosis_outlives_a_kill_and_newer_news(world):
    check(world, pull := open_pull(world.repo), ZERO)
    world.model.play(blame())
    killed_tick(world, "POST", "/comments", "before")
    check(world, pull, workflow="lint", status="in_progress")
    tick(world)
    assert "This change" in said(pull) and "Still running: `lint`" in said(pull)
