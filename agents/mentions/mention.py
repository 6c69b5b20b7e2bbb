"""A comment that calls on us, and the one reply that it gets."""

from dataclasses import dataclass
from typing import Any

from lib.effects.kinds import Comment, React
from lib.github.marker import Marker
from lib.github.records import Json, Remark
from lib.repo.repo import Repo
from lib.repo.request import NAME, Request
from lib.task.task import Task


@dataclass(frozen=True)
class Mention:
    asked: Remark
    request: Request
    issue: Json
    repo: Repo
    task: Task

    @property
    def marker(self) -> Marker:
        return Marker(NAME, f"comment/{self.asked.id}")

    @property
    def on_pull(self) -> bool:
        return "pull_request" in self.issue

    def begin(self) -> None:
        self.task.admit()
        self.task.claim(React(self.asked.path))

    def reply(self, template: str, signed: bool = False, **values: Any) -> Comment:
        body = self.task.render(template, name=self.repo.mention_names[0], **values)
        return Comment(self.marker, self.asked.number, body, signed, self.asked.inline_root)

    def say(self, outcome: str, **values: Any) -> Comment:
        return self.reply("mentions.said.md", outcome=outcome, **values)
