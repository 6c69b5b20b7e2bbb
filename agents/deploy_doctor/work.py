"""Hand each kind of the doctor's work to the code that does it."""

from agents.deploy_doctor.failure import FailedDeploy
from agents.deploy_doctor.fix_following import follow_fix
from agents.deploy_doctor.fixes import fix_unasked
from agents.deploy_doctor.open_fixes import REVERT_BRANCH
from agents.deploy_doctor.recovery import recovered_issues
from agents.deploy_doctor.reruns import rerun_unasked
from agents.deploy_doctor.reverts import close_if_rewritten
from lib.base.subject import Kind
from lib.effects.kinds import Effect
from lib.github.records import Pull
from lib.github.runs import Run
from lib.repo.repo import Repo
from lib.task.agent import Work
from lib.task.task import Task


def run(work: Work[Run | Pull], repo: Repo, task: Task) -> list[Effect]:
    if isinstance(work.item, Pull):
        is_revert = work.item.branch.startswith(REVERT_BRANCH)
        return (close_if_rewritten if is_revert else follow_fix)(work.item, repo, task)
    if work.subject.is_a(Kind.FIX):
        return fix_unasked(work.item, repo, task)
    if work.subject.is_a(Kind.RERUN):
        return rerun_unasked(work.item, repo, task)
    if work.subject.is_a(Kind.PASS):
        return recovered_issues(work.item, repo, task)
    return FailedDeploy(work.item, repo, task).effects()
