"""Ask the model about a thread, and reply with what it says: an answer, a plan or a summary."""

from typing import Any

from agents.mentions.conceding import concede
from agents.mentions.hearing import finding_above
from agents.mentions.mention import Mention
from agents.mentions.own_pulls import follower_of
from agents.mentions.thread import add_thread
from lib.ci.runs import is_about_checks
from lib.effects.kinds import Comment, Effect
from lib.evidence.quotes import Citation
from lib.evidence.verify import Consultation
from lib.model.interface import READING
from lib.repo.stops import is_our_pull
from lib.task.asking import ask, ask_with_lessons
from lib.task.calls import Inquiry


def answer(mention: Mention) -> list[Effect]:
    mention.begin()
    task = mention.task
    gathered = add_thread(mention.issue, mention.asked, mention.repo, task)
    before = gathered.before
    finding, plan = finding_above(before, mention.repo), mention.request.command == "plan"
    asked = ask(task, "evidence", task.dossier.check, plan=plan, on_finding=bool(finding))
    accepted = asked.accepted
    if gathered.unseen and accepted and any(map(is_about_checks, accepted.verified)):
        task.dossier.notes.append(gathered.unseen)
    reply = _reply(mention, asked)
    if finding and accepted and accepted.answer and accepted.answer.get("withdraw"):
        return concede(finding, before, reply, mention)
    return [reply]


def summarize(mention: Mention) -> list[Effect]:
    """The diff is sent with the question, so we know what of it the model has read. On an issue,
    the word is an ordinary question."""
    if not mention.on_pull:
        return answer(mention)
    if not mention.repo.may("contents", "read"):
        return [mention.say("cannot read the code")]
    mention.begin()
    task = mention.task
    change = add_thread(mention.issue, mention.asked, mention.repo, task, sends_diff=True).change
    sent = ["changes.diff"] if change and change.read else []
    values = {"plan": False, "summarize": True}
    inquiry = Inquiry(task.role, "evidence", list(READING), values, must_read=sent)
    asked = ask_with_lessons(task, inquiry, task.dossier.check)
    coverage = change and {
        "head": change.head.sha,
        "unread": change.unread,
        "cut": asked.cut if sent and not asked.read_whole else "",
    }
    return [_reply(mention, asked, coverage=coverage)]


def _reply(mention: Mention, asked: Consultation[Citation], **more: Any) -> Comment:
    accepted = asked.accepted
    command = next((a.answer.get("command") for a in asked.readable if a.answer), None)
    changes_ours = command == "change" and is_our_pull(mention.issue, mention.repo)
    values = {
        "command": command,
        "takes_commands": mention.takes_commands,
        "changes_ours": changes_ours,
        "is_followed": changes_ours and follower_of(mention.issue, mention.repo).goes_on,
        "answer": accepted.answer if accepted else None,
        "evidence": list(dict.fromkeys(accepted.verified)) if accepted else [],
        "no_answer": asked.failure,
        "notes": mention.task.dossier.notes,
        "coverage": None,
    }
    return mention.reply("mentions.report.md", signed=True, **values | more)
