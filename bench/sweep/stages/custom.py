"""The stages of a repository's own agents: each kind of write, asked for and not."""

import json

from support import outages
from support.cases import failed_deploy, open_pull

from sweep.rig import Rig
from sweep.stages.steps import stage, stage_with_memory, tick


def _define(rig: Rig, writes: str, **when: str) -> str:
    agents = {"helper": {"when": when, "prompt": "Look at it.", "writes": writes}}
    outages.configure(rig.repo, json.dumps({"custom": agents}))
    return tick(rig, "custom")


def _on_command(rig: Rig, writes: str) -> str:
    command = _define(rig, writes, command="look")
    rig.repo.add_comment(rig.repo.add_issue().number, "@bot look")
    return command


@stage
def custom_reply(rig: Rig) -> str:
    return _on_command(rig, "comment")


@stage
def custom_issue(rig: Rig) -> str:
    return _on_command(rig, "issue")


@stage
def custom_pull_request(rig: Rig) -> str:
    return _on_command(rig, "pull_request")


@stage_with_memory
def custom_new_head(rig: Rig) -> str:
    rig.prepare(_define(rig, "comment", pull_request="*.py"))
    open_pull(rig.repo)
    return "tick"


@stage_with_memory
def custom_unasked_change(rig: Rig) -> str:
    rig.prepare(_define(rig, "pull_request", label="mend"))
    rig.repo.label(rig.repo.add_issue(), "mend")
    return "tick"


def _scheduled(rig: Rig, writes: str) -> str:
    """It is due, since memory is made to say that we have known the agent for a century."""
    rig.prepare(_define(rig, writes, schedule="0 0 1 1 *"))
    earlier = """version = replace(version, '"20', '"19')"""
    rig.memory.read(f"UPDATE subjects SET {earlier} WHERE subject = 'starts' RETURNING 1")
    return "custom"


@stage_with_memory
def custom_scheduled_issue(rig: Rig) -> str:
    return _scheduled(rig, "issue")


@stage_with_memory
def custom_scheduled_change(rig: Rig) -> str:
    return _scheduled(rig, "pull_request")


@stage
def custom_repair(rig: Rig) -> str:
    rig.prepare(custom_pull_request(rig))
    failed_deploy(rig.repo, workflow="ci", branch=rig.repo.pulls[0].branch, event="pull_request")
    rig.model.writes = ("NOTES.txt", "Prices are rounded to two places.\n")
    return "tick"
