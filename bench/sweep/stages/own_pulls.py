"""The stages that start from what a person writes on a pull request of ours."""

from datetime import timedelta

from support import outages

from sandbox import Pull
from sweep.rig import Rig
from sweep.stages.issues import worker_first
from sweep.stages.steps import stage, tick

_QUIET = timedelta(minutes=5)


def _opened(rig: Rig) -> Pull:
    rig.prepare(worker_first(rig))
    return rig.repo.pulls[0]


@stage
def own_pull_reply(rig: Rig) -> str:
    pull = _opened(rig)
    rig.repo.edit_issue(pull, "maintainer", f"{pull.body}\n\nIs a migration needed?")
    return tick(rig, "mentions")


@stage
def own_pull_reply_without_mentions(rig: Rig) -> str:
    outages.configure(rig.repo, "agents: [deploy-doctor]\n")
    rig.repo.add_review_comment(_opened(rig), "Why two places?", path="NOTES.txt", age=_QUIET)
    return "issue-worker"


@stage
def own_pull_request(rig: Rig) -> str:
    """It gets a commit and a new title."""
    rig.repo.add_comment(_opened(rig).number, "Please add the number of places.", age=_QUIET)
    rig.model.writes = ("NOTES.txt", "Prices are rounded to two places.\n")
    rig.model.title = "Round the total to two places"
    return "issue-worker"
