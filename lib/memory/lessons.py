"""What people have taught the agents about one repository."""

import json
from dataclasses import asdict, dataclass, field, fields
from enum import StrEnum

from lib.base.clock import now, stamp
from lib.base.errors import Wait
from lib.memory.connect import MemoryConnection
from lib.memory.rows import insert

LONGEST_LESSON = 2000
LONGEST_ABOUT = 800


class Standing(StrEnum):
    ACTIVE = "active"
    RETIRED = "retired"
    """Its label or 👎 was taken back. Giving it again brings it back."""
    FORGOTTEN = "forgotten"
    """Someone removed it for good with `agent lessons forget`."""


@dataclass(frozen=True)
class Lesson:
    source: str
    """What gave rise to it, such as label/12. One source gives one lesson."""
    agent: str
    """The agent that the lesson is for. It is empty if the lesson is for every agent."""
    text: str
    author: str = ""
    about: str = ""
    """The start of the post that was called wrong."""
    url: str = ""
    thread: int = 0
    topics: list[str] = field(default_factory=list)
    """The files and the failure that it bears on."""
    report_id: int | None = None


@dataclass(frozen=True)
class Kept:
    """A lesson as the database holds it."""

    id: int
    created_at: str
    standing: Standing
    lesson: Lesson


_FIELDS = [each.name for each in fields(Lesson)]


class Lessons:
    def __init__(self, connection: MemoryConnection, repo: str) -> None:
        self._connection, self._repo = connection, repo

    def active(self) -> list[Kept]:
        """List the active lessons, the latest first."""
        return self._select("standing = ?", Standing.ACTIVE.value)

    def from_source(self, source: str) -> Kept | None:
        return next(iter(self._select("source = ?", source)), None)

    def learn(self, lesson: Lesson) -> None:
        """Store a lesson, or update the text of the one from the same source.

        The caller must have removed its secrets.
        """
        row = {
            **asdict(lesson),
            "topics": json.dumps(lesson.topics),
            "repo": self._repo,
            "standing": Standing.ACTIVE.value,
            "created_at": stamp(now()),
        }
        known = (
            "ON CONFLICT (repo, source) DO UPDATE SET text = excluded.text, "
            "author = excluded.author, standing = excluded.standing "
            f"WHERE lessons.standing <> '{Standing.FORGOTTEN}'"
        )
        self._connection.change(lambda database: insert(database, "lessons", row, known))
        if not self._connection.lasts:
            raise Wait("the lesson could not be kept, since the memory database failed")

    def end(self, source: str, standing: Standing) -> None:
        sql = "UPDATE lessons SET standing = ? WHERE repo = ? AND source = ? AND standing = ?"
        values = (standing.value, self._repo, source, Standing.ACTIVE.value)
        self._connection.change(lambda database: database.run(sql, values))

    def _select(self, condition: str, value: str) -> list[Kept]:
        sql = (
            f"SELECT id, created_at, standing, {', '.join(_FIELDS)} FROM lessons "
            f"WHERE repo = ? AND {condition} ORDER BY id DESC"
        )
        kept = []
        for number, created_at, standing, *row in self._connection.read(sql, self._repo, value):
            values = dict(zip(_FIELDS, row, strict=True))
            lesson = Lesson(**values | {"topics": json.loads(values["topics"])})
            kept.append(Kept(number, created_at, Standing(standing), lesson))
        return kept
