"""An outage is followed from a deploy's first failure to its next pass."""

from datetime import timedelta

import pytest
from support.cases import SSH_TIMEOUT, diagnosis, failed_deploy, failed_job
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
from support.reviews import words
from support.ticks import killed_tick

from sandbox import Job

MEMORY = pytest.mark.parametrize("memory", [{}, {"AGENTS_DB_URL": "none"}], ids=["memory", "none"])
OTHER = "PermissionError: the folder /srv/shop cannot be written"


def said(pull):
    return [words(comment) for comment in pull.comments]


def test_by_default_each_run_has_an_issue_and_each_says_the_present_state(world):
    repo, bad = world.repo, bad_merge(world.repo)
    merge(repo, "later.md")
    failed_deploy(repo, age=timedelta(minutes=30))
    assert doctor(world, blame(bad), blame(bad)) == 2
    first, second = repo.issues
    since = repo.runs[1].updated_at.strftime("%Y-%m-%d %H:%M UTC")
    assert opening(first)[0] == opening(second)[0] == f"🔴 **Failing since {since}** on `main`."
    assert (len(bad.comments), first.assignees, second.assignees) == (1, ["maintainer"], [])

    first.body = f"Looking into it.\r\n\r\n{first.body}\r\n\r\nMy notes."
    repo.close(second)
    green = passed_deploy(repo, sha=merge(repo, "fix.md").merge_sha, age=timedelta(minutes=20))
    passed_deploy(repo, sha=merge(repo, "more.md").merge_sha)
    doctor(world)

    state = opening(second)[0]
    assert state.startswith(f"✅ **Recovered** on `main` with [`{green.sha[:7]}`]")
    assert state.endswith("after 40 min.")
    assert first.body.startswith(f"Looking into it.\n\n{state}\n**Suspect:** #{bad.number}.\n\n")
    assert first.body.endswith("My notes.") and "Failing since" not in first.body
    assert [(each.state, len(each.comments)) for each in repo.issues] == [
        ("open", 1),
        ("closed", 0),
    ]
    writes = len(world.hub.writes())
    assert (doctor(world, AGENTS_DB_URL="none"), len(world.hub.writes())) == (0, writes)


@MEMORY
def test_a_grouped_outage_has_one_issue_until_the_pass_closes_it(world, memory):
    repo, world.env = world.repo, world.env | memory
    configure(repo)
    bad = bad_merge(repo)
    doctor(world, blame(bad))
    bystander = merge(repo, "later.md")
    failed_deploy(repo)
    assert doctor(world) == 0

    (issue,) = repo.issues
    repo.close(issue)  # as a fix that does not work would
    merge(repo, "fix.md")
    failed_deploy(repo, OTHER)
    assert doctor(world, diagnosis(OTHER, title="the folder is read-only")) == 1

    state, suspect, *timeline = opening(issue)
    assert (state[0], issue.state, len(repo.issues)) == ("🔴", "open", 1)
    assert suspect.startswith(f"**Suspect:** #{bad.number}.")
    assert [line.rpartition(") ")[2] for line in timeline] == [
        "failed as described below",
        "failed again",
        "failed, and a comment has the diagnosis: `the folder is read-only`",
    ]
    assert OTHER in issue.comments[1].body
    assert ["already broken" in text for text in said(bystander)] == [True]

    passed_deploy(repo)
    doctor(world)
    assert (opening(issue)[0][0], issue.state, len(issue.comments)) == ("✅", "closed", 3)

    repo.reopen(issue)
    failed_deploy(repo, age=timedelta(minutes=1))
    assert doctor(world, diagnosis()) == 1
    assert (issue.state, len(repo.issues)) == ("open", 2)
    assert f"The same failure as #{issue.number}" in repo.issues[1].body


def test_group_failures_still_groups_by_fingerprint_and_across_a_pass(world):
    repo, world.env["GROUP_FAILURES"] = world.repo, "1"
    failed_deploy(repo, age=timedelta(hours=2))
    failed_deploy(repo, OTHER, age=timedelta(hours=2))
    passed_deploy(repo, age=timedelta(hours=1))
    assert doctor(world, diagnosis(), diagnosis(OTHER)) == 2

    again = failed_deploy(repo)
    assert doctor(world) == 0

    assert [opening(issue)[0][0] for issue in repo.issues] == ["🔴", "✅"]
    assert again.updated_at.strftime("%H:%M") in opening(repo.issues[0])[0]


@pytest.mark.parametrize("author", ["maintainer", "stranger"])
def test_the_named_suspect_is_told_and_assigned_if_they_can_write(world, author):
    repo = world.repo
    repo.collaborators["stranger"] = "read"  # GitHub would let us assign them
    old = merge(repo, "old.md")
    passed_deploy(repo, age=timedelta(hours=3))
    bad, last = merge(repo, "db.py", f"{CAUSE}\n", author=author), merge(repo, "last.md")
    failed_deploy(repo)
    doctor(world, blame(bad), KEEP_DOSSIER=world.cwd)

    diffs = sorted(world.cwd.rglob("suspects/*.diff"))
    assert [path.stem for path in diffs] == [str(bad.number), str(last.number)]
    assert "last.md" not in diffs[0].read_text() and "db.py" not in diffs[1].read_text()
    (to_bad,), (to_last,) = said(bad), said(last) + said(old)
    assert "this pull request is the likely cause" in to_bad
    assert f"The likely cause is #{bad.number}, and not this" in to_last
    assert repo.issues[0].assignees == ["maintainer"] * (author == "maintainer")
    assert f"the diff of #{bad.number}" in repo.issues[0].body


@pytest.mark.parametrize("fault", ["no quote", "another's quote", "out of range", "transient"])
def test_a_suspect_needs_a_quote_from_its_own_diff_in_the_range(world, fault):
    repo = world.repo
    old = merge(repo, "old.md")
    passed_deploy(repo, age=timedelta(hours=3))
    other, bad = merge(repo, "other.md"), merge(repo, "db.py", f"{CAUSE}\n")
    failed_deploy(repo)
    changes = {
        "no quote": {"evidence": diagnosis()["answer"]["evidence"]},
        "another's quote": {"suspect": other.number},
        "out of range": {"suspect": old.number},
        "transient": {"verdict": "transient"},
    }
    doctor(world, {"answer": blame(bad)["answer"] | changes[fault]})

    assert (len(opening(repo.issues[0])), repo.issues[0].assignees) == (1, [])
    assert "likely cause" not in str(said(old) + said(other) + said(bad))


@pytest.mark.parametrize("event", ["schedule", "workflow_run"])
def test_a_run_of_a_commit_that_had_passed_blames_nobody(world, event):
    repo = world.repo
    pull = merge(repo, "db.py", f"{CAUSE}\n")
    passed_deploy(repo, age=timedelta(hours=3))
    failed_deploy(repo, event=event)
    doctor(world, diagnosis(suspect=pull.number))

    assert (pull.comments, len(opening(repo.issues[0]))) == ([], 1)
    assert "suspects/" not in world.model.prompts[0]


def test_all_tags_are_one_branch_and_other_branches_are_not(world):
    repo = world.repo
    configure(repo)
    for tag in ("v1.0", "spring"):
        repo.git("update-ref", f"refs/tags/{tag}", repo.tip())
    repo.commit({"note": "x"}, branch="2.0")
    failed_deploy(repo, branch="v0.9")  # this tag was deleted afterwards
    failed_deploy(repo, branch="spring")
    passed_deploy(repo)
    passed_deploy(repo, branch="2.0")
    assert doctor(world, diagnosis()) == 1
    (issue,) = repo.issues
    assert opening(issue)[0].endswith("** on tags.")

    passed_deploy(repo, branch="v1.0")
    doctor(world)
    assert issue.state == "closed"


def test_a_deploy_that_a_merge_starts_belongs_to_the_base_and_its_tests_are_no_deploy(world):
    repo = world.repo
    starts = "on:\n  pull_request:\n    types: [synchronize, closed]\njobs: {}\n"
    repo.commit({".github/workflows/deploy.yml": starts})
    configure(repo)

    def run_of(pull, conclusion, age):
        jobs = [failed_job(conclusion=conclusion)]
        where = {"branch": pull.branch, "sha": pull.head, "age": timedelta(minutes=age)}
        return repo.add_run(event="pull_request", conclusion=conclusion, jobs=jobs, **where)

    bad = merge(repo, "db.py", f"{CAUSE}\n")
    run_of(bad, "failure", age=5)
    assert (doctor(world), repo.issues) == (0, [])
    run_of(bad, "failure", age=0)
    doctor(world, blame(bad))
    assert opening(repo.issues[0])[0].endswith("on `main`.") and len(bad.comments) == 1

    fix = merge(repo, "fix.md")
    run_of(fix, "success", age=0)
    doctor(world)
    assert fix.merge_sha[:7] in opening(repo.issues[0])[0]


def test_the_jobs_of_a_reusable_deploy_count_in_its_callers_runs(world):
    repo, path = world.repo, ".github/workflows/deploy.yml"
    caller = f"jobs:\n  test: {{uses: ./.github/workflows/test.yml}}\n  ship: {{uses: ./{path}}}\n"
    repo.commit({path: "on: [workflow_call]\njobs: {}\n", ".github/workflows/main.yml": caller})

    def run(conclusion, **ends):
        jobs = [failed_job(name=f"{name} / it", conclusion=end) for name, end in ends.items()]
        repo.add_run("main", conclusion=conclusion, jobs=[*jobs, Job("lint", "success")])
        repo.runs[-1].calls = [path]

    run("failure", test="failure", ship="skipped")
    assert (doctor(world), repo.issues) == (0, [])
    run("failure", test="success", ship="failure")
    run("success", test="success", ship="skipped")
    doctor(world, diagnosis())
    (issue,) = repo.issues
    assert opening(issue)[0][0] == "🔴" and "`ship / it`" in issue.body

    run("failure", test="failure", ship="success")
    doctor(world)
    assert opening(issue)[0][0] == "✅"


@MEMORY
def test_a_rerun_ends_a_rules_hold_or_is_diagnosed_anew_or_recovers(world, memory):
    repo, world.env = world.repo, world.env | memory
    deploy = failed_deploy(repo, SSH_TIMEOUT, age=timedelta(hours=1))
    since = deploy.updated_at.strftime("%H:%M")
    doctor(world, diagnosis(SSH_TIMEOUT, what_to_do="Open port 22."))
    (issue,) = repo.issues
    assert "Verdict: transient" in issue.body and "Open port 22." in issue.body

    repo.rerun(deploy)
    assert doctor(world) == 0
    assert "Verdict: real" in issue.comments[0].body and "not transient" in opening(issue)[-1]

    repo.rerun(deploy, jobs=[failed_job(OTHER)])
    assert (doctor(world, diagnosis(OTHER)), doctor(world)) == (1, 0)
    assert OTHER in issue.comments[1].body and since in opening(issue)[0]

    repo.rerun(deploy, "success")
    doctor(world)
    assert "with a re-run of" in opening(issue)[0] and "after 58 min" in opening(issue)[0]


@pytest.mark.parametrize("is_same_commit", [True, False])
def test_a_pass_of_the_blamed_commit_casts_doubt_on_the_diagnosis(world, is_same_commit):
    repo, bad = world.repo, bad_merge(world.repo)
    doctor(world, blame(bad))
    if not is_same_commit:
        merge(repo, "fix.py")
    passed_deploy(repo)

    doctor(world)

    state, *rest = opening(repo.issues[0])
    assert "Recovered" in state and f"**Suspect:** #{bad.number}." in rest
    assert any("or the diagnosis was wrong" in line for line in rest) == is_same_commit


def test_a_rule_holds_again_after_a_pass(world):
    for age in (3, 1):
        failed_deploy(world.repo, SSH_TIMEOUT, age=timedelta(hours=age))
        passed_deploy(world.repo, age=timedelta(hours=age - 0.5))
    doctor(world, diagnosis(SSH_TIMEOUT), diagnosis(SSH_TIMEOUT))

    assert ["Verdict: transient" in issue.body for issue in world.repo.issues] == [True, True]
    assert [opening(issue)[0].rpartition("after ")[2] for issue in world.repo.issues] == [
        "30 min."
    ] * 2


@pytest.mark.parametrize("after", [("POST", "/issues$"), ("POST", "/assignees$")])
def test_a_kill_after_the_report_loses_neither_the_note_nor_the_assignment(world, after):
    world.env["AGENTS_DB_URL"], bad = "none", bad_merge(world.repo)
    world.model.play(blame(bad))
    killed_tick(world, *after, "after", command="deploy-doctor")

    assert doctor(world) == 0
    assert (len(bad.comments), world.repo.issues[0].assignees) == (1, ["maintainer"])


def test_a_kill_after_a_comment_loses_no_edit_of_the_first_lines(world):
    repo, world.env["AGENTS_DB_URL"] = world.repo, "none"
    configure(repo)
    failed_deploy(repo)
    doctor(world, diagnosis())
    for deploy, state in ((failed_deploy, "open"), (passed_deploy, "closed")):
        repo.commit({"state.txt": f"{state}\n"})
        deploy(repo)
        killed_tick(world, "POST", "/comments$", "after", command="deploy-doctor")
        doctor(world)
        assert (len(opening(repo.issues[0])), repo.issues[0].state) == (3, state)
    assert len(repo.issues[0].comments) == 2
