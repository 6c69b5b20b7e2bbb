"""One repository's scorecard as plain data, which docs/formats.md describes. None is unknown."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from statistics import median

from lib.base.clock import now, parse_time, stamp
from lib.github.records import Json
from lib.memory.calls import Spending
from lib.memory.outcomes import CLOSED, MERGED, OPEN, START, SWEEP, UNKNOWN, Observed, Thing
from lib.memory.store import Memory
from lib.scorecard.observing import MOOT, RECOVERED
from lib.scorecard.sweeping import DISMISSED, MERGED_UNFIXED

WEEK = 7
_STILL_OPEN_FOR = timedelta(days=1)
"""If we have not looked at a pull request for longer, we no longer say that it is open."""


def scorecard(memory: Memory, days: int = WEEK, *, with_costs: bool) -> Json:
    """Every figure is about one period: the last `days` days, or as much of them as we watched."""
    time, started = now(), memory.outcomes.mark(START)
    if not started:
        return {"days": days, "since": None, "is_whole": False, "total": None, "agents": []}
    since = max(started, stamp(time - timedelta(days=days)))
    fresh = stamp(time - _STILL_OPEN_FOR)
    period = _Period(since, "" if memory.outcomes.mark(SWEEP) >= fresh else fresh)
    seen, spent = memory.outcomes.since(since), memory.calls.spending(since)
    rejected = {each.agent: each.rejected for each in memory.reports.tallies(parse_time(since))}
    names = sorted({*(each.agent for each in seen), *spent, *rejected})

    def figures(agents: Sequence[str]) -> Json:
        theirs = [each for each in seen if each.agent in agents]
        findings, pulls, posts, outages = (
            [each for each in theirs if each.kind is kind]
            for kind in (Thing.FINDING, Thing.PULL, Thing.POST, Thing.OUTAGE)
        )
        spendings = [spent[name] for name in agents if name in spent]
        calls = sum(each.calls for each in spendings)
        card: Json = {
            "findings": period.findings(findings),
            "thumbs": _thumbs(posts),
            "pulls": period.pulls(pulls),
            "outages": period.outages(outages),
            "answers": {"calls": calls, "rejected": sum(rejected.get(name, 0) for name in agents)},
        }
        if not with_costs:
            return card | {"cost": None}

        def cost_of_each(number: int, things: Sequence[Observed]) -> Json | None:
            """With no call in the period, the work was paid for earlier, and so was not free."""
            paid = [spent[name] for name in sorted({t.agent for t in things}) if name in spent]
            return _cost(paid, number) if number and paid else None

        ratios = {
            "per_fixed_finding": cost_of_each(card["findings"]["fixed"], findings),
            "per_merged_pull": cost_of_each(card["pulls"]["merged"], pulls),
        }
        return card | {"cost": _cost(spendings, 1) | ratios}

    return {
        "days": days,
        "since": since,
        "is_whole": since > started,
        "total": figures(names),
        "agents": [{"agent": name, **figures([name])} for name in names],
    }


@dataclass(frozen=True)
class _Period:
    since: str
    unwatched_before: str
    """What was open before this time may have ended with nobody looking."""

    def findings(self, findings: Sequence[Observed]) -> Json:
        states = self._states(findings)
        return {
            "raised": self._begun(findings),
            "fixed": states["fixed"],
            "withdrawn": states["withdrawn"],
            "dismissed": states[DISMISSED],
            "merged_unfixed": states[MERGED_UNFIXED],
            "moot": states[MOOT] + states[CLOSED],
            "open": states[OPEN],
            "unknown": states[UNKNOWN],
        }

    def pulls(self, pulls: Sequence[Observed]) -> Json:
        states = self._states(pulls)
        ends = {state: states[state] for state in (MERGED, CLOSED, OPEN, UNKNOWN)}
        return {"opened": self._begun(pulls), **ends}

    def outages(self, outages: Sequence[Observed]) -> Json:
        """An outage that another has followed on its branch is over, though we saw no pass."""
        places = [(each.name.rpartition(" ")[0], each) for each in outages]
        latest = dict(sorted(places, key=lambda pair: pair[1].facts["since"]))
        unended = [each for each in outages if each.state == OPEN]
        still_open = sum(each in latest.values() for each in unended)
        reported = [each for each in outages if each.began_at >= self.since]
        return {
            "reported": len(reported),
            "recovered": sum(each.state == RECOVERED for each in outages),
            "open": still_open,
            "unknown": len(unended) - still_open,
            "to_diagnosis": _time_until("diagnosed_at", reported),
            "to_recovery": _time_until("passed_at", outages),
        }

    def _begun(self, things: Sequence[Observed]) -> int:
        return sum(each.began_at >= self.since for each in things)

    def _states(self, things: Sequence[Observed]) -> Counter[str]:
        return Counter(
            UNKNOWN if each.state == OPEN and each.began_at < self.unwatched_before else each.state
            for each in things
        )


def _time_until(fact: str, outages: Sequence[Observed]) -> Json:
    known = (each.facts for each in outages if fact in each.facts)
    lengths = [(parse_time(f[fact]) - parse_time(f["since"])).total_seconds() for f in known]
    lengths = [each for each in lengths if each >= 0]  # a pass can end before the failure does
    return {"median_seconds": round(median(lengths)) if lengths else None, "observed": len(lengths)}


def _thumbs(posts: Sequence[Observed]) -> Json:
    read = [each.facts for each in posts if each.facts]
    sums = {key: sum(f[key] for f in read) if read or not posts else None for key in ("up", "down")}
    return {**sums, "posts": len(posts), "observed": len(read)}


def _cost(spendings: Sequence[Spending], shared_by: int) -> Json:
    known = round(sum(each.cost_usd for each in spendings) / shared_by, 6)
    unpriced = sum(each.unpriced for each in spendings)
    return {"usd": None if unpriced else known, "at_least_usd": known, "unpriced_calls": unpriced}
