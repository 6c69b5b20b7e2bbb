"""Hand a command to the one of a repository's own agents that it belongs to."""

from msgspec.structs import replace

from agents.custom.changes import if_interrupted
from agents.custom.occasion import Occasion
from agents.custom.posts import ReplyData, permission_for
from agents.custom.work import take_up
from agents.mentions.agent import Heard
from agents.mentions.hearing import may_be_trusted, request_in
from agents.mentions.work import check_daily_limit
from lib.effects.kinds import Comment, Effect
from lib.effects.reasons import because
from lib.repo.repo import Repo
from lib.task.agent import Work
from lib.task.task import Task


def run(work: Work[Heard], repo: Repo, task: Task) -> list[Effect]:
    name, author = work.whose, work.item.remark.author
    if not may_be_trusted(work.item.remark, repo):
        return because(f"{author} is not trusted: they cannot write here, or are a bot")
    found = request_in(work.item, repo)
    if not found or repo.config.commands.get(found[1].command) != name:
        return because(f"what {author} wrote asks nothing of it")
    asked, agent = found[0], repo.config.custom[name]
    thread, replies = repo.threads.thread(asked.number), repo.posts.replies_near(asked)
    occasion = Occasion(name, agent, asked.subject, asked.created_at, thread, asked=asked)
    task.take_name(name, asked.subject)
    said = [post for post in replies if post.marker.subject == asked.subject]
    notes = [p for p in said if p.marker.agent == name and p.marker.read(ReplyData).off]
    # Before the agent was committed, `mentions` may have taken the command for a question.
    for earlier in (post for post in said if post not in notes):
        owed = if_interrupted(occasion, earlier, task) if earlier.marker.agent == name else []
        if owed is not None:
            return because(f"it has replied to {asked.author}", owed)
    check_daily_limit(post for post in replies if post.marker.agent == name)
    task.admit(thread, needs_model=False, writes=[permission_for(thread)])
    effects = take_up(occasion, repo, task)
    if notes:  # only a report takes the place of an earlier comment
        return [replace(e, is_report=True) if isinstance(e, Comment) else e for e in effects]
    return effects
