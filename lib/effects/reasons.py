"""Why an agent does nothing, or no more than it does. `agent status --pr` shows it."""

from collections.abc import Iterable, Sequence

from lib.effects.kinds import Effect


class _Explained(list[Effect]):
    why = ""


def because(why: str, effects: Iterable[Effect] = ()) -> list[Effect]:
    """These effects, or none, together with the reason."""
    explained = _Explained(effects)
    explained.why = why
    return explained


def reason_for(effects: Sequence[Effect]) -> str:
    """Empty if the agent gave none."""
    return effects.why if isinstance(effects, _Explained) else ""
