"""Others push to our branch and to its base: what ends our work, and what we merge or close."""

import json

import pytest
import test_fix_following as fixes
import test_mirrors as mirrors
from support.cases import done, failed_job, ready_issue, replace, rounding, write
from support.commands import TEST, right_total, with_commands
from support.ticks import killed_tick, merged_pull
from test_fixes import LOST, OUTAGE, reported, say, tick
from test_worker import read, said, states, step

THEIR_APP = "def total(prices):\n    return sum(prices) + 1\n"
RESOLVED = "def total(prices):\n    return round(sum(prices) + 1, 2)\n"
MORE = write("more.py", "MORE = 1\n"), done()
ASKS = done(status="blocked", summary="Please renew the lock file.")
WORKFLOW = ".github/workflows/ci.yml"


@pytest.fixture
def leak(world):
    world.repo.commit({"leak.txt": "committed by mistake\n"})


@pytest.fixture
def pull(leak, pull):
    """It is built on the leak."""
    return pull


@pytest.fixture
def fix(world, leak):
    reported(world)
    world.model.play(*rounding())
    tick(world)
    return world.repo.pulls[0]


def check(world, pull, conclusion="failure"):
    valid = {"jobs": [failed_job()]} if conclusion == "failure" else {"conclusion": conclusion}
    world.repo.add_run("ci", branch=pull.branch, event="pull_request", **valid)


def parents(world, pull):
    return world.repo.git("log", "-1", "--format=%P", pull.head).split()


def files(world, ref):
    return world.repo.git("ls-tree", "-r", "--name-only", ref).split()


def rewrite(world):
    """Take the commit that added leak.txt, and all after it, off the default branch."""
    added = world.repo.git("log", "--format=%H", "main", "--", "leak.txt")
    world.repo.commit({"new.txt": "new\n"}, start=f"{added}^")


def resolve(world, pull, content):
    """A person merges the base in, and settles a conflict in app.py."""
    repo = world.repo
    scratch = repo.commit({"app.py": content}, branch="scratch", start="main")
    sides = "-p", pull.head, "-p", repo.tip()
    repo.git(
        "update-ref", pull.source, repo.git("commit-tree", f"{scratch}^{{tree}}", *sides, "-m", "M")
    )
    repo.sync_pulls()


def test_merges_rebases_bots_and_lock_files_leave_the_work_with_us(world, issue, pull):
    repo, long = world.repo, "".join(f"line {n}\n" for n in range(3000))
    repo.commit({"one.py": "X = 1\n"})
    repo.update_branch(pull)
    repo.commit({"style.py": long}, pull.branch, by="pre-commit-ci[bot]")
    repo.commit({"two.py": "X = 2\n"})
    repo.update_branch(pull, "rebase")
    theirs = repo.commit({"uv.lock": long, WORKFLOW: "on: push\n"}, pull.branch)
    check(world, pull)
    world.model.play(*MORE)
    step(world, **LOST)
    assert (states(issue)[2:], parents(world, pull)) == (["charged", "pushed"], [theirs])

    world.repo.add_run("lint", branch=pull.branch, jobs=[failed_job("E501 line too long")])
    world.model.play(write("style.py", "short\n"), done())
    step(world)
    assert "3,001 lines" in said(issue)


@pytest.mark.parametrize("how", ["merge", "rebase", "bot"])
def test_a_persons_own_work_is_seen_beneath_any_help(world, issue, pull, how):
    repo = world.repo
    repo.commit({"theirs.txt": "mine\n"}, pull.branch)
    repo.commit({"one.py": "X = 1\n"})
    if how == "bot":
        repo.commit({"style.py": "X = 1\n"}, pull.branch, by="autofix-ci[bot]")
    else:
        repo.update_branch(pull, how)
    step(world)
    assert states(issue)[2:] == ["theirs"]


def test_without_a_record_of_pushes_the_commits_tell(world, issue, pull):
    repo = world.repo
    repo.lists_activity = False
    repo.commit({"one.py": "X = 1\n"})
    repo.update_branch(pull, "rebase")
    edited = repo.commit({"app.py": RESOLVED}, "scratch", start=pull.head)
    formatter = {"GIT_AUTHOR_NAME": "github-actions[bot]"}
    command = "commit-tree", f"{edited}^{{tree}}", "-p", pull.head, "-m", "Format"
    repo.git("update-ref", pull.source, repo.store.run(*command, env=formatter).decode().strip())
    repo.sync_pulls()
    check(world, pull, "success")
    step(world)
    assert states(issue)[2:] == ["green"]


@pytest.mark.parametrize("command", ["issue-worker", "loop"])
def test_the_commit_that_we_asked_for_restarts_the_work(world, command):
    repo, label = world.repo, "loop/ready" if command == "loop" else "agent-ready"
    world.env |= {"LOOP_REPO": "acme/shop", "LOOP_APPROVERS": "maintainer"}
    issue = ready_issue(repo, label)
    world.model.play(*rounding())
    step(world, command)
    (pull,) = repo.pulls
    working = list(issue.labels)
    check(world, pull)
    world.model.play(ASKS)
    step(world, command)
    step(world, command)
    repo.commit({"uv.lock": "renewed\n"}, pull.branch)
    check(world, pull, "success")
    for _ in range(2):
        step(world, command)
    assert (states(issue)[3:], issue.labels) == (["asked", "resumed", "green"], working)


def test_a_bots_commit_while_the_model_works_costs_only_that_attempt(world, issue, pull):
    check(world, pull)
    push = {"call": lambda: world.repo.commit({"a.py": "A = 1\n"}, pull.branch, by="fmt[bot]")}
    world.model.play(push, *MORE)
    step(world)
    step(world)
    assert (states(issue)[3:], issue.labels) == (["withdrawn", "resumed"], ["agent-working"])


@pytest.mark.parametrize("signed", [[], ["*"]], ids=["unsigned", "signed"])
def test_the_model_resolves_a_conflict_in_a_merge_commit(world, issue, pull, signed):
    world.repo.signed_branches = signed
    ours, base = pull.head, world.repo.commit({"app.py": THEIR_APP, WORKFLOW: "on: push\n"})
    world.model.play(read("task.md"), read("repo/app.py"), write("app.py", RESOLVED), done())
    step(world)
    shown = json.dumps(world.model.tool_results())
    assert "Resolve the conflicts" in shown and issue.title in shown and "<<<<<<<" in shown
    assert parents(world, pull) == [ours, base]
    assert world.repo.git("diff", "--name-only", base, pull.head) == "app.py"
    assert world.repo.git("show", f"{pull.head}:app.py") == RESOLVED.strip()
    assert "resolved the conflicts in `app.py`" in said(issue)
    check(world, pull, "success")
    step(world, **LOST)
    assert states(issue)[2:] == ["charged", "pushed", "green"]


@pytest.mark.usefixtures("bubblewrap")
def test_the_statement_names_the_commit_that_was_tried_and_lock_files_are_renewed(world):
    repo, needs = world.repo, "a\nm\nz\n"
    lock = "cksum deps.txt > uv.lock"
    with_commands(repo, {"deps.txt": needs, "uv.lock": "old\n"}, lock=lock, test=TEST)
    issue = ready_issue(repo)
    world.model.play(write("deps.txt", f"ours\n{needs}"), *right_total())
    step(world)
    (pull,) = repo.pulls
    tried = pull.head
    repo.must_be_up_to_date.add("main")
    repo.commit({"one.py": "X = 1\n"})
    step(world)
    assert pull.head != tried and f"commands on `{tried[:7]}`" in pull.body
    assert "I ran no tests on that commit" in said(issue)

    ours = repo.git("show", f"{pull.head}:uv.lock")
    repo.commit({"deps.txt": f"{needs}theirs\n", "uv.lock": "theirs\n", "total.sh": "echo 0 # 0\n"})
    wrong = write("total.sh", "echo $(($1 * $2))\n"), done()
    world.model.play(*wrong, *right_total())
    step(world)
    assert (parents(world, pull)[1], world.model.calls) == (repo.tip(), 3)
    assert f"commands on `{pull.head[:7]}`" in pull.body and "❌" not in pull.body
    renewed = repo.git("show", f"{pull.head}:uv.lock")
    assert renewed.endswith(" 18 deps.txt") and renewed != ours


BAD_RESOLUTIONS = {
    "only the files that conflict": [write("app.py", RESOLVED), write("leak.txt", "other\n")],
    "a conflict marker is left": [replace("app.py", "def total", "def sum_of")],
    "nothing would be left": [write("app.py", THEIR_APP)],
}


@pytest.mark.parametrize("reason", BAD_RESOLUTIONS)
def test_a_bad_resolution_is_refused(world, issue, pull, reason):
    head = pull.head
    world.repo.commit({"app.py": THEIR_APP})
    world.model.play(*BAD_RESOLUTIONS[reason], done())
    step(world)
    assert (reason in said(issue), pull.head) == (True, head)


def test_a_conflict_that_needs_a_person_waits_for_them(world, issue, pull):
    world.repo.commit({"app.py": None, "README.md": "# New\n"})
    step(world)
    assert (states(issue)[2:], issue.labels) == (["conflict"], ["agent-blocked"])
    assert ("`app.py`" in said(issue), "README" in said(issue)) == (True, False)
    resolve(world, pull, RESOLVED)
    step(world)
    assert (states(issue)[3:], issue.labels) == (["resumed"], ["agent-working"])
    assert world.model.calls == 1


def test_a_protected_file_that_conflicts_is_not_shown_to_the_model(world, issue, pull):
    world.repo.commit({WORKFLOW: "on: push\n"}, pull.branch)
    world.repo.commit({WORKFLOW: "on: pull_request\n"})
    step(world)
    assert "a protected file" in said(issue) and world.model.calls == 1


def test_a_branch_is_merged_up_to_date_only_where_a_rule_asks(world, issue, pull):
    ours, base = pull.head, world.repo.commit({"one.py": "X = 1\n"})
    step(world)
    world.repo.must_be_up_to_date.add("main")
    assert f"merge {base}" in world.agent("issue-worker", "--dry-run").out
    assert pull.head == ours
    step(world)
    step(world, **LOST)
    assert (states(issue)[2:], parents(world, pull)) == (["updated"], [ours, base])
    assert world.model.calls == 1


@pytest.mark.parametrize("obstacle", ["auto-merge", "stop", "refused"])
def test_no_merge_is_pushed_past_an_obstacle(world, issue, pull, obstacle):
    repo, head = world.repo, pull.head
    repo.must_be_up_to_date.add("main")
    repo.commit({"one.py": "X = 1\n"})
    if obstacle == "auto-merge":
        pull.auto_merge = "maintainer"
    elif obstacle == "stop":
        repo.add_comment(pull.number, "@tick-agents stop")
    else:
        repo.reject_pushes("refusing to allow a GitHub App to create or update workflow `ci.yml`")
    step(world)
    step(world)
    assert (states(issue)[2:], pull.head) == (["stopped" if obstacle == "stop" else "behind"], head)


def test_a_busy_base_gets_five_merges_and_one_note(world, issue, pull):
    repo = world.repo
    repo.must_be_up_to_date.add("main")
    for number in range(7):
        repo.commit({"one.py": f"X = {number}\n"})
        step(world)
        if number == 5:
            repo.update_branch(pull)
    assert states(issue)[2:] == [*["updated"] * 5, "behind"]


@pytest.mark.parametrize("memory", [{}, LOST], ids=["memory", "no memory"])
def test_a_kill_after_the_merge_is_pushed_neither_repeats_it_nor_ends_the_work(world, fix, memory):
    world.repo.must_be_up_to_date.add("main")
    before = [fix.head, world.repo.commit({"one.py": "X = 1\n"})]
    killed_tick(world, "POST", "/comments$", "before", command="deploy-doctor", FIX_PRS=None)
    check(world, fix, "success")
    for _ in range(2):
        tick(world, **memory)
    assert (parents(world, fix), fixes.states(fix)) == (before, ["updated", "green"])


@pytest.mark.parametrize("update", ["", "merge", "rebase"])
def test_after_a_rewrite_the_worker_starts_afresh(world, issue, pull, update):
    world.env["WORK_MAX_ATTEMPTS"] = "1"
    rewrite(world)
    if update:
        world.repo.update_branch(pull, update)
    step(world)
    assert (pull.state, "was rewritten" in pull.comments[0].body) == ("closed", True)
    world.model.play(*rounding())
    step(world, **LOST)
    _, fresh = world.repo.pulls
    assert (parents(world, fresh), fresh.state) == ([world.repo.tip()], "open")
    assert states(issue)[2:] == ["rewritten", "charged", "pushed"]


def test_a_lost_commit_that_a_person_merged_in_counts_too(world, issue, pull):
    kept = world.repo.tip()
    world.repo.commit({"secret.txt": "oops\n"})
    world.repo.update_branch(pull)
    world.repo.commit({"new.txt": "new\n"}, start=kept)
    step(world)
    assert pull.state == "closed"


def test_a_base_that_is_rolled_back_counts_though_another_branch_keeps_the_commit(world):
    repo = world.repo
    kept = repo.tip()
    repo.commit({"leak.txt": "not ready\n"})
    repo.git("branch", "production", "main")
    repo.sync_pulls("refs/heads/production")
    reported(world, branch="production")
    world.model.play(*rounding())
    tick(world)
    repo.git("update-ref", "refs/heads/production", kept)
    repo.commit({"other.txt": "other\n"}, "production")
    world.model.play(*rounding())
    tick(world)
    assert [(p.base, p.state) for p in repo.pulls] == [
        ("production", s) for s in ("closed", "open")
    ]


def test_a_rewrite_that_spares_our_start_closes_nothing(world, issue, pull):
    kept = world.repo.tip()
    world.repo.commit({"secret.txt": "oops\n"})
    world.repo.commit({"new.txt": "new\n"}, start=kept)
    step(world)
    assert (pull.state, states(issue)[2:]) == ("open", [])


def test_after_stop_it_is_closed_and_not_replaced(world, issue, pull):
    world.repo.add_comment(pull.number, "@tick-agents stop")
    step(world)
    rewrite(world)
    step(world)
    step(world)
    assert (world.repo.pulls, pull.state, states(issue)[2:]) == ([pull], "closed", ["stopped"])
    assert "afresh" not in pull.comments[-1].body


def test_nothing_is_pushed_on_a_base_that_is_rewritten_while_the_model_works(world):
    world.repo.commit({"leak.txt": "committed by mistake\n"})
    issue = ready_issue(world.repo)
    world.model.play({"call": lambda: rewrite(world)}, *rounding())
    step(world)
    assert "rewritten meanwhile" in said(issue)
    assert world.repo.git("for-each-ref", "refs/heads/agents") == ""


def test_a_fix_goes_on_once_its_patch_is_applied(world, fix):
    check(world, fix)
    world.model.play(write(WORKFLOW, "on: push\n"), write("more.py", "MORE = 1\n"), done())
    tick(world)
    world.repo.commit({WORKFLOW: "on: push\n", "more.py": "MORE = 1\n"}, fix.branch)
    check(world, fix, "success")
    tick(world)
    assert fixes.states(fix) == ["charged", "refused", "resumed", "green"]


def test_a_fixs_conflict_is_resolved(world, fix):
    before = [fix.head, world.repo.commit({"app.py": THEIR_APP})]
    world.model.play(write("app.py", RESOLVED), done())
    tick(world)
    assert (fixes.states(fix), parents(world, fix)) == (["charged", "pushed"], before)


def test_a_fix_on_a_rewritten_base_is_a_draft_until_it_can_be_replaced(world, fix):
    rewrite(world)
    world.model.play(OUTAGE)
    tick(world, code=1)
    assert (fix.state, fix.draft) == ("open", True)
    world.model.play(*rounding())
    for _ in range(2):
        tick(world, **LOST)
    _, fresh = world.repo.pulls
    assert (fix.state, fresh.state, fixes.states(fix)) == ("closed", "open", ["rewritten"])
    assert "leak.txt" not in files(world, fresh.head)


def test_a_revert_on_a_rewritten_base_is_closed(world):
    world.repo.commit({"leak.txt": "committed by mistake\n"})
    say(world, merged_pull(world.repo), "revert")
    revert = world.repo.pulls[-1]
    tick(world)
    assert (revert.branch, revert.state) == ("agents/revert-1", "open")
    rewrite(world)
    tick(world)
    assert (revert.state, fixes.states(revert)) == ("closed", ["rewritten"])


def test_a_mention_can_ask_for_the_merge(world):
    repo = world.repo
    repo.commit({"app.py": RESOLVED, "long.txt": "line\n" * 3000}, branch="mine")
    pull = repo.add_pull("mine")
    before = [pull.head, repo.commit({"app.py": THEIR_APP})]
    world.model.play(write("app.py", RESOLVED), done())
    say(world, pull, "change resolve the conflicts")
    assert parents(world, pull) == before
    before = [pull.head, repo.commit({"one.py": "X = 1\n"})]
    say(world, pull, "change Update the branch, please.")
    assert "nothing to merge" in say(world, pull, "change merge main")
    assert (parents(world, pull), world.model.calls) == (before, 1)


@pytest.fixture
def mirror(world):
    mirrors.lagging(world, files={"README.md": "# Shop\n\nOne.\n", "leak.txt": "by mistake\n"})
    mirrors.translate(world)
    tick(world, mirrors.NAME)
    return world.repo.pulls[1]


def amend_the_leak_away(world):
    world.repo.commit({"README.md": "# Shop\n\nOne.\n"}, branch="docs", start="main")


@pytest.mark.parametrize("kill", ["", "before", "after"])
def test_a_mirror_is_replaced_when_the_branch_beneath_is_amended(world, mirror, kill):
    amend_the_leak_away(world)
    mirrors.translate(world)
    if kill:
        killed_tick(world, "PATCH", r"/pulls/\d+$", kill, TICK_AGENTS=mirrors.NAME)
    tick(world, mirrors.NAME, **LOST if kill else {})
    first, _, fresh = world.repo.pulls
    assert (mirror.state, len(mirror.comments), len(first.comments)) == ("closed", 1, 1)
    assert (fresh.branch, parents(world, fresh)) == ("agents/mirror-1-2", [first.head])


def test_a_mirror_is_closed_even_beneath_a_draft(world, mirror):
    world.repo.pulls[0].draft = True
    amend_the_leak_away(world)
    tick(world, mirrors.NAME)
    assert (mirror.state, world.model.calls) == ("closed", 1)


def test_a_mirror_shares_its_branch_and_keeps_up_with_its_base(world, mirror):
    repo = world.repo
    repo.commit({"one.py": "X = 1\n"}, "docs")
    repo.update_branch(mirror, "rebase")
    repo.commit({mirrors.MIRROR: "# Loja\n\nUm\n"}, mirror.branch, by="pre-commit-ci[bot]")
    repo.must_be_up_to_date.add("docs")
    before = [mirror.head, repo.commit({"two.py": "X = 2\n"}, "docs")]
    tick(world, mirrors.NAME)
    assert (parents(world, mirror), world.model.calls) == (before, 1)

    repo.commit({mirrors.MIRROR: "# A loja\n"})
    repo.update_branch(repo.pulls[0])
    mirrors.translate(world, "Um, de novo.")
    tick(world, mirrors.NAME)
    assert parents(world, mirror)[1] == repo.tip("docs") and world.model.calls == 2
