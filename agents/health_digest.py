"""Once a day, say on one standing issue how the machine and its deploys are."""

import json
from typing import Any

from lib.ci.failures import deploy_runs
from lib.clock import BEGINNING, now, stamp, today
from lib.errors import NeedsPerson, TryAgain
from lib.evidence.dossier import Source
from lib.github.marker import Marker
from lib.github.posts import Post
from lib.github.records import Json, Run
from lib.harness.agent import Agent, Options, Work
from lib.harness.desk import Desk
from lib.harness.repo import Repo
from lib.health.figures import count_deploys, count_work, last_days, start_of
from lib.health.snapshot import Snapshot, read_snapshot
from lib.labels import DIGEST
from lib.publishing.effects import Comment, Effect, Issue

NAME = "health-digest"
STATUSES = ("ok", "warn", "critical")


def find(repo: Repo, options: Options) -> list[Work[bool]]:
    if not repo.info.private and not repo.settings.health.may_be_public:
        raise NeedsPerson(
            f"{repo.name} is public, and a snapshot describes a private machine. Set "
            "DIGEST_PUBLIC=1 to post it there anyway, or name a private repository in REPO."
        )
    forced = now().strftime("-%H%M%S%f") if options.force else ""
    return [Work(f"day/{today()}{forced}", "", options.force)]


def run(work: Work[bool], repo: Repo, desk: Desk) -> list[Effect]:
    issues = [
        i for i in repo.lists.issues(DIGEST.name).back_to(BEGINNING) if "pull_request" not in i
    ]
    previous = last_digest(issues, repo)
    seen = previous.marker.data if previous else {}
    if seen.get("day") == today() and not work.item:
        return []
    thread = min((i for i in issues if i["state"] == "open"), key=lambda i: i["id"], default=None)
    if thread and thread["locked"]:
        raise NeedsPerson(f"Issue #{thread['number']} is locked. Unlock or close it.")
    snapshot = read_snapshot(repo.settings.health, repo.log.secrets)
    desk.admit(needs_model=not snapshot.is_missing)
    since = snapshot.unchanged_since(seen.get("snapshot", ""), seen.get("since", ""))
    age = now() - since
    stale = not snapshot.is_missing and age >= repo.settings.health.max_age
    days = last_days(7)
    can_see = repo.may("actions", "read")
    runs = (
        [r for r in deploy_runs(repo, start_of(days[0])) if not r.by_pull_request]
        if can_see
        else []
    )

    opinion = {} if snapshot.is_missing else ask(snapshot, runs, previous, repo, desk)
    status = opinion.get("status", "warn")
    if stale or opinion.get("dropped"):
        status = max(status, "warn", key=STATUSES.index)
    body = desk.render(
        f"{NAME}.report.md",
        **{"summary": "", "items": [], "dropped": 0, "no_answer": ""}
        | opinion
        | {"status": status},
        day=today(),
        was=seen.get("status"),
        snapshot=snapshot,
        stale_hours=int(age.total_seconds() // 3600) if stale else 0,
        deploys=count_deploys(runs, days) if can_see else None,
        agents=count_work(repo.memory, start_of(days[0])) if repo.memory.lasts else None,
    )
    data = {"day": today(), "status": status, "snapshot": snapshot.digest, "since": stamp(since)}
    comment = Comment(Marker(NAME, work.subject, data), thread["number"] if thread else 0, body)
    if thread:
        return [comment]
    marker, about = Marker(NAME, f"{work.subject}/{len(issues)}"), desk.render(f"{NAME}.issue.md")
    return [
        DIGEST,
        Issue(marker, "Health digest", about, [DIGEST.name], stamp(now()), False),
        comment,
    ]


def last_digest(issues: list[Json], repo: Repo) -> Post | None:
    """It may be on an issue that has since been closed."""
    recent = sorted(issues, key=lambda issue: issue["updated_at"])[-3:]
    comments = [item for issue in recent for item in repo.threads.comments(issue["number"])]
    digests = [post for post in repo.posts.ours(comments) if post.marker.agent == NAME]
    return digests[-1] if digests else None


def ask(
    snapshot: Snapshot, runs: list[Run], previous: Post | None, repo: Repo, desk: Desk
) -> dict[str, Any]:
    dossier = desk.dossier
    dossier.add("snapshot.txt", snapshot.text, Source(snapshot.where))
    dossier.add("deploys.txt", desk.describe(f"{NAME}.deploys.md", runs=runs), Source("deploys"))
    said = previous.item["body"] if previous else "There is no earlier digest."
    dossier.add("previous.md", said, Source("the last digest", previous.url if previous else ""))
    start = stamp(start_of(last_days(8)[0]))
    week = [r for r in repo.memory.reports.latest(14, NAME) if r.answer and r.created_at >= start]
    earlier = [{"time": report.created_at, "digest": report.answer} for report in week]
    dossier.add("last-week.json", json.dumps(earlier, indent=1, ensure_ascii=False))

    asked = desk.ask("items", lambda item: (item, dossier.check(item)), tools=("Read",))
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
    in_tick=False,
    forces="Post another, even if today has one.",
)
