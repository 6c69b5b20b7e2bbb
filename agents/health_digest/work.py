"""Write the day's digest, and open its standing issue if there is none."""

from collections.abc import Callable
from datetime import date
from typing import Any

from agents.health_digest.agent import DIGEST, NAME
from agents.health_digest.endings import Endings
from agents.health_digest.figures import (
    count_deploys,
    count_work,
    deploys_since,
    last_days,
    start_of,
)
from agents.health_digest.flakiest import flakiest
from agents.health_digest.history import digests_since, read_standing
from agents.health_digest.recoveries import recoveries
from agents.health_digest.snapshot import Snapshot, read_snapshot
from lib.base.clock import now, stamp
from lib.base.errors import NeedsPerson, TryAgain, Wait, as_failure
from lib.base.markdown import fence
from lib.effects.kinds import Comment, Effect, NewIssue
from lib.effects.sealing import unsealed
from lib.evidence.dossier import Source
from lib.github.marker import Marker, MarkerData
from lib.github.posts import Post
from lib.github.runs import Run
from lib.repo.repo import Repo
from lib.scorecard.text import scorecard_text
from lib.task.agent import Work
from lib.task.asking import ask
from lib.task.task import Task

UNJUDGED: dict[str, Any] = {"status": "warn", "items": [], "dropped": 0}


class DigestData(MarkerData, frozen=True, kw_only=True):
    day: str = ""
    status: str | None = None
    snapshot: str = ""
    """A hash of the snapshot's text."""
    since: str = ""
    """When that text last changed."""
    scored: str = ""
    """The day of the last digest that had the scorecard."""


def run(work: Work[tuple[date, bool]], repo: Repo, task: Task) -> list[Effect]:
    (day, forced), standing = work.item, read_standing(repo, NAME)
    issue, previous = standing.issue, standing.previous
    seen = previous.marker.read(DigestData) if previous else DigestData()
    if seen.day == str(day) and not forced:
        return []
    if issue and issue.locked:
        raise NeedsPerson(f"Issue #{issue.number} is locked. Unlock or close it.")
    snapshot = read_snapshot(repo.settings.health, task.log.secrets)
    task.admit(needs_model=not snapshot.is_missing)
    since = snapshot.unchanged_since(seen.snapshot, seen.since)
    age, days = now() - since, last_days(7, day)
    stale = not snapshot.is_missing and age >= repo.settings.health.max_age
    runs, about_ci = _week_of_ci(days, repo, task)

    said = UNJUDGED | ({} if snapshot.is_missing else _judge(snapshot, runs, previous, task))
    urgent = any(item.get("kind") == "needs_person" for item, _ in said["items"])
    if said["status"] == "ok" and (stale or urgent or said["dropped"]):
        said["status"] = "warn"
    body = task.render(
        f"{NAME}.report.md",
        **{"summary": "", "no_answer": ""} | said,
        day=str(day),
        was=seen.status,
        snapshot=snapshot,
        stale_hours=int(age.total_seconds() // 3600) if stale else 0,
        **about_ci,
        agents=count_work(task.memory, days[0], repo.info.private) if task.memory.lasts else None,
        with_costs=repo.info.private,
    )
    scored = seen.scored
    if task.memory.lasts and (scored == str(day) or scored < str(days[0])):
        # Code adds it, so that a report from PROMPTS_DIR has it too.
        card = scorecard_text(task.memory, with_costs=repo.info.private)
        body, scored = f"{body}\n\n### The week's scorecard\n\n{fence(card)}", str(day)
    data = DigestData(
        day=str(day),
        status=said["status"],
        snapshot=snapshot.digest,
        since=stamp(since),
        scored=scored,
    )
    notice = "a person is needed: health is critical" if data.status == "critical" else ""
    marker = Marker(NAME, work.subject).holding(data)
    digest = Comment(marker, issue.number if issue else 0, body, notice=notice)
    if issue:
        return [digest]
    opening = Marker(NAME, work.subject / standing.issues_so_far)
    about = task.render(f"{NAME}.issue.md")
    opened = NewIssue(opening, "Health digest", about, [DIGEST.name], stamp(now()), False)
    return [DIGEST, opened, digest]


def _week_of_ci(
    days: list[date], repo: Repo, task: Task
) -> tuple[list[Run] | None, dict[str, Any]]:
    """The week's deploys, and the report's figures about GitHub Actions."""
    if (listed := deploys_since(repo, days[0], task.log)) is None:
        return None, {"deploys": None, "recoveries": None, "flakiest": None, "unchecked": 0}
    endings, since = Endings(repo, task.log), start_of(days[0])
    runs = endings.of_all(listed)
    return runs, {
        "deploys": count_deploys(runs, days),
        "recoveries": _if_possible("outages", lambda: recoveries(runs, since, endings, repo), task),
        "flakiest": _if_possible("flaky failures", lambda: flakiest(since, repo, task), task),
        "unchecked": endings.unchecked,
    }


def _if_possible(what: str, count: Callable[[], object], task: Task) -> object:
    """None if the count fails. The machine's health matters more, so the digest goes on."""
    try:
        return count()
    except Exception as error:  # noqa: BLE001
        reason = error if isinstance(error, Wait) else as_failure(error)
        task.log.warn(f"the week's {what} could not be counted: {reason}")
        return None


def _judge(
    snapshot: Snapshot, runs: list[Run] | None, last: Post | None, task: Task
) -> dict[str, Any]:
    dossier = task.open_dossier()
    dossier.add("snapshot.txt", snapshot.readable(dossier.secrets), Source(snapshot.where))
    dossier.add("deploys.txt", task.describe(f"{NAME}.deploys.md", runs=runs), Source("deploys"))
    if last:
        dossier.add("previous.md", unsealed(last.item["body"]), Source("the last digest", last.url))
    else:
        dossier.add_view("previous.md", "There is no earlier digest.")
    week = digests_since(task.memory, NAME, last_days(8, now().date())[0])
    dossier.add_view("last-week.md", week or "No earlier digest is remembered.")

    asked = ask(task, "items", lambda item: (item, dossier.check(item)), tools=("Read",))
    if not asked.readable:
        if len(asked.answers) > 1:
            raise TryAgain("two answers broke the digest's schema, so nothing was posted.")
        return {"no_answer": asked.failure}
    latest = asked.readable[0]
    answer = latest.answer or {}
    return {
        "status": answer["status"],
        # A summary may speak of an item that was dropped, so it is used only if none was.
        "summary": "" if latest.faults else answer["summary"],
        "items": latest.verified,
        "dropped": len(latest.faults),
    }
