"""What each command in a mention does. A question is the empty command."""

import re
from collections.abc import Callable

from agents.mentions import answers, changes
from agents.mentions.mention import Mention
from agents.mentions.reruns import rerun
from agents.mentions.reverting import revert_on_request
from agents.pr_reviewer.agent import PR_REVIEWER
from agents.pr_reviewer.pull_review import PullReview
from agents.pr_reviewer.record import Progress
from agents.pr_reviewer.requests import review_on_request
from lib.effects.kinds import Effect, Learn
from lib.memory.lessons import LONGEST_LESSON, Lesson


def review_again(mention: Mention) -> list[Effect]:
    if not mention.on_pull or not mention.issue.open:
        return [mention.say("nothing to review")]
    if not mention.repo.may("contents", "read"):
        return [mention.say("cannot read the code")]
    pull = mention.repo.threads.pull(mention.asked.number)
    review, asked = PullReview(pull, mention.repo, mention.task), mention.asked.id
    if review.data.comment == asked and review.data.progress is Progress.DONE:
        return [mention.say("reviewed", head=review.data.head)]  # only the reply is missing
    mention.begin()
    mention.task.take_role(PR_REVIEWER.name, review.reviewed.marker.subject)
    effects = review_on_request(review, asked)
    if mention.task.has_next_step:
        return effects
    return [*effects, mention.say("reviewed", head=pull.head)]


def remember(mention: Mention) -> list[Effect]:
    asked, text = mention.asked, mention.request.text
    if not mention.task.memory.lasts:
        return [mention.say("no memory")]
    if not re.search(r"\w", text) or len(text) > LONGEST_LESSON:
        return [mention.say("not a lesson", longest=LONGEST_LESSON)]
    text = mention.task.secrets.with_shapes(mention.repo.rules.credential_shapes()).scrub(text)
    lesson = Lesson(mention.marker.subject, "", text, asked.author, "", asked.url, asked.number)
    return [Learn(lesson), mention.say("remembered")]


COMMANDS: dict[str, Callable[[Mention], list[Effect]]] = {
    "": answers.answer,
    "plan": answers.answer,
    "summarize": answers.summarize,
    "review": review_again,
    "remember": remember,
    "try a fix": changes.try_a_fix,
    "revert": revert_on_request,
    "implement": changes.implement,
    "change": changes.change,
    "stop": changes.stop,
    "retry": changes.retry,
    "rerun": rerun,
    "help": lambda mention: [mention.say("help", own=[*mention.repo.config.custom.items()])],
}
