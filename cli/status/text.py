"""The status for a terminal, and the wording that the board shares with it."""

from collections.abc import Iterator, Sequence
from itertools import chain

from tabulate import tabulate

from lib.base.clock import parse_time
from lib.base.text import count, one_line, spaced
from lib.base.usage import dollars
from lib.github.records import Json

NO_MEMORY = "There is no memory (AGENTS_DB_URL), so runs, model calls and cost are not recorded."
MOST_GIVEN_UP = 20


def age(time: str, now: str) -> str:
    seconds = int((parse_time(now) - parse_time(time)).total_seconds())
    for unit, length, least in (("d", 86_400, 2), ("h", 3600, 2), ("min", 60, 1)):
        if seconds >= least * length:
            return f"{seconds // length} {unit} ago"
    return "just now"


def rate_limit(rate: Json | None) -> str:
    if not rate:
        return "unknown"
    return f"{rate['remaining']:,} of {rate['limit']:,} left until {rate['resets_at'][11:16]} UTC"


def nothing_waits(repo: Json) -> str:
    if repo["turns"] is None:
        return "No labelled issue waits. What waits for the other agents is unknown."
    return "Nothing waits, and nothing is blocked."


def as_text(status: Json, issue: int | None, pr: int | None) -> str:
    only_work = issue or pr
    lines = [] if only_work else [*_today(status)]
    lines += _unknown(status)
    for repo in status["repos"]:
        lines += ["", repo["repo"], *(f"  {line}" for line in _unknown(repo))]
        parts = _repo(repo, status["time"])
        if only_work:
            parts = _pull(repo, pr) if pr else chain(_work(repo), _given_up(repo, status["time"]))
        lines += (f"  {line}" for line in parts)
    if not status["repos"] and not status["unknown"]:
        lines.append("No repository was found. Check REPO and the App's installation.")
    return "\n".join(lines).strip()


def _today(status: Json) -> Iterator[str]:
    today = status["today"]
    calls = "unknown"
    if today["calls"] is not None:
        calls = f"{today['calls']:,} ({today['calls_for_strangers']:,} for strangers)"
    most = today["max_usd_per_day"]
    cost = dollars(today["cost_usd"], today["unpriced_calls"]) + (
        "" if most is None else f" of {dollars(most)} (MAX_USD_PER_DAY)"
    )
    yield f"Today (UTC): model calls {calls}, cost {cost}"
    yield (
        f"Caps: {count(today['max_calls_per_day'], 'call')} a day, "
        f"{today['max_calls_per_tick']:,} a tick"
    )
    if status["memory"] == "none":
        yield NO_MEMORY


def _unknown(part: Json) -> list[str]:
    return [spaced(f"Could not read {each['what']}: {each['why']}") for each in part["unknown"]]


def _repo(repo: Json, now: str) -> Iterator[str]:
    turns = repo["turns"] and [
        (
            t["agent"],
            age(t["ended_at"], now) if t["ended_at"] else "no run recorded",
            t["summary"] or "",
        )
        for t in repo["turns"]
    ]
    yield from _section("Last runs", turns)
    yield "Waiting and blocked:"
    yield from (f"  {line}" for line in _work(repo))
    yield from _given_up(repo, now)
    ours = repo["open"] and [
        (f"#{each['number']}", each["kind"], each["agent"], one_line(each["title"], 70))
        for each in repo["open"]
    ]
    yield from _section("Open issues and pull requests by the agents", ours)
    deploys = repo["deploys"] and ", ".join(f"{sum(n)} {k}" for k, n in repo["deploys"].items())
    if unchecked := repo["deploys_unchecked"]:
        deploys += f" ({unchecked} counted without reading their jobs)"
    cost = dollars(repo["cost_usd"] and sum(repo["cost_usd"]), repo["unpriced_calls"])
    yield f"Last two weeks: deploys {deploys or 'unknown'}; cost {cost}"
    yield f"GitHub's rate limit: {rate_limit(repo['rate_limit'])}"


def _work(repo: Json) -> Iterator[str]:
    for each in repo["work"]:
        about = spaced(f"{each['agent']} {each['subject']} {one_line(each['title'], 70)}")
        yield f"{each['status']:8} {about}{'' if each['live'] else ' (as of its last run)'}"
        yield f"{'':8} {spaced(each['why'])}"
    if not repo["work"]:
        yield nothing_waits(repo)


def _pull(repo: Json, number: int) -> Iterator[str]:
    """One line for each agent. The subject is named only where it is not the pull request."""
    own = f"pull/{number}"
    for title in [e["title"] for e in repo["work"] if e["subject"] == own and e["title"]][:1]:
        yield f"#{number} {one_line(title, 70)}"
    for each in repo["work"]:
        about = "" if each["subject"] == own else f"{each['subject'] or 'its last run'}: "
        yield f"{each['agent']:15}  {each['status']:7}  {about}{spaced(each['why'])}"


def _given_up(repo: Json, now: str) -> Iterator[str]:
    if given_up := repo["given_up"]:
        yield "Given up in the last week:"
        for each in given_up[:MOST_GIVEN_UP]:
            about = spaced(f"{each['agent']} {each['subject']} {one_line(each['title'], 70)}")
            yield f"  {about} ({age(each['time'], now)})"
            yield f"    {spaced(each['why'])}"
        if more := len(given_up[MOST_GIVEN_UP:]):
            yield f"  and {more:,} more, which --json lists"


def _section(title: str, rows: Sequence[Sequence[str]] | None) -> Iterator[str]:
    yield f"{title}:{'' if rows else ' unknown' if rows is None else ' none'}"
    cells = [[*map(spaced, row)] for row in rows or ()]
    if cells:
        table = tabulate(cells, tablefmt="plain", disable_numparse=True)
        yield from (f"  {line}" for line in table.split("\n"))
