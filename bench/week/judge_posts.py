"""Nothing is posted twice, every quote is in its file, and every request gets its answer."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from sandbox.records import Issue
from week.posts import Post
from week.record import INVENTED

if TYPE_CHECKING:
    from week.judge import Judge

_QUOTE = re.compile(
    r"^(?P<source>[^\n]*\bline (?P<line>\d+):?)\n\n(?:[^`\n]+\n\n)?```\w*\n(?P<quote>.*?)\n```",
    re.MULTILINE | re.DOTALL,
)
_FILE_LINK = re.compile(r"/blob/([0-9a-f]{40})/([^#?)]+)")
_RUN_LINK = re.compile(r"/actions/runs/(\d+)")


def repeats(judge: "Judge") -> Iterator[str]:
    seen: set[tuple[object, ...]] = set()
    for post in judge.posts:
        judge.count("posts", post.kind, post.source.id)
        if not post.marker:
            yield f"{post} has no marker"
        may_be_replaced = post.subject.startswith("revert/") or post.agent == "mirror-keeper"
        if may_be_replaced and post.kind == "pull request" and _was_closed(post.thread):
            continue
        where = 0 if post.source is post.thread else post.thread.number
        if (key := (post.kind, where, post.agent, post.subject)) in seen:
            yield f"{post} is there twice"
        seen.add(key)
    for (number, line), times in Counter(open_findings(judge)).items():
        if times > 1 and number not in judge.record.cleared | judge.record.disputed:
            yield f"{line} has {times} open threads in #{number}"
    for post in (post for post in judge.posts if "/note/" in post.subject and post.source.edits):
        yield f"{post} was written over"
    answers = (re.findall(r"my answer to (case \d+)", post.body) for post in judge.posts)
    for case, times in Counter(case for cases in answers for case in cases).items():
        if times > 1:
            yield f"{case} has {times} answers"


def _was_closed(thread: Issue) -> bool:
    return any(event.kind == "closed" for event in thread.events)


def open_findings(judge: "Judge") -> Iterator[tuple[int, str]]:
    """The pull request and the line of each thread that the reviewer began and nobody resolved."""
    for post in (post for post in judge.posts if post.kind == "inline comment"):
        comment = post.source
        if post.agent == "pr-reviewer" and not comment.in_reply_to_id and not comment.resolved_by:
            lines = judge.code.file(comment.commit_id, comment.path).splitlines()
            yield post.thread.number, lines[comment.line - 1].split()[0]


def false_quotes(judge: "Judge") -> Iterator[str]:
    for post in judge.posts:
        if INVENTED in post.body:
            yield f"{post} has an invented quote"
        for found in _QUOTE.finditer(post.body):
            judge.count("quotes", post.source.id, found[0])
            if found["quote"] not in _text_named(judge, post, found):
                yield f"{post} quotes {found['quote']!r}, which is not at {found['source']}"


def _text_named(judge: "Judge", post: Post, found: re.Match[str]) -> str:
    """The lines of a linked file, the logs of a linked run, or else all logs and diffs."""
    if link := _FILE_LINK.search(found["source"]):
        lines = judge.code.file(link[1], link[2]).splitlines()[int(found["line"]) - 1 :]
        return "\n".join(lines[: found["quote"].count("\n") + 1])
    link = _RUN_LINK.search(found["source"])
    runs = [run for run in judge.repo.runs if not link or run.id == int(link[1])]
    logs = "".join(job.log for run in runs for job in [*run.earlier_jobs, *run.jobs])
    logs = re.sub(r"(?m)^\ufeff?\S+Z |\x1b\[[\d;]*m", "", logs)
    if link:
        return logs
    pushed = {push.after for push in judge.repo.pushes} | {judge.repo.tip()}
    return logs + judge.code.everything(*sorted(pushed))


def settle_requests(judge: "Judge") -> None:
    for request in (each for each in judge.record.requests if not each.is_settled):
        if any(_answers(post, request.subject) for post in judge.posts):
            request.is_settled = True
            judge.count("answers", request.subject)
        # Turning `mentions` off is the maintainers' own reason why there is no answer.
        request.is_settled |= judge.record.config == "doctor-only"


def _answers(post: Post, subject: str) -> bool:
    """It is a reply, a review that was asked for, or a repair that has read the request."""
    number = subject.partition("/")[2]
    if re.match(rf"{subject}(/|$)", post.subject):
        return post.marker.get("state") not in ("charged", "returned")
    read = [post.marker.get("comment"), post.marker.get("review")]
    is_return = post.marker.get("state") == "returned"
    return not is_return and int(number) > 1000 and bool(re.search(rf"\b{number}\b", str(read)))


def unanswered(judge: "Judge") -> Iterator[str]:
    for request in judge.record.requests:
        if not request.is_settled:
            yield f"{request.post.body!r} ({request.subject}) in #{request.thread} has no answer"
    for issue in (each for each in judge.repo.issues if each.state == "open"):
        if "agent-ready" in issue.labels and issue.number not in judge.record.cleared:
            yield f"#{issue.number} still has the label agent-ready"


def unfinished_attempts(judge: "Judge") -> Iterator[str]:
    """An agent that said that it was at work has also said what came of it."""
    notes = (post for post in judge.posts if "state" in post.marker)
    for post in {(post.thread.number, post.agent): post for post in notes}.values():
        thread = post.thread
        is_watched = thread.state == "open" and thread.number not in judge.record.cleared
        is_watched &= not any(e.kind == "unlabeled" and e.actor != judge.bot for e in thread.events)
        if post.marker["state"] == "charged" and is_watched and _is_on(post.agent, judge):
            yield f"{post} still says: {post.first_line}"


def _is_on(agent: str, judge: "Judge") -> bool:
    """Whether `config.yml` now lets this agent change code."""
    config = judge.record.config
    is_on = {"deploy-doctor": config != "skipping", "mender": config == "own-agents"}
    return is_on.get(agent, config != "doctor-only")
