"""Obey a command from Slack with the code that obeys one on GitHub.

Our reply on the issue records who asked. It comes after the labels, and Slack's answer is a copy
of it, so Slack hears only of what has happened.
"""

from dataclasses import replace

from msgspec import structs

from agents.issue_worker.markers import round_of
from agents.mentions import changes
from agents.mentions.commands import COMMANDS
from agents.mentions.mention import Mention
from lib.base.clock import now, parse_time
from lib.base.conversion import to_plain
from lib.effects.kinds import Comment, Effect, Relabel
from lib.github.records import Remark
from lib.publishing.carried import messages_of
from lib.repo.repo import Repo
from lib.repo.request import Request
from lib.repo.stops import SlackCommandData
from lib.slack.records import IN_SLACK, WORKED_ISSUE, Command, Message, answer_id, time_of
from lib.slack.sending import Sender
from lib.task.agent import Work
from lib.task.task import Task

_ONLY_APPROVERS = "only an approver can start the loop again, by adding its label on GitHub"


class _SlackRemark(Remark):
    @property
    def comment_id(self) -> int:
        """Its place among the issue's comments: the id of the last one that came before it."""
        return self.id


def run(work: Work[Command], repo: Repo, task: Task) -> list[Effect]:
    command, sender = work.item, Sender(repo.settings, task.memory.outbox, task.log)

    def decline(why: str) -> list[Effect]:
        name, thread = answer_id(command.ts), f"{WORKED_ISSUE}{command.number}"
        text = f"Nothing was done: {why}."
        sender.keep([Message(name, thread, text, now().isoformat(), repo=repo.name)])
        return []

    if repo.is_gone(f"issues/{command.number}"):
        return decline("the issue was deleted or moved")
    issue = repo.threads.issue(command.number)
    comments, time = repo.threads.every_comment(issue), time_of(command.ts)
    if command.word == "stop":  # it is compared with GitHub's events, which have whole seconds
        time = time.replace(microsecond=0)
    before = max((c["id"] for c in comments if parse_time(c["created_at"]) <= time), default=0)
    who = IN_SLACK + command.member
    asked = _SlackRemark(before, work.subject, issue.number, "", "", who, "", time, time, 0, "", "")
    mention = Mention(asked, Request(command.word), issue, repo, task)
    if earlier := repo.posts.find(mention.marker, comments):
        sender.keep(messages_of(earlier.item, repo.name))
        return []
    if issue.locked:
        return decline("the issue is locked, so I cannot record who asked. Use its labels")
    label = changes.last_label(mention)
    if command.word == "retry" and label == repo.settings.work.loop.go:
        return decline(_ONLY_APPROVERS)
    task.admit(issue, needs_model=False)
    if command.word == "retry" and (command.is_overtaken or not label):
        effects: list[Effect] = [mention.say("not begun" if label else "nothing to retry")]
    else:
        effects = COMMANDS[command.word](mention)
    # Several people may say `stop` before we look, and the channel is to hear of one end.
    since = (round_of(post) for post in repo.posts.ours(comments) if post.created_at >= time)
    was_stopped = any(each.label and not each.state for each in since)
    is_over = command.word == "stop" and was_stopped and not _removes_labels(effects)
    return [_recorded(e, command, is_over) if isinstance(e, Comment) else e for e in effects]


def _removes_labels(effects: list[Effect]) -> bool:
    return any(isinstance(effect, Relabel) and effect.remove for effect in effects)


def _recorded(reply: Comment, command: Command, is_over: bool) -> Comment:
    data = SlackCommandData(slack_ts=command.ts, slack_command=command.word)
    marker = replace(reply.marker, data=reply.marker.data | to_plain(data))
    lead = f"The Slack member `{command.member}` said `{command.word}`."
    body, stops_work = f"{lead}\n\n{reply.body}", reply.stops_work and not is_over
    return structs.replace(reply, marker=marker, body=body, stops_work=stops_work)
