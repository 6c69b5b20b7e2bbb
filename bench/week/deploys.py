"""What happens in GitHub Actions."""

from datetime import timedelta

from support.cases import ERROR, SSH_TIMEOUT, failed_job

from sandbox import Job
from week.people import People, act

_ERRORS = {
    "fails": ERROR,
    "fails-otherwise": "PermissionError: the folder /srv/shop cannot be written",
    "times-out": SSH_TIMEOUT,
}
DEPLOY_RESULTS = ("passes", *_ERRORS, "cancelled", "running")
_ENDS = DEPLOY_RESULTS[:4]


def _outcome(result: str, job: str) -> dict[str, object]:
    if result in _ERRORS:
        return {"conclusion": "failure", "jobs": [failed_job(_ERRORS[result], name=job)]}
    conclusion = {"passes": "success", "cancelled": "cancelled", "running": None}[result]
    return {"conclusion": conclusion, "jobs": [Job(job, conclusion)]}


def _start(p: People, workflow: str, result: str, **where: str) -> None:
    status = "in_progress" if result == "running" else "completed"
    p.repo.add_run(workflow, status=status, age=timedelta(), **where, **_outcome(result, workflow))


@act(lambda _: [(result,) for result in DEPLOY_RESULTS])
def deploy(p: People, result: str, with_a_push: bool = True) -> None:
    if with_a_push:
        p.repo.commit({"VERSION": f"{next(p.numbers)}\n"})
    _start(p, "deploy", result)


@act(lambda p: [(pull.number, r) for pull in p.open_pulls() for r in DEPLOY_RESULTS])
def check(p: People, number: int, result: str) -> None:
    pull = p.thread(number)
    _start(p, "ci", result, branch=pull.branch, sha=pull.head, event="pull_request")


def _runs(is_over: bool):
    """A run is named by its place in the list of all runs. Only the latest few are offered."""
    return lambda p: [
        (place, result)
        for place, run in [*enumerate(p.repo.runs)][-4:]
        if (run.status == "completed") == is_over
        for result in _ENDS
    ]


@act(_runs(is_over=True))
def rerun(p: People, place: int, result: str) -> None:
    run = p.repo.runs[place]
    p.repo.rerun(run, actor="maintainer", **_outcome(result, run.workflow.name))


@act(_runs(is_over=False))
def finish(p: People, place: int, result: str) -> None:
    run = p.repo.runs[place]
    p.repo.finish(run, **_outcome(result, run.workflow.name))
