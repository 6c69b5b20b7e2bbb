"""One repository's scorecard in words."""

from datetime import timedelta

from lib.base.clock import now
from lib.base.usage import dollars
from lib.memory.store import Memory

NO_MEMORY = "There is no scorecard, because that needs memory. Set AGENTS_DB_URL."


def scorecard_text(memory: Memory, days: int = 7, *, with_costs: bool) -> str:
    """The last `days` days of the repository that `memory` is about, for all of its agents.

    It is plain text, and takes no request to GitHub. Leave out the costs wherever it may be public.
    """
    if not memory.lasts:
        return NO_MEMORY
    return "\n".join(
        f"{each.agent}: {each.reports} reports, {each.rejected} answers rejected"
        + (f", {dollars(each.cost_usd)}" if with_costs else "")
        for each in memory.reports.tallies(now() - timedelta(days=days))
    )
