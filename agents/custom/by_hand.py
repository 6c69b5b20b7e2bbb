"""`agent custom --name NAME`: run one agent now, whatever its trigger says."""

from typing import Any

from agents.custom.occasion import Occasion
from agents.custom.triggers import subject_of
from agents.custom.work import touches_its_paths
from lib.base.clock import BEGINNING, now
from lib.base.errors import NeedsPerson
from lib.base.subject import Kind, Subject
from lib.config.repository import CustomAgent
from lib.github.errors import Missing, Moved
from lib.github.records import Issue
from lib.repo.repo import Repo
from lib.task.agent import Search, Work

_MOST_TRIED = 20
_UNMERGED = " To try one that is not on the default branch yet, add --config FILE --dry-run."


def find(repo: Repo, search: Search) -> list[Work[Any]]:
    options, time = search.options, now()
    if not (agent := repo.config.custom.get(options.name)):
        names = ", ".join(repo.config.custom)
        fix = f"Add it under custom, or choose from: {names}." if names else "Add it under custom."
        trial = "" if options.config else _UNMERGED
        raise NeedsPerson(
            f"{repo.config.file.path or 'This repository'} has no agent called {options.name}. "
            f"{fix}{trial}"
        )
    thread = _named(options.only, repo) if options.only else None
    if not thread and not agent.when.schedule:
        if options.dry_run:
            thread = _an_example(agent, repo)
            nowhere = "with no issue or pull request, since none is open; it is shown as an issue"
            search.log.info(f"trying it {f'on #{thread.number}' if thread else nowhere}")
        elif agent.output == "comment":
            raise NeedsPerson(
                f"{options.name} writes a comment. Say where: --pr or --issue NUMBER."
            )
    subject = subject_of(thread) if thread else Subject.of(Kind.SCHEDULE, f"{time:%Y-%m-%dT%H}")
    folder, key = options.config.parent if options.config else None, f"{time:%Y%m%d%H%M%S%f}"
    occasion = Occasion(options.name, agent, subject, time, thread, key, None, None, True, folder)
    # Under a subject of its own, so that memory still knows what its trigger has had.
    return [
        Work(subject / options.name / "by-hand", key, occasion, thread=thread, whose=options.name)
    ]


def _named(number: int, repo: Repo) -> Issue:
    try:
        return repo.threads.thread(number)
    except (Missing, Moved):
        raise NeedsPerson(f"{repo.name} has no #{number}. Check the number.") from None


def _an_example(agent: CustomAgent, repo: Repo) -> Issue | None:
    """The latest open thread that could have started it."""
    when = agent.when
    if when.pull_request is not None:
        for pull in reversed(repo.threads.open_pulls(BEGINNING)[-_MOST_TRIED:]):
            if touches_its_paths(agent, pull, repo):
                return repo.threads.thread(pull.number)
        raise NeedsPerson("No recent pull request touches its paths. Name one: --pr NUMBER.")
    threads = [*map(Issue.read, repo.lists.issues(state="open").latest(_MOST_TRIED))]
    threads.sort(key=lambda each: when.label.lower() not in each.labels)
    return next((each for each in threads if not (when.issue and each.is_pull)), None)
