"""Find the commands that came from Slack, and the news that Slack may have missed.

With Slack set up, this takes the first turn of every run. It has a lock of its own, so a tick and
the issue-worker never act on one command together.
"""

from datetime import timedelta

from agents.mentions.slack.endings import untold_endings
from lib.base.clock import CLOCK_SLACK, now
from lib.base.subject import Kind, Subject
from lib.publishing.carried import messages_of
from lib.repo.repo import Repo
from lib.slack.records import LONGEST_DELAY, Command
from lib.slack.sending import Sender
from lib.task.agent import Agent, Search, Urgency, Work

_CATCH_UP_EVERY = timedelta(hours=1)
"""Memory holds what is unsent, so GitHub is read only for what a run without it has left."""


def find(repo: Repo, search: Search) -> list[Work[Command]]:
    _catch_up(repo, search)
    for message in untold_endings(repo, search):
        if not search.options.dry_run:
            Sender(repo.settings, search.memory.outbox, search.log).keep([message])
        elif search.options.prints_results:
            search.log.document(f"--- would tell Slack: {message.text}")
    works: list[Work[Command]] = []
    for command in search.options.from_slack:
        if (command.repo, command.login) == (repo.name.lower(), repo.login.lower()):
            # A `retry` keeps its place in the order. A `stop` waits for nothing.
            earlier = [w.subject for w in works if w.item.number == command.number]
            after = earlier if command.word == "retry" else []
            subject = Subject.of(Kind.SLACK, command.ts)
            works.append(Work(subject, "", command, after, urgency=Urgency.AT_ONCE))
    return works


def _catch_up(repo: Repo, search: Search) -> None:
    last = search.memory.horizon()
    if last and now() - last < _CATCH_UP_EVERY:
        return
    oldest = now() - LONGEST_DELAY
    since = max(last - CLOCK_SLACK, oldest) if last else oldest
    items = [*repo.remarks_since(since), *repo.lists.changed_since(since).back_to(since)]
    sender = Sender(repo.settings, search.memory.outbox, search.log)
    for post in repo.posts.ours(items):
        sender.keep(messages_of(post.item, repo.name))
    search.memory.set_horizon(repo.opened_at)


SLACK = Agent(
    "slack",
    "Obey `stop` and `retry` from Slack.",
    find,
    "agents.mentions.slack.work:run",
    reads=("issues",),
    writes=("issues",),
    operators_only=True,
    default_model="",
)
