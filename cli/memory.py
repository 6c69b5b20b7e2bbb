"""What the commands that read one repository's memory share."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from cli.settings import settings_for
from lib.base.errors import NeedsPerson
from lib.base.log import Log
from lib.config.settings import repo_names
from lib.memory.connect import MemoryConnection
from lib.memory.lessons import Kept
from lib.memory.reports import Report
from lib.memory.store import Memory


@contextmanager
def one_memory(log: Log, repos: tuple[str, ...], read_only: bool = True) -> Iterator[Memory]:
    settings = settings_for(repos)
    name, *more = repo_names(settings.repos)
    if more or name.endswith("*"):
        raise NeedsPerson("This command takes one repository. Name it with --repo OWNER/NAME.")
    with closing(MemoryConnection(settings, log, read_only, required=True)) as connection:
        yield Memory(connection, log.secrets, name, "")


def report_by_id(memory: Memory, number: int) -> Report:
    if report := memory.reports.get(number):
        return report
    raise NeedsPerson(f"This repository has no report {number}. `agent history` lists the ids.")


def lesson_data(kept: Kept) -> dict[str, Any]:
    shown = ("text", "author", "about", "url", "report_id")
    return {
        "id": kept.id,
        "created_at": kept.created_at,
        "agent": kept.lesson.agent or None,
        **{key: getattr(kept.lesson, key) for key in shown},
    }
