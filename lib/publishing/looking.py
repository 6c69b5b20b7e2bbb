"""Look for a post just before it is written. A wrong "it is not there" would post it twice."""

from datetime import datetime

from lib.base.clock import parse_time
from lib.effects.kinds import Comment, NewIssue, Review
from lib.github.lists import Lists
from lib.github.marker import Marker
from lib.github.posts import Post
from lib.repo.repo import Repo

Posting = NewIssue | Comment | Review


def look_for(effect: Posting, repo: Repo) -> Post | None:
    """Our post with this effect's marker, if there is one. Raises Wait if GitHub's lists are too
    far behind to tell."""
    threads = repo.threads
    match effect:
        case NewIssue():
            return _issue(effect.marker, parse_time(effect.since), repo)
        case Comment() if effect.reply_to:
            items = threads.every_inline_comment(effect.number)
        case Comment():
            items = threads.every_comment(threads.thread(effect.number))
        case Review():
            # Nothing counts a pull request's reviews, but ours arrive with their inline comments.
            threads.every_inline_comment(effect.number)
            items = threads.reviews(effect.number)
    return repo.posts.find(effect.marker, items)


def _issue(marker: Marker, since: datetime, repo: Repo) -> Post | None:
    # An item is skipped if one before it is deleted between two pages, so those are read twice.
    for _ in range(2):
        lists = Lists(repo.client, repo.name)
        if found := repo.posts.with_lists(lists).issue(marker, since):
            return found
        if lists.issues().pages_read == 1:
            break
    highest = max((item["number"] for item in lists.issues().items), default=0)
    unlisted = (item for item in repo.threads.issues_above(highest) if "pull_request" not in item)
    return repo.posts.find(marker, unlisted)
