"""The same failure again, and the pass that ends it."""

import pytest
from support.cases import ERROR, diagnosis, failed_deploy, failed_job
from support.ticks import killed_tick, merged_pull

from sandbox import Job

MEMORY = pytest.mark.parametrize("memory", [{}, {"AGENTS_DB_URL": "none"}], ids=["memory", "none"])
OTHER = "ValueError: the price list is empty"


def doctor(world, **env):
    result = world.agent("deploy-doctor", **env)
    assert result.code == 0, result
    return result


def fingerprint(world, *output):
    log = failed_job(*output).log
    result = world.agent("diagnose", "--json", stdin=log, ANTHROPIC_API_KEY=None)
    return result.json["fingerprint"]


def test_a_fingerprint_ignores_times_ids_and_temp_files(world):
    line = "Error: {} failed at {} after {} (request {}, pid {}) reading {} of {}"
    first = ("web-7d9f8b6c5d-x2k9q", "2026-01-02T03:04:05Z", "3.2s", "9f86d081", 812)
    second = ("web-5b6c7f9d4f-mzvbn", "2026-02-11T23:59:01Z", "1m 4s", "04c7e2aa17", 41)
    ids = ("0e8dd4a6-5c1b-4f0e-9d3a-abcdefabcdef", "7c9e6679-7425-40de-944b-e07fc1f90ae7")

    assert fingerprint(world, line.format(*first, "/tmp/tmpab_cdefg/a.json", ids[0])) == (
        fingerprint(world, line.format(*second, "/home/runner/work/_temp/x.json", ids[1]))
    )


def test_what_tells_failures_apart_changes_the_fingerprint(world):
    outputs = [
        [ERROR],
        [ERROR.replace("DATABASE", "CACHE")],
        ["Error: the server answered 404"],
        ["Error: the server answered 503"],
        ["migration 0042 is irreversible", "Deploy failed"],
        ["migration 0043 is irreversible", "Deploy failed"],
    ]

    assert len({fingerprint(world, *output) for output in outputs}) == len(outputs)


@MEMORY
def test_a_repeat_links_to_the_earlier_issue_and_counts(world, memory):
    failed_deploy(world.repo)
    failed_deploy(world.repo, OTHER)
    failed_deploy(world.repo)
    world.model.play(diagnosis(), diagnosis(OTHER), diagnosis(), diagnosis())
    doctor(world, **memory)
    world.repo.issues[2].state = "closed"
    failed_deploy(world.repo)
    doctor(world, **memory)

    first, other, second, third = (issue.body for issue in world.repo.issues)
    assert "same failure" not in first + other
    assert "The same failure as #1. It has now happened 2 times." in second
    assert "The same failure as #1. It has now happened 3 times." in third


def test_failures_with_no_log_are_never_called_the_same(world):
    for _ in range(2):
        failed_deploy(world.repo, jobs=[failed_job(log_status=410)])

    doctor(world, GROUP_FAILURES=1)

    assert ["same failure" in issue.body for issue in world.repo.issues] == [False, False]


@MEMORY
def test_a_grouped_repeat_is_one_comment_and_needs_no_model(world, memory):
    failed_deploy(world.repo)
    world.model.play(diagnosis())
    doctor(world, GROUP_FAILURES=1, **memory)
    pull = merged_pull(world.repo)
    runs = [failed_deploy(world.repo), failed_deploy(world.repo)]

    doctor(world, GROUP_FAILURES=1, MAX_CALLS_PER_TICK=0, **memory)
    assert "nothing to do" in doctor(world, AGENTS_DB_URL="none").out

    (issue,) = world.repo.issues
    for comment, run, times in zip(issue.comments, runs, (2, 3), strict=True):
        assert f"It has now happened {times} times." in comment.body
        assert f"/actions/runs/{run.id})" in comment.body
        assert ERROR in comment.body
    assert ["already broken" in note.body for note in pull.comments] == [True]
    assert world.model.calls == 1


@pytest.mark.parametrize("change", [{"state": "closed"}, {"locked": True}], ids=str)
def test_a_repeat_of_a_closed_or_locked_issue_gets_its_own(world, change):
    failed_deploy(world.repo)
    failed_deploy(world.repo)
    world.model.play(diagnosis(), diagnosis())
    doctor(world, GROUP_FAILURES=1)
    vars(world.repo.issues[0]).update(change)
    failed_deploy(world.repo)

    doctor(world, GROUP_FAILURES=1)

    first, second = world.repo.issues
    assert len(first.comments) == 1
    assert "The same failure as #1. It has now happened 3 times." in second.body


def test_a_kill_between_a_grouped_repeat_and_its_note_is_finished(world):
    env = {"GROUP_FAILURES": 1, "AGENTS_DB_URL": "none", "TICK_AGENTS": "deploy-doctor"}
    failed_deploy(world.repo)
    pull = merged_pull(world.repo)
    failed_deploy(world.repo)
    world.model.play(diagnosis())
    killed_tick(world, "POST", "/comments$", "after", **env)

    doctor(world, **env)

    assert [len(thread.comments) for thread in (*world.repo.issues, pull)] == [1, 1]


@MEMORY
def test_a_later_pass_on_that_workflow_and_branch_gets_one_comment(world, memory):
    world.repo.add_run(conclusion="success")
    failed_deploy(world.repo, jobs=[failed_job(log_status=410)])
    world.repo.add_run(conclusion="success", branch="staging")
    world.repo.add_run(conclusion="success", event="pull_request")
    world.repo.add_run("docs", conclusion="success")
    doctor(world, DEPLOY_WORKFLOWS="*", **memory)
    (issue,) = world.repo.issues
    assert issue.comments == []

    green = world.repo.add_run(conclusion="success")
    doctor(world, **memory)
    world.repo.add_run(conclusion="success")
    doctor(world, **memory)

    (comment,) = issue.comments
    assert "It passed." in comment.body
    assert f"/actions/runs/{green.id})" in comment.body
    assert issue.state == "open"


def test_a_re_run_that_passes_counts_and_a_closed_issue_hears_nothing(world):
    *_, run = (failed_deploy(world.repo, jobs=[failed_job(log_status=410)]) for _ in range(2))
    doctor(world)
    closed, still_open = world.repo.issues
    closed.state = "closed"
    world.repo.rerun(run, "success")

    doctor(world)

    assert (closed.comments, len(still_open.comments)) == ([], 1)
    assert "A re-run of this workflow succeeded" in still_open.comments[0].body


def test_a_report_that_waited_hears_of_the_pass_after_it(world):
    failed_deploy(world.repo)
    world.repo.add_run(conclusion="success")
    world.model.play(diagnosis())
    assert "1 waiting" in doctor(world, MAX_CALLS_PER_TICK=0).out

    doctor(world)

    assert [len(issue.comments) for issue in world.repo.issues] == [1]


def test_a_grouped_failure_after_a_pass_earns_news_of_the_next_pass(world):
    world.model.play(diagnosis())
    for conclusion in ("failure", "success", "failure", "success"):
        world.repo.add_run(conclusion=conclusion, jobs=[failed_job(conclusion=conclusion)])
        doctor(world, GROUP_FAILURES=1)

    assert [comment.body[0] for comment in world.repo.issues[0].comments] == ["✅", "🔁", "✅"]


def test_jobs_of_a_matrix_with_one_fingerprint_are_read_once(world):
    same = [failed_job(f"took {n}.5s", ERROR, name=f"test ({n})") for n in (1, 2)]
    world.repo.add_run(jobs=[failed_job(OTHER, name="lint"), *same, Job("build", "success")])
    world.model.play(diagnosis(file="logs/2.log"))

    doctor(world, KEEP_DOSSIER="kept")

    assert sorted(path.name for path in world.cwd.glob("kept/*/logs/*")) == ["1.log", "2.log"]
    assert "- Job `test (2)`, step `Deploy`. It failed in the same way as `test (1)`." in (
        world.repo.issues[0].body
    )
