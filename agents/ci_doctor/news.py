"""Notice that a pull request's checks have changed, with two requests for all pull requests.

A check that ends does not change its pull request. So we read the top of the repository's list of
runs, and GitHub's count of each head's checks by state. Memory keeps what has left that top.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from lib.base.clock import BEGINNING, now
from lib.base.conversion import from_plain, to_plain
from lib.base.errors import TryAgain
from lib.ci.deploys import FAILED, may_be_failed_deploy
from lib.github.check_counts import CheckCounts, check_counts
from lib.github.errors import Forbidden, MissingPermission, RateLimited
from lib.github.records import Pull
from lib.github.runs import Run
from lib.logs.fingerprint import combined
from lib.memory.drafts import Drafts
from lib.repo.repo import Repo
from lib.task.agent import Search

_KNOWN, _READ_DEEPLY = "ci-doctor knows", "ci-doctor read deeply"
_DEEP_READ_EVERY = timedelta(minutes=30)
"""A re-run keeps its old place in the list, which may be far down."""
_MOST_POLLED = 10


@dataclass(frozen=True)
class KnownRun:
    id: int
    attempt: int
    conclusion: str
    may_have_failed: bool
    created_at: datetime
    updated_at: datetime


@dataclass
class _Head:
    changed_at: datetime
    """When its counts last changed, as far as we know."""
    counts: CheckCounts | None = None
    runs: dict[str, KnownRun] = field(default_factory=dict)
    """The latest of each workflow."""


@dataclass
class _Known:
    newest_run: int = 0
    last_cure: datetime = BEGINNING
    """When a re-run last passed. It may have shown a failure elsewhere to be flaky."""
    heads: dict[str, _Head] = field(default_factory=dict)
    bases: dict[str, dict[str, tuple[int, str]]] = field(default_factory=dict)
    """For each base branch and workflow, the id of the last run that ended, and how it ended."""


@dataclass(frozen=True)
class News:
    """What we know of one pull request's checks without a request of its own."""

    runs: Sequence[KnownRun]
    has_failure: bool
    is_polled: bool
    """GitHub gave no counts, so only reading the checks of other CI tells whether they changed."""
    changed_at: datetime
    about_head: str
    about_base: str

    @property
    def failed_at(self) -> datetime | None:
        return max((run.updated_at for run in self.runs if run.may_have_failed), default=None)

    def version(self, with_base: bool, is_asked_for: bool) -> str:
        every = timedelta(microseconds=1) if is_asked_for else _DEEP_READ_EVERY
        period = (now() - BEGINNING) // every if self.is_polled else 0
        return f"{self.summary(with_base)} {period}"

    def summary(self, with_base: bool) -> str:
        return combined([self.about_head, self.about_base if with_base else ""])


def read_news(
    pulls: Sequence[Pull], since: datetime, repo: Repo, search: Search
) -> dict[int, News]:
    drafts = search.memory.drafts
    before = from_plain(drafts.read(_KNOWN) or {}, _Known)
    known = from_plain(to_plain(before), _Known)
    known.heads = {p.head: known.heads.get(p.head) or _Head(p.updated_at) for p in pulls}
    known.bases = {p.base_branch: known.bases.get(p.base_branch, {}) for p in pulls}
    for run in _listed_runs(known, since, repo, search):
        _take_in(run, known)
    may_read = [not repo.info.private or repo.may(each, "read") for each in ("checks", "statuses")]
    counted = _counts(len(pulls), repo, search) if all(may_read) else {}
    for sha in counted.keys() & known.heads.keys():
        head = known.heads[sha]
        if head.counts and head.counts != counted[sha]:
            head.changed_at = now()
        head.counts = counted[sha]
    if known != before and not search.options.only:
        drafts.keep(_KNOWN, to_plain(known))
    uncounted = [pull for pull in pulls if any(may_read) and pull.head not in counted]
    polled = {pull.number for pull in uncounted[-_MOST_POLLED:]}
    return {pull.number: _news(pull, known, pull.number in polled, repo) for pull in pulls}


def expect_rerun(drafts: Drafts) -> None:
    """Have the next tick read far enough down the list to see it."""
    drafts.take(_READ_DEEPLY)


def _listed_runs(known: _Known, since: datetime, repo: Repo, search: Search) -> list[Run]:
    drafts, runs = search.memory.drafts, [r for h in known.heads.values() for r in h.runs.values()]
    is_due = (drafts.read(_READ_DEEPLY) or {}).get("next", 0) < now().timestamp()
    if not is_due and not search.options.by_name:
        running = (run.id for run in runs if not run.conclusion and run.updated_at >= since)
        return repo.actions.latest(BEGINNING, min([known.newest_run, *running]))
    unsettled = (run.created_at for run in runs if run.may_have_failed or not run.conclusion)
    listed = repo.actions.latest(min([since, *unsettled]))
    if not search.options.only:
        drafts.keep(_READ_DEEPLY, {"next": (now() + _DEEP_READ_EVERY).timestamp()})
    return listed


def _take_in(run: Run, known: _Known) -> None:
    """A fork's run names no pull request, so we match runs by their commit."""
    known.newest_run = max(known.newest_run, run.id)
    if run.attempt > 1 and run.conclusion == "success":
        known.last_cure = max(known.last_cure, run.updated_at)
    if head := known.heads.get(run.sha):
        key = f"{run.workflow_id} {run.by_pull_request}"
        if run.conclusion == "skipped":  # it says nothing, so it takes the place of no other
            if key in head.runs and head.runs[key].id == run.id:
                del head.runs[key]
            key += " skipped"
        if key not in head.runs or head.runs[key].id <= run.id:
            ended = run.updated_at if run.conclusion else run.created_at
            failed = may_be_failed_deploy(run)
            head.runs[key] = KnownRun(
                run.id, run.attempt, run.conclusion, failed, run.created_at, ended
            )
    if run.branch in known.bases and tests_a_branch(run):
        base, key = known.bases[run.branch], str(run.workflow_id)
        if key not in base or base[key][0] <= run.id:
            # Another pass is no news, and neither is a schedule that keeps failing.
            is_news = run.conclusion in FAILED
            base[key] = run.id, f"{run.conclusion} {run.sha if is_news else ''}"


def tests_a_branch(run: Run) -> bool:
    """Whether it gave a result for a branch of this repository. A fork can have a `main` too."""
    return run.conclusion in (*FAILED, "success") and not run.by_pull_request and not run.from_fork


def _counts(most: int, repo: Repo, search: Search) -> dict[str, CheckCounts]:
    try:
        return check_counts(repo.client, repo.name, most)
    except RateLimited:
        raise
    except MissingPermission:  # a plain token's permissions are known only by trying
        return {}
    except (TryAgain, Forbidden) as error:  # Actions' runs can still be explained
        search.log.warn(f"the checks of other CI are read for only a few pull requests: {error}")
        return {}


def _news(pull: Pull, known: _Known, is_polled: bool, repo: Repo) -> News:
    head = known.heads[pull.head]
    runs = [head.runs[key] for key in sorted(head.runs)]
    state = [pull.head, pull.base_branch, pull.draft, pull.locked, repo.config.ci.rerun_flaky]
    checks = [[(run.id, run.attempt, run.conclusion) for run in runs], head.counts]
    base = sorted((key, ended) for key, (_, ended) in known.bases[pull.base_branch].items())
    has_failure = any(run.may_have_failed for run in runs) or bool(
        head.counts and head.counts.failed
    )
    return News(
        runs,
        has_failure and not pull.draft,
        is_polled and not pull.draft,
        max(head.changed_at, pull.updated_at),
        about_head=repr([state, [] if pull.draft else checks]),
        about_base=repr([base, known.last_cure.timestamp()]),
    )
