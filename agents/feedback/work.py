"""Turn the label `report-wrong` and 👎 into lessons, and retire those that are taken back."""

import hashlib
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial

from agents.feedback.signals import Objection, Thumbs, by_label, recent_posts
from lib.base.clock import BEGINNING, now, parse_time
from lib.base.errors import Off
from lib.effects.kinds import Comment, Effect, Learn, Retire
from lib.effects.labels import WRONG
from lib.github.marker import Marker
from lib.github.records import Remark
from lib.memory.lessons import Lesson, Standing
from lib.repo.repo import Repo
from lib.task.agent import Agent, Options, Work
from lib.task.task import Task

NAME = "feedback"
SWEEP = "sweep"
Reading = Callable[[], Objection | None]


def find(repo: Repo, options: Options) -> list[Work[Reading]]:
    if not repo.memory.lasts:
        raise Off("it needs a memory to keep lessons in (AGENTS_DB_URL)")
    active = [kept.lesson for kept in repo.memory.lessons.active()]
    works: list[Work[Reading]] = []
    for issue in repo.posts.labelled(WRONG.name, BEGINNING):
        source, version = f"label/{issue.number}", "{updated_at} {comments}".format(**issue.item)
        works.append(Work(source, version, partial(by_label, source, issue, WRONG.name, repo)))
    labelled = {work.subject for work in works}
    gone = [x.source for x in active if x.source.startswith("label/") and x.source not in labelled]
    started, last = now(), repo.memory.recall([SWEEP]).get(SWEEP)
    since = parse_time(last.version) if last and not options.by_name else BEGINNING
    if sweeping := sweep_is_due(since, active, repo):
        posts = [post for post in recent_posts(repo) if post.marker.agent != NAME]
        thumbs = Thumbs(posts, repo)
        works += map(work_on, thumbs.objections())
        gone += thumbs.taken_back(active, on_older_posts=since.date() < started.date())
    works += [Work(source, "taken back", lambda: None) for source in gone]
    return [*works, Work(SWEEP, started.isoformat(), lambda: None)] if sweeping else works


def work_on(objection: Objection) -> Work[Reading]:
    version = hashlib.sha256(objection.reason.encode()).hexdigest()[:12]
    return Work(objection.source, version, lambda: objection)


def sweep_is_due(since: datetime, active: list[Lesson], repo: Repo) -> bool:
    """Hourly, and as soon as someone whose 👎 has no reason yet writes in that thread."""
    if since < now() - timedelta(hours=1):
        return True
    owed = {(x.thread, x.author) for x in active if x.source.startswith("thumb/") and not x.text}
    remarks = map(Remark.read, repo.remarks_since(since.replace(microsecond=0)) if owed else ())
    return any((remark.number, remark.author) in owed for remark in remarks)


def run(work: Work[Reading], repo: Repo, task: Task) -> list[Effect]:
    objection, known = work.item(), repo.memory.lessons.from_source(work.subject)
    if known and known.standing is Standing.FORGOTTEN:
        return []
    active = known.lesson if known and known.standing is Standing.ACTIVE else None
    if not objection or not repo.trusts(objection.person):
        # What someone taught while trusted stands until it is taken back.
        stands = active and objection and objection.person == active.author
        return [Retire(work.subject)] if active and not stands else []
    lesson, post = objection.lesson(repo), objection.post
    if known:
        return [] if active and active.text == lesson.text else [Learn(lesson)]
    thanks = task.render("feedback.report.md", lesson=lesson)
    marker = Marker(NAME, work.subject)
    return [Comment(marker, post.number, thanks, False, post.inline_root), Learn(lesson)]


AGENT = Agent(
    NAME,
    "Turn report-wrong labels and thumbs down into lessons.",
    find,
    run,
    reads=("issues",),
    may_write=("issues", "pull_requests"),
)
