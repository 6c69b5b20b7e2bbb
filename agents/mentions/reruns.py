"""`rerun`: the failed jobs of the deploy that an issue reports, or of a pull request's checks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from agents.deploy_doctor.reports import diagnosed_run
from agents.mentions.changes import is_stopped
from agents.mentions.mention import Mention
from lib.base.clock import stamp
from lib.ci.deploys import may_be_failed_deploy
from lib.ci.reruns import deploy_guard, may_deploy, why_no_rerun
from lib.ci.runs import latest_runs
from lib.effects.kinds import Comment, DeployGuard, Effect, Guard, Rerun
from lib.github.runs import Run

_DEPLOYS = "it is a run of a deploy workflow. If you mean to deploy, re-run it from its page"
_UNTRIED = "I stopped at the refusal above. Re-run it from its page"


@dataclass(frozen=True)
class _Left:
    run: Run
    why: str
    """Empty if the publisher gives the reason."""


def rerun(mention: Mention) -> list[Effect]:
    if not mention.issue.open:
        return [mention.say("closed")]
    if is_stopped(mention):
        return [mention.say("not begun")]
    return _checks(mention) if mention.on_pull else _deploy(mention)


def _deploy(mention: Mention) -> list[Effect]:
    if not (run := diagnosed_run(mention.issue, mention.repo)):
        return [_decline(mention, "no report")]
    if _is_rerun_since_asked(run, mention):
        return [_reply(mention, [run], [])]
    return _effects(mention, [run], deploy_guard(run, mention.repo), [], [])


def _checks(mention: Mention) -> list[Effect]:
    repo = mention.repo
    pull = repo.threads.pull(mention.asked.number)
    if (at_head := latest_runs(pull.head, mention.issue.created_at, repo)) is None:
        return [_decline(mention, "cannot see runs")]
    # The head may be on other branches too. A filtered list can be behind, so each is read anew.
    runs = [
        repo.actions.run(run.id)
        for run in at_head
        if (run.by_pull_request or run.branch == pull.branch)
    ]
    done = [run for run in runs if _is_rerun_since_asked(run, mention)]
    failed = [run for run in runs if may_be_failed_deploy(run) and run not in done]
    if not done and not failed:
        is_running = not all(run.conclusion for run in runs)
        return [_decline(mention, "no failed run", head=pull.head, is_running=is_running)]
    deploys = [run for run in failed if may_deploy(run, repo)]
    checks = [run for run in failed if run not in deploys]
    return _effects(mention, checks, None, done, [_Left(run, _DEPLOYS) for run in deploys])


def _effects(
    mention: Mention,
    failed: list[Run],
    guard: DeployGuard | None,
    done: list[Run],
    left: list[_Left],
) -> list[Effect]:
    """The one reply must be true wherever GitHub refuses, so each re-run carries its own."""
    reasons = {run: why_no_rerun(run, guard, mention.repo) for run in failed}
    left = [*left, *(_Left(run, why) for run, why in reasons.items() if why)]
    wanted, effects = [run for run in failed if not reasons[run]], list[Effect]()
    asked = mention.asked
    unstopped = Guard([asked.number], stamp(asked.created_at), asked.comment_id)
    for place, run in enumerate(wanted):
        untried = [_Left(each, _UNTRIED) for each in wanted[place + 1 :]]
        refused = _reply(mention, done + wanted[:place], [_Left(run, ""), *untried, *left])
        effects.append(Rerun(run.id, run.attempt, guard, [refused], unstopped))
    return [*effects, _reply(mention, done + wanted, left)]


def _is_rerun_since_asked(run: Run, mention: Mention) -> bool:
    """One request is good for one attempt, even if we were killed before we could reply."""
    asked_at = mention.asked.created_at
    if run.rerun_at == asked_at:  # times are whole seconds
        return run.rerun_by.lower() == mention.repo.login.lower()
    return run.rerun_at is not None and run.rerun_at > asked_at


def _reply(mention: Mention, done: Sequence[Run], left: Sequence[_Left]) -> Comment:
    return mention.reply("mentions.rerun.md", done=done, left=left)


def _decline(mention: Mention, outcome: str, **values: Any) -> Comment:
    return mention.reply("mentions.no-rerun.md", outcome=outcome, **values)
