"""The work of the sweep. A stage sets up one step of one agent, and names the command for it."""

from collections.abc import Callable
from datetime import timedelta

from support import cases, outages
from support.cases import BUGGY_APP, failed_deploy, failed_job, open_pull, ready_issue
from support.reviews import FIX
from support.ticks import merged_pull

from sandbox import Job
from sweep.model import CLOSURE, DISK, SECOND_BUG
from sweep.rig import Rig

Stage = Callable[[Rig], str]
STAGES: dict[str, Stage] = {}
_FLAKE = "AssertionError: the cart was still locked"


def stage(function: Stage) -> Stage:
    STAGES[function.__name__.replace("_", "-")] = function
    return function


def _tick(rig: Rig, agent: str) -> str:
    rig.env["TICK_AGENTS"] = agent
    return "tick"


def _say(rig: Rig, number: int, words: str) -> str:
    rig.repo.add_comment(number, f"@bot {words}")
    return _tick(rig, "mentions")


def _reported(rig: Rig) -> int:
    failed_deploy(rig.repo)
    rig.prepare("deploy-doctor")
    return rig.repo.issues[0].number


def _transient(rig: Rig) -> None:
    rig.hub.permissions["actions"] = "write"
    failed_deploy(rig.repo, cases.SSH_TIMEOUT)
    rig.model.answers["what_failed"] = cases.diagnosis(cases.SSH_TIMEOUT)["answer"]


@stage
def doctor_report_note_fix(rig: Rig) -> str:
    merged_pull(rig.repo)
    failed_deploy(rig.repo)
    rig.env["FIX_PRS"] = "1"
    return _tick(rig, "deploy-doctor")


@stage
def doctor_repeat_pass(rig: Rig) -> str:
    rig.env["GROUP_FAILURES"] = "1"
    _reported(rig)
    failed_deploy(rig.repo)
    rig.repo.add_run(conclusion="success")
    return _tick(rig, "deploy-doctor")


@stage
def outage_suspect(rig: Rig) -> str:
    outages.configure(rig.repo)
    rig.model.answers["what_failed"] = outages.blame(outages.bad_merge(rig.repo))["answer"]
    return _tick(rig, "deploy-doctor")


@stage
def outage_repeat(rig: Rig) -> str:
    rig.prepare(outage_suspect(rig))
    outages.merge(rig.repo, "later.md")
    failed_deploy(rig.repo, age=timedelta(minutes=30))
    return "tick"


@stage
def outage_new_cause(rig: Rig) -> str:
    rig.prepare(outage_suspect(rig))
    rig.repo.close(rig.repo.issues[0])
    error = "PermissionError: the folder /srv/shop cannot be written"
    failed_deploy(rig.repo, error, sha=rig.repo.commit({"fix.md": "Tried.\n"}))
    rig.model.answers["what_failed"] = cases.diagnosis(error)["answer"]
    return "tick"


@stage
def outage_recovery(rig: Rig) -> str:
    rig.prepare(outage_suspect(rig))
    outages.passed_deploy(rig.repo, sha=rig.repo.commit({"db.py": None}))
    return "tick"


@stage
def doctor_rerun(rig: Rig) -> str:
    outages.configure(rig.repo, "deploy: {rerun: true}\n")
    _transient(rig)
    return _tick(rig, "deploy-doctor")


@stage
def doctor_repair(rig: Rig) -> str:
    rig.prepare(doctor_report_note_fix(rig))
    failed_deploy(rig.repo, workflow="ci", branch=rig.repo.pulls[-1].branch, event="pull_request")
    rig.model.writes = ("NOTES.txt", "Prices are rounded to two places.\n")
    return "tick"


@stage
def ci_flake_and_failure(rig: Rig) -> str:
    repo = rig.repo
    rig.hub.permissions |= {"checks": "read", "statuses": "read", "actions": "write"}
    outages.configure(repo, "ci: {rerun_flaky: true}\n")
    repo.rerun(failed_deploy(repo, _FLAKE, workflow="ci"), "success", [Job(conclusion="success")])
    on_pull = {"branch": open_pull(repo).branch, "event": "pull_request"}
    failed_deploy(repo, _FLAKE, workflow="ci", **on_pull)
    failed_deploy(repo, workflow="unit", **on_pull)
    blame = cases.diagnosis()["answer"]
    blame["evidence"].append({"file": "changes.diff", "quote": f"+{cases.BUG}"})
    rig.model.answers["what_failed"] = blame
    return _tick(rig, "ci-doctor")


@stage
def reviewer_first(rig: Rig) -> str:
    open_pull(rig.repo)
    return _tick(rig, "pr-reviewer")


@stage
def reviewer_new_head(rig: Rig) -> str:
    rig.prepare(reviewer_first(rig))
    rig.repo.commit({"app.py": f"{BUGGY_APP}\n\ndef median(prices):\n{SECOND_BUG}\n"}, "mean")
    return "tick"


@stage
def reviewer_check_run(rig: Rig) -> str:
    rig.hub.permissions["checks"] = "write"
    return reviewer_first(rig)


@stage
def reviewer_fixed(rig: Rig) -> str:
    rig.prepare(reviewer_check_run(rig))
    rig.repo.commit({"app.py": BUGGY_APP.replace(cases.BUG, FIX)}, "mean")
    rig.model.answers["findings"] = cases.review()["answer"]
    return "tick"


@stage
def mentions_concession(rig: Rig) -> str:
    rig.prepare(reviewer_check_run(rig))
    (pull,) = rig.repo.pulls
    rig.repo.add_review_comment(pull, "No list is empty here.", reply_to=pull.review_comments[0])
    rig.model.answers["answer"] = rig.model.answers["answer"] | {"withdraw": True}
    return _tick(rig, "mentions")


@stage
def mentions_rerun(rig: Rig) -> str:
    _transient(rig)
    rig.prepare("deploy-doctor")
    return _say(rig, rig.repo.issues[0].number, "rerun")


@stage
def mentions_revert(rig: Rig) -> str:
    rig.prepare(outage_suspect(rig))
    return _say(rig, rig.repo.issues[0].number, "revert")


@stage
def mentions_question(rig: Rig) -> str:
    return _say(rig, rig.repo.add_issue().number, "what does total do?")


@stage
def mentions_inline_remember(rig: Rig) -> str:
    rig.repo.add_review_comment(open_pull(rig.repo), "@bot remember that prices are in cents")
    return _tick(rig, "mentions")


@stage
def mentions_review(rig: Rig) -> str:
    return _say(rig, open_pull(rig.repo).number, "review")


@stage
def mentions_fix(rig: Rig) -> str:
    return _say(rig, _reported(rig), "try a fix")


@stage
def mentions_change(rig: Rig) -> str:
    return _say(rig, open_pull(rig.repo).number, "change the notes")


@stage
def mentions_implement(rig: Rig) -> str:
    return _say(rig, rig.repo.add_issue().number, "implement")


@stage
def mentions_stop(rig: Rig) -> str:
    issue = rig.repo.add_issue(labels=["agent-ready", "agent-working"])
    return _say(rig, issue.number, "stop")


@stage
def mentions_retry(rig: Rig) -> str:
    rig.prepare(mentions_implement(rig))
    return _say(rig, 1, "retry")


@stage
def mirror_keeper(rig: Rig) -> str:
    rig.repo.commit({"README.pt-BR.md": "# Loja\n"})
    open_pull(rig.repo, {"README.md": "# Shop\n\nOne.\n"}, "docs")
    rig.model.writes = ("README.pt-BR.md", "# Loja\n\nUm.\n")
    return _tick(rig, "mirror-keeper")


@stage
def flake_annotator(rig: Rig) -> str:
    open_pull(rig.repo, {"deps.txt": "16.2\n"}, body=CLOSURE, labels=["flake-update"])
    return _tick(rig, "flake-annotator")


@stage
def feedback(rig: Rig) -> str:
    rig.repo.add_comment(_reported(rig), "The variable comes from the vault.")
    rig.repo.label(rig.repo.issues[0], "report-wrong")
    rig.repo.react(rig.repo.issues[0])
    return _tick(rig, "feedback")


@stage
def triage(rig: Rig) -> str:
    rig.repo.add_label("bug")
    rig.repo.add_issue("It broke", author="stranger")
    return _tick(rig, "triage")


@stage
def digest(rig: Rig) -> str:
    (snapshot := rig.folder / "health.txt").write_text(f"{DISK}\n")
    rig.env["HEALTH_SNAPSHOT_FILE"] = str(snapshot)
    return "health-digest"


@stage
def worker_first(rig: Rig) -> str:
    ready_issue(rig.repo)
    return "issue-worker"


@stage
def worker_repair(rig: Rig) -> str:
    rig.prepare(worker_first(rig))
    rig.repo.add_run("ci", branch="agents/issue-1", event="pull_request", jobs=[failed_job()])
    rig.model.writes = ("NOTES.txt", "Prices are rounded to two places.\n")
    return "issue-worker"


@stage
def worker_green(rig: Rig) -> str:
    rig.prepare(worker_first(rig))
    rig.repo.add_run("ci", branch="agents/issue-1", event="pull_request", conclusion="success")
    return "issue-worker"


@stage
def worker_closed(rig: Rig) -> str:
    rig.prepare(worker_first(rig))
    rig.repo.close(rig.repo.pulls[0])
    return "issue-worker"


@stage
def loop(rig: Rig) -> str:
    rig.env |= {"LOOP_REPO": "acme/shop", "LOOP_APPROVERS": "maintainer"}
    rig.repo.add_label("loop/blocked")
    ready_issue(rig.repo, "loop/ready")
    return "loop"
