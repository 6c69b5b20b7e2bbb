"""Find the pull requests whose review may no longer match them."""

import hashlib
from dataclasses import dataclass, replace
from datetime import timedelta

from lib.base.clock import now, parse_time
from lib.base.errors import Wait
from lib.config.repository import ReviewConfig
from lib.github.marker import Marker
from lib.github.records import Pull
from lib.memory.store import SubjectRecord, SubjectState
from lib.pulls.live import recent_pulls, work_on
from lib.repo.repo import Repo
from lib.task.agent import Agent, Search, Work

NAME = "pr-reviewer"
HAS_OPEN_FINDINGS = "open findings "
"""With a subject, this names a draft in memory. It tells us whose threads to look at again."""
MOST_UPDATES = 20
_LOOK_AGAIN_AFTER = timedelta(minutes=45)
"""GitHub counts neither a 👎 nor a resolved thread as a change to the pull request."""


class Updates:
    """Counts the comments that one tick brings up to date without a model."""

    def __init__(self) -> None:
        self._numbers: set[int] = set()

    def count(self, pull: Pull) -> None:
        if len(self._numbers | {pull.number}) > MOST_UPDATES:
            raise Wait(f"a tick updates at most {MOST_UPDATES} comments without a review")
        self._numbers.add(pull.number)


@dataclass(frozen=True)
class Candidate:
    pull: Pull
    updates: Updates
    passed_over: str = ""
    """Why the model is not to read it, if it is not."""
    is_named: bool = False
    """Someone asked for this one with `--pr`."""


def find(repo: Repo, search: Search) -> list[Work[Candidate]]:
    updates = Updates()
    if search.options.only:
        pulls = [repo.threads.open_pull(search.options.only)]
        candidates = [Candidate(pulls[0], updates, is_named=True)]
    else:
        pulls, config = recent_pulls(repo), repo.config.review
        candidates = [Candidate(pull, updates, _why_passed_over(pull, config)) for pull in pulls]
    subjects = [work_on(pull).subject for pull in pulls]
    known, watched = search.memory.recall(subjects), search.memory.drafts.names(HAS_OPEN_FINDINGS)
    patience = timedelta() if search.options.by_name else _LOOK_AGAIN_AFTER
    works = []
    for subject, candidate in zip(subjects, candidates, strict=True):
        work = Work(subject, f"{_circumstances(candidate, repo)} {now().isoformat()}", candidate)
        keeps_for = patience if HAS_OPEN_FINDINGS + subject in watched else timedelta.max
        if (record := known.get(subject)) and _still_holds(record, work, keeps_for):
            work = replace(work, version=record.version_of_work)
        works.append(work)
    new = [work for work in works if not _is_done(work, known.get(work.subject))]
    if len(new) > MOST_UPDATES:  # a ✅ that is out of date misleads most, so it must not wait
        green = {work.subject for work in new if _shows_green(work, repo)}
        works.sort(key=lambda work: work.subject not in green)
    return works


def settings_hash(repo: Repo) -> str:
    """It changes with whatever else decides what the comment and the check run say."""
    config = repo.config.review
    return _hash(config.skip.paths, config.min_severity, config.block, repo.may_run_checks())


def _why_passed_over(pull: Pull, config: ReviewConfig) -> str:
    if pull.draft:
        return "this is a draft"
    if config.skip.covers(pull.author, pull.labels):
        return "its label or its author is under review.skip"
    return "reviews here are made only on request" if config.when == "request" else ""


def _circumstances(candidate: Candidate, repo: Repo) -> str:
    """The first two words of a version. The third is when we last looked."""
    pull, when = candidate.pull, repo.config.review.when
    return (
        f"{pull.head} {_hash(pull.base_branch, candidate.passed_over, when, settings_hash(repo))}"
    )


def _still_holds(record: SubjectRecord, work: Work[Candidate], keeps_for: timedelta) -> bool:
    """Whether the version in memory stands for the pull request as it is now."""
    is_same_head = record.version_of_work.startswith(work.item.pull.head)
    if record.effects is not None or record.state is SubjectState.PARKED:
        return is_same_head  # a new version would drop what is paid for, or pay for it again
    circumstances, _, looked_at = record.version_of_work.rpartition(" ")
    if circumstances != work.version.rpartition(" ")[0]:
        return False
    return record.state is SubjectState.OPEN or now() - parse_time(looked_at) < keeps_for


def _is_done(work: Work[Candidate], record: SubjectRecord | None) -> bool:
    return bool(record and record.version == work.version and record.state is SubjectState.DONE)


def _shows_green(work: Work[Candidate], repo: Repo) -> bool:
    pull = work.item.pull
    post = repo.posts.listed_comment(Marker(NAME, work.subject), pull.number, pull.created_at)
    return post is not None and "✅" in post.item["body"].lstrip().partition("\n")[0]


def _hash(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:8]


PR_REVIEWER = Agent(
    NAME,
    "Review what has changed in the open pull requests.",
    find,
    "agents.pr_reviewer.work:run",
    replay_check="agents.pr_reviewer.change_review:replay_check",
    picks="pr",
    reads=("pull_requests", "contents"),
    writes=("pull_requests",),
)
