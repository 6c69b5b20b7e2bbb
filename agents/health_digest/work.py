"""Once a day, say on one standing issue how the machine and its deploys are."""

from datetime import date
from typing import Any

from agents.health_digest.figures import count_deploys, count_work, deploys_since, last_days
from agents.health_digest.history import digests_since, read_standing
from agents.health_digest.snapshot import Snapshot, read_snapshot
from lib.base.clock import now, stamp
from lib.base.errors import NeedsPerson, TryAgain
from lib.effects.kinds import Comment, Effect, NewIssue, unsealed
from lib.effects.labels import DIGEST
from lib.evidence.dossier import Source
from lib.github.marker import Marker
from lib.github.posts import Post
from lib.github.records import Run
from lib.repo.repo import Repo
from lib.task.agent import Agent, Options, Work
from lib.task.task import Task

NAME = "health-digest"
UNJUDGED: dict[str, Any] = {"status": "warn", "items": [], "dropped": 0}


def find(repo: Repo, options: Options) -> list[Work[tuple[date, bool]]]:
    if not repo.info.private and not repo.settings.health.may_be_public:
        raise NeedsPerson(
            f"{repo.name} is public, and a snapshot describes a private machine. Set "
            "DIGEST_PUBLIC=1 to post it there anyway, or name a private repository in REPO."
        )
    time = now()  # read once: a run that passes midnight must not use up the next day's digest
    subject = f"day/{time.date()}" + (f"-{time:%H%M%S%f}" if options.force else "")
    return [Work(subject, "", (time.date(), options.force))]


def run(work: Work[tuple[date, bool]], repo: Repo, task: Task) -> list[Effect]:
    (day, forced), standing = work.item, read_standing(repo, NAME)
    issue, seen = standing.issue, standing.previous.marker.data if standing.previous else {}
    if seen.get("day") == str(day) and not forced:
        return []
    if issue and issue["locked"]:
        raise NeedsPerson(f"Issue #{issue['number']} is locked. Unlock or close it.")
    snapshot = read_snapshot(repo.settings.health, repo.log.secrets)
    task.admit(needs_model=not snapshot.is_missing)
    since = snapshot.unchanged_since(seen.get("snapshot"), seen.get("since"))
    age, days = now() - since, last_days(7, day)
    stale = not snapshot.is_missing and age >= repo.settings.health.max_age
    runs = deploys_since(repo, days[0])

    said = UNJUDGED | ({} if snapshot.is_missing else ask(snapshot, runs, standing.previous, task))
    urgent = any(item.get("kind") == "needs_person" for item, _ in said["items"])
    if said["status"] == "ok" and (stale or urgent or said["dropped"]):
        said["status"] = "warn"
    body = task.render(
        f"{NAME}.report.md",
        **{"summary": "", "no_answer": ""} | said,
        day=str(day),
        was=seen.get("status"),
        snapshot=snapshot,
        stale_hours=int(age.total_seconds() // 3600) if stale else 0,
        deploys=None if runs is None else count_deploys(runs, days),
        agents=count_work(repo.memory, days[0]) if repo.memory.lasts else None,
    )
    data = {"day": str(day), "status": said["status"], "snapshot": snapshot.digest}
    marker = Marker(NAME, work.subject, data | {"since": stamp(since)})
    if issue:
        return [Comment(marker, issue["number"], body)]
    opening = Marker(NAME, f"{work.subject}/{standing.issues_so_far}")
    about = task.render(f"{NAME}.issue.md")
    opened = NewIssue(opening, "Health digest", about, [DIGEST.name], stamp(now()), False)
    return [DIGEST, opened, Comment(marker, 0, body)]


def ask(
    snapshot: Snapshot, runs: list[Run] | None, last: Post | None, task: Task
) -> dict[str, Any]:
    dossier, memory = task.dossier, task.context.memory
    dossier.add("snapshot.txt", snapshot.readable(dossier.secrets), Source(snapshot.where))
    dossier.add("deploys.txt", task.describe(f"{NAME}.deploys.md", runs=runs), Source("deploys"))
    if last:
        dossier.add("previous.md", unsealed(last.item["body"]), Source("the last digest", last.url))
    else:
        dossier.add_view("previous.md", "There is no earlier digest.")
    week = memory and digests_since(memory, NAME, last_days(8, now().date())[0])
    dossier.add_view("last-week.md", week or "No earlier digest is remembered.")

    asked = task.ask("items", lambda item: (item, dossier.check(item)), tools=("Read",))
    if not asked.readable:
        if len(asked.attempts) > 1:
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


AGENT = Agent(
    NAME,
    "Post the day's health digest.",
    find,
    run,
    reads=("issues",),
    writes=("issues",),
    forces="Post another, even if today has one.",
)
