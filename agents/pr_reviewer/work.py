"""Decide what a pull request needs: nothing, a review, or a comment on why it has none."""

from agents.pr_reviewer.agent import Candidate
from agents.pr_reviewer.pull_review import PullReview
from agents.pr_reviewer.record import Progress
from agents.pr_reviewer.requests import review_on_request
from agents.pr_reviewer.status import Hold, not_reviewed
from lib.base.errors import Failure, Wait
from lib.effects.kinds import Effect
from lib.effects.reasons import because
from lib.model.interface import ModelFailure
from lib.pulls.heads import MOST_A_DAY, DailyLimit
from lib.repo.repo import Repo
from lib.task.agent import Work
from lib.task.task import Task

_PAUSED = Hold(Progress.PAUSED, "a maintainer has paused reviews here")
_MODEL_FAILED = "the model could not be asked"
"""The service's own words may name an account or a host, so they stay in our log."""


def run(work: Work[Candidate], repo: Repo, task: Task) -> list[Effect]:
    candidate, pull = work.item, work.item.pull
    review = PullReview(pull, repo, task, candidate.surroundings)
    if candidate.queued_as:
        if not review.reviewed.is_current:
            raise Wait("its last commit has no review")
        return review.check_run(review.status, candidate.queued_as)
    is_reviewed = f"it is reviewed at {pull.head[:7]}, and the review is current"
    if review.is_current and review.is_by_first_release:
        return because(is_reviewed, review.check_run(review.status))
    if review.is_current and review.data.progress is Progress.DONE:
        return because(is_reviewed)
    if why := _why_passed_over(candidate, review, repo):
        hold = Hold(Progress.PASSED_OVER if pull.open else Progress.CLOSED, why)
        if not review.reviewed.head:  # nobody wants a comment here
            return because(why, review.check_run(not_reviewed(pull.head, hold)))
        return _say(hold, candidate, review, task)
    task.admit(pull, needs_model=False)
    try:
        return _read_or_say(candidate, review, repo, task)
    except (Wait, ModelFailure) as reason:
        if review.is_current and review.data.progress in (Progress.WAITING, Progress.PAUSED):
            review.renew_promise()
            raise
        waiting = Hold(Progress.WAITING, _why_it_waits(reason))
        try:
            candidate.updates.count(pull)
            hold = _PAUSED if _is_paused(candidate, review) else waiting
            effects = _say(hold, candidate, review, task)
            if hold is waiting and review.needs_model:
                task.claim(*effects)
            else:
                return effects
        except (Wait, Failure) as error:  # what stopped the review is the error to report
            task.log.info(f"{work.subject}: its comment is not updated yet: {error}")
            task.has_more_to_say = True
        raise


def _read_or_say(candidate: Candidate, review: PullReview, repo: Repo, task: Task) -> list[Effect]:
    if (
        review.is_current
        and review.data.progress is Progress.PAUSED
        and _is_paused(candidate, review)
    ):
        return because(_PAUSED.why)
    # This comes before git is run, so that a pull request which has to wait costs little.
    if not review.is_under_way:
        review.reviewed.check_daily_limit()
    task.admit(review.pull, stranger=repo.is_from_stranger(review.pull))
    if not review.needs_model:
        return (
            _say(Hold(), candidate, review, task)
            if review.reviewed.head
            else review.without_model(Hold())
        )
    if _is_paused(candidate, review):
        return _say(_PAUSED, candidate, review, task)
    # If a request came with the push, one review serves both, and `mentions` only has to reply.
    if not review.is_under_way and (asked := review.unserved_request):
        return review_on_request(review, asked)
    return review.read_next_part()


def _why_it_waits(reason: Exception) -> str:
    if isinstance(reason, DailyLimit):
        return f"this pull request has had its {MOST_A_DAY} reviews for today (UTC)"
    return str(reason) if isinstance(reason, Wait) else _MODEL_FAILED


def _say(hold: Hold, candidate: Candidate, review: PullReview, task: Task) -> list[Effect]:
    if review.is_current and Hold(review.data.progress, review.data.why) == hold:
        return because(hold.why)
    task.admit(review.pull, needs_model=False)
    candidate.updates.count(review.pull)
    return because(hold.why, review.without_model(hold))


def _is_paused(candidate: Candidate, review: PullReview) -> bool:
    return not candidate.is_named and review.is_paused


def _why_passed_over(candidate: Candidate, review: PullReview, repo: Repo) -> str:
    is_only_first = repo.config.review.when == "open" and not candidate.is_named
    if is_only_first and review.has_been_reviewed and not review.is_under_way:
        return candidate.passed_over or "only the first push of a pull request is reviewed here"
    return candidate.passed_over
