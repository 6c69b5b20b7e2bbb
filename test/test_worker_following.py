"""Seeing a pull request through: its runs, its reviews and what people do to it."""

from datetime import timedelta

from support.cases import done, failed_job, replace, rounding, write
from test_worker import OUTAGE, killed_in_the_model, read, said, states, step

QUIET = timedelta(minutes=5)


def run(world, pull, *output, workflow="ci", **changes):
    valid = {} if changes else {"jobs": [failed_job(*output)]}
    return world.repo.add_run(workflow, branch=pull.branch, event="pull_request", **valid | changes)


def test_the_same_failure_twice_goes_to_a_person(world, issue, pull):
    world.model.play(write("more.py", "MORE = 1\n"), done())
    for _ in range(2):
        run(world, pull)
        step(world)
    assert states(issue)[2:] == ["charged", "pushed", "same failure"]
    assert (issue.labels, world.model.calls) == (["agent-blocked"], 2)


def test_out_of_attempts_it_asks_and_the_label_starts_over(world, issue, pull):
    world.env |= {"WORK_MAX_ATTEMPTS": "1", "AGENTS_DB_URL": "none"}
    first = pull.head
    run(world, pull)
    step(world)
    assert (states(issue)[2:], issue.labels, pull.head) == (["spent"], ["agent-blocked"], first)
    world.repo.label(issue, "agent-ready")
    world.model.play(write("more.py", "MORE = 1\n"), done())
    step(world)
    assert (world.repo.git("rev-parse", f"{pull.head}^"), len(world.repo.pulls)) == (first, 1)


def test_a_trusted_review_is_one_batch_once_it_is_quiet(world, issue, pull):
    repo = world.repo
    repo.add_review(pull, "Thanks, this looks good! :+1:", age=QUIET)
    repo.add_review(pull, "STRANGE wishes", author="stranger", age=QUIET)
    repo.add_review(pull, "Rename it some day.", event="APPROVE", age=QUIET)
    step(world)
    repo.add_review_comment(pull, "NAME the argument.", line=2, age=QUIET)
    last = repo.add_review(pull, "And add a DOCSTRING.", event="REQUEST_CHANGES")
    assert "still being written" in step(world).err
    assert world.model.calls == 1
    last.created_at -= QUIET
    world.model.play(read("review.md"), replace("app.py", ", 2)", ", ndigits=2)"), done())
    step(world)
    shown = str(world.model.tool_results())
    assert [w for w in ("NAME", "DOCSTRING", "STRANGE") if w in shown] == ["NAME", "DOCSTRING"]
    step(world)
    assert states(issue)[2:] == ["charged", "pushed"]


def test_no_check_is_not_a_pass_and_pending_is_mentioned_once(world, issue, pull):
    step(world)
    run(world, pull, conclusion="success")
    run(world, pull, workflow="slow", status="in_progress")
    step(world)
    assert states(issue)[2:] == []
    issue.comments[-1].created_at -= timedelta(hours=3)
    step(world)
    step(world)
    assert (states(issue)[2:], issue.labels) == (["pending"], ["agent-working"])


def test_a_persons_commit_makes_the_branch_theirs(world, issue, pull):
    theirs = world.repo.commit({"theirs.txt": "mine\n"}, branch=pull.branch)
    run(world, pull)
    step(world)
    assert (states(issue)[2:], issue.labels, pull.head) == (["theirs"], [], theirs)


def test_a_commit_made_while_the_model_works_is_not_built_on(world, issue, pull):
    run(world, pull)
    push = {"call": lambda: world.repo.commit({"theirs.txt": "mine\n"}, pull.branch, "Mine")}
    world.model.play(push, write("more.py", "MORE = 1\n"), done())
    step(world)
    assert "someone changed the branch" in said(issue)
    assert world.repo.git("log", "-1", "--format=%s", pull.branch) == "Mine"


def test_a_closed_pull_request_is_a_no_until_the_label_comes_again(world, issue, pull):
    world.repo.close(pull)
    step(world)
    assert (states(issue)[2:], issue.labels) == (["closed"], ["agent-blocked"])
    world.repo.label(issue, "agent-ready")
    world.model.play(*rounding())
    step(world)
    assert [each.branch for each in world.repo.pulls] == ["agents/issue-1", "agents/issue-1-2"]


def test_a_pull_request_that_is_reopened_as_the_note_says_is_followed_again(world, issue, pull):
    world.repo.close(pull)
    step(world)
    assert f"To go on with #{pull.number} instead, reopen it before you add" in said(issue)
    world.repo.reopen(pull)
    world.repo.label(issue, "agent-ready")
    run(world, pull, conclusion="success")
    step(world)
    assert (states(issue)[-1], world.repo.pulls, world.model.calls) == ("green", [pull], 1)
    assert issue.labels == ["agent-working"]


def test_only_a_trusted_stop_on_the_pull_request_ends_it(world, issue, pull):
    world.repo.add_comment(pull.number, "@tick-agents stop", author="stranger")
    step(world)
    assert states(issue)[2:] == []
    world.repo.add_comment(pull.number, "@tick-agents stop")
    run(world, pull)
    step(world)
    assert (states(issue)[2:], world.model.calls) == (["stopped"], 1)


def test_a_closed_issue_gets_no_repair(world, issue, pull):
    run(world, pull)
    world.repo.close(issue)
    step(world)
    assert (states(issue)[2:], issue.labels, world.model.calls) == ([], [], 1)


def test_a_death_is_noticed_behind_a_later_note(world, issue, pull):
    failed = run(world, pull)
    world.model.play(OUTAGE)
    assert world.agent("issue-worker").code == 1
    world.repo.rerun(failed, "success")
    step(world)
    world.repo.add_review(pull, "Add a docstring.", age=QUIET)
    killed_in_the_model(world)
    step(world)
    assert states(issue)[2:] == ["charged", "green", "died"]
