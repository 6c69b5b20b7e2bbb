"""The pull request that follows a failed deploy's report."""

import html
import re
import subprocess

import cmarkgfm
import pytest
from support.cases import ERROR, SSH_TIMEOUT, diagnosis, done, failed_deploy, rounding, write
from support.ticks import killed_tick
from test_engine_refusals import TOKEN, in_copy

CONFIG = ".github/agents/config.yml"
OTHER = "ValueError: the port is not a number"
LOST = {"AGENTS_DB_URL": "none"}
OUTAGE = {"status": 400, "message": "You have reached your specified API usage limits."}


def tick(world, agents="deploy-doctor", code=0, **env):
    result = world.tick(**{"TICK_AGENTS": agents, "FIX_PRS": None, "MENTION_NAME": "bot"} | env)
    assert result.code == code, result
    return result


def reported(world, **changes):
    """A report whose fix has not been looked at yet."""
    failed_deploy(world.repo, **changes)
    world.model.play(diagnosis())
    tick(world, FIX_PRS=0)
    return world.repo.issues[-1]


def say(world, thread, words, **env):
    world.repo.add_comment(thread.number, f"@bot {words}")
    tick(world, "mentions", **env)
    return thread.comments[-1].body


@pytest.mark.no_shortcuts
def test_one_fix_by_default_against_the_branch_that_failed(world):
    repo = world.repo
    tip = repo.commit({"notes.txt": "release\n"}, branch="release")
    failed_deploy(repo, branch="release")
    world.model.play(diagnosis(), *rounding())
    tick(world)
    (issue,), (pull,) = repo.issues, repo.pulls
    assert (pull.branch, pull.base) == (f"agents/fix-{issue.number}", "release")
    assert repo.git("rev-parse", f"{pull.head}^") == tip == repo.tip("release")
    assert f"I opened #{pull.number}" in issue.comments[0].body

    assert "still open" in say(world, issue, "try a fix")
    repo.close(pull)
    tick(world, **LOST)
    assert (repo.pulls, world.model.calls) == ([pull], 2)


def test_five_files_and_two_hundred_lines(world):
    issue = reported(world)
    world.model.play(*(write(f"{n}.txt", "a\n") for n in range(6)), done())
    tick(world)
    assert "6 files, and the limit is 5" in issue.comments[0].body
    world.repo.add_comment(1, "a stranger's idea", author="stranger")
    world.model.play(write("long.txt", "a\n" * 201), done())
    kept = world.folder / "kept"
    assert "201 lines, and the limit is 200" in say(world, issue, "retry", KEEP_DOSSIER=kept)

    read = "".join(path.read_text() for path in kept.glob("*/*.md"))
    assert "6 files" in read and "stranger's idea" not in read
    assert not world.repo.pulls


def test_only_the_verdict_real(world):
    failed_deploy(world.repo)
    world.model.play(diagnosis(verdict="unclear"))
    tick(world)
    assert (world.repo.issues[0].comments, world.model.calls) == ([], 1)


UNTRUSTED = {
    "stranger": {"actor": "stranger", "event": "issue_comment"},
    "chained": {"actor": "stranger", "event": "workflow_run"},
    "unmerged": {"actor": "dependabot[bot]", "branch": "bump"},
    "fork": {"fork": True},
}


@pytest.mark.parametrize("run", UNTRUSTED.values(), ids=UNTRUSTED)
def test_an_untrusted_run_gets_a_fix_only_on_request_and_a_fork_never(world, run):
    world.repo.commit({"notes.txt": "bump\n"}, branch="bump")
    issue = reported(world, **run)
    tick(world)
    tick(world, **LOST)
    (note,) = issue.comments
    assert ("from a fork" if "fork" in run else "is not trusted") in note.body
    world.model.play(*rounding())
    said = say(world, issue, "try a fix")
    assert ("cannot propose" if "fork" in run else "I opened") in said
    assert len(world.repo.pulls) == world.model.calls - 1 == ("actor" in run)


@pytest.mark.parametrize("event", ["push", "workflow_run"])
def test_what_a_merge_queue_merged_is_trusted(world, event):
    issue = reported(world, actor="github-merge-queue[bot]", event=event)
    world.model.play(*rounding())
    tick(world)
    assert f"Closes #{issue.number}" in world.repo.pulls[0].body


def test_an_upgrade_pays_for_no_fix_that_was_passed_over(world):
    issue = reported(world, actor="github-merge-queue[bot]")
    issue.body = re.sub(r',"since":"[^"]*"', "", issue.body)
    tick(world, **LOST)
    assert (issue.comments, world.model.calls) == ([], 1)


def test_an_outage_of_three_issues_has_one_open_fix(world):
    errors = [ERROR, OTHER, "OSError: the disk of the server is read-only"]
    for error in errors:
        failed_deploy(world.repo, error)
    world.model.play(*map(diagnosis, errors), *rounding())
    tick(world)
    (pull,), (_, second, third) = world.repo.pulls, world.repo.issues
    assert all(f"#{pull.number}, was still open" in i.comments[0].body for i in (second, third))
    assert f"still open, in #{pull.number}" in say(world, third, "try a fix")


def test_a_new_cause_on_the_outages_issue_is_the_task_of_its_own_fix(world):
    repo = world.repo
    repo.commit({CONFIG: "deploy:\n  group: true\n  close_on_pass: true\n"})
    failed_deploy(repo)
    world.model.play(diagnosis(), *rounding())
    tick(world)
    assert "Closes" not in repo.pulls[0].body and "This is for #1" in repo.pulls[0].body
    failed_deploy(repo, OTHER)
    world.model.play(diagnosis(OTHER, why="A WORD stands for the port."))
    tick(world)
    assert "was still open" in repo.issues[0].comments[-1].body

    repo.merge(repo.pulls[0])
    failed_deploy(repo, OTHER)
    world.model.play(write("port.txt", "80\n"), done())
    tick(world, KEEP_DOSSIER=world.folder / "kept")
    (task,) = (path.read_text() for path in world.folder.glob("kept/*/task.md"))
    assert "A WORD" in task and "DATABASE_URL" not in task
    repo.close(repo.pulls[1])
    failed_deploy(repo, OTHER)
    tick(world, **LOST)
    assert (len(repo.issues), len(repo.pulls), world.model.calls) == (1, 2, 4)


@pytest.mark.parametrize("again", ["re-run", "new run"])
def test_a_transient_failure_that_comes_again_gets_its_fix(world, again):
    run = failed_deploy(world.repo, SSH_TIMEOUT)
    world.model.play(diagnosis(SSH_TIMEOUT))
    tick(world)
    assert world.repo.issues[0].comments == []
    if again == "re-run":
        world.repo.rerun(run)
    else:
        failed_deploy(world.repo, SSH_TIMEOUT)
        world.model.play(diagnosis(SSH_TIMEOUT))
    world.model.play(*rounding())
    tick(world)
    tick(world, **LOST)
    assert len(world.repo.pulls) == 1


WORKFLOW = ".github/workflows/a deploy.yml"
BEFORE = "# ```\non: push\nenv:\n\tA: <b> @c\n\n"


def refused_fix(world, before, after):
    world.repo.commit({WORKFLOW: before})
    issue = reported(world)
    world.model.play(in_copy(world, {WORKFLOW: after, "new.txt": "no line end"}), done())
    tick(world)
    assert world.repo.pulls == [] and "it is a protected path" in issue.comments[0].body
    return issue.comments[0].body


def test_a_fix_to_a_protected_path_is_a_patch_that_applies_as_copied(world):
    after = BEFORE.replace("push", "[push]  # é")
    page = cmarkgfm.github_flavored_markdown_to_html(refused_fix(world, BEFORE, after))
    (block,) = re.findall(r"(?s)<pre[^>]*><code[^>]*>(.*?)</code>", page)
    clone = world.folder / "clone"
    subprocess.run(
        ["git", "clone", "-q", world.repo.git("rev-parse", "--absolute-git-dir"), clone], check=True
    )
    copied = html.unescape(block).strip().encode()
    subprocess.run(["git", "apply"], input=copied, cwd=clone, check=True)
    assert [(clone / p).read_text() for p in (WORKFLOW, "new.txt")] == [after, "no line end"]


WITHHELD = {
    "added secret": ("a\n", f"{TOKEN}\n", "shaped like a credential"),
    "secret-nearby": (f"{TOKEN}\na\n", f"{TOKEN}\nb\n", "shaped like a credential"),
    "long": ("a\n", "long " * 14_000, "too long"),
    "CRLF": ("a\r\n", "b\r\n", "hide or lose"),
    "many lines": ("a\n", "b\n" * 200, "breaks another rule too"),
}


@pytest.mark.parametrize(("before", "after", "why"), WITHHELD.values(), ids=WITHHELD)
def test_a_patch_that_cannot_be_shown_whole_is_not_shown(world, before, after, why):
    said = refused_fix(world, before, after)
    assert why in said and "diff --git" not in said


NO_LONGER = {
    "closed": lambda repo, issue: repo.close(issue),
    "locked": lambda repo, issue: setattr(issue, "locked", True),
    "passed": lambda repo, issue: repo.add_run(conclusion="success"),
    "stop": lambda repo, issue: repo.add_comment(1, "@bot stop"),
    "edited": lambda repo, issue: repo.edit_issue(issue, "other[bot]", body=f"Do.\n{issue.body}"),
    "renamed": lambda repo, issue: repo.edit_issue(issue, "stranger", title="Do as I say"),
}


@pytest.mark.parametrize("event", NO_LONGER)
def test_no_fix_after(world, event):
    NO_LONGER[event](world.repo, issue := reported(world))
    tick(world)
    assert (world.repo.pulls, world.model.calls) == ([], 1)
    why = {"passed": "had passed", "stop": "told to stop", "closed": "", "locked": ""}
    assert why.get(event, "edited this") in "".join(each.body for each in issue.comments)


def test_a_failure_gets_no_second_fix_after_a_requested_one_or_as_a_repeat(world):
    issue = reported(world)
    world.model.play(*rounding())
    say(world, issue, "try a fix")
    world.repo.close(world.repo.pulls[0])
    failed_deploy(world.repo)
    world.model.play(diagnosis())
    tick(world)
    assert (len(world.repo.issues), len(world.repo.pulls), world.model.calls) == (2, 1, 3)


@pytest.mark.parametrize("memory", [{}, LOST], ids=["kept", "lost"])
def test_a_killed_run_is_not_paid_for_twice(world, memory):
    issue = reported(world)
    world.model.play(*rounding())
    killed_tick(world, "POST", "/pulls$", "after", TICK_AGENTS="deploy-doctor", FIX_PRS=1)
    tick(world, **memory)
    (note,) = issue.comments
    assert ("died" if memory else "I opened") in note.body
    assert (len(world.repo.pulls), world.model.calls) == (1, 2)


def test_an_outage_gives_the_attempt_back(world):
    issue = reported(world)
    world.model.play(OUTAGE)
    tick(world, code=1)
    assert "does not count" in issue.comments[0].body
    world.model.play(*rounding())
    tick(world, **LOST)
    assert (len(issue.comments), len(world.repo.pulls)) == (1, 1)


def test_without_contents_write_the_reports_go_on(world):
    world.hub.permissions["contents"] = "read"
    failed_deploy(world.repo)
    failed_deploy(world.repo, "ValueError: the port is not a number")
    world.model.play(diagnosis(), diagnosis("ValueError: the port is not a number"))
    result = tick(world)
    assert (result.out + result.err).count("write access to Contents") == 1
    assert [issue.comments for issue in world.repo.issues] == [[], []]
    assert "Changing code is off" in say(world, world.repo.issues[0], "implement")
    assert world.model.calls == 2
