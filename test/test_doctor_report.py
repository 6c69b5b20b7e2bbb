"""What deploy-doctor shows the model, and what its issue says."""

import re

import pytest
from support.cases import ERROR, INVENTED, actions_log, diagnosis, failed_deploy, failed_job
from support.world import FILES, WORKFLOW

from sandbox import Job


def the_issue(world, **env):
    result = world.agent("deploy-doctor", **env)
    assert result.code == 0, result
    (issue,) = world.repo.issues
    return issue


@pytest.mark.no_shortcuts
def test_the_issue_opens_with_the_verdict_and_the_next_step(world):
    run = failed_deploy(world.repo)
    world.model.play(diagnosis())

    issue = the_issue(world)

    assert issue.title == "deploy failed: the database address is missing"
    assert issue.labels == ["deploy-failure"]
    assert sorted(world.repo.labels) == ["deploy-failure", "report-wrong"]
    state, verdict, step, link, *rest = filter(None, issue.body.splitlines())
    assert state == f"🔴 **Failing since {run.updated_at:%Y-%m-%d %H:%M} UTC** on `main`."
    assert verdict == "🔴 **Verdict: real.** A re-run will not help."
    assert step == "**What to do:** Add the variable to the workflow."
    assert f"/acme/shop/actions/runs/{run.id}) · `deploy` on `main` at `{run.sha[:7]}`" in link
    assert rest[:6] == [
        "### What failed",
        "The Deploy step stopped at start-up.",
        "- Job `deploy`, step `Deploy`",
        "### Why",
        "The app reads a variable that the workflow does not set.",
        "### Evidence",
    ]
    assert "most relevant lines" not in issue.body


def test_a_label_that_exists_in_any_case_is_left_alone(world):
    label = world.repo.add_label("Deploy-Failure", "123456")
    world.repo.add_run()

    assert the_issue(world).labels == ["Deploy-Failure"]
    assert sorted(world.repo.labels) == ["Deploy-Failure", "report-wrong"]
    assert label.color == "123456"


def test_the_dossier_holds_the_logs_and_the_code_as_the_run_saw_it(world):
    long = failed_job(*(f"step {n}" for n in range(500)), f"\x1b[31m{ERROR}\x1b[0m")
    world.repo.add_run(jobs=[Job("build", "success", "built"), long, failed_job("é", name="eu")])
    world.repo.commit({"app.py": "later\n", WORKFLOW: "later\n"})
    world.model.play(diagnosis())

    the_issue(world, KEEP_DOSSIER=world.folder / "kept")

    (dossier,) = (world.folder / "kept").iterdir()
    first, second = (path.read_text().splitlines() for path in sorted(dossier.glob("logs/*")))
    assert (len(first), first[0], first[-4]) == (508, "Current runner version: '2.334.0'", ERROR)
    assert second[:5:2] == ["Current runner version: '2.334.0'", "python app.py", "é"]
    assert (dossier / "workflow.yml").read_text() == FILES[WORKFLOW]
    assert (dossier / "repo/app.py").read_text() == FILES["app.py"]
    assert (
        "Failed job: eu\nFailed step: Deploy\nLog: logs/2.log" in (dossier / "run.md").read_text()
    )


def test_evidence_is_the_files_own_text_with_its_line_and_a_permalink(world):
    world.repo.commit({"docs/café menu.md": "# Menu\n\nSet the address first.\n"})
    run = failed_deploy(world.repo, *["compiling"] * 100, ERROR)
    world.repo.commit({"app.py": "later\n"})
    evidence = [
        {"file": "logs/1.log", "quote": "'DATABASE_URL'   is not\nset"},
        {"file": "repo/app.py", "quote": "return sum(prices)"},
        {"file": "workflow.yml", "quote": "run: python app.py"},
        {"file": "repo/docs/café menu.md", "quote": "Set the address"},
    ]
    world.model.play(diagnosis(evidence=evidence))

    body = the_issue(world, LOG_LINES=10).body

    blob = f"blob/{run.sha}"
    assert re.findall(r"/acme/shop/(\S+)\), line (\d+):\n\n```text\n(.*)\n```", body) == [
        (f"actions/runs/{run.id}/job/{run.jobs[0].id}", "105", ERROR),
        (f"{blob}/app.py#L2", "2", "    return sum(prices)"),
        (f"{blob}/{WORKFLOW}#L11", "11", "        run: python app.py"),
        (f"{blob}/docs/caf%C3%A9%20menu.md?plain=1#L3", "3", "Set the address first."),
    ]


def test_an_invented_quote_earns_one_retry_that_names_it(world):
    failed_deploy(world.repo)
    world.model.play(diagnosis(INVENTED, why="A guess."), diagnosis())

    body = the_issue(world).body

    assert [INVENTED in prompt for prompt in world.model.prompts] == [False, True]
    assert "Verdict: real" in body
    assert INVENTED not in body
    assert "A guess." not in body


def test_after_two_unverifiable_answers_the_issue_holds_only_the_facts(world):
    failed_deploy(world.repo)
    half_true = [{"file": "logs/1.log", "quote": quote} for quote in (ERROR, INVENTED)]
    world.model.play(diagnosis(file="repo/app.py"), diagnosis(evidence=half_true))

    issue = the_issue(world)

    assert issue.title == "deploy failed on main"
    assert "Verdict: unclear" in issue.body
    assert "- Job `deploy`, step `Deploy`" in issue.body
    assert f"{ERROR}\n##[error]Process completed with exit code 1.\n" in issue.body
    for text in (INVENTED, "Add the variable", "start-up", "The app reads", "### Evidence"):
        assert text not in issue.body
    assert "nothing to do" in world.agent("deploy-doctor", AGENTS_DB_URL="none").out
    assert world.model.calls == 2


def test_a_log_cannot_leak_a_secret_or_break_out_of_its_fence(world):
    token = "ghp_" + "a1B2" * 9
    line = f"```` @acme/everyone {ERROR} with {token}"
    failed_deploy(world.repo, line)
    world.model.play(diagnosis(why="Ask @acme/everyone.", title="ask @acme/everyone"))

    issue = the_issue(world)

    fenced = f"`````text\n{line.replace(token, '[redacted]')}\n`````"
    assert fenced in issue.body
    assert "@acme" not in issue.title + issue.body.replace(fenced, "")


def test_a_run_with_nothing_to_read_gets_an_issue_that_says_so(world):
    for status in (410, 404):
        world.repo.add_run(jobs=[failed_job(log_status=status)])
    world.repo.add_run(conclusion="startup_failure")

    assert world.agent("deploy-doctor").code == 0

    expired, missing, jobless = (issue.body for issue in world.repo.issues)
    for body in (expired, missing):
        assert "- Job `deploy`, step `Deploy`. Its log has expired or is missing." in body
    assert "no jobs" in jobless
    assert all("Verdict: unclear" in body for body in (expired, missing, jobless))
    assert world.model.calls == 0


def test_one_expired_log_leaves_the_others_their_numbers(world):
    world.repo.add_run(jobs=[failed_job(name="us", log_status=410), failed_job(name="eu")])
    world.model.play(diagnosis(file="logs/2.log"))

    body = the_issue(world).body

    assert "`us`, step `Deploy`. Its log has expired or is missing.\n" in body
    assert "`eu`, step `Deploy`\n" in body
    assert "[`eu log`]" in body


@pytest.mark.parametrize("path", ["/logs$", "^/storage/", "/jobs$", "/info/refs"])
def test_a_failed_read_waits_and_is_not_reported_as_missing(world, path):
    failed_deploy(world.repo)
    world.model.play(diagnosis())
    world.hub.fault("GET", path, 503, times=None)

    assert world.agent("deploy-doctor").code == 1
    assert (world.model.calls, world.hub.writes()) == (0, [])

    world.hub.clear_faults()
    assert ERROR in the_issue(world).body


def test_a_commit_that_is_gone_is_diagnosed_from_the_log(world):
    failed_deploy(world.repo, sha="0123abcd" * 5)
    world.model.play(diagnosis())

    body = the_issue(world).body

    assert "The commit is gone" in body
    assert ERROR in body


def test_without_the_contents_permission_it_is_diagnosed_from_the_log(world):
    del world.hub.permissions["contents"]
    failed_deploy(world.repo)
    world.model.play(diagnosis())

    assert "lacks the Contents permission" in the_issue(world).body


def test_a_wide_matrix_of_long_logs_fits_and_says_what_went_unread(world):
    logs = [actions_log(*["wide " * 400] * 40, f"Error: case {n}", ERROR) for n in range(33)]
    world.repo.add_run(jobs=[failed_job(name=f"shard {n}", log=log) for n, log in enumerate(logs)])
    world.model.play(diagnosis(INVENTED), diagnosis(INVENTED))

    body = the_issue(world).body

    assert len(body) <= 65_536
    assert ERROR in body
    assert "- And 3 more." in body
    assert "The logs of 23 more failed jobs went unread." in body
    assert "expired" not in body
    assert sum(request.kind == "storage" for request in world.hub.requests) == 10


def test_with_issues_disabled_no_model_is_asked(world):
    world.repo.has_issues = False
    failed_deploy(world.repo)

    result = world.agent("deploy-doctor")

    assert result.code == 2
    assert result.err.count("Issues are disabled") == 1
    assert (world.model.calls, world.hub.writes()) == (0, [])
