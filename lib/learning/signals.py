"""Read what people say about our posts: the label `report-wrong`, and 👎."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from lib.clock import BEGINNING, now, parse_time
from lib.github.posts import Post
from lib.github.records import Remark, author
from lib.harness.repo import Repo
from lib.memory.lessons import Lesson
from lib.memory.reports import Report
from lib.text.plain import clip

LONGEST_LESSON = 2000
SWEPT = timedelta(days=14)
_LONGEST_ABOUT = 800
_JUST_BEFORE = timedelta(hours=1)
_MOST_REASONS = 3
_SMALL_PRINT = re.compile(r"\n<sub>.*|\n<!-- tick-agents.*", re.DOTALL)


@dataclass(frozen=True)
class Objection:
    """A trusted person called a post of ours wrong."""

    source: str
    post: Post
    person: str
    reason: str
    time: datetime

    def lesson(self, repo: Repo) -> Lesson:
        post, report = self.post, self._report(repo)
        marked = [post.marker.data.get("fingerprint"), post.item.get("path")]
        body = _SMALL_PRINT.sub("", post.item["body"])
        return Lesson(
            source=self.source,
            agent=post.marker.agent,
            text=self.reason,
            author=self.person,
            about=clip(f"{post.item.get('title', '')}\n{body}".strip(), _LONGEST_ABOUT),
            url=post.url,
            thread=post.number,
            topics=[topic for topic in marked if topic] or (report.topics if report else []),
            report_id=report.id if report else None,
        )

    def _report(self, repo: Repo) -> Report | None:
        """A comment that is edited has had many reports: take the one that the person saw."""
        marker = self.post.marker
        subject = "/".join(marker.subject.split("/")[:2])
        wrote_it = [
            report
            for report in repo.memory.reports.latest(50, marker.agent, subject)
            if repr(marker.subject) in repr(report.effects)
        ]
        seen = (report for report in wrote_it if parse_time(report.created_at) <= self.time)
        return next(seen, wrote_it[-1] if wrote_it else None)


def by_label(source: str, issue: Post, label: str, repo: Repo) -> Objection | None:
    added = repo.threads.last_labelled(issue.number, label)
    if not added or not repo.trusts(added.actor):
        return None
    reason = _reason(issue, added.actor, added.time, BEGINNING, repo)
    return Objection(source, issue, added.actor, reason, added.time)


def recent_posts(repo: Repo) -> list[Post]:
    """Reacting does not count as a change, so every post of the last two weeks is read again."""
    lists, since = repo.lists, now() - SWEPT
    listings = [lists.issues(), lists.comments]
    if repo.may("pull_requests", "read"):
        listings.append(lists.inline_comments)
    posts = [post for each in listings for post in repo.posts.ours(each.back_to(since))]
    return [post for post in posts if parse_time(post.item["updated_at"]) >= since]


def thumbs_on(post: Post) -> str:
    """How the source of each 👎 on this post starts."""
    return f"thumb/{post.path}/"


def by_thumb(post: Post, repo: Repo) -> Iterator[Objection]:
    if post.item.get("reactions", {}).get("-1") == 0:
        return
    for reaction in repo.threads.thumbs_down(post.path):
        person, time = author(reaction), parse_time(reaction["created_at"])
        if repo.trusts(person):
            reason = _reason(post, person, time, time - _JUST_BEFORE, repo)
            yield Objection(thumbs_on(post) + person.lower(), post, person, reason, time)


def _reason(post: Post, person: str, time: datetime, earliest: datetime, repo: Repo) -> str:
    """What the person last wrote in the thread before objecting, and first wrote afterwards."""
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
        and f"comment/{remark.id}" != post.marker.subject  # the question that the post answers
    ]
    before = [remark for remark in theirs if remark.created_at < time]
    said = (before[-1:] + theirs[len(before) :])[:_MOST_REASONS]
    text = "\n\n".join(remark.body.strip() for remark in said)
    return clip(repo.log.secrets.scrub(text), LONGEST_LESSON)
