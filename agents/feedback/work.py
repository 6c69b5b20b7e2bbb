"""Keep an objection as a lesson, or retire the lesson of one that was taken back."""

from agents.feedback.agent import NAME, Reading
from lib.effects.kinds import Comment, Effect, Learn, Retire
from lib.github.marker import Marker
from lib.memory.lessons import Standing
from lib.repo.repo import Repo
from lib.task.agent import Work
from lib.task.task import Task


def run(work: Work[Reading], repo: Repo, task: Task) -> list[Effect]:
    objection, known = work.item(), task.memory.lessons.from_source(work.subject)
    if known and known.standing is Standing.FORGOTTEN:
        return []
    active = known.lesson if known and known.standing is Standing.ACTIVE else None
    if not objection or not repo.trusts(objection.person):
        # What someone taught while trusted stands until it is taken back.
        stands = active and objection and objection.person == active.author
        return [Retire(work.subject)] if active and not stands else []
    lesson, post = objection.lesson(repo, task.memory.reports, task.secrets), objection.post
    if known:
        return [] if active and active.text == lesson.text else [Learn(lesson)]
    thanks = task.render("feedback.report.md", lesson=lesson)
    marker = Marker(NAME, work.subject)
    return [Comment(marker, post.number, thanks, False, post.inline_root), Learn(lesson)]
