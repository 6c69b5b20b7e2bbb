"""What every model offers the harness, and the ways in which a call fails."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from lib.base.check_lines import CheckLine
from lib.base.errors import CredentialRejected, Failure, NeedsPerson, StopsEverything, TryAgain
from lib.base.usage import Usage

READING = ("Read", "Grep", "Glob")
EDITING = (*READING, "Edit", "Write", "NotebookEdit")
"""The tools for an edit. They can change the dossier's `repo/`, and nothing else."""


class ModelFailure(Failure):
    """A call ended with an error. None of these marks a subject's work as done."""


class Unavailable(ModelFailure, TryAgain):
    """The service has an outage, or a limit that ends by itself is reached. The work waits."""

    @classmethod
    def because(cls, why: str) -> "Unavailable":
        return cls(f"The model is unavailable ({why}). The work waits for a later run.")


class Refused(ModelFailure, TryAgain):
    """The service works, and fails on this subject. The other subjects go on."""

    @classmethod
    def because(cls, why: str) -> "Refused":
        return cls(
            f"The model's service answers other requests, and failed on this one ({why}). "
            "A later run tries again."
        )


class Crashed(ModelFailure, TryAgain):
    """The model's program ended with no result. The call may have been paid for."""


class NeedsAttention(ModelFailure, NeedsPerson):
    """A person must act, but need not restart us: there is no credit, or no cloud login."""


class Misconfigured(ModelFailure, StopsEverything):
    """A credential, a model's name or a flag is wrong, so no call can work."""


class KeyRejected(Misconfigured, CredentialRejected):
    """The model's service did not accept our credential."""


class NotSetUp(Misconfigured):
    """There is no model to ask at all."""


@dataclass
class Meter:
    """What one call has used. The model fills it in however the call ends, even by a signal."""

    usage: Usage = field(default_factory=Usage)
    served: bool = False
    """Whether the provider produced anything, even half a reply. If so, the call is paid for."""


@dataclass(frozen=True)
class Question:
    """Everything that a model needs for one call."""

    agent: str
    model: str
    rules: str
    prompt: str
    schema: dict[str, Any]
    folder: Path
    tools: Sequence[str]
    timeout: int
    progress: Callable[[str], None]
    model_variable: str = ""
    """The variable that chose the model, for an error message to name."""
    idle: int = 0
    """The call ends after this many seconds with no output. 0 means no such limit."""
    inputs: Sequence[str] = ()
    """The dossier's files that the model should start from."""
    must_read: Mapping[str, str] = field(default_factory=dict)
    """The text of each file that is sent whole with the prompt, by its name in the dossier."""
    warn: Callable[[str], None] = lambda text: None
    follows_paid_work: bool = False
    """True if an earlier call for this subject is wasted should this one fail.

    We then wait longer for an outage to end.
    """
    meter: Meter = field(default_factory=Meter)

    @property
    def edits(self) -> bool:
        return "Edit" in self.tools

    @property
    def most_turns(self) -> int:
        return 200 if self.edits else 40


@dataclass(frozen=True)
class Reply:
    """What came of a call that ended without an error."""

    answer: object = None
    """The answer, not yet checked against the schema. It is None if the model gave no JSON."""
    gave_up: str = ""
    """Why no answer came and asking again would not help: time, length or a refusal."""
    cut: str = ""
    """The sign that some of `must_read` did not reach the model, in words, if there is one."""


class Model(Protocol):
    def check(self, name: str) -> None:
        """Raise Misconfigured if we can tell without a call that this model cannot be asked."""

    def inspect(self) -> Iterator[CheckLine]:
        """Yield the lines that `agent check` prints about the model, without making a call."""

    def room(self, question: Question) -> int:
        """Return how many bytes of `must_read` this question could carry, without making a call."""

    def ask(self, question: Question) -> Reply:
        """Raise a ModelFailure if the call ends with an error. Either way, fill in the meter."""
