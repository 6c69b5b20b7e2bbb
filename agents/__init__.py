"""Every agent, in the order that a tick runs them by default."""

from typing import Any

from agents import (
    deploy_doctor,
    feedback,
    flake_annotator,
    health_digest,
    issue_worker,
    loop,
    mentions,
    mirror_keeper,
    pr_reviewer,
    triage,
)
from lib.harness.agent import Agent

_ALL: tuple[Agent[Any], ...] = (
    deploy_doctor.AGENT,
    pr_reviewer.AGENT,
    mentions.AGENT,
    mirror_keeper.AGENT,
    flake_annotator.AGENT,
    feedback.AGENT,
    triage.AGENT,
    health_digest.AGENT,
    issue_worker.AGENT,
    loop.AGENT,
    loop.GRAMATICO,
)
AGENTS = {agent.name: agent for agent in _ALL}
