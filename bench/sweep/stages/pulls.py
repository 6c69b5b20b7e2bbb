"""The stages that start from a person's pull request."""

from support import cases, outages
from support.cases import BUGGY_APP, failed_deploy, open_pull
from support.reviews import FIX

from sandbox import Job
from sweep.model import CLOSURE, SECOND_BUG
from sweep.rig import Rig
from sweep.stages.steps import say, stage, tick

_FLAKE = "AssertionError: the cart was still locked"


@stage
def ci_flake_and_failure(rig: Rig) -> str:
    repo = rig.repo
    rig.hub.permissions |= {"checks": "read", "statuses": "read", "actions": "write"}
    outages.configure(repo, "ci: {rerun_flaky: true}\n")
    repo.rerun(failed_deploy(repo, _FLAKE, workflow="ci"), "success", [Job(conclusion="success")])
    on_pull = {"branch": open_pull(repo).branch, "event": "pull_request"}
    failed_deploy(repo, _FLAKE, workflow="ci", **on_pull)
    failed_deploy(repo, workflow="unit", **on_pull)
    blame = cases.diagnosis()["answer"]
    blame["evidence"].append({"file": "changes.diff", "quote": f"+{cases.BUG}"})
    rig.model.answers["what_failed"] = blame
    return tick(rig, "ci-doctor")


@stage
def reviewer_first(rig: Rig) -> str:
    open_pull(rig.repo)
    return tick(rig, "pr-reviewer")


@stage
def reviewer_new_head(rig: Rig) -> str:
    rig.prepare(reviewer_first(rig))
    rig.repo.commit({"app.py": f"{BUGGY_APP}\n\ndef median(prices):\n{SECOND_BUG}\n"}, "mean")
    return "tick"


@stage
def reviewer_check_run(rig: Rig) -> str:
    rig.hub.permissions["checks"] = "write"
    return reviewer_first(rig)


@stage
def reviewer_after_a_cap(rig: Rig) -> str:
    rig.env["MAX_CALLS_PER_TICK"] = "0"
    rig.prepare(reviewer_check_run(rig))
    del rig.env["MAX_CALLS_PER_TICK"]
    return "tick"


@stage
def reviewer_fixed(rig: Rig) -> str:
    rig.prepare(reviewer_check_run(rig))
    rig.repo.commit({"app.py": BUGGY_APP.replace(cases.BUG, FIX)}, "mean")
    rig.model.answers["findings"] = cases.review()["answer"]
    return "tick"


@stage
def mentions_concession(rig: Rig) -> str:
    rig.prepare(reviewer_check_run(rig))
    (pull,) = rig.repo.pulls
    rig.repo.add_review_comment(pull, "No list is empty here.", reply_to=pull.review_comments[0])
    rig.model.answers["answer"] = rig.model.answers["answer"] | {"withdraw": True}
    return tick(rig, "mentions")


@stage
def mentions_inline_remember(rig: Rig) -> str:
    rig.repo.add_review_comment(open_pull(rig.repo), "@bot remember that prices are in cents")
    return tick(rig, "mentions")


@stage
def mentions_review(rig: Rig) -> str:
    return say(rig, open_pull(rig.repo).number, "review")


@stage
def mentions_change(rig: Rig) -> str:
    return say(rig, open_pull(rig.repo).number, "change the notes")


@stage
def mentions_inline_change(rig: Rig) -> str:
    rig.repo.add_review_comment(open_pull(rig.repo), "@bot change the notes")
    return tick(rig, "mentions")


@stage
def mirror_keeper(rig: Rig) -> str:
    rig.repo.commit({"README.pt-BR.md": "# Loja\n"})
    open_pull(rig.repo, {"README.md": "# Shop\n\nOne.\n"}, "docs")
    rig.model.writes = ("README.pt-BR.md", "# Loja\n\nUm.\n")
    return tick(rig, "mirror-keeper")


@stage
def flake_annotator(rig: Rig) -> str:
    open_pull(rig.repo, {"deps.txt": "16.2\n"}, body=CLOSURE, labels=["flake-update"])
    return tick(rig, "flake-annotator")
