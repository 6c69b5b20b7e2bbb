"""Why a job ended, when its log does not say. GitHub puts that on the job's check run."""

import re
from dataclasses import dataclass

from lib.ci.transient import TransientRules
from lib.evidence.dossier import Dossier, Source
from lib.evidence.quotes import Citation
from lib.github.errors import Missing, MissingPermission
from lib.github.runs import Job
from lib.logs.fingerprint import of_lines
from lib.repo.repo import Repo

_MOST = 5
_LONGEST = 1000
# GitHub also adds the first of these when it refuses a branch, beside a line that says so.
_NOT_APPROVED = re.compile(
    r"deployment was rejected|\b(approval|review)\b.{0,60}\b(rejected|expired|timed out)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Annotations:
    cited: Citation
    """All of them, one on each line."""
    fingerprint: str
    """It is empty if they may tell only that a step failed, and not why."""
    transient: Citation | None
    lost_runner: bool


def add_annotations(dossier: Dossier, job: Job, number: int, repo: Repo) -> Annotations | None:
    lines = [" ".join(dossier.secrets.scrub(r).split())[:_LONGEST] for r in reasons(job, repo)]
    if not lines:
        return None
    name, label = f"annotations/{number}.txt", f"{job.name} annotations"
    text, rules = dossier.secrets.scrub("\n".join(lines)), TransientRules(repo.rules)
    dossier.add(name, f"{text}\n", Source(label, job.url))
    cited, lost_runner = Citation(name, 1, text, label, job.url), rules.tell_of_lost_runner(lines)
    fingerprint = of_lines(lines, repo.rules) if lost_runner or not job.has_steps else ""
    transient = cited if all(map(rules.is_transient, lines)) else None
    return Annotations(cited, fingerprint, transient, lost_runner)


def reasons(job: Job, repo: Repo) -> list[str]:
    """The job's error annotations. There are none if we may not read them."""
    if repo.info.private and not repo.may("checks", "read"):
        return []
    try:
        items, _ = next(repo.client.pages(f"/repos/{repo.name}/check-runs/{job.id}/annotations"))
    except (Missing, MissingPermission):  # a plain token's permissions are known only by trying
        return []
    errors = (item["message"] or "" for item in items if item["annotation_level"] == "failure")
    return list(dict.fromkeys(filter(str.strip, errors)))[:_MOST]


def is_about_approval(reason: str) -> bool:
    return bool(_NOT_APPROVED.search(reason))
