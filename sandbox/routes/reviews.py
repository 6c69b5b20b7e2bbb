"""Reviews and their inline comments, which must sit on lines of the real diff."""

from typing import Any

from sandbox.access import lacks_role
from sandbox.diffs import Diff
from sandbox.messages import Json, Refusal, Response
from sandbox.payloads import pulls as payloads
from sandbox.records import Pull, Review, ReviewComment
from sandbox.routes.issues import check_page_size, locked_out
from sandbox.routes.pulls import find_pull
from sandbox.routing import MAX_BODY, REPO, Call, check_shape, route

COMMENT_KEYS = {
    "path": str,
    "body": str,
    "line": int,
    "side": str,
    "start_line": int,
    "start_side": str,
}


@route("GET", REPO + "/pulls/{pull_number}/reviews", "pull_requests=read")
def list_reviews(call: Call) -> list[Json]:
    pull = find_pull(call)
    page = call.page(call.listed(_reviews(call, pull)), can_shift=False)
    return [payloads.review(call.hub, call.repo, pull, review) for review in page]


@route("GET", REPO + "/pulls/{pull_number}/reviews/{review_id}", "pull_requests=read")
def get_review(call: Call) -> Json:
    pull = find_pull(call)
    review = call.lookup("review_id", {each.id: each for each in _reviews(call, pull)})
    return payloads.review(call.hub, call.repo, pull, review)


@route("GET", REPO + "/pulls/{pull_number}/comments", "pull_requests=read")
def list_review_comments(call: Call) -> list[Json]:
    pull = find_pull(call)
    found = call.since(call.listed(_comments(call, pull)))
    page = call.page(call.sort(found, "asc") if "sort" in call.query else found)
    return [payloads.review_comment(call.hub, call.repo, pull, item) for item in page]


@route("GET", REPO + "/pulls/comments", "pull_requests=read")
def list_all_review_comments(call: Call) -> list[Json]:
    check_page_size(call)
    if call.repo.large and "since" not in call.query:
        raise Refusal(502, "Server Error")
    known = _all_comments(call)
    found = call.since(call.listed([known[number][1] for number in sorted(known)]))
    # Without `sort`, GitHub ignores `direction`.
    page = call.page(call.sort(found, "asc") if "sort" in call.query else found)
    return [payloads.review_comment(call.hub, call.repo, *known[item.id]) for item in page]


@route("GET", REPO + "/pulls/comments/{comment_id}", "pull_requests=read")
def get_review_comment(call: Call) -> Json:
    return payloads.review_comment(call.hub, call.repo, *find_review_comment(call))


@route(
    "PATCH", REPO + "/pulls/comments/{comment_id}", "pull_requests=write", {"body": str}, ["body"]
)
def edit_review_comment(call: Call) -> Json:
    pull, comment = find_review_comment(call)
    if comment.author != call.token.login and lacks_role(call.token, call.repo, "write"):
        raise Refusal(403, "Must have write access to edit this comment.")
    if locked_out(call, pull):
        raise _refuse("lock prevents review")
    _check_body(call.body["body"], required=True)
    call.repo.edit_comment(comment, call.body["body"])
    return payloads.review_comment(call.hub, call.repo, pull, comment)


@route(
    "POST",
    REPO + "/pulls/{pull_number}/comments/{comment_id}/replies",
    "pull_requests=write",
    {"body": str},
    required=["body"],
)
def create_reply(call: Call) -> Response:
    pull = find_pull(call)
    firsts = {item.id: item for item in _comments(call, pull) if item.in_reply_to_id is None}
    first = call.lookup("comment_id", firsts)
    if locked_out(call, pull):
        raise _refuse("lock prevents review")
    body = call.body["body"]
    _check_body(body, required=True)
    reply = call.repo.add_review_comment(pull, body, author=call.token.login, reply_to=first)
    return Response(201, payloads.review_comment(call.hub, call.repo, pull, reply))


@route(
    "POST",
    REPO + "/pulls/{pull_number}/reviews",
    "pull_requests=write",
    {"commit_id": str, "body": str, "event": str, "comments": list},
)
def create_review(call: Call) -> Json:
    """All or nothing: one bad comment refuses the review, and the error does not say which."""
    pull = find_pull(call)
    review = Review(
        id=next(call.hub.ids),
        body=call.body.get("body", ""),
        event=call.body.get("event"),
        commit_id=call.body.get("commit_id", pull.head),
        author=call.token.login,
        created_at=call.hub.clock.now(),
    )
    _check_review(call, pull, review)
    diff = Diff(call.repo.store, pull.base_sha, review.commit_id)
    comments = [_anchor(call, review, diff, draft) for draft in call.body.get("comments", [])]
    pull.reviews.append(review)
    pull.review_comments += comments
    pull.updated_at = review.created_at
    return payloads.review(call.hub, call.repo, pull, review)


def find_review_comment(call: Call) -> tuple[Pull, ReviewComment]:
    return call.lookup("comment_id", _all_comments(call))


def _all_comments(call: Call) -> dict[int, tuple[Pull, ReviewComment]]:
    return {item.id: (pull, item) for pull in call.repo.pulls for item in _comments(call, pull)}


def _comments(call: Call, pull: Pull) -> list[ReviewComment]:
    hidden = {review.id for review in pull.reviews if not _visible(call, review)}
    return [item for item in pull.review_comments if item.review_id not in hidden]


def _reviews(call: Call, pull: Pull) -> list[Review]:
    return [review for review in pull.reviews if _visible(call, review)]


def _visible(call: Call, review: Review) -> bool:
    return review.event is not None or review.author == call.token.login


def _check_review(call: Call, pull: Pull, review: Review) -> None:
    if locked_out(call, pull):
        raise _refuse("lock prevents review")
    if review.event not in payloads.REVIEW_STATES:
        raise _refuse(f"{review.event} is not a review event")
    _check_body(review.body, required=review.event in ("COMMENT", "REQUEST_CHANGES"))
    if review.author == pull.author and review.event in ("APPROVE", "REQUEST_CHANGES"):
        verb = "approve" if review.event == "APPROVE" else "request changes on"
        raise _refuse(f"Can not {verb} your own pull request")
    if any(other.event is None and other.author == review.author for other in pull.reviews):
        raise _refuse("User can only have one pending review per pull request")
    if review.commit_id not in (pull.head, *pull.earlier_heads):
        commits = call.repo.git("rev-list", f"{pull.base_sha}..{pull.head}").split()
        if review.commit_id not in commits:
            raise _refuse("The commitOID is not part of the pull request")


def _anchor(call: Call, review: Review, diff: Diff, draft: Any) -> ReviewComment:
    check_shape(draft, COMMENT_KEYS, required=["path", "body", "line"])
    _check_body(draft["body"], required=True)
    path, line, side = draft["path"], draft["line"], draft.get("side", "RIGHT")
    start_line, start_side = draft.get("start_line"), draft.get("start_side", side)
    if not {side, start_side} <= {"LEFT", "RIGHT"}:
        raise _refuse("Side must be LEFT or RIGHT")
    if path not in diff.old_paths:
        raise _refuse("Path could not be resolved")
    hunk = next((hunk for hunk in diff.hunks(path) if hunk.holds(side, line)), None)
    if hunk is None:
        raise _refuse("Line could not be resolved")
    if start_line is not None and not hunk.holds(start_side, start_line):
        raise _refuse("Start line must be part of the same hunk as the line")
    if start_line is not None and start_side == side and start_line >= line:
        raise _refuse("Start line must precede the end line")
    return ReviewComment(
        id=next(call.hub.ids),
        review_id=review.id,
        path=path,
        line=line,
        side=side,
        start_line=start_line,
        start_side=start_side if start_line else None,
        body=draft["body"],
        author=review.author,
        commit_id=review.commit_id,
        diff_hunk=hunk.text,
        created_at=review.created_at,
        updated_at=review.created_at,
    )


def _check_body(body: str, required: bool) -> None:
    if required and not body.strip():
        raise _refuse("Body can't be blank")
    if len(body) > MAX_BODY:
        raise _refuse(f"Body is too long (maximum is {MAX_BODY} characters)")


def _refuse(reason: str) -> Refusal:
    return Refusal(422, "Unprocessable Entity", [reason])
