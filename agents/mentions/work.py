"""Work out what one comment asks for, and hand it to that command."""

from collections.abc import Iterable
from datetime import timedelta

from msgspec.structs import replace

from agents.custom.agent import CUSTOM
from agents.custom.posts import not_run, permission_for
from agents.mentions import changes
from agents.mentions.agent import NAME, Heard
from agents.mentions.commands import COMMANDS
from agents.mentions.conceding import follow_up
from agents.mentions.hearing import may_be_trusted, request_in
from agents.mentions.mention import Mention
from agents.mentions.own_pulls import follower_has_obeyed, is_ours_to_answer
from lib.base.clock import now, today
from lib.base.errors import WaitForTomorrow
from lib.editing.notes import state_of
from lib.editing.states import UNFINISHED, AttemptState
from lib.effects.kinds import Comment, Effect
from lib.effects.reasons import because
from lib.github.posts import Post
from lib.github.records import Remark
from lib.repo.repo import Repo
from lib.repo.stops import is_our_pull
from lib.task.agent import Work
from lib.task.task import Task

MOST_A_DAY = 30
"""The limit on replies in one thread. Two programs with people's tokens could talk for ever."""
_LATELY = timedelta(hours=1)
_NOT_OURS = "a repair of the pull request has answered it, or it is for somebody else"


def run(work: Work[Heard], repo: Repo, task: Task) -> list[Effect]:
    return respond(work.item, repo, task)


def respond(heard: Heard, repo: Repo, task: Task, stands_in: bool = False) -> list[Effect]:
    """An agent that `stands_in` for `mentions` answers and obeys `stop`, and does nothing else."""
    author = heard.remark.author
    if not may_be_trusted(heard.remark, repo):
        return because(f"{author} is not trusted: they cannot write here, or are a bot")
    if not (found := request_in(heard, repo)):
        return because(f"what {author} wrote asks nothing of it")
    asked, request = found
    if name := repo.config.commands.get(request.command):
        return _leave_to(name, asked, heard.outside_a_tick, repo, task)
    if stands_in and request.command not in ("", "stop"):
        return because("only mentions takes that command")
    author = asked.author
    near = repo.posts.replies_near(asked)
    if any(post.marker.subject == asked.subject and post.marker.agent != NAME for post in near):
        return because("it has a reply from an agent that no longer has that command")
    replies = [post for post in near if post.marker.agent == NAME]
    earlier = next((post for post in replies if post.marker.subject == asked.subject), None)
    if earlier and state_of(earlier) not in UNFINISHED:
        return follow_up(earlier, repo, task) or because(f"it has replied to {author}")
    check_daily_limit(replies)
    issue = repo.threads.issue(asked.number)
    is_shared = not request.command and is_our_pull(issue, repo)
    if is_shared and not is_ours_to_answer(asked, issue, repo, task):
        return because(_NOT_OURS)
    if request.command == "stop" and follower_has_obeyed(asked, issue, repo):
        return because("the agent that repairs it has said that it stopped")
    task.admit(issue, needs_model=False, writes=["pull_requests" if issue.is_pull else "issues"])
    mention = Mention(asked, request, issue, repo, task, not stands_in)
    if earlier and state_of(earlier) is AttemptState.CHARGED:
        return [changes.note_of(mention).died(task, earlier)]
    effects = COMMANDS[request.command](mention)
    # The worker runs on its own schedule, and may have begun a repair while the model answered.
    if is_shared:
        task.is_still_wanted = lambda: is_ours_to_answer(asked, issue, repo, task)
    if earlier:  # our earlier reply promises an attempt, so what we say now replaces it
        return [replace(e, is_report=True) if isinstance(e, Comment) else e for e in effects]
    return effects


def _leave_to(
    name: str, asked: Remark, outside_a_tick: bool, repo: Repo, task: Task
) -> list[Effect]:
    """We reply to the command of a repository's own agent only if nothing seems to run that."""
    why = f"that command is for {name}"
    is_in_tick = CUSTOM.name in (repo.settings.tick_agents or [CUSTOM.name])
    if is_in_tick and (not outside_a_tick or task.memory.has_run(CUSTOM.name, now() - _LATELY)):
        return because(why)
    replies = repo.posts.replies_near(asked)
    if any(post.marker.subject == asked.subject for post in replies):
        return because(why)
    check_daily_limit(post for post in replies if post.marker.agent == name)
    thread = repo.threads.thread(asked.number)
    task.admit(thread, needs_model=False, writes=[permission_for(thread)])
    return [not_run(name, asked, "off", task, is_alone=is_in_tick)]


def check_daily_limit(replies: Iterable[Post]) -> None:
    if sum(post.item["created_at"].startswith(today()) for post in replies) >= MOST_A_DAY:
        raise WaitForTomorrow(f"its thread has had its {MOST_A_DAY} replies for today (UTC)")
