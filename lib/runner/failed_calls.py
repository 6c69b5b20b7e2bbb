"""What it means for a subject when its work ends with an error, and no effects."""

from lib.base.errors import Failure, Wait
from lib.base.usage import Usage
from lib.github.errors import OUTAGES

_PAUSES = (Wait, *OUTAGES)


def counts_towards_parking(error: Exception, spent: Usage) -> bool:
    """Only a failure that cost a model call counts, so that we never pay for one subject
    forever."""
    return bool(spent.calls) and not isinstance(error, _PAUSES)


def returns_the_attempt(error: Exception, spent: Usage) -> bool:
    """Whether an attempt at a change, which was announced on GitHub, is given back unused."""
    return not spent.calls and isinstance(error, Failure | Wait)
