"""Every agent, in the order that a tick runs them by default."""

from typing import Any

from agents import (
    deploy_doctor,
    feedback,
    flake_annotator,
    health_digest,
    mentions,
    pr_reviewer,
    triage,
)
from lib.harness.agent import Agent

_ALL: tuple[Agent[Any], ...] = (
    deploy_doctor.AGENT,
    pr_reviewer.AGENT,
    mentions.AGENT,
    flake_annotator.AGENT,
    feedback.AGENT,
    triage.AGENT,
    health_digest.AGENT,
)
AGENTS = {agent.name: agent for agent in _ALL}
