"""The stages that start from an issue, or only write one."""

from support.cases import failed_job, ready_issue

from sweep.model import DISK
from sweep.rig import Rig
from sweep.stages.steps import say, stage, tick


@stage
def mentions_question(rig: Rig) -> str:
    return say(rig, rig.repo.add_issue().number, "what does total do?")


@stage
def mentions_plan_summary_help(rig: Rig) -> str:
    number = rig.repo.add_issue().number
    say(rig, number, "plan")
    say(rig, number, "summarize")
    return say(rig, number, "help")


@stage
def mentions_implement(rig: Rig) -> str:
    return say(rig, rig.repo.add_issue().number, "implement")


@stage
def mentions_stop(rig: Rig) -> str:
    issue = rig.repo.add_issue(labels=["agent-ready", "agent-working"])
    return say(rig, issue.number, "stop")


@stage
def mentions_retry(rig: Rig) -> str:
    rig.prepare(mentions_implement(rig))
    return say(rig, 1, "retry")


@stage
def triage(rig: Rig) -> str:
    rig.repo.add_label("bug")
    rig.repo.add_issue("It broke", author="stranger")
    return tick(rig, "triage")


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
    return _fail_its_check(rig, worker_first(rig))


def _fail_its_check(rig: Rig, opening_command: str) -> str:
    rig.prepare(opening_command)
    rig.repo.add_run("ci", branch="agents/issue-1", event="pull_request", jobs=[failed_job()])
    rig.model.writes = ("NOTES.txt", "Prices are rounded to two places.\n")
    return "issue-worker"


@stage
def worker_title(rig: Rig) -> str:
    command = worker_repair(rig)
    rig.model.writes, rig.model.title = ("", ""), "fix: round the total"
    return command


@stage
def worker_signed_first(rig: Rig) -> str:
    rig.repo.signed_branches = ["*"]
    return worker_first(rig)


@stage
def worker_signed_repair(rig: Rig) -> str:
    rig.repo.signed_branches = ["*"]
    return worker_repair(rig)


@stage
def worker_draft(rig: Rig) -> str:
    test = "changes:\n  test: grep -q 'two places' NOTES.txt\n"
    rig.repo.commit({".github/agents/config.yml": test})
    rig.env["RUNNER"] = "bubblewrap"
    return worker_first(rig)


@stage
def worker_draft_repaired(rig: Rig) -> str:
    return _fail_its_check(rig, worker_draft(rig))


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
def worker_update(rig: Rig) -> str:
    rig.prepare(worker_first(rig))
    rig.repo.must_be_up_to_date.add("main")
    rig.repo.commit({"other.py": "X = 1\n"})
    return "issue-worker"


@stage
def worker_conflict(rig: Rig) -> str:
    rig.prepare(worker_first(rig))
    rig.repo.commit({"NOTES.txt": "Prices are in euros.\n"})
    rig.model.writes = ("NOTES.txt", "Prices are in euros, and rounded.\n")
    return "issue-worker"


@stage
def worker_rewritten(rig: Rig) -> str:
    kept = rig.repo.tip()
    rig.repo.commit({"leak.txt": "Committed by mistake.\n"})
    rig.prepare(worker_first(rig))
    rig.repo.add_comment(1, "@tick-agents stop")  # a fresh pull request would take a second run
    rig.prepare("issue-worker")
    rig.repo.commit({"other.py": "X = 1\n"}, start=kept)
    return "issue-worker"


@stage
def loop(rig: Rig) -> str:
    rig.env |= {"LOOP_REPO": "acme/shop", "LOOP_APPROVERS": "maintainer"}
    rig.repo.add_label("loop/blocked")
    ready_issue(rig.repo, "loop/ready")
    return "loop"


@stage
def gramatico_loop(rig: Rig) -> str:
    rig.env |= {"LOOP_REPO": "acme/shop", "LOOP_APPROVERS": "maintainer"}
    rig.env["PIRSIG_APP_ID"] = rig.env.pop("GH_APP_ID")
    rig.env["PIRSIG_APP_PRIVATE_KEY_B64"] = rig.env.pop("GH_APP_PRIVATE_KEY_B64")
    rig.repo.add_label("status/bloqueado")
    ready_issue(rig.repo, "loop/pronto")
    return "gramatico-loop"
