"""Every agent, in the order that a tick runs them by default."""

from typing import Any

from agents import deploy_doctor, pr_reviewer
from lib.harness.agent import Agent

_ALL: tuple[Agent[Any], ...] = (deploy_doctor.AGENT, pr_reviewer.AGENT)
AGENTS = {agent.name: agent for agent in _ALL}
