"""What model calls have used, and what they cost."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Usage:
    """The totals of one or more model calls. Add two of these with `+`."""

    model: str = ""
    engine: str = ""
    """The program that ran the model, with its version."""
    calls: int = 0
    rejected: int = 0
    quotes: int = 0
    verified: int = 0
    turns: int = 0
    seconds: float = 0.0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0.0

    def __add__(self, other: "Usage") -> "Usage":
        """Add up the numbers, and join the names of models and engines without repeats."""
        sums: dict[str, Any] = {
            name: ", ".join(
                dict.fromkeys(filter(None, f"{getattr(self, name)}, {value}".split(", ")))
            )
            if isinstance(value, str)
            else value + getattr(self, name)
            for name, value in vars(other).items()
        }
        return Usage(**sums)


def dollars(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    return f"${cost:.4f}" if 0 < cost < 0.01 else f"${cost:.2f}"
