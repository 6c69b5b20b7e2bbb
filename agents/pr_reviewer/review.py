"""A review of a change: the dossier, the verified findings and the posts."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from msgspec import UNSET, UnsetType

from agents.pr_reviewer.agent import NAME, skip_hash
from agents.pr_reviewer.context import add_context
from agents.pr_reviewer.findings import SEVERITIES, Finding, anchor
from agents.pr_reviewer.history import Brief, Comparison, InlineReviewData, ReviewData, compare
from lib.base.conversion import to_plain
from lib.base.errors import NeedsPerson
from lib.config.config_file import PATHS, ConfigFile
from lib.config.globs import lenient_matcher
from lib.effects.kinds import Effect, Inline, Review
from lib.evidence.change import Change, read_change
from lib.git.commit import Commit
from lib.github.marker import Marker
from lib.github.records import Pull
from lib.pulls.heads import ReviewedHead
from lib.pulls.live import work_on
from lib.repo.repo import Repo
from lib.task.asking import Check, ask
from lib.task.task import Task

MOST_COMMITS = 250


@dataclass(frozen=True)
class Opinion:
    findings: list[Finding] = field(default_factory=list)
    summary: str = ""
    dropped: int = 0
    no_answer: str = ""
    hidden: list[Finding] = field(default_factory=list)
    """Those below `review.min_severity`."""


def of_pull(
    reviewed: ReviewedHead, repo: Repo, task: Task, asked_in: int | UnsetType = UNSET
) -> list[Effect]:
    """`asked_in` is the id of the comment that asked for this review."""
    pull = reviewed.pull
    fork, head = repo.remote.pull(pull)
    if not fork:
        return [reviewed.comment(task.render("_unrelated.md"), ReviewData(comment=asked_in))]
    earlier = reviewed.marker.read(ReviewData).findings or []
    change = gather(repo.remote.branch(pull.base_branch) or fork, fork, head, earlier, task)
    if change.has_lines_to_read:
        add_context(task.dossier, pull, repo)
    posted = {
        key
        for post in repo.posts.reviews(pull.number)
        for key in post.marker.read(InlineReviewData).findings
    }
    opinion = review(change, task)

    hidden = {finding.id for finding in opinion.hidden}  # these are not gone
    history = compare(
        [brief for brief in earlier if brief.id not in hidden],
        opinion.findings,
        change,
        judged=not opinion.no_answer and not opinion.dropped,
    )
    is_all_skipped = "skipped" in change.unread and not change.has_lines_to_read
    data = ReviewData(
        findings=history.standing,
        comment=asked_in,
        skipped=skip_hash(task.config.review) if is_all_skipped else UNSET,
    )
    comment = reviewed.comment(report(opinion, change, task, history), data)
    fresh = [f for f in opinion.findings if f.id not in posted and repo.settings.inline_review]
    # The comment goes last: it is what says that this head is done.
    return [inline_review(fresh, pull, task), comment] if fresh else [comment]


def gather(
    base: Commit, fork: Commit, head: Commit, earlier: Sequence[Brief], task: Task
) -> Change:
    commits = head.log_since(base, MOST_COMMITS)  # first: fetching the rules can cut the history
    dossier = task.open_dossier()
    budget, skips = task.settings.max_diff_bytes, lenient_matcher(task.config.review.skip.paths)
    change = read_change(fork, head, task.rules, dossier.secrets, budget, is_skipped=skips)
    if change.has_lines_to_read:
        dossier.add("changes.diff", change.diff())
        dossier.add("not-shown.json", json.dumps(change.unread, indent=1, ensure_ascii=False))
        briefs = [to_plain(brief) for brief in earlier]
        dossier.add("earlier-findings.json", json.dumps(briefs, indent=1, ensure_ascii=False))
        dossier.add("commits.txt", commits)
        dossier.add_tree(head)
        task.add_guidance("review", base, change.all_paths)
        dossier.commits["fork"] = fork.sha
        task.topics.update(file.path for file in change.read)
    return change


def review(change: Change, task: Task) -> Opinion:
    if not change.has_lines_to_read:
        return Opinion()
    asked = ask(task, "findings", lambda claim: anchor(claim, change, task.dossier.html_url))
    if not asked.readable:
        return Opinion(no_answer=asked.failure)
    latest, *before = asked.readable
    again = {finding.id for finding in latest.verified}
    kept = [f for checked in before for f in checked.verified if f.id not in again]
    findings = sorted(
        dict.fromkeys(latest.verified + kept),
        key=lambda f: (SEVERITIES.index(f.severity), f.file, f.line),
    )
    shown = SEVERITIES[: SEVERITIES.index(task.config.review.min_severity) + 1]
    hidden = [finding for finding in findings if finding.severity not in shown]
    # A summary may speak of a finding that was dropped or hidden, so it is used only if none was.
    summary = latest.answer["summary"] if latest.answer and not (latest.faults or hidden) else ""
    findings = [finding for finding in findings if finding.severity in shown]
    return Opinion(findings, summary, len(latest.faults), hidden=hidden)


def replay_check(commits: Mapping[str, str], repo: Repo, task: Task) -> Check[Finding]:
    """A finding is checked against the change, so that is read again."""
    fork, head = repo.remote.commit(commits["fork"]), repo.remote.commit(commits["tree"])
    if not fork or not head:
        raise NeedsPerson("its commits are gone, so findings could not be checked. Name another.")
    # The files that were skipped at the time, whatever config.yml says today.
    unread = json.loads((task.dossier.folder / "not-shown.json").read_bytes())
    skipped = set(unread.get("skipped", ()))
    budget, skips = task.settings.max_diff_bytes, skipped.__contains__
    change = read_change(fork, head, task.rules, task.secrets, budget, is_skipped=skips)
    return lambda claim: anchor(claim, change, html_url="")


def proposed_config(change: Change) -> ConfigFile:
    """The config.yml that this change would bring, if it touches that. It is never obeyed."""
    touched = {*change.paths, *change.paths.values()}
    return ConfigFile.find(change.head.read) if touched.intersection(PATHS) else ConfigFile()


def report(opinion: Opinion, change: Change, task: Task, history: Comparison | None = None) -> str:
    """What concerns config.yml has its own templates, so a report from PROMPTS_DIR has it too."""
    proposed = proposed_config(change)
    broken = proposed.error and task.render("_config_broken.md", error=proposed.error)
    body = task.render(
        "pr-reviewer.report.md",
        **vars(opinion),
        change=change,
        history=history,
        notes=task.dossier.notes,
    )
    notes = task.render(
        "_config_notes.md",
        hidden=len(opinion.hidden),
        min_severity=task.config.review.min_severity,
        skipped=change.unread.get("skipped", []),
        warnings=proposed.warnings,
    )
    return "\n\n".join(filter(None, (broken, body, notes)))


def inline_review(findings: list[Finding], pull: Pull, task: Task) -> Review:
    subject = work_on(pull).subject
    comments = [
        Inline(
            Marker(NAME, subject / "finding" / finding.id),
            task.render("pr-reviewer.inline.md", finding=finding),
            finding.file,
            finding.line,
            finding.last_line,
            "LEFT" if finding.removed else "RIGHT",
        )
        for finding in findings
    ]
    # A head can come back and get a second review, but no finding is in two reviews.
    head, ids = pull.head, [finding.id for finding in findings]
    marker = Marker(NAME, subject / "head" / head / ids[0]).holding(InlineReviewData(findings=ids))
    body, alone = (
        task.render("pr-reviewer.review.md", findings=findings, head=head, alone=alone)
        for alone in (False, True)
    )
    return Review(marker, pull.number, head, body, alone, comments)
