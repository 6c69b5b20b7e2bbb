"""An agent's work on one subject: its dossier, its calls to the model and its templates."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

from lib.base.errors import Failure, NeedsPerson, NotItsTurn, Wait
from lib.base.log import Log
from lib.base.secrets import Secrets
from lib.base.subject import Subject
from lib.base.usage import Usage
from lib.config.repository import RepoConfig
from lib.config.rules import Rules
from lib.config.settings import Settings
from lib.effects.kinds import Effect
from lib.effects.sealing import seal
from lib.evidence.dossier import Dossier
from lib.evidence.guidance_choice import Scope, TaskKind
from lib.evidence.guidance_files import GuidanceFiles
from lib.git.commit import Commit
from lib.github.records import Issue, Pull
from lib.memory.store import Memory
from lib.model.budget import Budget, Reservation
from lib.model.interface import Question, Reply
from lib.publishing.render import Renderer
from lib.task.calls import ModelCall


@dataclass(frozen=True)
class TaskContext:
    """What all the tasks of one agent in one repository share during a run."""

    agent: str
    settings: Settings
    log: Log
    budget: Budget
    rules: Rules
    config: RepoConfig
    memory: Memory
    html_url: str = ""
    check_may_post: Callable[[Sequence[str]], None] = lambda writes: None
    claim: Callable[[Sequence[Effect]], None] = lambda effects: None
    default_tip: Callable[[], Commit | None] = lambda: None
    """Fetches the default branch, which is where a task's guidance usually comes from."""
    letting_others_work: Callable[[], AbstractContextManager[None]] = nullcontext
    """Inside this, other work in the repository may go on."""
    may_ask: bool = True
    dry_run: bool = False


def undo_name(agent: str, subject: str) -> str:
    """Under this name, memory keeps the `undo` that the next task on the subject must publish."""
    return f"undo {agent} {subject}"


def check_unlocked(thread: Issue | Pull) -> None:
    if thread.locked:
        raise Wait("its conversation is locked; unlock it")


class Task:
    def __init__(self, context: TaskContext, subject: Subject, cleanup: ExitStack) -> None:
        self.context, self.subject, self._cleanup = context, subject, cleanup
        self.settings, self.rules, self.config = context.settings, context.rules, context.config
        self.memory, self.log = context.memory, context.log
        self.secrets: Secrets = context.log.secrets
        self.role = context.agent
        self.name = context.agent
        """Whose report, signature and lessons these are. Only for a repository's own agent does it
        differ from `role`, which chooses the model and the prompt."""
        self.for_stranger = False
        self.topics: set[str] = set()
        """The files and the failure that this work is about. Lessons are chosen by them."""
        self.calls: list[ModelCall] = []
        self.undo: list[Effect] = []
        """What takes back the effects of `claim`, if the work fails before it has cost anything."""
        self.undo_name = undo_name(context.agent, subject)
        self.has_kept_its_edit = False
        """The edit waits in memory, so its attempt can be given back although it was paid for."""
        self.has_next_step = False
        """Once the effects are published, the agent is to be given the same work again."""
        self.is_still_wanted: Callable[[], bool] = lambda: True
        """A last look before the effects are published. It comes after they are stored, so that a
        failed request does not lose an answer that is paid for."""
        self.trouble: Failure | None = None
        """A failure that the effects tell people about, and that the exit code must show too."""
        self.refused_calls = 0
        """The number of calls that it asked for and that had no room, if that is why it waits."""
        self.has_more_to_say = False
        """It waits, and could not yet say so on GitHub. So it is tried again in the next tick."""
        self._reserved: list[Reservation] = []
        self._dossier: Dossier | None = None
        cleanup.callback(self.give_back_unused_calls)

    @property
    def usage(self) -> Usage:
        return sum((call.usage for call in self.calls), Usage())

    @property
    def dossier(self) -> Dossier:
        assert self._dossier, "open_dossier() must be called first"
        return self._dossier

    def admit(
        self,
        thread: Issue | Pull | None = None,
        stranger: bool = False,
        needs_model: bool = True,
        writes: Sequence[str] = (),
    ) -> None:
        """Call this before gathering. It raises if we could not post, or could not ask the model.

        `thread` is where the post will go. `stranger` says that an untrusted person caused the
        work. `writes` are permissions that this subject needs beyond the agent's usual ones.
        """
        if thread:
            check_unlocked(thread)
        self.for_stranger = stranger
        self.context.check_may_post(writes)
        if needs_model:
            with self._noting_a_refusal(1):
                self.context.budget.admit(
                    self.memory, stranger, self.settings.model.one_call(self.role)
                )

    def admit_edit(self, seconds: int = 0) -> None:
        """`admit`, for work that changes code. `seconds` takes the place of MODEL_TIMEOUT.

        The calls are reserved, so no other work takes their room once the attempt is announced.
        """
        self.admit(needs_model=False, writes=["contents"])
        calls = self.settings.model.calls_of_an_edit(self.role, seconds)
        self.give_back_unused_calls()
        with self._noting_a_refusal(len(calls)):
            self._reserved = self.context.budget.reserve(self.memory, False, calls)

    def call_model(self, question: Question, used: int, is_retry: bool) -> Reply:
        """`used` is the number of calls that this role has already made for this subject."""
        budget, limits = self.context.budget, [(question.model, question.timeout)]
        with self._noting_a_refusal(1):
            if not self._reserved:
                self._reserved = budget.reserve(self.memory, self.for_stranger, limits, used)
            elif obstacle := budget.obstacle(limits, used):
                raise obstacle
        self.log.info(f"{self.subject}: asking {question.model}{' again' if is_retry else ''}")
        self.memory.calls.begin(self._reserved[0].call, self.name)
        with self.context.letting_others_work():
            return budget.ask(question, self._reserved.pop(0), used)

    def give_back_unused_calls(self) -> None:
        while self._reserved:
            self.context.budget.give_back(self._reserved.pop())

    def claim(self, *effects: Effect, undo: Sequence[Effect] = ()) -> None:
        """Publish these now, before the model runs. `undo` replaces them if it never does."""
        # First, because a write that seems to fail may have been applied all the same.
        self.undo += [seal(effect, self.secrets, "") for effect in undo]
        self.context.claim([seal(effect, self.secrets, "") for effect in effects])

    def take_role(self, agent: str, subject: Subject) -> None:
        """Write another agent's report: with its prompt, model and lessons, and in its name."""
        self.role, self.name, self.subject = agent, agent, subject

    def take_name(self, name: str, subject: Subject) -> None:
        """Work in the name of one of the repository's own agents."""
        self.name, self.subject = name, subject

    def open_dossier(self) -> Dossier:
        """Make the folder that the model reads, unless this task has one already.

        From here on `secrets` also knows the repository's own shapes of credentials. They are not
        read earlier because that takes a fetch, and most tasks end before they need a dossier.
        """
        if not self._dossier:
            self.secrets = self.secrets.with_shapes(self.rules.credential_shapes())
            folder = self._cleanup.enter_context(TemporaryDirectory(prefix="agent-dossier-"))
            dossier = Dossier(Path(folder) / "dossier", self.secrets, self.context.html_url)
            if keep := self.settings.keep_dossier:
                self._cleanup.callback(self._keep, dossier.folder, self._place_in(keep))
            self._dossier = dossier
        return self._dossier

    def add_guidance(
        self,
        kind: TaskKind = "other",
        source: Commit | GuidanceFiles | None = None,
        changed: Iterable[str] = (),
    ) -> None:
        """Add the maintainers' guidance to the dossier. Only the first call has an effect.

        Asking the model calls this, so every task gets the default branch's guidance. An agent that
        works on a pull request calls it first, with the base branch and the `changed` paths.
        """
        if self.dossier.guidance_scope:
            return
        source = source or self.context.default_tip()
        found = GuidanceFiles.in_commit(source) if isinstance(source, Commit) else source
        self.dossier.add_guidance(found, Scope(kind, sorted(changed), self.config.review.paths))

    def render(self, template: str, /, **values: Any) -> str:
        """Fill a template for a post. Every value is escaped."""
        return self.prompts().report(template, **values)

    def describe(self, template: str, /, **values: Any) -> str:
        """Fill a template for the dossier, where nothing needs escaping."""
        return self.prompts().plain(template, **values)

    def prompts(self) -> Renderer:
        return Renderer(self.secrets, self.settings.prompts_dir)

    @contextmanager
    def _noting_a_refusal(self, calls: int) -> Iterator[None]:
        self.refused_calls = 0
        try:
            if not self.context.may_ask:
                raise NotItsTurn(NotItsTurn.WHY)
            yield
        except Wait:
            self.refused_calls = calls
            raise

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
            self.log.warn(f"the dossier could not be kept in {place}: {error}")
        else:
            self.log.info(f"{self.subject}: the dossier is kept in {place}")


@contextmanager
def open_task(context: TaskContext, subject: Subject) -> Iterator[Task]:
    with ExitStack() as cleanup:
        yield Task(context, subject, cleanup)
