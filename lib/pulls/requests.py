"""Which of the posts on our pull request a repair reads."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import timedelta

from lib.base.clock import now, parse_time
from lib.base.subject import Kind
from lib.editing.states import AttemptData, AttemptState
from lib.github.posts import Post
from lib.github.records import Json, Pull, Remark, api_path, author, subject_of
from lib.repo.replies import pointed_at, says_more_than, turns_before
from lib.repo.repo import Repo
from lib.repo.stops import command_in


@dataclass(frozen=True)
class Requests:
    review: dict[str, Json]
    """The posts that no attempt has acted on, by their keys in markers."""
    context: list[Json]
    """The earlier posts that those answer."""
    age: timedelta | None
    """How long ago the last of them was written."""


def requests_on(
    pull: Pull,
    comments: list[Json],
    reviews: list[Json],
    inline: list[Json],
    done: Collection[str],
    repo: Repo,
) -> Requests:
    """What the next repair reads. `done` holds the keys of the posts that a push has dealt with."""
    posts = [*comments, *reviews, *inline]
    answered = {post.marker.subject for post in repo.posts.ours(posts)}
    review = {
        key: item
        for key, item in review_to_act_on(reviews, inline, repo).items()
        if key not in done and subject_of(item) not in answered
    }
    times = [parse_time(i.get("submitted_at") or i["updated_at"]) for i in review.values()]
    review = {key: item for key, item in review.items() if asks_something(item, repo)}
    age = now() - max(times) if review else None
    return Requests(review, _context(review.values(), posts, repo), age)


def asks_something(item: Json, repo: Repo) -> bool:
    """Whether a comment wants something of us: it is more than thanks, and is no command."""
    text = item.get("body") or ""
    return not command_in(text, repo) and says_more_than(text, repo, "pleasantries.txt")


def review_to_act_on(reviews: list[Json], inline: list[Json], repo: Repo) -> dict[str, Json]:
    """The trusted reviews and inline comments that call for a repair, by their keys in markers.

    One that names us gets a reply instead, unless it requests changes and gives no command.
    """
    by_id = {item["id"]: item for item in reviews}
    found = {}
    for kind, items in (("review", reviews), ("inline", inline)):
        trusts = repo.trust_among(map(author, items))
        for item in items:
            whole = item if kind == "review" else by_id.get(item["pull_request_review_id"], {})
            command = command_in(item.get("body") or "", repo)
            if (
                whole.get("state") not in ("APPROVED", "DISMISSED", "PENDING")
                and not repo.posts.ours([item])
                and (command is None or (not command and item.get("state") == "CHANGES_REQUESTED"))
                and trusts(author(item))
            ):
                # An inline comment is dated when it was drafted, and seen when it is submitted.
                times = filter(None, (whole.get("submitted_at"), item.get("updated_at")))
                found[f"{kind}/{item['id']}"] = {**item, "submitted_at": max(times)}
    return found


def repair_key(remark: Remark, repo: Repo) -> str:
    """How markers name this review or inline comment. Empty unless it calls for a repair."""
    if not remark.inline_root and not remark.subject.is_a(Kind.REVIEW):
        return ""
    threads, key = repo.threads, f"{'inline' if remark.inline_root else 'review'}/{remark.id}"
    reviews, inline = threads.reviews(remark.number), threads.inline_comments(remark.number)
    item = review_to_act_on(reviews, inline, repo).get(key)
    return key if item and asks_something(item, repo) else ""


def was_taken_up(key: str, notes: Sequence[Post]) -> bool:
    """Whether an attempt was made for the review or inline comment with this `repair_key`."""
    data = (post.marker.read(AttemptData) for post in notes)
    return any(key in (each.review or ()) and each.state is AttemptState.CHARGED for each in data)


def _context(review: Collection[Json], posts: list[Json], repo: Repo) -> list[Json]:
    """An untrusted post is included only if a trusted person points at it."""
    published = [item for item in posts if item.get("state") != "PENDING"]
    trusts = repo.trust_among(map(author, published))
    found: dict[str, Json] = {}
    for remark in map(Remark.read, review):
        found |= {api_path(item): item for item in pointed_at(remark, published)}
        for item in turns_before(remark, published):
            if repo.posts.ours([item]) or trusts(author(item)):
                found[api_path(item)] = item
    asking = {api_path(item) for item in review}
    return [item for path, item in found.items() if path not in asking]
