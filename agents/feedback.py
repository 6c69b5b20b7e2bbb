"""Turn the label `report-wrong` and 👎 into lessons, and retire those that are taken back."""

import hashlib
from collections.abc import Callable
from datetime import timedelta
from functools import partial

from lib.clock import BEGINNING, now, parse_time
from lib.errors import Off
from lib.github.marker import Marker
from lib.github.records import Remark
from lib.harness.agent import Agent, Options, Work
from lib.harness.desk import Desk
from lib.harness.repo import Repo
from lib.labels import WRONG
from lib.learning.signals import Objection, by_label, by_thumb, recent_posts, thumbs_on
from lib.memory.lessons import Lesson
from lib.publishing.effects import Comment, Effect, Learn, Retire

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
    looked_at = ["label/"]
    if sweeping := options.by_name or sweep_is_due(active, repo):
        for post in (post for post in recent_posts(repo) if post.marker.agent != NAME):
            looked_at.append(thumbs_on(post))
            works += map(work_on, by_thumb(post, repo))
    standing = {work.subject for work in works}
    for lesson in active:
        if lesson.source.startswith(tuple(looked_at)) and lesson.source not in standing:
            works.append(Work(lesson.source, "taken back", lambda: None))
    return [*works, Work(SWEEP, now().isoformat(), lambda: None)] if sweeping else works


def work_on(objection: Objection) -> Work[Reading]:
    version = hashlib.sha256(objection.reason.encode()).hexdigest()[:12]
    return Work(objection.source, version, lambda: objection)


def sweep_is_due(active: list[Lesson], repo: Repo) -> bool:
    """Hourly, and as soon as someone whose 👎 has no reason yet writes in that thread."""
    last = repo.memory.recall([SWEEP]).get(SWEEP)
    if not last or (since := parse_time(last.version)) < now() - timedelta(hours=1):
        return True
    owed = {(x.thread, x.author) for x in active if x.source.startswith("thumb/") and not x.text}
    remarks = map(Remark.read, repo.remarks_since(since.replace(microsecond=0)) if owed else ())
    return any((remark.number, remark.author) in owed for remark in remarks)


def run(work: Work[Reading], repo: Repo, desk: Desk) -> list[Effect]:
    objection, known = work.item(), repo.memory.lessons.from_source(work.subject)
    if not objection:
        return [Retire(work.subject)] if known and known.standing == "active" else []
    lesson, post = objection.lesson(repo), objection.post
    if known:
        same = (known.lesson.text, known.standing) == (lesson.text, "active")
        return [] if same or known.standing == "forgotten" else [Learn(lesson)]
    thanks = desk.render("feedback.report.md", lesson=lesson)
    marker = Marker(NAME, work.subject)
    return [Learn(lesson), Comment(marker, post.number, thanks, False, post.inline_root)]


AGENT = Agent(
    NAME,
    "Turn report-wrong labels and thumbs down into lessons.",
    find,
    run,
    reads=("issues",),
    may_write=("issues", "pull_requests"),
    asks_model=False,
)
