"""Review each new head of a pull request, in one lasting comment and inline."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from lib.changes.change import Change, read_change
from lib.changes.context import add_context
from lib.changes.heads import Followed, live_pulls, work_on
from lib.changes.history import Brief, History, compare
from lib.evidence.findings import SEVERITIES, Finding, anchor
from lib.git.commit import Commit
from lib.github.marker import Marker
from lib.github.records import Pull
from lib.harness.agent import Agent, Work
from lib.harness.desk import Desk
from lib.harness.repo import Repo
from lib.publishing.effects import Comment, Effect, Inline, Review

NAME = "pr-reviewer"
MOST_COMMITS = 250
IF_FIRST = " if first"
"""Ends a version under REVIEW_ON=open, so that a head passed over is not remembered as reviewed."""


@dataclass(frozen=True)
class Opinion:
    findings: list[Finding] = field(default_factory=list)
    summary: str = ""
    dropped: int = 0
    no_answer: str = ""


def find(repo: Repo, only: int | None) -> list[Work[Pull]]:
    if only:
        return [work_on(repo.threads.open_pull(only))]
    if repo.settings.review_on == "request":
        return []
    condition = IF_FIRST if repo.settings.review_on == "open" else ""
    return [replace(work_on(pull), version=pull.head + condition) for pull in live_pulls(repo)]


def run(work: Work[Pull], repo: Repo, desk: Desk) -> list[Effect]:
    pull = work.item
    followed = Followed.read(NAME, pull, repo)
    if followed.is_current or (followed.earlier and work.version.endswith(IF_FIRST)):
        return []
    followed.check_may_post()
    desk.admit(stranger=repo.is_from_stranger(pull))
    fork, head = repo.remote.pull(pull)
    if not fork:
        return [Comment(followed.marker(), pull.number, desk.render("pr-reviewer.unrelated.md"))]
    earlier = followed.earlier.get("findings", [])
    change = gather(repo.remote.branch(pull.base_branch) or fork, fork, head, earlier, desk)
    if change.has_lines_to_read:
        add_context(desk.dossier, pull, repo)
    posted = {
        key
        for post in repo.posts.reviews(pull.number)
        for key in post.marker.data.get("findings", ())
    }
    opinion = review(change, desk)

    history = compare(
        earlier, opinion.findings, change, judged=not opinion.no_answer and not opinion.dropped
    )
    comment = Comment(
        followed.marker(findings=history.standing),
        pull.number,
        report(opinion, change, desk, history),
    )
    fresh = [f for f in opinion.findings if f.id not in posted and repo.settings.inline_review]
    # The comment goes last: it is what says that this head is done.
    return [inline_review(fresh, work, desk), comment] if fresh else [comment]


def gather(
    base: Commit, fork: Commit, head: Commit, earlier: Sequence[Brief], desk: Desk
) -> Change:
    commits = head.log_since(base, MOST_COMMITS)  # first: fetching the rules can cut the history
    dossier = desk.dossier
    change = read_change(fork, head, desk.rules, dossier.secrets, desk.settings.max_diff_bytes)
    if change.has_lines_to_read:
        dossier.add("changes.diff", change.diff())
        dossier.add("not-shown.json", json.dumps(change.unread, indent=1, ensure_ascii=False))
        dossier.add("earlier-findings.json", json.dumps(earlier, indent=1, ensure_ascii=False))
        dossier.add("commits.txt", commits)
        dossier.add_tree(head)
        dossier.add_guidance(base)
    return change


def review(change: Change, desk: Desk) -> Opinion:
    if not change.has_lines_to_read:
        return Opinion()
    asked = desk.ask("findings", lambda claim: anchor(claim, change, desk.dossier.html_url))
    if not asked.readable:
        return Opinion(no_answer=asked.failure)
    latest, *before = asked.readable
    again = {finding.id for finding in latest.verified}
    kept = [f for attempt in before for f in attempt.verified if f.id not in again]
    findings = sorted(
        dict.fromkeys(latest.verified + kept),
        key=lambda f: (SEVERITIES.index(f.severity), f.file, f.line),
    )
    # A summary may speak of a finding that was dropped, so it is used only if none was.
    summary = latest.answer["summary"] if latest.answer and not latest.faults else ""
    return Opinion(findings, summary, len(latest.faults))


def report(opinion: Opinion, change: Change, desk: Desk, history: History | None = None) -> str:
    return desk.render(
        "pr-reviewer.report.md",
        **vars(opinion),
        change=change,
        history=history,
        notes=desk.dossier.notes,
    )


def inline_review(findings: list[Finding], work: Work[Pull], desk: Desk) -> Review:
    comments = [
        Inline(
            Marker(NAME, f"{work.subject}/finding/{finding.id}"),
            desk.render("pr-reviewer.inline.md", finding=finding),
            finding.file,
            finding.line,
            finding.last_line,
            "LEFT" if finding.removed else "RIGHT",
        )
        for finding in findings
    ]
    # A head can come back and get a second review, but no finding is in two reviews.
    head, ids = work.item.head, [finding.id for finding in findings]
    marker = Marker(NAME, f"{work.subject}/head/{head}/{ids[0]}", {"findings": ids})
    body, alone = (
        desk.render("pr-reviewer.review.md", findings=findings, head=head, alone=alone)
        for alone in (False, True)
    )
    return Review(marker, work.item.number, head, body, alone, comments)


AGENT = Agent(
    NAME,
    "Review each new head of the open pull requests.",
    find,
    run,
    picks="pr",
    reads=("pull_requests", "contents"),
    writes=("pull_requests",),
)
