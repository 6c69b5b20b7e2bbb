"""Note what people have done with our work: their reactions, and how pull requests ended."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from lib.base.clock import CLOCK_SLACK, parse_time
from lib.github.errors import Missing, Moved
from lib.github.posts import Post
from lib.github.records import Json
from lib.memory.outcomes import (
    CLOSED,
    MERGED,
    OPEN,
    START,
    SWEEP,
    UNKNOWN,
    Observed,
    Outcomes,
    Thing,
)
from lib.repo.repo import Repo
from lib.scorecard.observing import end_of, own_pull, post_name, unread_post

MERGED_UNFIXED, DISMISSED = "merged unfixed", "dismissed"


def observe_sweep(posts: Sequence[Post], repo: Repo, outcomes: Outcomes) -> None:
    """`posts` are our recent ones, as just listed. With no change, this sends no request."""
    read = (post for post in posts if "reactions" in post.item)
    outcomes.revise(Thing.POST, {post_name(post): partial(_thumbs, post) for post in read})
    unsettled = outcomes.unsettled_pulls()
    items = {item["number"]: item for item in repo.lists.issues().items}
    if unsettled - items.keys() and (last := outcomes.mark(SWEEP) or outcomes.mark(START)):
        since = parse_time(last) - CLOCK_SLACK
        if not repo.changed_at or repo.changed_at >= since:
            items |= {i["number"]: i for i in repo.lists.changed_since(since).back_to(since)}
    pulls = [item for item in items.values() if "pull_request" in item]
    outcomes.revise(Thing.PULL, {str(p.number): own_pull(p) for p in repo.posts.ours(pulls)})
    for pull in pulls:
        if pull["number"] in unsettled:
            _settle_findings(pull, repo, outcomes)
    outcomes.set_mark(SWEEP, repo.opened_at)


def _thumbs(post: Post, old: Observed | None) -> Observed:
    given = post.item["reactions"]
    return replace(old or unread_post(post), facts={"up": given["+1"], "down": given["-1"]})


def _settle_findings(pull: Json, repo: Repo, outcomes: Outcomes) -> None:
    """A finding that is still open shares the end of its pull request."""
    state, time = end_of(pull)
    findings = [f for f in outcomes.findings_on(pull["number"]) if f.state in (OPEN, CLOSED)]
    states = {finding.name: state for finding in findings}
    if findings and state == MERGED:
        try:
            states = _at_the_merge(findings, pull["number"], repo)
        except (Missing, Moved):
            states = dict.fromkeys(states, UNKNOWN)

    def revise(old: Observed | None) -> Observed | None:
        if not old or old.state not in (OPEN, CLOSED):
            return None
        return replace(old, state=states[old.name], ended_at=time and max(time, old.began_at))

    outcomes.revise(Thing.FINDING, dict.fromkeys(states, revise))


def _at_the_merge(findings: Sequence[Observed], number: int, repo: Repo) -> dict[str, str]:
    """People often push a fix or resolve a thread, and merge before our next review. So a finding
    is merged unfixed only if it stood on the very commit that was merged."""
    head = repo.threads.pull(number).head
    inline = repo.posts.ours(repo.threads.inline_comments(number))
    roots: dict[str, int] = {post.marker.subject: post.id for post in inline}
    threads = {each.comment: each for each in repo.review_threads(number)} if roots else {}

    def state(finding: Observed) -> str:
        is_reviewed = finding.facts.get("head") == head
        if thread := threads.get(roots.get(finding.name, 0)):
            # After a push, a resolved thread may as well mean that the fault is fixed.
            resolver = [thread.resolved_by] if is_reviewed and thread.resolved_by else []
            people = [*thread.thumbs_down, *resolver]
            if any(map(repo.trust_among(people), people)):
                return DISMISSED
        return MERGED_UNFIXED if is_reviewed else UNKNOWN

    return {finding.name: state(finding) for finding in findings}
