"""Find the pull requests whose review may no longer match them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from agents.pr_reviewer.surroundings import Surroundings, short_hash
from lib.base.clock import now, parse_time
from lib.base.errors import Wait
from lib.base.subject import Subject
from lib.config.repository import ReviewConfig
from lib.github.errors import Missing, Moved
from lib.github.marker import Marker
from lib.github.records import Pull
from lib.memory.subjects import SubjectRecord, SubjectState
from lib.pulls.live import recent_pulls, work_on
from lib.repo.repo import Repo
from lib.task.agent import Agent, Search, Urgency, Work

NAME = "pr-reviewer"
HAS_OPEN_FINDINGS = "open findings "
"""With a subject, this names a draft in memory. It tells us whose threads to look at again."""
IS_WAITING = "waiting review "
"""Another such name. This pull request was promised a review, so we must say if none will come."""
MOST_UPDATES = 20
_QUEUE = "gh-readonly-queue/"
_QUEUED_PULL = re.compile(r"/pr-([0-9]+)-[0-9a-f]+$")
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
    surroundings: Surroundings
    passed_over: str = ""
    """Why the model is not to read it, if it is not."""
    is_named: bool = False
    """Someone asked for this one with `--pr`."""
    queued_as: str = ""
    """A commit that a merge queue has made of it. Then the only work is that commit's check."""


def find(repo: Repo, search: Search) -> list[Work[Candidate]]:
    updates, only = Updates(), search.options.only
    named = [repo.threads.open_pull(only)] if only else []
    pulls = recent_pulls(repo)
    surroundings_of = Surroundings.among(pulls, repo, search.memory.drafts)

    def candidate_for(pull: Pull, why: str = "") -> Candidate:
        return Candidate(pull, updates, surroundings_of(pull), why, bool(only))

    candidates = [*map(candidate_for, named)] or [
        *(candidate_for(pull, _why_passed_over(pull, repo.config.review)) for pull in pulls),
        *(candidate_for(pull, why_left(pull)) for pull in _left_waiting(pulls, repo, search)),
    ]
    subjects = [work_on(candidate.pull).subject for candidate in candidates]
    known, watched = search.memory.recall(subjects), search.memory.drafts.names(HAS_OPEN_FINDINGS)
    patience = timedelta() if search.options.by_name else _LOOK_AGAIN_AFTER
    promised, works = search.memory.drafts.names(IS_WAITING), []
    listed = {pull.number for pull in pulls}
    for subject, candidate in zip(subjects, candidates, strict=True):
        version = f"{_circumstances(candidate, repo)} {now().isoformat()}"
        work = Work(subject, version, candidate, thread=candidate.pull)
        is_watched, record = HAS_OPEN_FINDINGS + subject in watched, known.get(subject)
        if record and _is_told(record) and IS_WAITING + subject not in promised:
            record = None  # its comment no longer says that it waits, as after `review`
        if record and _still_holds(record, work, patience if is_watched else timedelta.max):
            work = replace(work, version=record.version_of_work)
            if record.state is not SubjectState.OPEN and candidate.pull.number not in listed:
                search.memory.drafts.take(IS_WAITING + subject)
        if is_watched:
            search.look_again(_looked_at(work) + patience)
        works.append(work)
    new = [work for work in works if _is_new(work, known.get(work.subject))]
    if len(new) > MOST_UPDATES:  # a ✅ that is out of date misleads most, so it must not wait
        unread = (work for work in new if not _has_waited(work, known.get(work.subject)))
        green = {work.subject for work in unread if _shows_green(work, repo)}
        works.sort(key=lambda work: work.subject not in green)
    return works if only else [*works, *_in_merge_queue(candidates, repo, search)]


def _left_waiting(listed: list[Pull], repo: Repo, search: Search) -> Iterator[Pull]:
    """Those that were closed, or have grown too old, while their comment said to wait. Where
    memory still has the work as unfinished, expiry.py sees to it."""
    drafts, settings = search.memory.drafts, repo.settings
    waiting = {Subject(name.removeprefix(IS_WAITING)) for name in drafts.names(IS_WAITING)}
    if waiting := waiting - {work_on(pull).subject for pull in listed}:
        waiting -= {Subject(record.subject) for record in search.memory.unfinished()}
    for subject in sorted(waiting):
        try:
            pull = repo.threads.pull(subject.number)
        except (Missing, Moved):
            pull = None
        if not pull or pull.locked:
            drafts.take(IS_WAITING + subject)
        elif not pull.open or pull.updated_at < settings.oldest_work(settings.pr_max_age):
            yield pull


def why_left(pull: Pull) -> str:
    if pull.open:
        return "this has been idle for too long"
    return f"this was {'merged' if pull.merged else 'closed'} before it could be reviewed"


def _in_merge_queue(
    candidates: list[Candidate], repo: Repo, search: Search
) -> Iterator[Work[Candidate]]:
    """A merge queue waits for each required check again, on a commit of its own."""
    if not (candidates and repo.config.review.block and repo.may_run_checks()):
        return
    search.look_again(now())  # the quick look may not show a new branch of the queue
    by_number = {each.pull.number: each for each in candidates if each.pull.open}
    for branch, commit in repo.remote.heads(_QUEUE).items():
        if (found := _QUEUED_PULL.search(branch)) and (each := by_number.get(int(found[1]))):
            subject = work_on(each.pull).subject
            queued = replace(each, queued_as=commit)
            yield Work(subject / "queue", commit, queued, [subject], urgency=Urgency.AT_ONCE)


def _why_passed_over(pull: Pull, config: ReviewConfig) -> str:
    if pull.draft:
        return "this is a draft"
    if config.skip.covers(pull.author, pull.labels):
        return "its label or its author is under review.skip"
    return "reviews here are made only on request" if config.when == "request" else ""


def _circumstances(candidate: Candidate, repo: Repo) -> str:
    """The first two words of a version. The third is when we last looked."""
    pull, when = candidate.pull, repo.config.review.when
    rest = short_hash(pull.base_branch, candidate.passed_over, when, candidate.surroundings)
    return f"{pull.head} {rest}"


def _still_holds(record: SubjectRecord, work: Work[Candidate], keeps_for: timedelta) -> bool:
    """Whether the version in memory stands for the pull request as it is now."""
    is_same_head = record.version_of_work.startswith(work.item.pull.head)
    if record.effects is not None or record.state is SubjectState.PARKED:
        return is_same_head  # a new version would drop what is paid for, or pay for it again
    circumstances, _, looked_at = record.version_of_work.rpartition(" ")
    if circumstances != work.version.rpartition(" ")[0]:
        return False
    return record.state is SubjectState.OPEN or now() - parse_time(looked_at) < keeps_for


def _looked_at(work: Work[Candidate]) -> datetime:
    """A version that an earlier release stored has no time."""
    _, *rest = work.version.split()
    return parse_time(rest[-1]) if len(rest) > 1 else now()


def _is_new(work: Work[Candidate], record: SubjectRecord | None) -> bool:
    if not record or record.version != work.version:
        return True
    return record.state is not SubjectState.DONE and not _is_told(record)


def _has_waited(work: Work[Candidate], record: SubjectRecord | None) -> bool:
    return bool(record and record.version == work.version and record.waiting)


def _is_told(record: SubjectRecord) -> bool:
    return record.is_undecided and record.waiting is not None and record.waiting.is_restful


def _shows_green(work: Work[Candidate], repo: Repo) -> bool:
    pull = work.item.pull
    post = repo.posts.listed_comment(Marker(NAME, work.subject), pull.number, pull.created_at)
    return post is not None and "✅" in post.item["body"].lstrip().partition("\n")[0]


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
