"""Find the deploys that failed, and the passes that end a failure."""

from datetime import timedelta
from typing import Any

from agents.deploy_doctor.open_fixes import work_on_open_fixes
from lib.base.clock import now
from lib.base.errors import NeedsPerson
from lib.base.subject import Kind, Subject
from lib.ci.deploys import as_deploys, deploy_runs, latest_passes, may_be_failed_deploy
from lib.github.runs import Run
from lib.repo.repo import Repo
from lib.task.agent import FIXES_LANE, Agent, Search, Urgency, Work

NAME = "deploy-doctor"
LONGEST_WAIT = timedelta(days=7)
_WHILE_A_DEPLOY_RUNS = timedelta(minutes=10)
_FORMAT_WITH_MORE_DEPLOYS = 4


def find(repo: Repo, search: Search) -> list[Work[Any]]:
    only = search.options.only
    since = search.since(search.settings.lookback, LONGEST_WAIT)
    if only:
        runs = [*as_deploys([repo.actions.run(only)], repo)]
    else:
        runs = deploy_runs(repo, since, search.log, search.memory.drafts)
    failures = [
        Work(
            Subject.of(Kind.RUN, run.id),
            str(run.attempt),
            run,
            time=run.updated_at,
            urgency=Urgency.DEPLOY,
            lanes=[run.path],  # a report depends on those of the workflow's earlier failures
        )
        for run in filter(may_be_failed_deploy, runs)
        if only or not _was_passed_over(run, search)
    ]
    if only and not failures:
        raise NeedsPerson(f"Run {only} has not failed, or a pull request started it. Name another.")
    if any(not run.conclusion for run in runs):  # it may be too far down for the quick look
        search.look_again(now() + _WHILE_A_DEPLOY_RUNS)
    passes = [_work_on_pass(green, failures) for green in latest_passes(runs)]
    fixes = [
        Work(
            Subject.of(Kind.FIX, work.item.id),
            work.version,
            work.item,
            after=[work.subject],
            urgency=Urgency.DEPLOY,
            lanes=[FIXES_LANE],
        )
        for work in failures
    ]
    works: list[Work[Any]] = [*failures, *_reruns(runs, repo), *passes]
    if repo.config.deploy.fix:
        works += [*fixes, *work_on_open_fixes([work.item for work in passes], repo, search)]
    return works


def _was_passed_over(run: Run, search: Search) -> bool:
    """The first release saw no deploy in a run that a merge starts, or that calls the deploy's
    workflow. An upgrade must not pay for those that failed before it."""
    if not run.merged_pull and not run.deploys_through:
        return False
    upgrade = search.memory.upgraded_at(_FORMAT_WITH_MORE_DEPLOYS)
    return upgrade is not None and run.updated_at < upgrade


def _reruns(runs: list[Run], repo: Repo) -> list[Work[Run]]:
    """A second attempt may be one that we started and have yet to tell of."""
    return [
        Work(
            Subject.of(Kind.RERUN, run.id),
            f"{run.attempt} {run.conclusion}",
            run,
            after=[Subject.of(Kind.RUN, run.id)],
            time=run.updated_at,
            urgency=Urgency.AT_ONCE,
        )
        for run in runs
        if repo.config.deploy.rerun and (may_be_failed_deploy(run) or run.attempt == 2)
    ]


def _work_on_pass(green: Run, failures: list[Work[Run]]) -> Work[Run]:
    """An earlier run can fail after this one has passed. Its report must hear of the pass too.
    The news of a recovery does not wait for a diagnosis that a cap or the model holds up."""
    ended = [work for work in failures if work.item.path == green.path and work.item.id <= green.id]
    late = [work for work in ended if work.item.updated_at > green.updated_at]
    version = " ".join([str(green.attempt), *(f"{work.subject}/{work.version}" for work in late)])
    after = [work.subject for work in ended]
    return Work(
        Subject.of(Kind.PASS, green.id),
        version,
        green,
        after,
        goes_ahead=True,
        urgency=Urgency.AT_ONCE,
    )


DEPLOY_DOCTOR = Agent(
    NAME,
    "Report a failed deploy with its cause, and follow it until it recovers.",
    find,
    "agents.deploy_doctor.work:run",
    picks="run",
    catches_up=True,
    reads=("actions", "issues"),
    writes=("issues",),
    may_write=("pull_requests",),
)
