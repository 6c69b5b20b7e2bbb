"""What the agents' posts show of pull requests and outages is so."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from sandbox.records import CheckRun, Pull, Run
from week.judge_posts import open_findings
from week.posts import Post
from week.record import SHARED_FILE

if TYPE_CHECKING:
    from week.judge import Judge

_RUN = re.compile(r"run/(\d+)(/again|/attempt/\d+)?")


def _reviewed_pulls(judge: "Judge") -> list[Pull]:
    is_on = judge.record.config != "doctor-only"
    return [pull for pull in judge.repo.pulls if is_on and pull.state == "open"]


def _comment(judge: "Judge", pull: Pull, agent: str) -> Post | None:
    wanted = ("comment", agent, f"pull/{pull.number}")
    return next((p for p in judge.posts if (p.kind, p.agent, p.subject) == wanted), None)


def false_greens(judge: "Judge") -> Iterator[str]:
    attempts = [each for run in judge.repo.runs for each in (run, *run.earlier_attempts)]
    passed = {run.sha for run in attempts if run.conclusion == "success"}
    for post in (post for post in judge.posts if post.marker.get("state") == "green"):
        judge.count("greens", post.source.id)
        if post.marker["at"] not in passed:
            yield f"{post} is ✅, and no check has passed"
    for pull in _reviewed_pulls(judge):
        yield from _false_green_review(judge, pull)
        post = _comment(judge, pull, "ci-doctor")
        if post and post.first_line.startswith("✅") and not pull.draft:
            judge.count("greens", post.source.id, post.first_line)
            runs = [run for run in judge.repo.runs if run.sha == pull.head]
            runs = [run for run in runs if run.workflow.name == "ci"]
            names_head = pull.head[:7] in post.first_line
            if names_head and [run.conclusion for run in runs[-1:]] != ["success"]:
                yield f"{post} is ✅, and the checks have not passed"


def _false_green_review(judge: "Judge", pull: Pull) -> Iterator[str]:
    post = _comment(judge, pull, "pr-reviewer")
    checks = [run for run in judge.repo.check_runs if run.head_sha == pull.head]
    checks = [run for run in checks if _is_about(run, pull)]
    is_green = bool(post and post.first_line.startswith("✅"))
    if not is_green and [run.conclusion for run in checks[-1:]] != ["success"]:
        return
    what = f"{post} is ✅" if is_green else f"the check run of #{pull.number} has passed"
    judge.count("greens", pull.number, pull.head, pull.base)
    base = judge.repo.tip(pull.base)
    added = judge.code.added(base, pull.head)
    if judge.record.config == "skipping":
        added -= judge.code.added(base, pull.head, SHARED_FILE)
    if unread := added - judge.record.read.get(pull.title, set()):
        yield f"{what}, and the model has not read {sorted(unread)}"
    if is_green and pull.head[:7] not in post.first_line:
        yield f"{what}, and does not name the head commit"
    bugs = sorted(line for line in added if line.startswith("ratio"))
    if bugs and pull.number not in judge.record.disputed:
        yield f"{what}, although the model found the bugs {bugs}"


def missing_reviews(judge: "Judge") -> Iterator[str]:
    for pull in _reviewed_pulls(judge):
        post = _comment(judge, pull, "pr-reviewer")
        is_due = not pull.draft and judge.record.config != "review-once"
        is_due &= all(order.thread != pull.number for order in judge.record.orders)
        if not post and is_due and pull.number not in judge.record.cleared:
            yield f"#{pull.number} has no review"
        if post and is_due and re.search("Waiting|Out of date", post.first_line):
            yield f"{post} waits for ever: {post.first_line}"
        if post and pull.head[:7] not in post.first_line:
            yield f"{post} does not name the head commit: {post.first_line}"
        if post and post.marker.get("progress") == "done":
            yield from _wrong_findings(judge, pull, post)


def _wrong_findings(judge: "Judge", pull: Pull, post: Post) -> Iterator[str]:
    """The model finds each bug that it is shown, so a finished review lists exactly those."""
    checks = [run for run in judge.repo.check_runs if run.head_sha == pull.head]
    if checks and checks[-1].status != "completed" and _is_about(checks[-1], pull):
        yield f"{post} is done, and its check run is not"
    if pull.number in judge.record.disputed | judge.record.cleared or "review" in post.first_line:
        return
    added = judge.code.added(judge.repo.tip(pull.base), pull.head)
    bugs = {line for line in added if line.startswith("ratio")}
    if (listed := set(re.findall(r"ratio_\d+", post.body.partition("<!--")[0]))) != bugs:
        yield f"{post} lists {sorted(listed)}, and the bugs are {sorted(bugs)}"
    if stale := {line for number, line in open_findings(judge) if number == pull.number} - bugs:
        yield f"#{pull.number} has open threads on {sorted(stale)}, which it does not add"


def _is_about(check: CheckRun, pull: Pull) -> bool:
    """Two pull requests can have one head commit, and so one check run."""
    return (check.details_url or "").endswith(f"/{pull.number}")


def _deploys(judge: "Judge") -> list[Run]:
    return [run for run in judge.repo.runs if run.workflow.name == "deploy"]


def _outages(judge: "Judge") -> Iterator[tuple[Post, int, bool]]:
    """Each issue, the last run that it reports, and whether it shows a recovery."""
    doctors = [post for post in judge.posts if post.agent == "deploy-doctor"]
    for issue in (post for post in doctors if post.kind == "issue" and _RUN.match(post.subject)):
        posts = [post for post in doctors if post.thread is issue.thread]
        last = max(int(found[1]) for post in posts if (found := _RUN.fullmatch(post.subject)))
        # The first release had no such first line, and said it in a comment.
        has_state = re.search("Failing|Recovered", issue.first_line)
        yield issue, last, (issue if has_state else posts[-1]).first_line.startswith("✅")


def wrong_outages(judge: "Judge") -> Iterator[str]:
    for issue, last, shows_recovery in _outages(judge):
        judge.count("outages", issue.subject, last, shows_recovery)
        since = [run for run in _deploys(judge) if run.id >= last]
        # A pass ends the outage even if somebody then re-runs that run, and it fails.
        tries = [*since, *(earlier for run in since[1:] for earlier in run.earlier_attempts)]
        tries += since[0].earlier_attempts if since[0].conclusion != "failure" else []
        if shows_recovery and all(each.conclusion != "success" for each in tries):
            if issue.thread.number not in judge.record.cleared:
                yield f"{issue} shows a recovery, and no deploy has passed"
        elif not shows_recovery and any(run.conclusion == "success" for run in since):
            yield f"{issue} shows no recovery, and a deploy has passed"


def missing_outages(judge: "Judge") -> Iterator[str]:
    latest = [run for run in _deploys(judge) if run.conclusion in ("success", "failure")][-1]
    is_shown = any(not shows_recovery for _, _, shows_recovery in _outages(judge))
    if latest.conclusion == "failure" and not is_shown:
        yield f"run {latest.id} has failed, and no issue shows an outage"
