"""What each command in a mention does. A question is the empty command."""

import re
from collections.abc import Callable
from dataclasses import replace

from lib.changes import review
from lib.changes.heads import Followed
from lib.learning.signals import LONGEST_LESSON
from lib.memory.lessons import Lesson
from lib.publishing.effects import Comment, Effect, Learn
from lib.talk import changes
from lib.talk.call import Call
from lib.talk.thread import add_thread


def answer(call: Call) -> list[Effect]:
    call.begin()
    desk = call.desk
    add_thread(call.issue, call.asked, call.repo, desk)
    asked = desk.ask("evidence", desk.dossier.check, plan=call.request.command == "plan")
    accepted = asked.accepted
    values = {
        "command": next((a.answer.get("command") for a in asked.readable if a.answer), None),
        "answer": accepted.answer if accepted else None,
        "evidence": list(dict.fromkeys(accepted.verified)) if accepted else [],
        "no_answer": asked.failure,
        "notes": desk.dossier.notes,
    }
    return [call.reply("mentions.report.md", signed=True, **values)]


def review_again(call: Call) -> list[Effect]:
    if not call.on_pull or call.issue["state"] != "open":
        return [call.say("nothing to review")]
    if not call.repo.may("contents", "read"):
        return [call.say("cannot read the code")]
    pull = call.repo.threads.pull(call.asked.number)
    followed, request = Followed.read(review.NAME, pull, call.repo), {"comment": call.asked.id}
    if request.items() <= followed.earlier.items():  # only the reply is missing
        return [call.say("reviewed", head=followed.earlier["head"])]
    call.begin()
    call.desk.take_role(review.NAME, f"pull/{pull.number}")
    *inline, report = review.of_pull(followed, call.repo, call.desk)
    assert isinstance(report, Comment)
    marker = replace(report.marker, data=report.marker.data | request)
    return [*inline, replace(report, marker=marker), call.say("reviewed", head=pull.head)]


def remember(call: Call) -> list[Effect]:
    asked, text = call.asked, call.request.text
    if not call.repo.memory.lasts:
        return [call.say("no memory")]
    if not re.search(r"\w", text) or len(text) > LONGEST_LESSON:
        return [call.say("not a lesson", longest=LONGEST_LESSON)]
    text = call.desk.secrets.with_shapes(call.repo.rules.credential_shapes()).scrub(text)
    lesson = Lesson(f"comment/{asked.id}", "", text, asked.author, "", asked.url, asked.number)
    return [Learn(lesson), call.say("remembered")]


COMMANDS: dict[str, Callable[[Call], list[Effect]]] = {
    "": answer,
    "plan": answer,
    "review": review_again,
    "remember": remember,
    "try a fix": changes.try_a_fix,
    "implement": changes.implement,
    "change": changes.change,
    "stop": changes.stop,
    "retry": changes.retry,
    "help": lambda call: [call.say("help")],
}
