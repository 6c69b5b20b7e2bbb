"""The command `revert`: which pull request is meant, and on which branch it is undone."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from agents.deploy_doctor.present import Present
from agents.deploy_doctor.reports import diagnosed_run, reports_on
from agents.deploy_doctor.reverts import NoRevert, RevertData, revert
from agents.mentions.mention import Mention
from lib.base.clock import stamp
from lib.base.errors import Off
from lib.ci.outages import History
from lib.ci.reports import Report
from lib.effects.kinds import THE_ISSUE, THE_REASON, Comment, Effect, Guard, Propose
from lib.github.errors import Missing
from lib.github.posts import Post
from lib.github.records import Pull
from lib.repo.request import pulls_named


def revert_on_request(mention: Mention) -> list[Effect]:
    repo = mention.repo
    if not repo.may("contents", "read") or not repo.may("pull_requests", "read"):
        return [mention.say("cannot push")]
    named = pulls_named(mention.request.text, repo.info.html_url)
    if None in named:
        return [_say(mention, "other repository")]
    if len(named) > 1:
        return [_say(mention, "several")]
    number = next(iter(named), None)
    if mention.on_pull and number in (None, mention.asked.number):
        pull = repo.threads.pull(mention.asked.number)
        if not pull.merged:
            return [_say(mention, "not merged", pull=pull.number)]
        return _propose(mention, pull, pull.base_branch)
    if mention.on_pull or not (reports := reports_on(mention.issue, repo)):
        return [_say(mention, "wrong place")]
    return _on_report(mention, reports, number)


def _on_report(mention: Mention, reports: Sequence[Report], number: int | None) -> list[Effect]:
    if not (failing := _still_failing(mention, reports)):
        return [_say(mention, "recovered")]
    if not mention.issue.open:
        return [mention.say("closed")]
    if number is None:
        suspects = [report.data.suspect for report in failing if report.data.suspect]
        if not suspects:
            return [_say(mention, "no suspect")]
        number = suspects[0]
    try:
        pull = mention.repo.threads.pull(number)
    except Missing:
        return [_say(mention, "no such pull", pull=number)]
    if not pull.merged:
        return [_say(mention, "not merged", pull=number)]
    for report in sorted(failing, key=lambda report: report.data.suspect != number):
        if report.data.tag or not report.branch:  # no commit can be added to what failed
            if mention.repo.remote.contains(report.data.sha, pull.merge_sha):
                return _propose(mention, pull, pull.base_branch, needs_tag=report.data.tag)
        elif report.branch == pull.base_branch or report.data.suspect == number:
            return _propose(mention, pull, report.branch)
    outcome = "not in the tag" if failing[0].data.tag else "other branch"
    return [_say(mention, outcome, pull=number, base=pull.base_branch, failed=failing[0].data)]


def _still_failing(mention: Mention, reports: Sequence[Report]) -> list[Report]:
    """The reports of the outages that are not over, newest first. The issue may not have heard of a
    pass yet, so we look at the runs if we can."""
    repo = mention.repo
    if run := diagnosed_run(mention.issue, repo):
        ends = Present.of(reports, History(run, repo), {}, repo).ends
        since = {branch: last.since for branch, (last, passed) in ends.items() if not passed}
    else:
        since = {} if reports[0].data.recovered else {each.branch: each.since for each in reports}
    return [r for r in reversed(reports) if r.branch in since and r.since >= since[r.branch]]


def _propose(mention: Mention, pull: Pull, base: str, needs_tag: bool = False) -> list[Effect]:
    asked = mention.asked
    values: dict[str, Any] = {"pull": pull.number, "base": base, "needs_tag": needs_tag}
    made = revert(pull, base, asked, mention.repo, mention.task)
    if isinstance(made, Post):
        return [_opened(mention, f"#{made.number}", made.marker.read(RevertData).sha, values)]
    if isinstance(made, NoRevert):
        return [_say(mention, **vars(made), **values)]
    try:
        mention.repo.check_may_push()
        mention.task.admit(needs_model=False, writes=["contents"])
    except Off:
        return [_say(mention, "cannot push", command=made.command, **values)]
    withdrawn = _say(mention, "withdrawn", why=THE_REASON, command=made.command, **values)
    guard = Guard([asked.number], stamp(asked.created_at), asked.comment_id, merged=mention.on_pull)
    return [
        Propose(made.branch, "", made.draft, made.sha, made.opening, guard, [withdrawn]),
        _opened(mention, THE_ISSUE, made.sha, values),
    ]


def _opened(mention: Mention, by: str, sha: str, values: dict[str, Any]) -> Comment:
    return replace(
        _say(mention, "opened", by=by, **values),
        marker=mention.marker.holding(RevertData(asked=mention.asked.subject, sha=sha)),
        notice=f"my revert of #{values['pull']} is ready for review",
    )


def _say(mention: Mention, outcome: str, **values: Any) -> Comment:
    return mention.reply("mentions.revert.md", signed=True, outcome=outcome, **values)
