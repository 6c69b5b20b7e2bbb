"""The title and description of a pull request that we open."""

from dataclasses import dataclass

from msgspec import structs

from lib.editing.job import Result
from lib.editing.notes import Note
from lib.editing.pull_template import filled_in, takes_summary
from lib.editing.statement import for_description
from lib.effects.kinds import Opening
from lib.task.task import Task


@dataclass(frozen=True)
class Target:
    """The pull request that a change goes into."""

    number: int = 0
    """The pull request's number, or 0 to open a new one into `base`."""
    base: str = ""
    closes: int = 0
    mirrors: int = 0
    mends: int = 0
    """The issue about the failing deploy that the change is to mend."""
    title: str = ""
    """The pull request's present title, if it is ours to change."""


def opening_of(target: Target, result: Result, template: str, note: Note, task: Task) -> Opening:
    answer, languages = result.answer, task.settings.work.languages
    given = {t["language"].lower(): t["summary"] for t in answer.get("translations", ())}
    summaries = {_primary(tag): text for tag, text in given.items()} | given
    summaries[languages[0].lower()] = answer["summary"]
    sections = [
        (_primary(tag), summaries.get(tag) or summaries.get(_primary(tag)))
        for tag in map(str.lower, languages)
    ]
    if takes_summary(template):
        sections[0] = (sections[0][0], "")
    body = task.render("_pull.md", sections=sections, target=target, result=result)
    answers = {each["heading"]: each["text"] for each in answer.get("template", ())}
    body += filled_in(template, answers, answer["summary"], result.trial is not None, task)
    ours = note.marker.holding(structs.replace(note.data, sha=result.sha, hears_all=True))
    body += for_description(result.trial, task)
    draft = result.trial is not None and result.trial.is_red
    return Opening(ours, target.base, answer["title"], body, draft)


def _primary(language: str) -> str:
    return language.partition("-")[0]
