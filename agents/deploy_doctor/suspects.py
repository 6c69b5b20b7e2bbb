"""The pull requests that may have broken a deploy, and the one that the model names."""

from collections.abc import Sequence
from itertools import islice

from lib.ci.diagnosis import Diagnosis
from lib.ci.outages import Start
from lib.evidence.change import read_change
from lib.evidence.dossier import Source
from lib.github.errors import Forbidden
from lib.github.records import Pull
from lib.pulls.landings import Landing, landings
from lib.repo.repo import Repo
from lib.task.task import Task

_MOST_COMMITS = 50
_MOST_SUSPECTS = 10


def add_suspects(start: Start, repo: Repo, task: Task) -> list[Pull]:
    """Put the diff of each pull request between the last pass and the first failure in the dossier.

    With no pass to compare with, only the one that the failed commit came from is a suspect.
    """
    if not repo.may("contents", "read") or not repo.may("pull_requests", "read"):
        return []
    last_pass, dossier = start.last_pass.sha if start.last_pass else "", task.dossier
    steps = repo.remote.first_parents(start.first_failure.sha, last_pass, _MOST_COMMITS)
    try:
        landed = [*islice(landings(steps, repo), None if last_pass else 1)]
    except Forbidden:  # a plain token's permissions are known only by trying
        return []
    merged = [(each.pull, each) for each in landed if each.pull]
    if last_pass and (len(merged) > _MOST_SUSPECTS or len(steps) == _MOST_COMMITS):
        dossier.notes.append("The oldest merges since the last passing deploy were not read.")
    for pull, landing in merged[:_MOST_SUSPECTS]:
        _add_diff(pull, landing, task)
    return [pull for pull, _ in merged[:_MOST_SUSPECTS]]


def named_suspect(diagnosis: Diagnosis, suspects: Sequence[Pull]) -> Pull | None:
    """The model's word counts only for one of these, and with a verified quote from its diff."""
    if not diagnosis.answer or diagnosis.verdict == "transient":
        return None
    quoted = {cited.file for cited in diagnosis.evidence}
    number = diagnosis.answer.get("suspect")
    return next((p for p in suspects if p.number == number and _file(p) in quoted), None)


def _add_diff(pull: Pull, landing: Landing, task: Task) -> None:
    dossier, budget = task.dossier, task.settings.max_diff_bytes
    change = read_change(
        landing.before, landing.after, task.rules, dossier.secrets, budget, with_generated=True
    )
    left_out = [f"Not shown: {path!r}" for paths in change.unread.values() for path in paths]
    source = Source(f"the diff of #{pull.number}", f"{pull.url}/files")
    dossier.add(_file(pull), change.diff(), source)
    about = "\n".join([f"Title: {pull.title}", *left_out])
    dossier.add_view(f"suspects/{pull.number}.txt", about)


def _file(pull: Pull) -> str:
    return f"suspects/{pull.number}.diff"
