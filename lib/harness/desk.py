"""Where an agent works on one subject: its dossier, its model and its templates."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import TYPE_CHECKING, Any, TypeVar

from lib.errors import NeedsPerson
from lib.evidence.dossier import Dossier
from lib.evidence.verify import Attempt, Consultation, verify
from lib.log import Log
from lib.memory.store import Memory
from lib.model.budget import Budget, NeverFits
from lib.model.interface import Question, Usage
from lib.rules import Rules
from lib.settings import Settings
from lib.text.secrets import Secrets

if TYPE_CHECKING:
    from lib.publishing.render import Renderer

T = TypeVar("T")
_ATTEMPTS = 2


@dataclass(frozen=True)
class Office:
    """What all of an agent's desks in one run have in common."""

    agent: str
    settings: Settings
    log: Log
    budget: Budget
    rules: Rules
    memory: Memory | None = None
    html_url: str = ""
    check_may_post: Callable[[], None] = lambda: None


class Desk:
    def __init__(self, office: Office, subject: str, cleanup: ExitStack) -> None:
        self._office, self._subject, self._cleanup = office, subject, cleanup
        self._stranger = False
        self.settings, self.rules = office.settings, office.rules
        self.secrets: Secrets = office.log.secrets
        self.usage = Usage()
        self.answer: dict[str, Any] | None = None

    def admit(self, stranger: bool = False, needs_model: bool = True) -> None:
        """Call this before gathering: it raises if the work could not be asked about or posted."""
        self._stranger = stranger
        self._office.check_may_post()
        if needs_model:
            self._office.budget.admit(self._office.memory, stranger)

    @cached_property
    def dossier(self) -> Dossier:
        self.secrets = self.secrets.with_shapes(self.rules.credential_shapes())
        folder = self._cleanup.enter_context(TemporaryDirectory(prefix="agent-dossier-"))
        dossier = Dossier(Path(folder) / "dossier", self.secrets, self._office.html_url)
        if keep := self.settings.keep_dossier:
            self._cleanup.callback(self._keep, dossier.folder, self._place_in(keep))
        return dossier

    def render(self, template: str, /, **values: Any) -> str:
        return self._renderer().report(template, **values)

    def describe(self, template: str, /, **values: Any) -> str:
        """Fill a template for the dossier, where nothing needs escaping."""
        return self._renderer().plain(template, **values)

    def ask(
        self, claims: str, check: Callable[[dict[str, Any]], T], **values: Any
    ) -> Consultation[T]:
        """Ask, and `check` each item of the answer's list `claims`. A fault earns one retry.

        `values` fill the prompt, so they must be our own words and never foreign text.
        """
        from lib.publishing.render import read_prompt, read_schema

        office, schema = self._office, read_schema(self._office.agent)
        attempts: list[Attempt[T]] = []
        while len(attempts) < _ATTEMPTS and (not attempts or attempts[-1].faults):
            prompt = self.describe(f"{office.agent}.md", **values)
            if attempts:
                prompt += "\n" + self.describe("_retry.md", faults=attempts[-1].faults_as_json())
            question = Question(
                agent=office.agent,
                model=self.settings.model.names[office.agent],
                rules=read_prompt("_rules.md"),
                prompt=prompt,
                schema=schema,
                folder=self.dossier.folder,
                timeout=self.settings.model.timeout,
                progress=lambda text: office.log.status(f"{office.agent} {self._subject}: {text}"),
            )
            office.log.info(f"{self._subject}: asking {question.model}{' again' * len(attempts)}")
            try:
                reply = office.budget.ask(question, office.memory, self._stranger, len(attempts))
            except NeverFits as limit:
                return Consultation(attempts, f"its answer failed our checks, and {limit}")
            self.usage += reply.usage
            if reply.gave_up:
                office.log.warn(f"{self._subject}: {reply.gave_up}")
                return Consultation(attempts, reply.gave_up)
            attempts.append(verify(reply.answer, schema, claims, check))
            self.answer = attempts[-1].answer or self.answer
            self.usage += Usage(rejected=int(bool(attempts[-1].faults)))
            for fault in attempts[-1].faults:
                office.log.info(f"{self._subject}: rejected {fault.where}: {fault.reason}")
        return Consultation(
            attempts, "two answers failed our checks" if attempts[-1].faults else ""
        )

    def _renderer(self) -> "Renderer":
        from lib.publishing.render import Renderer  # an idle tick needs no jinja2

        return Renderer(self.secrets)

    def _place_in(self, keep: Path) -> Path:
        try:
            keep.mkdir(parents=True, exist_ok=True)
            name = f"{self._office.agent}-{self._subject.replace('/', '-')}-"
            return Path(mkdtemp(prefix=name, dir=keep))
        except OSError as error:
            raise NeedsPerson(f"KEEP_DOSSIER must name a writable folder: {error}") from None

    def _keep(self, folder: Path, place: Path) -> None:
        try:
            shutil.copytree(folder, place, dirs_exist_ok=True)
        except OSError as error:  # the report is paid for, and must not be lost to this
            self._office.log.warn(f"the dossier could not be kept in {place}: {error}")
        else:
            self._office.log.info(f"{self._subject}: the dossier is kept in {place}")


@contextmanager
def open_desk(office: Office, subject: str) -> Iterator[Desk]:
    with ExitStack() as cleanup:
        yield Desk(office, subject, cleanup)
