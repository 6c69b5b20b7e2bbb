"""Work out what one comment asks for, and hand it to that command."""

from msgspec.structs import replace

from agents.deploy_doctor.fix_following import is_answered_by_a_fix
from agents.issue_worker.reviews import is_answered_by_a_repair
from agents.mentions import changes
from agents.mentions.agent import NAME, Heard
from agents.mentions.commands import COMMANDS
from agents.mentions.conceding import follow_up
from agents.mentions.hearing import request_in
from agents.mentions.mention import Mention
from lib.base.clock import today
from lib.base.errors import WaitForTomorrow
from lib.editing.notes import state_of
from lib.editing.states import UNFINISHED, AttemptState
from lib.effects.kinds import Comment, Effect
from lib.effects.reasons import because
from lib.repo.repo import Repo
from lib.task.agent import Work
from lib.task.task import Task

MOST_A_DAY = 30
"""The limit on replies in one thread. Two programs with people's tokens could talk for ever."""


def run(work: Work[Heard], repo: Repo, task: Task) -> list[Effect]:
    author = work.item.remark.author
    if not repo.trusts(author):
        return because(f"{author} is not trusted: they cannot write here, or are a bot")
    if not (found := request_in(work.item, repo)):
        return because(f"what {author} wrote asks nothing of it")
    asked, request = found
    replies = [post for post in repo.posts.replies_near(asked) if post.marker.agent == NAME]
    earlier = next((post for post in replies if post.marker.subject == work.subject), None)
    if earlier and state_of(earlier) not in UNFINISHED:
        return follow_up(earlier, repo, task) or because(f"it has replied to {author}")
    if sum(post.item["created_at"].startswith(today()) for post in replies) >= MOST_A_DAY:
        raise WaitForTomorrow(f"its thread has had its {MOST_A_DAY} replies for today (UTC)")
    issue = repo.threads.issue(asked.number)
    repaired = (is_answered_by_a_repair, is_answered_by_a_fix)
    if not request.command and any(is_so(asked, issue, repo) for is_so in repaired):
        return because("a repair of the pull request has answered it")
    task.admit(issue, needs_model=False, writes=["pull_requests" if issue.is_pull else "issues"])
    mention = Mention(asked, request, issue, repo, task)
    if earlier and state_of(earlier) is AttemptState.CHARGED:
        return [changes.note_of(mention).died(task, earlier)]
    effects = COMMANDS[request.command](mention)
    if earlier:  # our earlier reply promises an attempt, so what we say now replaces it
        return [replace(e, is_report=True) if isinstance(e, Comment) else e for e in effects]
    return effects
