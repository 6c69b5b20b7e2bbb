"""The work of the sweep. A stage sets up one step of one agent, and names the command for it."""

from collections.abc import Callable

from support.cases import BUGGY_APP, failed_deploy, failed_job, open_pull, ready_issue
from support.ticks import merged_pull

from sweep.model import CLOSURE, DISK, SECOND_BUG
from sweep.rig import Rig

Stage = Callable[[Rig], str]
STAGES: dict[str, Stage] = {}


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
def reviewer_first(rig: Rig) -> str:
    open_pull(rig.repo)
    return _tick(rig, "pr-reviewer")


@stage
def reviewer_new_head(rig: Rig) -> str:
    rig.prepare(reviewer_first(rig))
    rig.repo.commit({"app.py": f"{BUGGY_APP}\n\ndef median(prices):\n{SECOND_BUG}\n"}, "mean")
    return "tick"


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
