"""The pull request that follows a failed deploy's report."""

import pytest
from support.cases import diagnosis, done, failed_deploy, rounding, write
from support.ticks import killed_tick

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


@pytest.mark.parametrize("run", [{"actor": "stranger"}, {"fork": True}], ids=["stranger", "fork"])
def test_an_untrusted_run_gets_a_fix_only_on_request_and_a_fork_never(world, run):
    issue = reported(world, **run)
    tick(world)
    assert (issue.comments, world.model.calls) == ([], 1)
    world.model.play(*rounding())
    said = say(world, issue, "try a fix")
    assert ("cannot propose" if "fork" in run else "I opened") in said
    assert len(world.repo.pulls) == world.model.calls - 1 == ("actor" in run)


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
    NO_LONGER[event](world.repo, reported(world))
    tick(world)
    assert (world.repo.pulls, world.model.calls) == ([], 1)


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
