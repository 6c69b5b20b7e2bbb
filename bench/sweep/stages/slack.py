"""The stages with a channel in Slack: news for a thread, and commands that are given in one."""

from sandbox.slack import BOT_USER
from sweep.rig import MEMBER, Rig
from sweep.stages.deploys import doctor_report_note_fix, outage_recovery, outage_suspect
from sweep.stages.issues import worker_first
from sweep.stages.steps import say, stage, tick


def _tell(rig: Rig, words: str, member: str = MEMBER) -> str:
    rig.slack.say(member, f"<@{BOT_USER}> {words}", rig.slack.messages[0])
    return tick(rig, "mentions")


@stage
def slack_outage(rig: Rig) -> str:
    rig.join_slack()
    return outage_suspect(rig)


@stage
def slack_recovery(rig: Rig) -> str:
    rig.join_slack()
    return outage_recovery(rig)


@stage
def slack_fix_merged(rig: Rig) -> str:
    rig.join_slack()
    rig.prepare(doctor_report_note_fix(rig))
    rig.repo.merge(rig.repo.pulls[-1])
    return tick(rig, "mentions")


@stage
def slack_worker(rig: Rig) -> str:
    rig.join_slack()
    return worker_first(rig)


@stage
def slack_stop(rig: Rig) -> str:
    rig.prepare(slack_worker(rig))
    _tell(rig, "retry", member="U0NOTALLOWED")
    return _tell(rig, "stop")


@stage
def slack_retry(rig: Rig) -> str:
    rig.prepare(slack_worker(rig))
    rig.prepare(say(rig, 1, "stop"))
    return _tell(rig, "retry")


@stage
def slack_unlabelled(rig: Rig) -> str:
    rig.prepare(slack_worker(rig))
    rig.repo.unlabel(rig.repo.issues[0], "agent-working")
    return tick(rig, "mentions")
