"""The status as one HTML file, which needs no script and loads nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources

from jinja2 import Environment, StrictUndefined

from cli.status import text
from lib.base.text import printable
from lib.base.usage import dollars
from lib.github.records import Json
from lib.scorecard import text as scorecard_text

_NEEDS_A_PERSON = ("blocked", "failed")


@dataclass(frozen=True)
class Total:
    by_day: list[float] | None
    missing: int
    """How many repositories the total leaves out, because they could not be read."""


def as_html(status: Json) -> str:
    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters |= {
        "age": lambda time: text.age(time, status["time"]),
        "money": dollars,
        "rate_limit": text.rate_limit,
        "nothing_waits": text.nothing_waits,
        "standing": _standing,
        "period": scorecard_text.period,
        "sections": scorecard_text.sections,
    }
    repos = status["repos"]
    template = (resources.files("prompts") / "status.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        status,
        no_memory=text.NO_MEMORY,
        most_given_up=text.MOST_GIVEN_UP,
        needs_a_person=_NEEDS_A_PERSON,
        passed=_total([repo["deploys"] and repo["deploys"]["passed"] for repo in repos]),
        failed=_total([repo["deploys"] and repo["deploys"]["failed"] for repo in repos]),
        cost=_total([repo["cost_usd"] for repo in repos]),
        unpriced=sum(repo["unpriced_calls"] for repo in repos),
        no_scorecard=scorecard_text.NO_MEMORY,
    )


def _total(series: Sequence[list[float] | None]) -> Total:
    known = [each for each in series if each is not None]
    return Total([*map(sum, zip(*known, strict=True))] or None, len(series) - len(known))


def _standing(repo: Json) -> str:
    """Return the worst status that any of the repository's work has."""
    found = {each["status"] for each in repo["work"]}
    found |= {"unknown"} if repo["unknown"] or repo["turns"] is None else set()
    order = (*_NEEDS_A_PERSON, "unknown", "off", "waiting")
    has_run = any(turn["ended_at"] for turn in repo["turns"] or ())
    return next((status for status in order if status in found), "ok" if has_run else "not run yet")
