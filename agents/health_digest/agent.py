"""Find the day that needs a digest."""

from datetime import date, timedelta

from lib.base.clock import now, parse_time
from lib.base.errors import NeedsPerson
from lib.base.subject import Kind, Subject
from lib.effects.kinds import Label
from lib.repo.repo import Repo
from lib.task.agent import Agent, Search, Work

NAME = "health-digest"
DIGEST = Label(NAME, "0e8a16", "The daily health digest")


def find(repo: Repo, search: Search) -> list[Work[tuple[date, bool]]]:
    if not repo.info.private and not repo.settings.health.may_be_public:
        raise NeedsPerson(
            f"{repo.name} is public, and a snapshot describes a private machine. Set "
            "DIGEST_PUBLIC=1 to post it there anyway, or name a private repository in REPO."
        )
    time = now()  # read once: a run that passes midnight must not use up the next day's digest
    search.look_again(parse_time(time.date().isoformat()) + timedelta(days=1))
    key = f"{time:%Y-%m-%d-%H%M%S%f}" if search.options.force else time.date()
    return [Work(Subject.of(Kind.DAY, key), "", (time.date(), search.options.force))]


HEALTH_DIGEST = Agent(
    NAME,
    "Post the day's health digest.",
    find,
    "agents.health_digest.work:run",
    default_model="claude-haiku-5-5",
    reads=("issues",),
    writes=("issues",),
    operators_only=True,
    forces="Post another, even if today has one.",
)
