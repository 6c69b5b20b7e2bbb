"""Where an agent works on one subject: its dossier, its model and its templates."""

import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import TYPE_CHECKING, Any, TypeVar

from lib.base.errors import Failure, NeedsPerson
from lib.base.log import Log
from lib.base.secrets import Secrets
from lib.base.usage import Usage
from lib.config.rules import Rules
from lib.config.settings import Settings
from lib.effects.kinds import Effect, seal
from lib.memory.lesson_choice import choose
from lib.memory.store import Memory
from lib.model.budget import Budget
from lib.model.interface import READING

if TYPE_CHECKING:  # every agent imports this module, and an idle tick needs none of these
    from lib.evidence.dossier import Dossier
    from lib.evidence.verify import Consultation
    from lib.publishing.render import Renderer
    from lib.task.asking import Inquiry

T = TypeVar("T")


@dataclass(frozen=True)
class TaskContext:
    """What all of an agent's desks in one run have in common."""

    agent: str
    settings: Settings
    log: Log
    budget: Budget
    rules: Rules
    memory: Memory | None = None
    html_url: str = ""
    check_may_post: Callable[[Sequence[str]], None] = lambda writes: None
    claim: Callable[[Sequence[Effect]], None] = lambda effects: None


class Task:
    def __init__(self, context: TaskContext, subject: str, cleanup: ExitStack) -> None:
        self.context, self.subject, self._cleanup = context, subject, cleanup
        self.settings, self.rules = context.settings, context.rules
        self.secrets: Secrets = context.log.secrets
        self.role = context.agent
        self.for_stranger = False
        self.topics: set[str] = set()
        """The files and the failure that this work is about. They pick its lessons."""
        self.usage = Usage()
        self.answer: dict[str, Any] | None = None
        self.case: dict[str, Any] | None = None
        """What memory keeps for a replay."""
        self.undo: list[Effect] = []
        self.has_kept_its_edit = False
        """The edit waits in memory, so its attempt can be given back although it was paid for."""
        self.trouble: Failure | None = None
        """A failure that the effects tell of, and that the exit code must show too."""

    def admit(
        self,
        stranger: bool = False,
        needs_model: bool = True,
        writes: Sequence[str] = (),
        limits: Sequence[int] = (),
    ) -> None:
        """Call this before gathering: it raises if the work could not be asked about or posted.

        `writes` are permissions that this subject needs beyond those that the agent always does.
        `limits` are the time limits of its own call and the checker's, if it changes code.
        """
        self.for_stranger = stranger
        self.context.check_may_post(writes)
        if needs_model:
            calls = self.settings.model.calls(self.role, limits)
            self.context.budget.admit(self.context.memory, stranger, calls)

    def claim(self, *effects: Effect, undo: Sequence[Effect] = ()) -> None:
        """Have these published now, before the model runs, and `undo` should it not be there."""
        self.context.claim([seal(effect, self.secrets, "") for effect in effects])
        self.undo += [seal(effect, self.secrets, "") for effect in undo]

    def take_role(self, agent: str, subject: str) -> None:
        """Write another agent's report: with its prompt, model and lessons, and in its name."""
        self.role, self.subject = agent, subject

    @cached_property
    def dossier(self) -> "Dossier":
        from lib.evidence.dossier import Dossier

        self.secrets = self.secrets.with_shapes(self.rules.credential_shapes())
        folder = self._cleanup.enter_context(TemporaryDirectory(prefix="agent-dossier-"))
        dossier = Dossier(Path(folder) / "dossier", self.secrets, self.context.html_url)
        if keep := self.settings.keep_dossier:
            self._cleanup.callback(self._keep, dossier.folder, self._place_in(keep))
        return dossier

    def render(self, template: str, /, **values: Any) -> str:
        return self.prompts().report(template, **values)

    def describe(self, template: str, /, **values: Any) -> str:
        """Fill a template for the dossier, where nothing needs escaping."""
        return self.prompts().plain(template, **values)

    def ask(
        self,
        claims: str,
        check: Callable[[dict[str, Any]], T],
        tools: Sequence[str] = READING,
        **values: Any,
    ) -> "Consultation[T]":
        """Ask, and `check` each item of the answer's list `claims`. A fault earns one retry."""
        from lib.task.asking import Inquiry

        return self.consult(Inquiry(self.role, claims, list(tools), values), check)

    def consult(
        self, inquiry: "Inquiry", check: Callable[[dict[str, Any]], T]
    ) -> "Consultation[T]":
        """With lessons, and kept for the history and for a replay."""
        from lib.evidence.packing import pack
        from lib.task.asking import consult

        memory = self.context.memory
        if memory and (lessons := choose(memory.lessons.active(), self.role, self.topics)):
            self.dossier.add_view("lessons.json", json.dumps(lessons, indent=1, ensure_ascii=False))
        if memory and memory.lasts and self.settings.keep_inputs:
            self.case = {
                "task": self.secrets.scrub_data(asdict(inquiry)),
                "dossier": pack(self.dossier),
            }
        asked = consult(self, inquiry, check)
        self.answer = asked.readable[0].answer if asked.readable else None
        return asked

    def prompts(self) -> "Renderer":
        from lib.publishing.render import Renderer

        return Renderer(self.secrets, self.settings.prompts_dir)

    def _place_in(self, keep: Path) -> Path:
        try:
            keep.mkdir(parents=True, exist_ok=True)
            name = f"{self.context.agent}-{self.subject.replace('/', '-')}-"
            return Path(mkdtemp(prefix=name, dir=keep))
        except OSError as error:
            raise NeedsPerson(f"KEEP_DOSSIER must name a writable folder: {error}") from None

    def _keep(self, folder: Path, place: Path) -> None:
        try:
            shutil.copytree(folder, place, dirs_exist_ok=True)
        except OSError as error:  # the report is paid for, and must not be lost to this
            self.context.log.warn(f"the dossier could not be kept in {place}: {error}")
        else:
            self.context.log.info(f"{self.subject}: the dossier is kept in {place}")


@contextmanager
def open_task(context: TaskContext, subject: str) -> Iterator[Task]:
    with ExitStack() as cleanup:
        yield Task(context, subject, cleanup)
