"""Every agent.

Each has a package. Its `agent.py` finds work and is imported in every tick. Its `work.py` does the
work, and is imported only when there is some.
"""

from typing import Any

from agents.ci_doctor.agent import CI_DOCTOR
from agents.custom.agent import CUSTOM, proposing_agents
from agents.deploy_doctor.agent import DEPLOY_DOCTOR
from agents.feedback.agent import FEEDBACK
from agents.flake_annotator.agent import FLAKE_ANNOTATOR
from agents.health_digest.agent import HEALTH_DIGEST
from agents.issue_worker.agent import ISSUE_WORKER
from agents.issue_worker.loop import GRAMATICO_LOOP, LOOP
from agents.mentions.agent import MENTIONS, hearing_commands
from agents.mentions.standing_in import standing_in
from agents.mirror_keeper.agent import MIRROR_KEEPER
from agents.pr_reviewer.agent import PR_REVIEWER
from agents.triage.agent import TRIAGE
from lib.config.models import ModelRole
from lib.task.agent import Agent

_IN_THE_TICK: list[Agent[Any]] = [
    standing_in(DEPLOY_DOCTOR, lambda repo: [DEPLOY_DOCTOR.name, MENTIONS.name]),
    PR_REVIEWER,
    MENTIONS,
    standing_in(MIRROR_KEEPER),
    FLAKE_ANNOTATOR,
    standing_in(hearing_commands(CUSTOM), proposing_agents),
    FEEDBACK,
]
_WORKERS = [standing_in(agent) for agent in (ISSUE_WORKER, LOOP, GRAMATICO_LOOP)]
_OTHERS: list[Agent[Any]] = [TRIAGE, CI_DOCTOR, HEALTH_DIGEST, *_WORKERS]

AGENTS = {agent.name: agent for agent in _IN_THE_TICK + _OTHERS}
ALIASES = {agent.alias: agent.name for agent in AGENTS.values() if agent.alias}
DEFAULT_TICK = [agent.name for agent in _IN_THE_TICK]


def model_roles() -> list[ModelRole]:
    return [agent.role for agent in AGENTS.values() if agent.default_model]
