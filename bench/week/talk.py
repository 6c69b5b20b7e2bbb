"""What people write, and what they do to posts and labels."""

from sandbox.conversations import review_threads
from sandbox.records import Comment, Issue, Pull, ReviewComment
from week.people import People, act
from week.record import Request

_WORDS = {
    "question": "what happens in {case}?",
    "review": "review",
    "summarize": "summarize",
    "notes": "notes on {case}",
    "remember": "remember that {case} is rare",
    "change": "change the notes for {case}",
    "implement": "implement",
    "fix": "try a fix",
    "retry": "retry",
    "revert": "revert",
    "rerun": "rerun",
    "stop": "stop",
}
_ORDERS = {"stop": "stop", "change": "change", "revert": "change"}
_ORDERS |= dict.fromkeys(("implement", "fix", "retry"), "go")
_ON_PULLS = ("question", "review", "change", "stop", "summarize", "notes", "rerun", "remember")
_ON_REPORTS = ("question", "fix", "revert", "rerun", "retry", "stop")
_ON_ISSUES = ("question", "implement", "stop", "retry", "notes")
READY_LABELS = ("agent-ready", "loop/ready", "mend")


def _mention(p: People, words: str) -> str:
    return f"@{p.rig.hub.slug} " + _WORDS[words].format(case=f"case {next(p.numbers)}")


def _post(p: People, thread: Issue, text: str, place: str) -> Request:
    if place == "review":
        review = p.repo.add_review(thread, text)
        return Request(review, thread.number, f"review/{review.id}")
    if place == "inline":
        paths = p.repo.git("diff", "--name-only", f"{thread.base_sha}...{thread.head}").split()
        post = p.repo.add_review_comment(thread, text, path=(paths or ["app.py"])[0])
    else:
        post = p.repo.add_comment(thread.number, text)
    return Request(post, thread.number, f"comment/{post.id}")


def _ways_to_mention(p: People) -> list[tuple[int | str, ...]]:
    ways = []
    for thread in p.repo.threads:
        if isinstance(thread, Pull) and thread.state == "open":
            places = ("comment", "review", "inline")
            ways += [(thread.number, words, place) for place in places for words in _ON_PULLS]
        elif isinstance(thread, Pull):
            ways += [(thread.number, words, "comment") for words in ("question", "revert")]
        else:
            fitting = _ON_REPORTS if "deploy-failure" in thread.labels else _ON_ISSUES
            ways += [(thread.number, words, "comment") for words in fitting * 2]
    return ways


@act(_ways_to_mention)
def mention(p: People, number: int, words: str, place: str) -> None:
    p.record.requests.append(request := _post(p, p.thread(number), _mention(p, words), place))
    if words in _ORDERS:
        p.order(number, _ORDERS[words], request.post)


@act(lambda p: [(thread.number,) for thread in p.repo.threads])
def stranger_mentions(p: People, number: int) -> None:
    p.repo.add_comment(number, _mention(p, "change"), author="stranger")


@act(
    lambda p: [
        (pull.number, words, place)
        for pull in p.open_pulls()
        if pull.author == p.bot
        for words in ("request", "question", "stop")
        for place in ("comment", "review", "inline")
    ]
)
def tell_agent(p: People, number: int, words: str, place: str) -> None:
    """On an agent's own pull request, with no mention."""
    case = f"case {next(p.numbers)}"
    texts = {"request": f"Could you add {case}?", "question": f"Why {case}?", "stop": "Stop."}
    p.record.requests.append(request := _post(p, p.thread(number), texts[words], place))
    if words == "stop":
        p.order(number, "stop", request.post)


def _findings(p: People, pull: Pull) -> list[ReviewComment]:
    firsts = (thread[0] for thread in review_threads(pull))
    return [first for first in firsts if first.author == p.bot and not first.in_reply_to_id]


@act(
    lambda p: [
        (pull.number, index, way)
        for pull in p.open_pulls()
        for index in range(len(_findings(p, pull)))
        for way in ("ask", "object", "resolve", "thumb-down", "undo")
    ]
)
def answer_finding(p: People, number: int, index: int, way: str) -> None:
    finding = _findings(p, pull := p.thread(number))[index]
    if way in ("ask", "object"):
        case = f"case {next(p.numbers)}"
        text = f"Does it matter in {case}?" if way == "ask" else f"This is wrong, see {case}."
        post = p.repo.add_review_comment(pull, text, reply_to=finding)
        # Replies that follow each other get one answer, to the last.
        for earlier in p.record.requests:
            earlier.is_settled |= getattr(earlier.post, "in_reply_to_id", 0) == finding.id
        p.record.requests.append(Request(post, number, f"comment/{post.id}"))
    elif way == "undo":
        p.repo.resolve_thread(finding, by=None)
        finding.reactions.clear()
    elif way == "resolve":
        p.repo.resolve_thread(finding)
    else:
        p.repo.react(finding)
    if way not in ("ask", "undo"):
        p.record.disputed.add(number)


def _comments(thread: Issue) -> list[Comment | ReviewComment]:
    return sorted([*thread.comments, *getattr(thread, "review_comments", ())], key=lambda c: c.id)


def _each_comment(p: People) -> list[tuple[Issue, int, Comment | ReviewComment]]:
    return [(t, index, c) for t in p.repo.threads for index, c in enumerate(_comments(t))]


@act(lambda p: [(t.number, index) for t, index, c in _each_comment(p) if c.author != p.bot])
def edit_comment(p: People, number: int, index: int) -> None:
    comment = _comments(p.thread(number))[index]
    p.repo.edit_comment(comment, f"{comment.body} ")


@act(lambda p: [(thread.number, index) for thread, index, _ in _each_comment(p)])
def delete_comment(p: People, number: int, index: int) -> None:
    p.repo.delete_comment(comment := _comments(p.thread(number))[index])
    if comment.author == p.bot:
        p.record.cleared.add(number)
    for request in p.record.requests:
        request.is_settled |= request.post is comment
        request.is_settled |= getattr(request.post, "in_reply_to_id", 0) == comment.id
    p.record.orders[:] = [o for o in p.record.orders if o.post is not comment or o.kind != "stop"]


@act(lambda _: [(label,) for label in (*READY_LABELS[:1], *READY_LABELS, "question", "stranger")])
def open_issue(p: People, kind: str) -> None:
    if kind == "stranger":
        p.repo.add_issue("It broke", author="stranger")
    elif kind == "question":
        issue = p.repo.add_issue("A question", _mention(p, "question"))
        p.record.requests.append(Request(issue, issue.number, f"description/{issue.number}"))
    else:
        label(p, p.repo.add_issue("Add a line", "To the notes.").number, kind)


@act(
    lambda p: [
        (issue.number, name)
        for issue in p.repo.issues
        for name in (READY_LABELS if issue.author != p.bot else ["report-wrong"])
        if name not in issue.labels and issue.state == "open"
    ]
)
def label(p: People, number: int, name: str) -> None:
    p.repo.label(p.thread(number), name)
    p.order(number, "go")


@act(lambda p: [(thread.number, name) for thread in p.repo.threads for name in thread.labels])
def unlabel(p: People, number: int, name: str) -> None:
    p.repo.unlabel(p.thread(number), name)
