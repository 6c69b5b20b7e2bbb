"""Note what a post of ours tells the scorecard, once GitHub has that post."""

from dataclasses import replace
from functools import partial

from lib.base.clock import now, stamp
from lib.effects.kinds import Comment, Effect, FindingState, NewIssue, Recovery, Restate, Verdicts
from lib.github.marker import MarkerData, read_marker
from lib.github.posts import Post
from lib.github.records import Json, Pull
from lib.memory.outcomes import CLOSED, MERGED, OPEN, Observed, Outcomes, Revision, Thing

MOOT = "moot"
"""The finding has left the review with no verdict, as when its lines reached the base."""
RECOVERED = "recovered"


class _Failure(MarkerData, frozen=True):
    """The part of a report's marker that says which outage it tells of."""

    workflow: str = ""
    branch: str = ""
    tag: bool = False
    since: str = ""
    own_verdict: str = ""
    by_rule: bool = False


def observe_effect(effect: Effect, item: Json | None, outcomes: Outcomes) -> None:
    """`item` is GitHub's record of the post that the effect made, or found to be there."""
    if isinstance(effect, Restate):
        ends = {
            _outage_name(end.workflow, end.branch, end.since): partial(_recovered, effect, end)
            for end in effect.recoveries
        }
        outcomes.revise(Thing.OUTAGE, ends)
    elif item and (marker := read_marker(item.get("body") or "")):
        post = Post(item, marker)
        if "head" in item:
            outcomes.revise(Thing.PULL, {str(post.number): own_pull(post)})
        if isinstance(effect, NewIssue | Comment):
            _observe_outage(post, outcomes)
        # If the markers differ, newer work stands there and ours was not posted.
        if (
            isinstance(effect, Comment)
            and effect.verdicts
            and marker.says_the_same_as(effect.marker)
        ):
            _observe_findings(effect.verdicts, post, outcomes)
        if "created_at" in item:  # a review's summary has none, and takes no reactions
            outcomes.revise(Thing.POST, {post_name(post): lambda old: old or unread_post(post)})


def post_name(post: Post) -> str:
    """A pull request has two paths, and we use that of its issue."""
    return f"issues/{post.number}" if "number" in post.item else post.path


def unread_post(post: Post) -> Observed:
    return Observed(
        Thing.POST, post_name(post), post.marker.agent, post.number, stamp(post.created_at)
    )


def end_of(pull: Json) -> tuple[str, str]:
    """The state of a pull request or of its issue, and since when unless it is open."""
    if merged_at := (pull.get("pull_request") or pull).get("merged_at"):
        return MERGED, merged_at
    if pull["state"] == "open":
        return OPEN, ""
    return CLOSED, pull.get("closed_at") or pull["updated_at"]


def observe_own_pull(pull: Pull, opened: Post, outcomes: Outcomes) -> None:
    """For an agent that follows its pull request, and so may learn of the end before any sweep."""
    state, time = (OPEN, "") if pull.open else (CLOSED, stamp(pull.updated_at))
    end = (MERGED, stamp(pull.merged_at)) if pull.merged_at else (state, time)
    outcomes.revise(Thing.PULL, {str(pull.number): own_pull(opened, end)})


def own_pull(post: Post, end: tuple[str, str] | None = None) -> Revision:
    number, began_at = post.number, stamp(post.created_at)
    seen = Observed(
        Thing.PULL, str(number), post.marker.agent, number, began_at, *(end or end_of(post.item))
    )
    return lambda old: None if old and old.state in (MERGED, seen.state) else seen


def _observe_findings(verdicts: Verdicts, post: Post, outcomes: Outcomes) -> None:
    time = stamp(now())

    def revise(name: str, finding: FindingState, old: Observed | None) -> Observed | None:
        is_open = finding.state == OPEN
        if not old and not is_open and not finding.is_news:
            return None  # it ended before we watched
        # Of an earlier finding that we have no row for, we know only that it is no older than this.
        began_at = time if is_open and finding.is_news else stamp(post.created_at)
        row = old or Observed(Thing.FINDING, name, post.marker.agent, post.number, began_at)
        ended_at = row.ended_at if row.state == finding.state else "" if is_open else time
        facts = {"head": verdicts.head} if is_open else {}
        return replace(row, state=finding.state, ended_at=ended_at, facts=facts)

    def left(old: Observed | None) -> Observed | None:
        return replace(old, state=MOOT, ended_at=time) if old and old.state == OPEN else None

    revisions: dict[str, Revision] = {each.name: left for each in outcomes.findings_on(post.number)}
    for finding in verdicts.findings:
        name = post.marker.subject / "finding" / finding.id  # the subject of its inline comment
        revisions[name] = partial(revise, name, finding)
    outcomes.revise(Thing.FINDING, revisions)


def _observe_outage(post: Post, outcomes: Outcomes) -> None:
    data, time = post.marker.read(_Failure), stamp(post.created_at)
    if not data.workflow or not data.since:
        return
    name = _outage_name(data.workflow, "" if data.tag else data.branch, data.since)

    def revise(old: Observed | None) -> Observed:
        facts = {"since": data.since}
        row = old or Observed(Thing.OUTAGE, name, post.marker.agent, post.number, time, facts=facts)
        is_first = (data.own_verdict or data.by_rule) and "diagnosed_at" not in row.facts
        return replace(row, facts=row.facts | {"diagnosed_at": time}) if is_first else row

    outcomes.revise(Thing.OUTAGE, {name: revise})


def _recovered(effect: Restate, end: Recovery, old: Observed | None) -> Observed:
    name, agent = _outage_name(end.workflow, end.branch, end.since), effect.marker.agent
    facts = {"since": end.since}
    row = old or Observed(Thing.OUTAGE, name, agent, effect.number, end.since, facts=facts)
    # One outage can have several issues, and it is over when the last of them is.
    passed_at = max(end.passed_at, row.facts.get("passed_at", ""))
    facts = row.facts | {"passed_at": passed_at}
    ended_at = max(passed_at, row.began_at)  # it can be over before we report it
    return replace(row, state=RECOVERED, ended_at=ended_at, facts=facts)


def _outage_name(workflow: str, branch: str, since: str) -> str:
    return f"{workflow} {branch} {since}"
