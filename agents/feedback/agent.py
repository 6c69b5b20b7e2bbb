"""Find what people have called wrong, and what they have taken back."""

import hashlib
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial

from agents.feedback.signals import Objection, Thumbs, by_label, recent_posts
from lib.base.clock import BEGINNING, now, parse_time
from lib.base.errors import Failure, Off, Wait
from lib.base.subject import Kind, Subject
from lib.effects.labels import WRONG
from lib.github.errors import OUTAGES
from lib.github.posts import Post
from lib.github.records import Remark
from lib.memory.lessons import Lesson
from lib.memory.store import Memory
from lib.repo.repo import Repo
from lib.scorecard.sweeping import observe_sweep
from lib.task.agent import Agent, Search, Work

NAME = "feedback"
SWEEP = Subject("sweep")
"""Its version in memory is the time at which the reactions were last read."""
_SWEEP_EVERY = timedelta(hours=1)
Reading = Callable[[], Objection | None]
"""Reads the objection once it is known to be work. None if it was taken back."""


def find(repo: Repo, search: Search) -> list[Work[Reading]]:
    if not search.memory.lasts:
        raise Off("it needs a memory to keep lessons in (AGENTS_DB_URL)")
    active = [kept.lesson for kept in search.memory.lessons.active()]
    works: list[Work[Reading]] = []
    for issue in repo.posts.labelled(WRONG.name, BEGINNING):
        source = Subject.of(Kind.LABEL, issue.number)
        version = "{updated_at} {comments}".format(**issue.item)
        works.append(Work(source, version, partial(by_label, source, issue, WRONG.name, repo)))
    labelled = {work.subject for work in works}
    sources = [Subject(lesson.source) for lesson in active]
    gone = [source for source in sources if source.is_a(Kind.LABEL) and source not in labelled]
    started, since = now(), BEGINNING if search.options.by_name else _last_sweep(search.memory)
    if sweeping := sweep_is_due(since, active, repo):
        posts = recent_posts(repo)
        _keep_score(posts, repo, search)
        thumbs = Thumbs([post for post in posts if post.marker.agent != NAME], repo)
        works += map(work_on, thumbs.objections())
        gone += thumbs.taken_back(sources, on_older_posts=since.date() < started.date())
    works += [Work(source, "taken back", lambda: None) for source in gone]
    return [*works, Work(SWEEP, started.isoformat(), lambda: None)] if sweeping else works


def _keep_score(posts: list[Post], repo: Repo, search: Search) -> None:
    """Lessons matter more, so they go on if this fails. The next sweep makes up for it."""
    try:
        observe_sweep(posts, repo, search.memory.outcomes)
    except OUTAGES:
        raise
    except (Failure, Wait) as error:
        search.log.warn(f"the scorecard is not up to date: {error}")


def work_on(objection: Objection) -> Work[Reading]:
    version = hashlib.sha256(objection.reason.encode()).hexdigest()[:12]
    return Work(objection.source, version, lambda: objection)


def _last_sweep(memory: Memory) -> datetime:
    last = memory.recall([SWEEP]).get(SWEEP)
    return parse_time(last.version) if last else BEGINNING


def sweep_is_due(since: datetime, active: list[Lesson], repo: Repo) -> bool:
    """Reactions are read again every hour, and as soon as someone who gave a 👎 with no reason
    writes in that thread."""
    if since < now() - _SWEEP_EVERY:
        return True
    owed = {
        (lesson.thread, lesson.author)
        for lesson in active
        if Subject(lesson.source).is_a(Kind.THUMB) and not lesson.text
    }
    remarks = map(Remark.read, repo.remarks_since(since.replace(microsecond=0)) if owed else ())
    return any((remark.number, remark.author) in owed for remark in remarks)


FEEDBACK = Agent(
    NAME,
    "Turn report-wrong labels and thumbs down into lessons.",
    find,
    "agents.feedback.work:run",
    default_model="",
    has_a_chore=lambda memory: _last_sweep(memory) < now() - _SWEEP_EVERY,
    reads=("issues",),
    may_write=("issues", "pull_requests"),
)
