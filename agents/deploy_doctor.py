"""Open one issue for each failed deploy, saying why it failed and what to do."""

from dataclasses import dataclass
from typing import Any

from lib.ci.facts import JobFacts, add_jobs, add_source, transient_causes
from lib.ci.failures import deploy_runs, failed_jobs, may_be_failed_deploy, pull_to_tell
from lib.clock import stamp
from lib.errors import NeedsPerson
from lib.evidence.dossier import Source
from lib.evidence.quotes import Citation
from lib.github.marker import Marker
from lib.github.posts import Post
from lib.github.records import Run
from lib.harness.agent import Agent, Work
from lib.harness.desk import Desk
from lib.harness.repo import Repo
from lib.publishing.effects import THE_ISSUE, Comment, Effect, Issue, Label

NAME = "deploy-doctor"
FAILURE = Label("deploy-failure", "b60205", "A deploy failed")
WRONG = Label("report-wrong", "fbca04", "This report by an agent is wrong")


@dataclass(frozen=True)
class Diagnosis:
    verdict: str
    jobs: list[JobFacts]
    evidence: list[Citation]
    by_rule: bool
    answer: dict[str, Any] | None = None
    no_answer: str = ""


def find(repo: Repo, only: int | None) -> list[Work[Run]]:
    runs = [repo.actions.run(only)] if only else deploy_runs(repo)
    works = [Work(f"run/{r.id}", str(r.attempt), r) for r in runs if may_be_failed_deploy(r)]
    if only and not works:
        raise NeedsPerson(f"Run {only} has not failed, or a pull request started it. Name another.")
    return works


def run(work: Work[Run], repo: Repo, desk: Desk) -> list[Effect]:
    deploy, marker = work.item, Marker(NAME, work.subject)
    if issue := repo.posts.issue(marker, deploy.created_at):
        return missing_note(issue, deploy, repo, desk)
    failed = failed_jobs(deploy, repo)
    if failed is None:
        return []
    desk.admit()
    jobs = add_jobs(desk.dossier, failed, repo)
    add_source(desk.dossier, deploy, repo)
    desk.dossier.add(
        "run.md",
        desk.describe("deploy-doctor.run.md", run=deploy, jobs=jobs),
        Source("the run's summary", deploy.url),
    )
    pull = pull_to_tell(deploy, repo)
    diagnosis = diagnose(jobs, desk)

    title = f"{deploy.workflow} failed on {deploy.branch or deploy.sha[:7]}"
    if diagnosis.answer:
        title = f"{deploy.workflow} failed: {diagnosis.answer['title']}"
    body = report(diagnosis, desk, deploy)
    data: dict[str, Any] = {"verdict": diagnosis.verdict}
    notes = []
    if pull:
        data["pull"] = pull.number
        notes = [note(marker, data, THE_ISSUE, deploy, desk)]
    since = stamp(deploy.created_at)
    return [
        FAILURE,
        WRONG,
        Issue(Marker(NAME, work.subject, data), title, body, [FAILURE.name], since),
        *notes,
    ]


def diagnose(jobs: list[JobFacts], desk: Desk) -> Diagnosis:
    if not any(job.log for job in jobs):
        return facts_only(jobs, "there is no log to read")
    causes = transient_causes(jobs)
    asked = desk.ask(
        "evidence", lambda claim: desk.dossier.cite(claim["file"], claim["quote"]), transient=causes
    )
    if not (accepted := asked.accepted) or not accepted.answer:
        return facts_only(jobs, asked.failure)
    verdict = "transient" if causes else accepted.answer["verdict"]
    evidence = list({(c.file, c.line): c for c in (*causes, *accepted.verified)}.values())
    return Diagnosis(verdict, jobs, evidence, bool(causes), accepted.answer)


def facts_only(jobs: list[JobFacts], why: str) -> Diagnosis:
    causes = transient_causes(jobs)
    return Diagnosis("transient" if causes else "unclear", jobs, causes, bool(causes), None, why)


def report(diagnosis: Diagnosis, desk: Desk, deploy: Run | None = None) -> str:
    return desk.render(
        "deploy-doctor.report.md", **vars(diagnosis), run=deploy, notes=desk.dossier.notes
    )


def note(marker: Marker, data: dict[str, Any], issue: str, deploy: Run, desk: Desk) -> Comment:
    body = desk.render("deploy-doctor.note.md", verdict=data["verdict"], issue=issue, run=deploy)
    return Comment(marker, data["pull"], body, is_report=False)


def missing_note(issue: Post, deploy: Run, repo: Repo, desk: Desk) -> list[Effect]:
    """A run with no memory may have been killed between the issue and the note."""
    marker, data = Marker(NAME, issue.marker.subject), issue.marker.data
    if "pull" not in data or repo.posts.listed_comment(marker, data["pull"], deploy.created_at):
        return []
    if not pull_to_tell(deploy, repo):
        return []
    return [note(marker, data, f"#{issue.number}", deploy, desk)]


AGENT = Agent(
    NAME,
    "Open an issue for each failed deploy, with its cause.",
    find,
    run,
    picks="run",
    reads=("actions", "issues"),
    writes=("issues",),
    may_write=("pull_requests",),
)
