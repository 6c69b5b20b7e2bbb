"""The loop: who may start it, in what order it works, and what halts it."""

import pytest
from support.cases import done, ready_issue, rounding, write
from test_worker import branches, read, said, states, step

GO = "loop/ready"


@pytest.fixture(autouse=True)
def _settings(world):
    world.env |= {"REPO": None, "LOOP_REPO": "acme/shop", "LOOP_APPROVERS": "Maintainer"}


def test_it_needs_its_repository_its_approvers_and_limits_under_their_ceilings(world):
    ready_issue(world.repo, GO)
    wrong = {"LOOP_REPO": None, "LOOP_APPROVERS": None, "LOOP_MAX_ATTEMPTS": 4}
    wrong |= {"LOOP_MAX_PER_DAY": 7, "LOOP_MAX_FILES": 21, "LOOP_MAX_LINES": 801}
    for name, value in wrong.items():
        result = world.agent("loop", REPO="acme/shop", **{name: value})
        assert (result.code, name in result.err) == (2, True), result
    assert world.hub.requests == []


@pytest.mark.no_shortcuts
def test_the_most_urgent_approved_issue_goes_first_and_the_rest_wait(world):
    repo = world.repo
    repo.collaborators["writer"] = "write"
    ready_issue(repo, GO, author="stranger", labels=["p0"])
    relabelled = ready_issue(repo, GO, labels=["p0"])
    repo.unlabel(relabelled, GO, "writer")
    repo.label(relabelled, GO, "writer")
    for labels in ([], ["p2"], ["P1"], ["p1"]):
        ready_issue(repo, GO, labels=labels)
    world.model.play(*rounding())
    step(world, "loop", LOOP_PRIORITY_LABELS="p0,p1,p2", LOOP_MODEL="claude-opus-5-5")
    assert world.model.requests[0]["body"]["model"] == "claude-opus-5-5"
    assert "one at a time" in step(world, "loop").err
    assert [issue.number for issue in repo.issues if issue.comments] == [5]
    assert [pull.branch for pull in repo.pulls] == ["loop/issue-5"]


def test_a_persons_pull_request_on_its_branch_is_the_one_that_is_open(world):
    issue = ready_issue(world.repo, GO)
    world.repo.commit({"theirs.txt": "mine\n"}, branch="loop/issue-1")
    world.repo.add_pull("loop/issue-1")
    assert "one at a time" in step(world, "loop").err
    assert issue.comments == []


def test_the_stop_label_halts_it_before_and_during_the_work(world):
    repo = world.repo
    issue, halt = ready_issue(repo, GO), repo.add_issue(labels=["loop/stop"])
    result = step(world, "loop")
    assert "halted" in result.out + result.err
    assert world.hub.writes() == []
    repo.close(halt)
    world.model.play({"call": lambda: repo.reopen(halt)}, *rounding())
    step(world, "loop")
    assert "has the label loop/stop" in said(issue)
    assert branches(repo) == ["main"]


def test_it_retries_a_refusal_within_its_attempts_and_creates_no_labels(world):
    issue = ready_issue(world.repo, GO)
    world.model.play(write("bin/run", "echo\n"), done(), read("attempts.md"), done())
    for _ in range(3):
        result = step(world, "loop")
    assert states(issue) == ["charged", "refused", "charged", "unchanged", "spent"]
    assert "bin/run" in str(world.model.tool_results()[-1])
    assert "create loop/blocked yourself" in result.err
    assert (list(world.repo.labels), issue.labels) == ([GO], [])


def test_the_days_attempts_are_counted_on_github(world):
    world.env |= {"LOOP_MAX_PER_DAY": "1", "AGENTS_DB_URL": "none"}
    world.repo.add_label("loop/blocked")
    first, second = ready_issue(world.repo, GO), ready_issue(world.repo, GO)
    world.model.play(done(status="blocked", summary="How many places?"), *rounding())
    step(world, "loop")
    assert first.labels == [GO, "loop/blocked"]
    world.repo.add_comment(1, "Two.")
    assert "attempts are used" in step(world, "loop").err
    assert (second.comments, world.model.calls) == ([], 1)
    step(world, "loop", LOOP_MAX_PER_DAY=2)
    assert (states(first)[-1], first.labels) == ("pushed", [GO])


def test_gramatico_is_off_without_its_own_app(world):
    ready_issue(world.repo, "loop/pronto")
    for partial in ({}, {"PIRSIG_APP_ID": world.env["GH_APP_ID"]}):
        result = step(world, "gramatico-loop", **partial)
        assert "off" in result.out + result.err
    assert world.hub.requests == []


def test_gramatico_has_its_own_labels_order_and_languages(world):
    repo, env = world.repo, world.env
    env["PIRSIG_APP_ID"] = env.pop("GH_APP_ID")
    env["PIRSIG_APP_PRIVATE_KEY_B64"] = env.pop("GH_APP_PRIVATE_KEY_B64")
    repo.add_label("status/bloqueado")
    ready_issue(repo, GO)
    for level in ("zeta", "outra", "baixa", "média", "crítica"):
        ready_issue(repo, "loop/pronto", labels=[f"prioridade/{level}"])
    env["LOOP_MAX_PER_DAY"] = "6"
    english = [{"language": "en", "summary": "Rounds the total."}]
    world.model.play(done(status="blocked") | {"repeat": 3}, rounding()[0])
    world.model.play(done(summary="Arredonda o total.", translations=english))
    for _ in range(4):
        step(world, "gramatico-loop")
    begun = sorted((i.comments[0].id, i.number) for i in repo.issues if i.comments)
    assert [number for _, number in begun] == [6, 5, 4, 3]
    assert repo.has_label(repo.issues[-1], "status/bloqueado")
    assert repo.pulls[0].body.index("Arredonda") < repo.pulls[0].body.index("Rounds")
    repo.add_issue(labels=["loop/pare"])
    result = step(world, "gramatico-loop")
    assert "halted" in result.out + result.err
