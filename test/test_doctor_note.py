"""The note that deploy-doctor leaves on the pull request that a failed commit came from."""

import pytest
from support.cases import diagnosis, failed_deploy, open_pull


def merged(repo, branch="mean"):
    pull = open_pull(repo, {f"{branch}.py": "pass\n"}, branch)
    repo.merge(pull)
    return pull


def test_only_the_merged_pull_request_gets_a_note_and_only_one(world):
    earlier, pull = merged(world.repo, "earlier"), merged(world.repo)
    run = failed_deploy(world.repo)
    unmerged = open_pull(world.repo, branch="open")
    world.repo.add_run(branch="open")
    world.repo.commit({"pushed.py": "pass\n"})
    world.repo.add_run()
    world.model.play(diagnosis())

    assert world.agent("deploy-doctor").code == 0
    assert "nothing to do" in world.agent("deploy-doctor", AGENTS_DB_URL="none").out

    (note,) = pull.comments
    assert f"/actions/runs/{run.id})" in note.body
    assert f"The diagnosis is in #{world.repo.issues[0].number}." in note.body
    assert "Verdict: real" in note.body
    assert (len(world.repo.issues), earlier.comments, unmerged.comments) == (3, [], [])


@pytest.mark.parametrize("memory", [{}, {"AGENTS_DB_URL": "none"}], ids=["memory", "none"])
def test_a_kill_between_the_issue_and_the_note_is_finished_by_the_next_run(world, memory):
    pull = merged(world.repo)
    failed_deploy(world.repo)
    world.model.play(diagnosis(verdict="transient"))
    world.hub.fault("POST", "/issues$", None, when="after", call=lambda: process.kill())
    process = world.start("deploy-doctor", **memory)
    world.finish(process)
    assert (len(world.repo.issues), pull.comments) == (1, [])

    assert world.agent("deploy-doctor", **memory).code == 0

    (issue,), (note,) = world.repo.issues, pull.comments
    assert f"The diagnosis is in #{issue.number}." in note.body
    assert "Verdict: transient" in note.body
    assert world.model.calls == 1


def test_a_locked_pull_request_gets_no_note_and_the_issue_is_opened(world):
    before = merged(world.repo, "before")
    before.locked = True
    world.repo.add_run()
    meanwhile = merged(world.repo, "meanwhile")
    failed_deploy(world.repo)
    world.model.play({"call": lambda: setattr(meanwhile, "locked", True)}, diagnosis())

    assert world.agent("deploy-doctor").code == 0
    assert "nothing to do" in world.agent("deploy-doctor", AGENTS_DB_URL="none").out

    assert (len(world.repo.issues), before.comments, meanwhile.comments) == (2, [], [])


@pytest.mark.parametrize("granted", [{}, {"pull_requests": "read"}], ids=["none", "read"])
def test_without_the_right_to_comment_the_issue_is_opened_alone(world, granted):
    del world.hub.permissions["pull_requests"]
    world.hub.permissions |= granted
    pull = merged(world.repo)
    world.repo.add_run()

    assert world.agent("deploy-doctor").code == 0

    assert (len(world.repo.issues), pull.comments) == (1, [])


def test_a_token_that_cannot_read_pull_requests_opens_the_issue_alone(world):
    pull = merged(world.repo)
    world.repo.add_run()
    granted = {"actions": "read", "contents": "read", "issues": "write"}
    token = world.hub.actions_token(world.repo, granted)

    result = world.agent(
        "deploy-doctor", GITHUB_TOKEN=token, GH_APP_ID=None, GH_APP_PRIVATE_KEY_B64=None
    )

    assert result.code == 0, result
    assert (len(world.repo.issues), pull.comments) == (1, [])
