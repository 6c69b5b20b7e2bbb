"""A change is tried with the repository's own commands, under real bubblewrap, before the push."""

import signal
import time

import psutil
import pytest
from support import bubblewrap as bwrap
from support.cases import done, failed_job, open_pull, ready_issue, write
from support.commands import (
    COMPLAINT,
    FORMAT,
    FORMATTED,
    TEST,
    right_total,
    with_commands,
    wrong_total,
)
from test_worker import read, said, states, step

pytestmark = pytest.mark.usefixtures("bubblewrap")
LOCK = "sort -o deps.lock deps.txt"


def work(world, *turns, code=0, **env):
    """Label an issue and run the worker. Return the issue, and our pull request if there is one."""
    issue = ready_issue(world.repo, title="Add up two prices")
    world.model.play(*turns)
    issue.run = world.agent("issue-worker", **env)
    assert issue.run.code == code, issue.run
    return issue, next(iter(world.repo.pulls), None)


def changed(world, pull):
    return world.repo.git("diff", "--name-only", f"main...{pull.head}").split()


def content(world, pull, path):
    return world.repo.git("show", f"{pull.head}:{path}").rstrip("\n") + "\n"


@pytest.mark.no_shortcuts
def test_the_first_edit_fails_the_second_passes_and_one_green_formatted_pull_request_opens(world):
    main = with_commands(world.repo)
    issue, pull = work(world, *wrong_total(), read("tried.md"), *right_total())

    assert COMPLAINT in str(world.model.tool_results())
    assert (len(world.repo.pulls), pull.draft, world.model.calls) == (1, False, 2)
    assert world.repo.git("rev-parse", f"{pull.head}^") == main
    assert world.repo.git("cat-file", "-s", f"{pull.head}:total.sh") == str(len(FORMATTED))
    assert f"I ran this repository's commands on `{pull.head[:7]}`" in pull.body
    assert f"✅ format, `{FORMAT}`: passed." in pull.body
    assert f"✅ test, `{TEST}`: passed." in pull.body
    assert "no tests" not in pull.body + said(issue)
    assert list(world.tmp.iterdir()) == []


def test_still_red_after_three_rounds_is_a_draft_that_says_why(world):
    with_commands(world.repo)
    edits = [turn for n in range(5) for turn in wrong_total(f" # try {n}")]
    issue, pull = work(world, *edits)

    assert (pull.draft, world.model.calls) == (True, 4)
    assert "# try 3" in content(world, pull, "total.sh")
    assert f"❌ test, `{TEST}`: failed with exit status 1." in pull.body
    assert "corrected the change 3 times" in pull.body and COMPLAINT in pull.body
    assert "It is not ready" in said(issue)


def test_each_round_counts_against_the_cap_on_calls(world):
    with_commands(world.repo)
    edits = [turn for n in range(4) for turn in wrong_total(f" # try {n}")]
    _, pull = work(world, *edits, MAX_CALLS_PER_DAY="2")

    assert (pull.draft, world.model.calls) == (True, 2)
    assert "after I corrected the change once, and I got no further" in pull.body


@pytest.mark.parametrize(
    ("turns", "why", "code"),
    [
        ([write(".env", "A=1\n"), *right_total()], "next edit was refused", 0),
        ([done()], "no further", 0),
        ([{"status": 400, "message": "no more of that"}], "no further", 1),
    ],
    ids=["refused", "unchanged", "the model fails"],
)
def test_a_round_that_comes_to_nothing_leaves_the_earlier_change(world, turns, why, code):
    with_commands(world.repo)
    _, pull = work(world, *wrong_total(), *turns, code=code)

    assert pull.draft and why in pull.body
    assert (changed(world, pull), content(world, pull, "total.sh")) == (
        ["total.sh"],
        "echo $(($1 * $2))\n",
    )


@pytest.mark.parametrize("broken", ["setup", "test"])
def test_a_failure_that_is_there_without_the_change_is_not_blamed_on_it(world, broken):
    main = with_commands(world.repo, **{"setup": "true", "test": TEST, broken: "exit 3"})
    _, pull = work(world, *right_total())

    assert world.model.calls == 1
    assert f"It also fails without this change, on `{main[:7]}`." in pull.body
    assert "says nothing about this change" in pull.body
    assert ("not run, because setup failed" in pull.body) == (broken == "setup")


@pytest.mark.parametrize("name", ["lock", "setup"])
def test_only_the_operator_sees_what_lock_and_setup_print(world, name):
    script = {"fetch.sh": "! grep -qF '*' total.sh || { echo what the network said; exit 7; }\n"}
    with_commands(world.repo, script, **{name: "sh fetch.sh", "test": TEST})
    issue, pull = work(world, *wrong_total(), read("tried.md"), done())

    assert "exit status 7" in str(world.model.tool_results())
    assert "what the network said" in issue.run.err
    assert "what the network said" not in str(world.model.tool_results()) + pull.body + said(issue)


def test_the_commands_run_in_order_and_what_setup_and_test_write_is_not_committed(world):
    with_commands(
        world.repo,
        {"deps.txt": "b\n", "deps.lock": "b\n"},
        test="test -e ~/formatted && echo tested >> README.md && touch report.xml",
        format="test -e installed && touch ~/formatted && sed -i 's/ *$//' *.sh",
        setup="grep -q a deps.lock && touch installed && echo '# built  ' >> app.py",
        lock=LOCK,
    )
    _, pull = work(world, write("deps.txt", "b\na\n"), *right_total())

    assert (pull.draft, pull.body.count("✅")) == (False, 4)
    assert changed(world, pull) == ["deps.lock", "deps.txt", "total.sh"]
    assert content(world, pull, "deps.lock") == "a\nb\n"


def test_formatting_does_not_smuggle_in_what_setup_wrote(world):
    with_commands(world.repo, setup="echo '# built  ' >> test.sh", format=FORMAT, test=TEST)
    _, pull = work(world, *right_total())

    assert (changed(world, pull), pull.draft) == (["total.sh"], False)


def test_a_lock_file_can_be_the_whole_change_and_does_not_count_towards_the_size(world):
    with_commands(world.repo, {"deps.lock": "0\n"}, lock="seq 900 > deps.lock; seq 9 > new.lock")
    _, pull = work(world, done(), MAX_WORK_LINES="5")

    assert changed(world, pull) == ["deps.lock", "new.lock"]
    assert "I ran no tests, since `changes.test` is not set" in pull.body


def test_new_files_of_lock_and_format_are_committed_unless_git_would_ignore_them(world):
    made = "vendor/a/b.go build/c.o lib/d.log node_modules/e/f.js __pycache__/g.pyc tool/h"
    ignore_itself = "echo '*' > tool/.gitignore"
    with_commands(
        world.repo,
        {".gitignore": "/build/\r\n*.log\r\n"},
        lock=f"for f in {made}; do mkdir -p ${{f%/*}}; echo 1 > $f; done; {ignore_itself}",
        setup="touch installed",
        format="printf '#!/bin/sh\\n' > generated.sh",
        test="test -e vendor/a/b.go -a -e generated.sh",
    )
    _, pull = work(world, *right_total())

    assert changed(world, pull) == ["generated.sh", "total.sh", "vendor/a/b.go"]
    assert not pull.draft


def test_a_complaint_of_the_formatter_goes_back_to_the_model(world):
    with_commands(world.repo, format="! grep -F '*' total.sh")
    _, pull = work(world, *wrong_total(), read("tried.md"), *right_total())

    assert "echo $(($1 * $2))" in str(world.model.tool_results())
    assert (pull.draft, world.model.calls) == (False, 2)


def test_where_lock_is_set_the_model_may_not_change_a_lock_file(world):
    with_commands(world.repo, {"deps.txt": "b\n", "deps.lock": "b\n"}, lock=LOCK)
    issue, pull = work(world, write("deps.lock", "c\n"), done())

    assert not pull and "only `changes.lock` may change a lock file" in said(issue)


@pytest.mark.parametrize(
    ("commands", "path"),
    [
        ({"lock": "echo 2 > flake.lock"}, "flake.lock"),
        ({"format": "echo '# mine' >> .github/workflows/deploy.yml"}, "deploy.yml"),
        ({"format": "echo A=1 > .env"}, ".env"),
        ({"format": "rm app.py; ln -s README.md app.py"}, "app.py"),
        ({"format": "echo ghp_$(printf 'aB3dE6gH9%.0s' 1 2 3 4) >> app.py"}, "app.py"),
    ],
    ids=["flake.lock", "a workflow", "a new file", "a link", "a credential"],
)
def test_what_lock_and_format_change_is_checked_like_the_model_s_edit(world, commands, path):
    with_commands(world.repo, {"flake.lock": "1\n"}, **commands)
    issue, pull = work(world, *right_total())

    assert not pull and world.repo.git("branch", "--list", "agents/*") == ""
    assert f"{path}`: after `changes.lock` or `changes.format` ran" in said(issue)


def test_nothing_runs_on_an_edit_that_our_checks_refuse(world):
    with_commands(world.repo)
    issue, pull = work(world, write(".env", "A=1\n"), *right_total())

    assert not pull and "refused" in said(issue)
    assert "running changes." not in issue.run.err


def test_a_formatter_that_would_rewrite_the_whole_repository_is_kept_to_our_files(world):
    old = {f"old{n}.sh": "true  \n" for n in range(20)} | {".github/old.sh": "true  \n"}
    with_commands(world.repo, old, format=f"{FORMAT} .github/*.sh", test=TEST)
    _, pull = work(world, *right_total())

    assert (changed(world, pull), pull.draft) == (["total.sh"], False)
    assert f"commands on `{pull.head[:7]}`" in pull.body


def test_a_test_that_passed_thanks_to_a_change_that_we_left_out_is_run_again(world):
    old = {f"old{n}.sh": "true  \n" for n in range(20)}
    with_commands(world.repo, old, format=FORMAT, test="! grep ' $' old1.sh")
    _, pull = work(world, *right_total(), done())

    assert pull.draft and "❌ test" in pull.body


def test_a_formatter_that_fails_because_it_changed_a_file_has_passed(world):
    with_commands(world.repo, format=f"if grep -q ' $' *.sh; then {FORMAT}; exit 1; fi")
    _, pull = work(world, *right_total())

    assert (pull.draft, world.model.calls) == (False, 1)
    assert content(world, pull, "total.sh") == FORMATTED


def test_the_description_and_the_draft_follow_each_repair(world):
    repo = world.repo
    with_commands(repo)
    _, pull = work(world, *wrong_total(), done())
    red = pull.head
    pull.body = f"A maintainer's remark.\r\n{pull.body}"

    repo.add_run("ci", branch=pull.branch, event="pull_request", jobs=[failed_job()])
    world.model.play(*right_total())
    step(world)

    assert not pull.draft and pull.body.startswith("A maintainer's remark.")
    assert f"commands on `{pull.head[:7]}`" in pull.body
    assert "❌" not in pull.body and f"`{red[:7]}`" not in pull.body


def repair(world, pull, *turns, complaint="E501 line too long"):
    world.repo.add_run("ci", branch=pull.branch, event="pull_request", jobs=[failed_job(complaint)])
    world.model.play(*turns)
    step(world)


def test_a_pull_request_from_before_the_runner_gets_a_statement_and_is_a_draft_while_red(world):
    with_commands(world.repo, {".github/pull_request_template.md": "## Testing\n"})
    _, pull = work(world, write("total.sh", "echo 0 # soon\n"), done(), RUNNER=None)
    assert pull.body.count("ran no tests") == 2

    repair(world, pull, *wrong_total(), done())
    assert pull.draft and COMPLAINT in pull.body and "ran no tests" not in pull.body
    repair(world, pull, *right_total(), complaint=COMPLAINT)
    assert (pull.draft, pull.body.count("I ran"), "❌" in pull.body) == (False, 1, False)


def test_a_draft_is_not_called_ready_and_a_person_s_choice_stands(world):
    with_commands(world.repo)
    issue, pull = work(world, *wrong_total(), done())
    assert "mark it as ready" in pull.body
    world.repo.add_run("ci", branch=pull.branch, event="pull_request", conclusion="success")
    step(world)
    assert "still a draft" in said(issue) and "merge" not in said(issue)

    world.repo.set_draft(pull, False)
    world.repo.set_draft(pull, True)
    repair(world, pull, *right_total())
    assert pull.draft and "❌" not in pull.body


def test_a_change_to_our_red_pull_request_is_compared_with_its_base(world):
    with_commands(world.repo)
    _, pull = work(world, *wrong_total(), done())
    world.repo.add_comment(pull.number, f"@{world.hub.slug} change fix the test")
    world.model.play(*wrong_total(" # again"), *right_total())
    step(world, "mentions")

    assert (pull.draft, content(world, pull, "total.sh")) == (False, FORMATTED)


def test_no_round_is_paid_for_after_stop(world):
    with_commands(world.repo)
    stop = {"call": lambda: world.repo.add_comment(1, f"@{world.hub.slug} stop")}
    issue, pull = work(world, stop, *wrong_total(), *right_total())

    assert (pull, world.model.calls, "told to stop" in said(issue)) == (None, 1, True)


def test_a_command_that_the_run_had_no_time_for_is_not_said_to_fail_without_the_change(world):
    with_commands(world.repo, test="sleep 600")
    pull = open_pull(world.repo)
    world.repo.add_comment(pull.number, f"@{world.hub.slug} change add up two prices")
    world.model.play(*right_total(), done())
    step(world, "mentions", TICK_TIMEOUT="31", MODEL_TIMEOUT="15")

    assert "my run had no time left" in said(pull) and "also fails" not in said(pull)


@pytest.mark.parametrize("obstacle", ["no isolation", "lock fails"])
def test_no_merge_is_pushed_with_a_lock_file_that_was_not_renewed(world, obstacle):
    lock = f"test ! -e offline && {LOCK}"
    with_commands(world.repo, {"deps.txt": "b\n", "deps.lock": "b\n"}, lock=lock)
    issue, pull = work(world, write("deps.txt", "b\na\n"), done())
    head = pull.head
    world.repo.commit({"deps.lock": "theirs\n", "offline": "yes\n"})
    refuses = obstacle == "no isolation"
    step(world, **{"PATH": bwrap.path_with_one_that_refuses(world)} if refuses else {})

    assert (states(issue)[-1], pull.head, world.model.calls) == ("conflict", head, 1)
    assert "did not renew" in said(issue) and "- `deps.lock`" in said(issue)


def test_a_conflict_in_lock_files_alone_uses_no_attempt_and_has_a_limit(world):
    with_commands(world.repo, {"deps.txt": "b\n", "deps.lock": "b\n"}, lock=LOCK, test="true")
    world.env["WORK_MAX_ATTEMPTS"] = "2"
    issue, pull = work(world, write("deps.txt", "b\na\n"), done())

    def conflict(number):
        base = world.repo.commit({"deps.lock": f"theirs {number}\n"})
        step(world)
        return world.repo.git("log", "-1", "--format=%P", pull.head).endswith(base)

    assert conflict(1) and content(world, pull, "deps.lock") == "a\nb\n"
    world.repo.add_run("ci", branch=pull.branch, event="pull_request", jobs=[failed_job()])
    world.model.play(write("more.py", "MORE = 1\n"), done())
    step(world)
    assert "attempt 2 of 2" in issue.comments[-2].body
    assert [conflict(number) for number in range(2, 7)] == [True] * 4 + [False]
    assert (states(issue)[-1], "5 times" in said(issue), world.model.calls) == ("conflict", True, 2)


def end_during_the_test(world, number, command="issue-worker", **env):
    def is_testing():
        try:
            return any(c.cmdline() == ["sleep", "600"] for c in process.children(recursive=True))
        except psutil.NoSuchProcess:
            return False

    agent = world.start(command, **env)
    process = psutil.Process(agent.pid)
    while not is_testing():
        assert agent.poll() is None, world.finish(agent)
        time.sleep(0.05)
    agent.send_signal(number)
    world.finish(agent)


@pytest.mark.parametrize("kills", [2, 3])
def test_an_edit_outlives_two_kills_while_its_commands_run(world, kills):
    with_commands(world.repo, test="sleep 600")
    issue = ready_issue(world.repo)
    world.model.play(*right_total())
    for number in (signal.SIGTERM, signal.SIGKILL, signal.SIGKILL)[:kills]:
        end_during_the_test(world, number)
    with_commands(world.repo)
    step(world)

    assert (states(issue), world.model.calls) == (
        ["charged", "pushed" if kills == 2 else "died"],
        1,
    )
    assert [content(world, p, "total.sh") for p in world.repo.pulls] == [FORMATTED] * (kills == 2)


def test_a_branch_cannot_choose_the_commands(world):
    repo = world.repo
    with_commands(repo)
    theirs = {".github/agents/config.yml": "changes:\n  test: echo from the branch\n"}
    pull = open_pull(repo, theirs)
    repo.add_comment(pull.number, f"@{world.hub.slug} change add up two prices")
    world.model.play(*right_total())
    step(world, "mentions")

    posted = "".join(each.body for each in pull.comments) + repo.pulls[-1].body
    assert f"✅ test, `{TEST}`" in posted and "from the branch" not in posted


def test_with_no_runner_nothing_runs(world):
    with_commands(world.repo)
    issue, pull = work(world, *wrong_total(), RUNNER=None)

    assert (pull.draft, world.model.calls) == (False, 1)
    assert "ran no tests" in pull.body and "running changes." not in issue.run.err


def test_with_no_isolation_nothing_runs_and_the_pull_request_says_so(world):
    with_commands(world.repo)
    _, pull = work(world, *wrong_total(), PATH=bwrap.path_with_one_that_refuses(world))

    assert "I ran none of this repository's commands" in pull.body
    assert (pull.draft, world.model.calls) == (False, 1)


def test_isolation_that_is_lost_on_the_way_leaves_the_commit_untested_and_says_so(world):
    world.env["PATH"] = bwrap.path_with_one_that_refuses(world)
    refusing = world.folder / "refusing" / "bwrap"
    aside = refusing.rename(refusing.with_name("aside"))
    with_commands(world.repo)
    _, pull = work(world, *wrong_total(), {"call": lambda: aside.rename(refusing)}, *right_total())

    assert "This commit is untested" in pull.body and "✅" not in pull.body


def test_a_dry_run_tries_the_change_and_pushes_nothing(world):
    with_commands(world.repo)
    ready_issue(world.repo)
    world.model.play(*wrong_total(), *right_total())
    result = world.agent("issue-worker", "--dry-run")

    assert (result.code, world.hub.writes(), world.model.calls) == (0, [], 2)
    assert "✅ test" in result.out
