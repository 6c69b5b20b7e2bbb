"""What an agent is. An idle tick imports this module, so it imports nothing heavy."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import IntEnum
from pathlib import Path
from typing import Any, Generic, TypeVar

from lib.base.clock import CLOCK_SLACK, now
from lib.base.environment import Environment
from lib.base.errors import Off
from lib.base.log import Log
from lib.base.subject import Subject
from lib.config.models import DEFAULT_MODEL, ModelRole, model_variable
from lib.config.settings import Settings
from lib.github.errors import missing_permission
from lib.github.records import Issue, Pull
from lib.github.tokens import Permissions
from lib.memory.store import Memory
from lib.repo.repo import Repo
from lib.slack.records import Command

T = TypeVar("T")


@dataclass(frozen=True)
class Options:
    """What was asked of this run."""

    dry_run: bool = False
    retry_parked: bool = False
    only: int | None = None
    """The one run, pull request or issue to work on."""
    force: bool = False
    by_name: bool = False
    """The agent's own command was run, and not the tick."""
    prints_results: bool = True
    from_slack: Sequence[Command] = ()
    """What members have asked for in Slack. The tick reads that before it looks at GitHub."""
    in_slack: Mapping[str, Collection[str]] | None = field(default_factory=dict)
    """The names of our threads in Slack, by their repository's name in lower case. None if Slack
    could not be read."""
    name: str = ""
    """The one of a repository's own agents to run now, whatever its trigger says."""
    config: Path | None = None
    """A config.yml to use in place of the repository's."""

    @property
    def is_one_off(self) -> bool:
        """The run is for one named piece of work, and leaves all other work as it is."""
        return bool(self.only or self.name)


@dataclass(frozen=True)
class Search:
    """What an agent has, besides the repository, while it looks for work."""

    settings: Settings
    options: Options
    memory: Memory
    log: Log
    reminders: list[datetime] = field(default_factory=list)

    def look_again(self, time: datetime) -> None:
        """Ask for a turn from this time on, even if nothing changes in the repository.

        An agent must call this for work that comes with time, or with a change that the quick look
        (`lib/runner/signs.py`) does not show.
        """
        self.reminders.append(time)

    def since(self, lookback: timedelta, longest: timedelta) -> datetime:
        """How far back to look: by `lookback`, or up to `longest` if older work is unfinished."""
        horizon = self.memory.horizon()
        behind = min(now() - horizon + CLOCK_SLACK, longest) if horizon else lookback
        return self.settings.oldest_work(max(lookback, behind))


class Urgency(IntEnum):
    """The order in which work gets the model."""

    AT_ONCE = 0
    """The work never needs the model, so it does not wait for it."""
    DEPLOY = 1
    ASKED = 2
    PEOPLE = 3
    OTHERS = 4
    """The runner puts the threads of bots and strangers here."""


FIXES_LANE = "fixes"
LONGEST_WAIT_FOR_A_REPLY = timedelta(days=1)
IS_IN_PULL = "pull request of "
"""With a review's subject, this names a draft in memory. GitHub finds no review by its id alone."""


def thread_lane(number: int) -> str:
    return f"thread {number}"


@dataclass(frozen=True)
class Work(Generic[T]):
    """Something that may need the agent, such as a failed run or a pull request."""

    subject: Subject
    version: str
    """A subject that is done becomes work again when this changes, as with a new head."""
    item: T
    after: Sequence[Subject] = ()
    """This work waits while one of these, which come earlier in the list, is unfinished."""
    time: datetime | None = None
    """When it arose. While the work is unfinished, `Search.since` reaches back to this time."""
    goes_ahead: bool = False
    """It does not wait for `after`. It is done at once, and again when those are finished."""
    urgency: Urgency = Urgency.PEOPLE
    starts_at_once: bool = False
    """It may need no model, as with `stop`. So it is run at once, and queued only if it does."""
    thread: Issue | Pull | None = None
    """The issue or pull request that it is about. One agent at a time works on a thread."""
    lanes: Sequence[str] = ()
    """Work in one repository that shares a lane does not run side by side."""
    run: str = ""
    """Takes the place of `Agent.run`, for work that another agent's code does."""
    whose: str = ""
    """The name of the repository's own agent that it is for, if it is for one."""

    @property
    def arose_at(self) -> datetime:
        return self.time or (self.thread.updated_at if self.thread else now())


@dataclass(frozen=True)
class Agent(Generic[T]):
    name: str
    summary: str
    find: Callable[[Repo, Search], Sequence[Work[T]]]
    """Lists candidates cheaply; the runner drops those that memory knows to be done. It raises
    Off if the agent cannot work in this repository."""
    run: str
    """`module:function`, which is imported only once there is work. The function takes the Work,
    the Repo and a Task, and returns effects. No effects means that nothing is left to do, and it
    raises Wait if the work cannot be done yet."""
    reads: Sequence[str]
    """Permissions without which it cannot look for work."""
    writes: Sequence[str] = ()
    """Permissions without which it cannot post."""
    may_write: Sequence[str] = ()
    """Permissions that only some of its posts need."""
    finds_more: Callable[[Repo, Search, bool], Sequence[Work[Any]]] = lambda repo, search, _: ()
    """Work that it does in another agent's place. It is told whether `find` has found any."""
    pushes: bool = False
    """All its work is pushed, so it is off where we cannot push."""
    alias: str = ""
    """Another name that people may call it by. All that we store or print has `name`."""
    picks: str = ""
    """The name of the command's option for `Options.only`, if it has one."""
    forces: str = ""
    """The help text of `--force`, if the command has that option."""
    catches_up: bool = False
    """It uses `Search.since`, so memory keeps the time up to which all its work is done."""
    has_a_chore: Callable[[Memory], bool] = lambda memory: False
    """Whether it wants a turn in an unchanged repository, if there is quota to spare."""
    one_step: bool = False
    """A run ends with the first subject that has effects. Such an agent is no part of a tick."""
    operators_only: bool = False
    """`agents` in a repository's config.yml turns it neither on nor off."""
    seconds: Callable[[Settings], int] = lambda settings: 0
    """The time that one run needs, if that can be more than TICK_TIMEOUT."""
    variables: Callable[[Environment], Mapping[str, str]] = lambda env: {}
    """Settings that it takes from other variables, or has other defaults for."""
    default_model: str = DEFAULT_MODEL
    """Empty if it asks no model."""
    model_variable: str = ""
    """Only needed if the variable is not named after the agent."""
    replay_check: str = ""
    """`module:function` that returns the check of one claim, for `agent replay`. Only needed if
    the agent checks more than that the quote is in the dossier."""

    replay_values: str = ""
    """`module:function` that returns today's values for the prompt of a report, for `agent replay`.
    Only needed if the prompt's words are not all in prompts/."""

    @property
    def write_permissions(self) -> Permissions:
        return dict.fromkeys((*self.writes, *self.may_write), "write")

    @property
    def role(self) -> ModelRole:
        variable = self.model_variable or model_variable(self.name)
        return ModelRole(self.name, variable, self.default_model, self.alias)

    def find_work(self, repo: Repo, search: Search) -> Sequence[Work[T]]:
        """`find`, once it is clear that the agent can work in this repository."""
        if not (self.operators_only or search.options.only or repo.config.allows(self.name)):
            raise Off(f"`agents` in {repo.config.file.path} leaves it out")
        if "pull_requests" in self.reads:
            repo.check_has_pull_requests()
        for permission in self.reads:
            if not repo.may(permission, "read"):
                raise missing_permission(f"{permission}: read", self.name)
        if self.pushes:
            repo.check_may_push()
        works = self.find(repo, search)
        return [*works, *self.finds_more(repo, search, bool(works))]
