"""A local stand-in for GitHub over real git repositories."""

from sandbox.faults import Fault
from sandbox.git import Executable, Link, Submodule
from sandbox.messages import Request
from sandbox.pushes import WORKFLOW_TIMEOUT
from sandbox.records import (
    Comment,
    Event,
    Issue,
    Job,
    Label,
    Pull,
    Reaction,
    Review,
    ReviewComment,
    Run,
)
from sandbox.repo import Repo
from sandbox.service import Sandbox
from sandbox.tokens import Token

__all__ = [
    "WORKFLOW_TIMEOUT",
    "Comment",
    "Event",
    "Executable",
    "Fault",
    "Issue",
    "Job",
    "Label",
    "Link",
    "Pull",
    "Reaction",
    "Repo",
    "Request",
    "Review",
    "ReviewComment",
    "Run",
    "Sandbox",
    "Submodule",
    "Token",
]
