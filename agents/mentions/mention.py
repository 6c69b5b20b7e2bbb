"""A remark that calls on us, and the one reply that it gets."""

from dataclasses import dataclass
from typing import Any

from agents.custom.proposals import proposal_of
from agents.deploy_doctor.open_fixes import followed_fix
from agents.mentions.agent import NAME
from lib.base.subject import Kind
from lib.effects.kinds import Comment, React
from lib.github.marker import Marker
from lib.github.records import Issue, Remark
from lib.pulls.requests import AnswerData
from lib.pulls.wishes import count_words
from lib.repo.repo import Repo
from lib.repo.request import Request
from lib.repo.stops import is_our_pull
from lib.task.task import Task


@dataclass(frozen=True)
class Mention:
    asked: Remark
    request: Request
    issue: Issue
    repo: Repo
    task: Task
    takes_commands: bool = True
    """False if another agent replies, because `mentions` does not run."""

    @property
    def marker(self) -> Marker:
        marker = Marker(NAME, self.asked.subject)
        if self.request.command == "stop" and (
            followed_fix(self.issue, self.repo) or proposal_of(self.issue, self.repo)
        ):
            return marker.holding(AnswerData(ends_repairs=True))
        if self.request.command or not is_our_pull(self.issue, self.repo):
            return marker
        return marker.holding(AnswerData(answered_words=count_words(self.asked.body)))

    @property
    def on_pull(self) -> bool:
        return self.issue.is_pull

    def begin(self) -> None:
        self.task.admit()
        self.show_seen()

    def show_seen(self) -> None:
        if not self.asked.subject.is_a(Kind.REVIEW):  # GitHub's REST API cannot react to a review
            self.task.claim(React(self.asked.path))

    def reply(self, template: str, signed: bool = False, **values: Any) -> Comment:
        name = next(iter(self.repo.mention_names), "")
        body = self.task.render(template, name=name, **values)
        return Comment(self.marker, self.asked.number, body, signed, self.asked.inline_root)

    def say(self, outcome: str, **values: Any) -> Comment:
        return self.reply("mentions.said.md", outcome=outcome, on_pull=self.on_pull, **values)
