"""What the commands that read one repository's memory share."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from agents import model_roles
from agents.custom.agent import CUSTOM
from cli.settings import settings_for
from lib.base.errors import NeedsPerson
from lib.base.log import Log
from lib.config.settings import repo_names
from lib.memory.connect import MemoryConnection
from lib.memory.lessons import Kept
from lib.memory.reports import Report
from lib.memory.store import Memory


@contextmanager
def one_memory(
    log: Log, repos: tuple[str, ...], read_only: bool = True, agent: str = ""
) -> Iterator[Memory]:
    """`agent` is what --agent says. Only memory can tell whether that is a custom agent's name."""
    settings = settings_for(repos)
    name, *more = repo_names(settings.repos)
    if more or name.endswith("*"):
        raise NeedsPerson("This command takes one repository. Name it with --repo OWNER/NAME.")
    with closing(MemoryConnection(settings, log, read_only, required=True)) as connection:
        memory = Memory(connection, log.secrets, name, "")
        if agent:
            _check_is_known(agent, memory)
        yield memory


def _check_is_known(agent: str, memory: Memory) -> None:
    file = memory.config.recall()
    names = [
        *(role.name for role in model_roles()),
        *(file.values.get(CUSTOM.name, ()) if file else ()),
    ]
    names.remove(CUSTOM.name)  # its work is kept under the name of each agent that it runs
    if agent not in names and not memory.reports.latest(1, agent):
        raise NeedsPerson(
            f"--agent names {agent!r}, which is no agent here. Choose from: {', '.join(names)}."
        )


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
