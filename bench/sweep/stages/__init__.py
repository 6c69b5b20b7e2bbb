"""The work of the sweep. A stage sets up one step of one agent, and names the command for it."""

from sweep.stages import custom, deploys, issues, own_pulls, pulls, slack  # noqa: F401 (each adds)
from sweep.stages.steps import NEED_MEMORY, STAGES

__all__ = ["NEED_MEMORY", "STAGES"]
