"""One time that one agent is to run."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from lib.base.subject import Subject
from lib.config.repository import CustomAgent
from lib.github.marker import Marker
from lib.github.records import Issue, Pull, Remark
from lib.task.agent import Work


@dataclass(frozen=True)
class Occasion:
    name: str
    agent: CustomAgent
    subject: Subject
    """What it is about: a thread, a command or a time."""
    time: datetime
    """Nothing that we posted for it is older than this."""
    thread: Issue | Pull | None = None
    key: str = ""
    """What tells it from other occasions with that subject: a head, or the event of a label."""
    asked: Remark | None = None
    """The command. Only a command gets a reply whatever comes of it."""
    start: datetime | None = None
    """If given, a pull request that was last pushed to before this time is passed over."""
    is_by_hand: bool = False
    """`--name` has started it, and no trigger."""
    folder: Path | None = None
    """Where its prompt file is, if not in the repository."""

    @property
    def marker(self) -> Marker:
        """That of its comment on the thread."""
        return Marker(self.name, self.subject)

    @property
    def is_anyones(self) -> bool:
        """Whether anybody can cause it, so that it is as trusted as the author of its thread."""
        when = self.agent.when
        return not self.is_by_hand and bool(when.issue or when.pull_request is not None)

    def as_work(self) -> Work["Occasion"]:
        """A new period of a schedule takes the place of the last, so periods cannot pile up."""
        is_timed = not self.thread and not self.is_by_hand
        about = Subject(self.subject.partition("/")[0]) if is_timed else self.subject
        return Work(
            about / self.name,
            self.subject if is_timed else self.key,
            self,
            time=self.time if isinstance(self.thread, Issue) else None,
            thread=self.thread,
            lanes=[] if self.agent.output == "comment" else [self.name],
            whose=self.name,
        )
