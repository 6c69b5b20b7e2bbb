"""What the reviewer does when a person asks for it in a comment. `mentions` calls these."""

from agents.pr_reviewer.agent import PR_REVIEWER
from agents.pr_reviewer.findings import State
from agents.pr_reviewer.pull_review import PullReview
from agents.pr_reviewer.record import Progress
from agents.pr_reviewer.status import Hold
from agents.pr_reviewer.threads import ReplyData
from lib.effects.kinds import Effect
from lib.github.records import Pull
from lib.repo.repo import Repo
from lib.task.task import Task

__all__ = ["ReplyData", "review_on_request", "withdraw"]


def review_on_request(review: PullReview, comment: int) -> list[Effect]:
    """The next step of the review that this comment asks for. It reads the whole change again."""
    if review.change_review and review.data.comment != comment:
        review.change_review.start_over(reconsider=True)
    if review.needs_model:
        return review.read_next_part(asked_in=comment)
    return review.without_model(Hold(), asked_in=comment)


def withdraw(finding_id: str, pull: Pull, repo: Repo, task: Task) -> list[Effect]:
    """Take a finding out of the summary and the check run, and resolve its thread."""
    review = PullReview(pull, repo, task)
    if not pull.open or finding_id not in review.open_ids:
        return []
    task.take_role(PR_REVIEWER.name, review.reviewed.marker.subject)
    review.changed[finding_id] = State.WITHDRAWN
    hold = Hold(review.data.progress, review.data.why)
    if hold.progress is Progress.DONE:  # it counts only if a push has come since
        hold = Hold(Progress.WAITING, "the reviewer has not got to it yet")
    return review.without_model(hold)
