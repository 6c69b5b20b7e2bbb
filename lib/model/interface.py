"""What every model offers the harness, and the ways in which a call fails."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from lib.base.check_lines import CheckLine
from lib.base.errors import CredentialRejected, Failure, NeedsPerson, StopsEverything, TryAgain
from lib.base.usage import Usage

READING = ("Read", "Grep", "Glob")
EDITING = (*READING, "Edit", "Write")
"""These can change the dossier's `repo/`, and nothing else."""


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
    """A person should look, but it can be mended while we run: no credit, or no cloud login."""


class Misconfigured(ModelFailure, StopsEverything):
    """A credential, a model's name or a flag is wrong, so no call can work."""


class KeyRejected(Misconfigured, CredentialRejected):
    pass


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
    """Seconds with no sign of life that end the call; 0 for no such limit."""
    inputs: Sequence[str] = ()
    """The dossier's files that the model should start from."""
    warn: Callable[[str], None] = lambda text: None
    follows_paid_work: bool = False
    """An earlier call for this subject is wasted if this one fails, so an outage is waited out."""
    meter: Meter = field(default_factory=Meter)

    @property
    def edits(self) -> bool:
        return "Edit" in self.tools

    @property
    def most_turns(self) -> int:
        return 200 if self.edits else 40


@dataclass(frozen=True)
class Reply:
    answer: object = None
    """Not yet checked against the schema. None where the model gave no answer in that form."""
    gave_up: str = ""
    """Why no answer came and asking again would not help: time, length or a refusal."""


class Model(Protocol):
    def check(self, name: str) -> None:
        """Raise Misconfigured for what can be known without a call."""

    def inspect(self) -> Iterator[CheckLine]:
        """The lines of `agent check`. No call is made."""

    def ask(self, question: Question) -> Reply:
        """Raise a ModelFailure if the call ends with an error. Either way, fill in the meter."""
