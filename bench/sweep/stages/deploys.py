"""The stages that start from a failed deploy."""

from datetime import timedelta

from support import cases, outages
from support.cases import failed_deploy
from support.ticks import merged_pull

from sweep.rig import Rig
from sweep.stages.steps import say, stage, stage_with_memory, tick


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
    return tick(rig, "deploy-doctor")


@stage
def doctor_repeat_pass(rig: Rig) -> str:
    rig.env["GROUP_FAILURES"] = "1"
    _reported(rig)
    failed_deploy(rig.repo)
    rig.repo.add_run(conclusion="success")
    return tick(rig, "deploy-doctor")


@stage
def outage_suspect(rig: Rig) -> str:
    outages.configure(rig.repo)
    rig.model.answers["what_failed"] = outages.blame(outages.bad_merge(rig.repo))["answer"]
    return tick(rig, "deploy-doctor")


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
    return tick(rig, "deploy-doctor")


@stage
def doctor_repair(rig: Rig) -> str:
    rig.prepare(doctor_report_note_fix(rig))
    failed_deploy(rig.repo, workflow="ci", branch=rig.repo.pulls[-1].branch, event="pull_request")
    rig.model.writes = ("NOTES.txt", "Prices are rounded to two places.\n")
    return "tick"


@stage
def doctor_fix_replaced(rig: Rig) -> str:
    kept = rig.repo.tip()
    rig.repo.commit({"leak.txt": "Committed by mistake.\n"})
    failed_deploy(rig.repo)
    rig.env["FIX_PRS"] = "1"
    rig.prepare("deploy-doctor")
    rig.repo.commit({"other.py": "X = 1\n"}, start=kept)
    return tick(rig, "deploy-doctor")


@stage
def mentions_rerun(rig: Rig) -> str:
    _transient(rig)
    rig.prepare("deploy-doctor")
    return say(rig, rig.repo.issues[0].number, "rerun")


@stage
def mentions_revert(rig: Rig) -> str:
    rig.prepare(outage_suspect(rig))
    return say(rig, rig.repo.issues[0].number, "revert")


@stage
def mentions_fix(rig: Rig) -> str:
    return say(rig, _reported(rig), "try a fix")


@stage
def feedback(rig: Rig) -> str:
    rig.repo.add_comment(_reported(rig), "The variable comes from the vault.")
    rig.repo.label(rig.repo.issues[0], "report-wrong")
    rig.repo.react(rig.repo.issues[0])
    return tick(rig, "feedback")


@stage_with_memory
def feedback_taken_back(rig: Rig) -> str:
    rig.prepare(feedback(rig))
    rig.repo.unlabel(rig.repo.issues[0], "report-wrong")
    return "tick"
