"""Read what people say about our posts: the label `report-wrong`, and 👎."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from lib.base.clock import BEGINNING, now, parse_time
from lib.base.quoting import own_words
from lib.base.secrets import Secrets
from lib.base.subject import Kind, Subject
from lib.base.text import clip
from lib.effects.sealing import unsealed
from lib.github.errors import Missing, Moved
from lib.github.marker import MarkerData
from lib.github.posts import Post
from lib.github.records import Issue, Json, Remark, author, last_added
from lib.memory.lessons import LONGEST_ABOUT, LONGEST_LESSON, Lesson
from lib.memory.reports import Report, Reports
from lib.repo.repo import Repo
from lib.repo.stops import command_in

SWEPT = timedelta(days=14)
_JUST_BEFORE = timedelta(hours=1)
_MOST_REASONS = 3


class _AboutAFailure(MarkerData, frozen=True):
    """The part of another agent's marker that says which failure a lesson bears on."""

    fingerprint: str = ""


@dataclass(frozen=True)
class Objection:
    """Someone called a post of ours wrong."""

    source: Subject
    post: Post
    person: str
    reason: str
    time: datetime

    def lesson(self, repo: Repo, reports: Reports, secrets: Secrets) -> Lesson:
        post, report = self.post, self._report(reports)
        marked = [post.marker.read(_AboutAFailure).fingerprint, post.item.get("path")]
        body = unsealed(post.item["body"])
        # Scrub before cutting the text short, since half a secret would not be recognised.
        scrub = secrets.with_shapes(repo.rules.credential_shapes()).scrub
        return Lesson(
            source=self.source,
            agent=post.marker.agent,
            text=clip(scrub(self.reason), LONGEST_LESSON),
            author=self.person,
            about=clip(scrub(f"{post.item.get('title', '')}\n{body}".strip()), LONGEST_ABOUT),
            url=post.url,
            thread=post.number,
            topics=[topic for topic in marked if topic] or (report.topics if report else []),
            report_id=report.id if report else None,
        )

    def _report(self, reports: Reports) -> Report | None:
        """The report that was objected to. A comment that we edit has held several, so this takes
        the one that the person saw."""
        marker = self.post.marker
        wrote_it = [
            report
            for report in reports.latest(50, marker.agent, marker.subject.root)
            if repr(marker.subject) in repr(report.effects)
        ]
        seen = (report for report in wrote_it if parse_time(report.created_at) <= self.time)
        return next(seen, wrote_it[-1] if wrote_it else None)


def by_label(source: Subject, issue: Post, label: str, repo: Repo) -> Objection | None:
    added = last_added(repo.threads.events_with_labels(Issue.read(issue.item), label), label)
    if not added:
        return None
    trusted = repo.trusts(added.actor)
    reason = _reason(issue, added.actor, added.time, BEGINNING, repo) if trusted else ""
    return Objection(source, issue, added.actor, reason, added.time)


def recent_posts(repo: Repo) -> list[Post]:
    """Our posts of the last two weeks. GitHub does not count a reaction as a change, so all of them
    are read again."""
    lists, since = repo.lists, now() - SWEPT
    listings = [lists.issues(), lists.comments]
    if repo.may("pull_requests", "read"):
        listings.append(lists.inline_comments)
    posts = [post for each in listings for post in repo.posts.ours(each.back_to(since))]
    return [post for post in posts if parse_time(post.item["updated_at"]) >= since]


class Thumbs:
    """The 👎 on some posts. The source of each is thumb/<the post's path>/<login>."""

    def __init__(self, posts: Sequence[Post], repo: Repo) -> None:
        self._posts, self._repo = posts, repo
        self._read: dict[str, list[Json]] = {
            post.path: [] for post in posts if post.item.get("reactions", {}).get("-1") == 0
        }

    def objections(self) -> Iterator[Objection]:
        """The 👎 that trusted people gave."""
        given = [(post, each) for post in self._posts for each in self._on(post.path) or ()]
        oldest_first = sorted((each for _, each in given), key=lambda each: each["created_at"])
        trusts = self._repo.trust_among(map(author, oldest_first))
        for post, reaction in given:
            person, time = author(reaction), parse_time(reaction["created_at"])
            if trusts(person):
                reason = _reason(post, person, time, time - _JUST_BEFORE, self._repo)
                source = Subject.of(Kind.THUMB, post.path) / person.lower()
                yield Objection(source, post, person, reason, time)

    def taken_back(self, sources: Sequence[Subject], on_older_posts: bool) -> Iterator[Subject]:
        """The sources whose 👎 is gone. Each older post that has a lesson costs a request."""
        recent = {post.path for post in self._posts}
        for source in (each for each in sources if each.is_a(Kind.THUMB)):
            path, _, login = source.after_kind.rpartition("/")
            reactions = self._on(path) if on_older_posts or path in recent else None
            if reactions is not None and login not in (author(r).lower() for r in reactions):
                yield source

    def _on(self, path: str) -> list[Json] | None:
        """The 👎 on one post. None if the post was deleted or moved, which takes no lesson back."""
        if path not in self._read:
            try:
                self._read[path] = self._repo.threads.thumbs_down(path)
            except (Missing, Moved):
                return None
        return self._read[path]


def _reason(post: Post, person: str, time: datetime, earliest: datetime, repo: Repo) -> str:
    """What the person last wrote in the thread before objecting, and first wrote afterwards.
    What they quoted is left out, since a lesson instructs the model."""
    items = repo.threads.comments(post.number)
    if post.inline_root:
        inline = repo.threads.inline_comments(post.number)
        items += [item for item in inline if Remark.read(item).inline_root == post.inline_root]
    remarks = sorted(
        (Remark.read(item) for item in items if not repo.posts.ours([item])),
        key=lambda remark: (remark.created_at, remark.id),
    )
    start = max(earliest, post.created_at)
    theirs = [
        remark
        for remark in remarks
        if remark.author.lower() == person.lower()
        and remark.created_at >= start
        and remark.subject != post.marker.subject  # the question that the post answers
        and not command_in(remark.body, repo)
        and own_words(remark.body)
    ]
    before = [remark for remark in theirs if remark.created_at < time]
    said = (before[-1:] + theirs[len(before) :])[:_MOST_REASONS]
    return "\n\n".join(own_words(remark.body) for remark in said)
