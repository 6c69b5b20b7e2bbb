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
    unpriced: int = 0
    """The calls that `cost_usd` leaves out, because nobody told us their cost."""

    @property
    def cost(self) -> str:
        """The cost in words. A stored report has no `unpriced`, but no call is free."""
        return dollars(self.cost_usd, self.unpriced or (0 if self.cost_usd else self.calls))

    @property
    def named_cost(self) -> str:
        """The same, for a place where no heading says that it is a cost."""
        return self.cost if self.cost_usd or not self.calls else f"cost {self.cost}"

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


def dollars(cost: float | None, unpriced: int | None = 0) -> str:
    """`unpriced` is the number of calls that `cost` leaves out."""
    if cost is None or (unpriced and not cost):
        return "unknown"
    amount = f"${cost:.4f}" if 0 < cost < 0.01 else f"${cost:.2f}"
    return f"at least {amount}" if unpriced else amount
