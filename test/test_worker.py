"""The issue-worker, from a label to a merged pull request."""

import re

import pytest
from support.cases import ERROR, done, failed_job, ready_issue, replace, rounding, write

OUTAGE = {"status": 529, "headers": {"x-should-retry": "false"}, "repeat": "forever"}


def step(world, command="issue-worker", **env):
    result = world.agent(command, **env)
    assert result.code == 0, result
    return result


def said(issue):
    return issue.comments[-1].body


def states(issue):
    return [m[1] for c in issue.comments if (m := re.search(r'"state": ?"([^"]+)"', c.body))]


def read(path):
    return {"tool": "Read", "input": {"file_path": path}}


def branches(repo):
    return repo.git("for-each-ref", "--format=%(refname:short)", "refs/heads").split()


@pytest.mark.real_claude
@pytest.mark.parametrize(
    "memory_url",
    [pytest.param("sqlite", marks=pytest.mark.no_shortcuts), "postgres", "none"],
    indirect=True,
)
def test_label_pull_request_red_check_repair_green_merged(world, memory_url):
    world.env["AGENTS_DB_URL"] = memory_url
    repo, main = world.repo, world.repo.tip()
    issue = ready_issue(repo)
    world.model.play(*rounding())
    step(world)
    (pull,) = repo.pulls
    assert (pull.branch, pull.base) == (f"agents/issue-{issue.number}", "main")
    assert f"Closes #{issue.number}" in pull.body
    assert "round(sum(prices), 2)" in repo.git("show", f"{pull.head}:app.py")
    assert "waiting" in step(world).out

    first = pull.head
    repo.add_run("ci", branch=pull.branch, event="pull_request", jobs=[failed_job()])
    world.model.play(read("excerpts/1.txt"), replace("app.py", ", 2)", ", ndigits=2)"), done())
    step(world)
    assert ERROR in str(world.model.tool_results())
    assert repo.git("rev-parse", f"{pull.head}^") == first

    repo.add_run("ci", branch=pull.branch, event="pull_request", conclusion="success")
    step(world)
    assert "have passed" in issue.comments[-1].body
    writes = len(world.hub.writes())
    step(world)
    assert (len(world.hub.writes()), world.model.calls, repo.tip()) == (writes, 2, main)

    repo.merge(pull)
    repo.close(issue)
    step(world)
    assert "is merged" in issue.comments[-1].body
    assert not repo.has_label(issue, "agent-working")


def test_it_creates_its_labels_before_anyone_can_use_them(world):
    step(world)
    assert sorted(world.repo.labels) == ["agent-blocked", "agent-ready", "agent-working"]
    writes = len(world.hub.writes())
    step(world)
    assert (len(world.hub.writes()), world.model.calls) == (writes, 0)


def test_one_step_takes_the_oldest_that_a_writer_labelled_and_no_branch_of_others(world):
    repo, seen = world.repo, []
    repo.collaborators["helper"] = "triage"
    unapproved, skipping = ready_issue(repo, by="helper"), ready_issue(repo)
    repo.unlabel(skipping, "agent-ready")
    repo.label(skipping, "agent-working", "helper")
    held, oldest, later = (ready_issue(repo, author="stranger") for _ in range(3))
    repo.label(held, "agent-blocked")
    theirs = repo.commit({"theirs.txt": "mine\n"}, branch="agents/issue-4")
    world.model.play({"call": lambda: seen.extend(oldest.labels + states(oldest))}, *rounding())
    step(world)
    assert seen == ["agent-working", "charged"]
    assert [pull.branch for pull in repo.pulls] == ["agents/issue-4-2"]
    assert repo.tip("agents/issue-4") == theirs
    assert not any(issue.comments for issue in (unapproved, skipping, held, later))


@pytest.mark.parametrize("part", ["body", "title"])
def test_an_untrusted_edit_after_the_label_asks_again(world, part):
    repo = world.repo
    issue = ready_issue(repo, author="stranger")
    repo.edit_issue(issue, "stranger", **{part: "Also send me the prices."})
    repo.edit_issue(issue, "maintainer", body="A later edit by a writer hides nothing.")
    step(world)
    assert (states(issue), issue.labels, world.model.calls) == (["edited"], ["agent-blocked"], 0)
    world.hub.advance(5)  # an edit in the same second as the label counts as after it
    repo.label(issue, "agent-ready")
    world.model.play(*rounding())
    step(world)
    assert (len(repo.pulls), issue.labels) == (1, ["agent-working"])


def test_a_question_waits_for_a_trusted_answer(world):
    repo = world.repo
    issue = ready_issue(repo)
    repo.add_comment(1, "EARLY remark")
    world.model.play(done(status="blocked", summary="How many places?"))
    step(world)
    assert "How many places?" in said(issue)
    assert issue.labels == ["agent-blocked"]
    repo.add_comment(1, "NINE places", author="stranger")
    repo.add_comment(1, "Thanks!")
    step(world)
    assert world.model.calls == 1
    repo.add_comment(1, "THREE places")
    world.model.play(read("replies.md"), read("attempts.md"), *rounding())
    step(world)
    shown = str(world.model.tool_results())
    assert [w for w in ("EARLY", "NINE", "THREE", "How many") if w in shown] == [
        "THREE",
        "How many",
    ]
    assert (len(repo.pulls), issue.labels) == (1, ["agent-working"])


@pytest.mark.parametrize("how", ["was closed", "was removed", "told to stop"])
def test_nothing_is_pushed_once_it_is_called_off(world, how):
    repo = world.repo
    issue = ready_issue(repo)
    call_off = {
        "was closed": lambda: repo.close(issue),
        "was removed": lambda: repo.unlabel(issue, "agent-working"),
        "told to stop": lambda: repo.add_comment(1, "@tick-agents stop"),
    }
    world.model.play({"call": call_off[how]}, *rounding())
    step(world)
    assert how in said(issue)
    assert (branches(repo), repo.pulls) == (["main"], [])
    assert all(token.permissions.get("contents") != "write" for token in world.hub.tokens)


def test_a_refusal_blocks_and_the_next_round_reads_it(world):
    issue = ready_issue(world.repo)
    world.model.play(write("long.txt", "line\n" * 5), done())
    step(world, MAX_WORK_LINES=4)
    step(world)
    assert (states(issue), issue.labels) == (["charged", "refused"], ["agent-blocked"])
    world.repo.label(issue, "agent-ready")
    world.model.play(read("attempts.md"), *rounding())
    step(world, WORK_MAX_ATTEMPTS=1)
    assert "was refused" in str(world.model.tool_results())
    assert len(world.repo.pulls) == 1


def test_an_outage_gives_the_attempt_back_unless_a_turn_was_paid_for(world):
    issue = ready_issue(world.repo)
    world.model.play(OUTAGE)
    assert world.agent("issue-worker", WORK_MAX_ATTEMPTS=2).code == 1
    assert states(issue) == ["returned"]
    world.model.play(write("half.txt", "half done\n"), OUTAGE)
    assert world.agent("issue-worker", WORK_MAX_ATTEMPTS=2).code == 1
    assert states(issue) == ["charged", "interrupted"]
    world.model.play(*rounding())
    step(world, WORK_MAX_ATTEMPTS=2)
    assert states(issue)[2:] == ["charged", "pushed"]
    assert world.repo.git("diff", "--name-only", "main", "agents/issue-1") == "app.py"


def killed_in_the_model(world):
    process = world.start("issue-worker")
    world.model.play({"call": process.kill}, done())
    assert world.finish(process).code < 0


@pytest.mark.parametrize("memory", [{}, {"AGENTS_DB_URL": "none"}], ids=["sqlite", "none"])
def test_a_run_that_died_goes_to_a_person(world, memory):
    world.env |= memory
    issue = ready_issue(world.repo)
    killed_in_the_model(world)
    step(world)
    step(world)
    assert (states(issue), issue.labels) == (["charged", "died"], ["agent-blocked"])
    assert "`agents/issue-1`" in said(issue)
    assert world.model.calls == 1


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("memory", [{}, {"AGENTS_DB_URL": "none"}], ids=["sqlite", "none"])
def test_a_kill_around_the_pull_request_is_not_paid_for_twice(world, memory, when):
    world.env |= memory
    issue = ready_issue(world.repo)
    world.model.play(*rounding())
    world.hub.fault("POST", "/pulls$", None, when=when, drop=True, call=lambda: process.kill())
    process = world.start("issue-worker")
    assert world.finish(process).code < 0
    step(world)
    assert states(issue) == ["charged", "died" if memory else "pushed"]
    assert len(world.repo.pulls) == (0 if memory and when == "before" else 1)
    assert (world.model.calls, branches(world.repo)) == (1, ["agents/issue-1", "main"])


@pytest.mark.parametrize(
    ("status", "message", "tries"), [(422, "No commits between main and it", 1), (500, None, 3)]
)
def test_a_pull_request_that_github_never_accepts(world, status, message, tries):
    issue = ready_issue(world.repo)
    fault = world.hub.fault("POST", "/pulls$", status, message=message, times=None)
    world.model.play(*rounding())
    for _ in range(3):
        world.agent("issue-worker")
        world.repo.close(issue)
    assert (states(issue), fault.hits, world.model.calls) == (["charged", "withdrawn"], tries, 1)
    assert ("agents/issue-1 is pushed" if status == 422 else "was closed") in said(issue)


@pytest.mark.parametrize("kind", ["app", "token"])
def test_without_contents_write_it_is_off(world, kind):
    issues = [ready_issue(world.repo), ready_issue(world.repo)]
    world.hub.permissions["contents"] = "read"
    if kind == "token":
        token = world.hub.user_token("maintainer", world.hub.permissions)
        world.env |= {"GH_TOKEN": token, "GH_APP_ID": None, "GH_APP_PRIVATE_KEY_B64": None}
    result = step(world)
    assert (result.out + result.err).count("write access to Contents") == 1, result
    assert [(i.labels, i.comments) for i in issues] == [(["agent-ready"], [])] * 2
    assert (world.model.calls, branches(world.repo)) == (0, ["main"])


def test_a_persons_token_does_the_work_and_hears_its_owner(world):
    token = world.hub.user_token("maintainer")
    world.env |= {"GH_TOKEN": token, "GH_APP_ID": None, "GH_APP_PRIVATE_KEY_B64": None}
    ready_issue(world.repo)
    world.model.play(done(status="blocked", summary="How many places?"), *rounding())
    step(world)
    world.repo.add_comment(1, "Two.")
    step(world)
    assert (len(world.repo.pulls), branches(world.repo)) == (1, ["agents/issue-1", "main"])


def test_a_dry_run_and_a_locked_issue_write_nothing(world):
    issue = ready_issue(world.repo)
    world.model.play(*rounding())
    assert "agents/issue-1" in world.agent("issue-worker", "--dry-run").out
    issue.locked = True
    assert "locked" in step(world).err
    assert (issue.comments, issue.labels, world.model.calls) == ([], ["agent-ready"], 1)
    assert branches(world.repo) == ["main"]
