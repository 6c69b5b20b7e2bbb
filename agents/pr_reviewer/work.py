"""Review a pull request, unless its comment shows that this head is done."""

from agents.pr_reviewer import review
from agents.pr_reviewer.agent import IF_FIRST, NAME, skip_hash
from agents.pr_reviewer.history import ReviewData
from lib.effects.kinds import Effect
from lib.github.records import Pull
from lib.pulls.heads import ReviewedHead
from lib.repo.repo import Repo
from lib.task.agent import Work
from lib.task.task import Task


def run(work: Work[Pull], repo: Repo, task: Task) -> list[Effect]:
    reviewed = ReviewedHead.read(NAME, work.item, repo)
    if skipped := reviewed.marker.read(ReviewData).skipped:  # so no model has read that head
        if reviewed.is_current and skipped == skip_hash(repo.config.review):
            return []
    elif reviewed.is_current or (reviewed.head and work.version.endswith(IF_FIRST)):
        return []
    reviewed.check_daily_limit()
    task.admit(work.item, stranger=repo.is_from_stranger(work.item))
    return review.of_pull(reviewed, repo, task)
