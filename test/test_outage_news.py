"""What we say of an outage stays true, whatever else happens during it."""

from datetime import timedelta

import pytest
from support.cases import ERROR, SSH_TIMEOUT, diagnosis, failed_deploy, failed_job, open_pull
from support.outages import (
    CAUSE,
    bad_merge,
    blame,
    configure,
    doctor,
    merge,
    opening,
    passed_deploy,
)
from test_outages import MEMORY, OTHER, said

from sandbox import Job


def ask_for_revert(world, issue):
    world.repo.add_comment(issue.number, "@bot revert")
    assert world.agent("mentions", MENTION_NAME="bot").code == 0
    return world.repo.pulls[-1]


@pytest.mark.parametrize(
    ("failed", "skipped"), [("api (eu)", "api"), ("to eu / ship", "to ${{ matrix.region }}")]
)
def test_a_green_run_that_skipped_the_failed_job_is_no_recovery(world, failed, skipped):
    repo = world.repo
    configure(repo)
    failed_deploy(repo, jobs=[failed_job(name=failed)])
    passed_deploy(repo, jobs=[Job("web", "success"), Job(skipped, "skipped")])
    doctor(world, diagnosis())
    (issue,) = repo.issues
    assert (opening(issue)[0][0], issue.comments) == ("🔴", [])

    bystander = merge(repo, "later.md")
    failed_deploy(repo, jobs=[failed_job(name=failed)])
    assert (doctor(world), len(repo.issues)) == (0, 1)
    assert "already broken" in said(bystander)[0]

    failed_deploy(repo, jobs=[failed_job(OTHER, name="web"), failed_job(name="roll back")])
    ends = {"web": "success", "roll back": "skipped"}
    passed_deploy(repo, jobs=[*map(Job, ends, ends.values()), Job(skipped, "skipped")])
    doctor(world, diagnosis(OTHER))
    assert issue.state == "open"

    passed_deploy(repo, jobs=[Job(failed, "success"), Job("web", "skipped")])
    doctor(world)
    assert (issue.state, len(repo.issues)) == ("closed", 1)


def test_a_failure_of_another_job_after_a_green_run_is_a_new_outage(world):
    repo = world.repo
    configure(repo)
    failed_deploy(repo, jobs=[failed_job(name="migrate")])
    passed_deploy(repo, jobs=[Job("deploy", "success"), Job("migrate", "skipped")])
    bad = merge(repo, "db.py", f"{CAUSE}\n")
    failed_deploy(repo)
    doctor(world, diagnosis(), blame(bad))
    assert len(repo.issues) == 2 and "likely cause" in said(bad)[0]


@MEMORY
@pytest.mark.parametrize("group", [True, False])
def test_a_recovery_does_not_wait_for_the_model(world, memory, group):
    repo, world.env = world.repo, world.env | memory
    configure(repo, f"deploy: {{group: {group}, close_on_pass: true}}\n")
    doctor(world, blame(bad_merge(repo)))
    failed_deploy(repo, OTHER)
    passed_deploy(repo)
    world.model.play({"status": 529, "repeat": "forever"})
    assert world.agent("deploy-doctor").code == 1
    first = repo.issues[0]
    assert (opening(first)[0][0], first.state) == ("✅", "closed")

    repo.reopen(first)
    assert (doctor(world, diagnosis(OTHER)), doctor(world)) == (1, 0)
    assert [each.state for each in repo.issues] == (["open"] if group else ["open", "closed"])
    assert {opening(each)[0][0] for each in repo.issues} == {"✅"}
    assert ["It passed" in text for text in said(first)] == [True] + [False] * group
    assert first.comments[-1].body.startswith("This is about an earlier deploy") == group


@pytest.mark.parametrize("by", ["us", "the button"])
def test_a_revert_that_did_not_help_is_no_longer_advised(world, by):
    repo, bad = world.repo, bad_merge(world.repo)
    doctor(world, blame(bad))
    if by == "us":
        revert = ask_for_revert(world, repo.issues[0])
    else:
        revert = open_pull(repo, {"db.py": None}, f"revert-{bad.number}-db.py")
    repo.merge(revert)
    failed_deploy(repo)
    doctor(world, diagnosis())

    assert opening(repo.issues[0])[1].endswith(f"#{bad.number}, which #{revert.number} reverted.")
    assert ["still fails" in text for text in said(revert)] == [True]


def test_the_recovery_names_a_revert_that_is_still_open(world):
    doctor(world, blame(bad_merge(world.repo)))
    (issue,) = world.repo.issues
    revert = ask_for_revert(world, issue)
    passed_deploy(world.repo, sha=merge(world.repo, "fix.md").merge_sha)
    doctor(world)
    assert f"My revert, #{revert.number}, is still open" in issue.comments[-1].body


@MEMORY
def test_a_rerun_can_show_which_pull_request_is_the_cause(world, memory):
    repo, world.env = world.repo, world.env | memory
    passed_deploy(repo, age=timedelta(hours=3))
    bad = merge(repo, "db.py", f"{CAUSE}\n")
    deploy = failed_deploy(repo, SSH_TIMEOUT)
    doctor(world, diagnosis(SSH_TIMEOUT))
    for _ in range(2):
        repo.rerun(deploy, jobs=[failed_job()])
        doctor(world, blame(bad))

    assert ["likely cause" in text for text in said(bad)] == [False, True]
    assert opening(repo.issues[0])[-1].endswith("failed again")


def test_an_issue_that_loses_its_label_is_still_followed(world):
    repo, bad = world.repo, bad_merge(world.repo)
    configure(repo)
    doctor(world, blame(bad))
    repo.unlabel(repo.issues[0], "deploy-failure")
    failed_deploy(repo)
    assert doctor(world) == 0
    passed_deploy(repo)
    doctor(world)
    assert ([each.state for each in repo.issues], len(bad.comments)) == (["closed"], 1)


def test_a_new_cause_is_not_buried_in_an_issue_that_was_dismissed(world):
    repo = world.repo
    configure(repo)
    doctor(world, blame(bad_merge(repo)))
    repo.close(repo.issues[0])
    repo.issues[0].state_reason = "not_planned"
    for line in (ERROR, OTHER, ERROR, OTHER):
        failed_deploy(repo, line)
    assert doctor(world, diagnosis(OTHER)) == 1
    assert [(each.state, len(each.comments)) for each in repo.issues] == [
        ("closed", 2),
        ("open", 1),
    ]
