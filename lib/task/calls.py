"""What a task asks of the model, and its record of each call."""

from dataclasses import dataclass, field
from typing import Any

from lib.base.usage import Usage


@dataclass(frozen=True)
class Inquiry:
    """Together with the dossier, this is all that a replay needs. Memory stores it."""

    role: str
    """The agent whose prompt, schema and model are used, or the checker."""
    claims: str
    """The name of the list in the answer whose items are checked, such as `evidence`."""
    tools: list[str]
    values: dict[str, Any]
    """They fill the prompt, so they must be our own words and never foreign text."""
    form: str = ""
    """The name of a prompt and schema to use in place of the role's."""
    seconds: int = 0
    """A time limit in place of MODEL_TIMEOUT."""
    must_read: list[str] = field(default_factory=list)
    """The dossier's files that are sent whole with the prompt. See `room_for_inputs`."""
    most_calls: int = 2
    """With 1, an answer that fails our checks is not asked for again."""
    addition: str = ""
    """A prompt that follows the usual one, even if PROMPTS_DIR has replaced that."""

    @property
    def edits(self) -> bool:
        return "Edit" in self.tools


@dataclass
class ModelCall:
    inquiry: Inquiry
    usage: Usage
    case: dict[str, Any] | None
    """The inquiry and the dossier as memory keeps them for a replay, if it does."""
    answer: dict[str, Any] | None = None
    """None unless an answer came and fits the schema."""
