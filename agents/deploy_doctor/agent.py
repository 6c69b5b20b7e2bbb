"""Find the deploys that failed, and the passes that end a failure."""

from datetime import timedelta

from lib.base.errors import NeedsPerson
from lib.base.subject import Kind, Subject
from lib.ci.deploys import deploy_runs, latest_passes, may_be_failed_deploy
from lib.github.records import Run
from lib.repo.repo import Repo
from lib.task.agent import Agent, Search, Work

NAME = "deploy-doctor"
LONGEST_WAIT = timedelta(days=7)


def find(repo: Repo, search: Search) -> list[Work[Run]]:
    only = search.options.only
    since = search.since(search.settings.lookback, LONGEST_WAIT)
    runs = [repo.actions.run(only)] if only else deploy_runs(repo, since, search.log)
    failures = [
        Work(Subject.of(Kind.RUN, run.id), str(run.attempt), run, time=run.updated_at)
        for run in filter(may_be_failed_deploy, runs)
    ]
    if only and not failures:
        raise NeedsPerson(f"Run {only} has not failed, or a pull request started it. Name another.")
    passes = [
        Work(
            Subject.of(Kind.PASS, green.id),
            str(green.attempt),
            green,
            after=[work.subject for work in failures if work.item.line == green.line],
        )
        for green in latest_passes(runs)
    ]
    fixes = [
        Work(Subject.of(Kind.FIX, work.item.id), work.version, work.item, after=[work.subject])
        for work in failures
    ]
    return failures + passes + (fixes if repo.config.deploy.fix else [])


DEPLOY_DOCTOR = Agent(
    NAME,
    "Open an issue for each failed deploy, with its cause.",
    find,
    "agents.deploy_doctor.work:run",
    picks="run",
    catches_up=True,
    reads=("actions", "issues"),
    writes=("issues",),
    may_write=("pull_requests",),
)
