"""The stages of a repository's own agents: each kind of write, asked for and not."""

import json

from support import outages
from support.cases import open_pull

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
