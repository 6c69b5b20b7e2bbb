"""A scorecard in words, which the command, the board and the digest share."""

from collections.abc import Iterator
from datetime import timedelta

from lib.base.text import count, duration
from lib.base.usage import dollars
from lib.github.records import Json
from lib.memory.store import Memory
from lib.scorecard.counting import WEEK, scorecard

NO_MEMORY = "There is no scorecard, because that needs memory. Set AGENTS_DB_URL."
Lines = list[tuple[str, str]]
"""Each has a label and its figures."""
_ALWAYS_SHOWN = ("raised", "fixed", "withdrawn", "dismissed", "merged_unfixed")
_ALWAYS_SHOWN_OF_PULLS = ("opened", "merged", "closed")
_WORDS = {
    "merged_unfixed": "merged unfixed",
    "moot": "no longer relevant",
    "unknown": "with an unknown outcome",
}


def scorecard_text(memory: Memory, days: int = WEEK, *, with_costs: bool) -> str:
    """The last `days` days of the repository that `memory` is about, for all of its agents.

    It is plain text, and takes no request to GitHub. Leave out the costs wherever it may be public.
    """
    card = scorecard(memory, days, with_costs=with_costs)
    return as_text(card) if memory.lasts else NO_MEMORY  # it may have failed while we read


def as_text(card: Json) -> str:
    rows = [period(card)]
    for name, lines in sections(card):
        rows += ["", name, *(f"  {label:<16}{figures}" for label, figures in lines)]
    return "\n".join(rows)


def period(card: Json) -> str:
    if not card["since"]:
        return "Nothing has been observed yet. Counting begins with the next tick here."
    days, since = count(card["days"], "day"), f"{card['since'][:10]} {card['since'][11:16]} UTC"
    said = f"The last {days}, since {since}."
    if not card["is_whole"]:
        said = f"Since {since}, when counting began. The rest of the last {days} is unknown."
    return said if card["agents"] else f"{said} No work was observed."


def sections(card: Json) -> list[tuple[str, Lines]]:
    """Each agent, and their total if there are several. What an agent never did gets no line."""
    parts = [(each["agent"], each) for each in card["agents"]]
    parts += [("All agents", card["total"])] if len(parts) > 1 else []
    return [(name, [*_lines(figures)]) for name, figures in parts]


def _lines(figures: Json) -> Iterator[tuple[str, str]]:
    if any(figures["findings"].values()):
        yield "Findings", _counts(figures["findings"], _ALWAYS_SHOWN)
    if any(figures["pulls"].values()):
        yield "Pull requests", _counts(figures["pulls"], _ALWAYS_SHOWN_OF_PULLS)
    outages = figures["outages"]
    if outages["reported"] or outages["recovered"]:
        numbers = {key: outages[key] for key in ("reported", "recovered", "open", "unknown")}
        yield "Outages", _counts(numbers, ("reported", "recovered"))
        yield "To diagnosis", _median(outages["to_diagnosis"])
        yield "To recovery", _median(outages["to_recovery"])
    if (thumbs := figures["thumbs"])["posts"]:
        given = f"{thumbs['up']} 👍, {thumbs['down']} 👎" if thumbs["observed"] else "unknown"
        yield (
            "Reactions",
            f"{given} ({thumbs['observed']} of {count(thumbs['posts'], 'post')} read)",
        )
    answers = figures["answers"]
    if answers["calls"] or answers["rejected"]:
        calls = count(answers["calls"], "model call")
        yield "Answers", f"{answers['rejected']} failed verification, in {calls}"
    if cost := figures["cost"]:
        unpriced = f" ({cost['unpriced_calls']} of {count(answers['calls'], 'call')} with no price)"
        yield "Cost", _money(cost) + (unpriced if cost["unpriced_calls"] else "")
        if each := cost["per_fixed_finding"]:
            yield "Cost per fix", f"{_money(each)} for each fixed finding"
        if each := cost["per_merged_pull"]:
            yield "Cost per merge", f"{_money(each)} for each merged pull request"


def _counts(numbers: Json, always: tuple[str, ...]) -> str:
    shown = (key for key, number in numbers.items() if number or key in always)
    return ", ".join(f"{numbers[key]} {_WORDS.get(key, key)}" for key in shown)


def _median(times: Json) -> str:
    if not times["observed"]:
        return "not observed"
    length = duration(timedelta(seconds=times["median_seconds"]))
    return f"{length} (median of {times['observed']})"


def _money(cost: Json) -> str:
    return dollars(cost["at_least_usd"], cost["unpriced_calls"])
