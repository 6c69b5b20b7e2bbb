"""What an error of the endpoint means for the run, once every try has been made."""

from lib.model.causes import Cause
from lib.model.endpoint.replies import RequestRefused
from lib.model.interface import (
    KeyRejected,
    Misconfigured,
    ModelFailure,
    NeedsAttention,
    Refused,
    Unavailable,
)


def failure_of(error: RequestRefused, has_worked: bool, turns: int) -> ModelFailure:
    """Return the failure to raise for an error.

    `has_worked` says whether this model has replied in this run, and `turns` is the number of its
    replies in this call.
    """
    cause = error.cause
    is_forbidden = cause is Cause.FORBIDDEN and not has_worked and not error.from_proxy
    if cause is Cause.KEY or is_forbidden:
        return KeyRejected(f"The endpoint rejected the key ({error}). Correct LLM_API_KEY.")
    if cause is Cause.CREDIT:
        return NeedsAttention(f"The endpoint's account has no credit ({error}). Add some.")
    if cause is Cause.NAME and not has_worked:
        # A proxy gives its own 404 for as long as the server behind it is restarting.
        return (NeedsAttention if error.from_proxy else Misconfigured)(
            f"The endpoint has no such model or API ({error}). Correct LLM_BASE_URL, LLM_API or "
            "the model's name; `agent check` lists the names."
        )
    if turns and cause not in (Cause.BUDGET, Cause.RATE, Cause.OUTAGE):
        return Refused.because(str(error))
    return Unavailable.because(str(error))
