"""Find the new issues."""

from datetime import timedelta

from lib.base.errors import NeedsPerson, Off
from lib.base.subject import Kind, Subject
from lib.github.errors import Missing, Moved
from lib.github.records import Issue
from lib.repo.repo import Repo
from lib.task.agent import Agent, Search, Work

NAME = "triage"
NEW = timedelta(days=1)
LONGEST_WAIT = timedelta(days=7)


def find(repo: Repo, search: Search) -> list[Work[Issue]]:
    if not search.memory.lasts:
        raise Off("it needs a memory to know which issues it has read (AGENTS_DB_URL)")
    if number := search.options.only:
        return [Work(Subject.of(Kind.ISSUE, number), "", _named(number, repo))]
    since = search.since(NEW, LONGEST_WAIT)
    issues = map(Issue.read, repo.lists.issues().back_to(since))
    return [
        Work(Subject.of(Kind.ISSUE, issue.number), "", issue, time=issue.created_at, thread=issue)
        for issue in sorted(issues, key=lambda issue: issue.number)
        if issue.created_at >= since and not _obstacle(issue)
        if not issue.author.endswith("[bot]") and not repo.posts.marker_of(issue)
    ]


def _named(number: int, repo: Repo) -> Issue:
    try:
        issue = repo.threads.issue(number)
    except (Missing, Moved):
        raise NeedsPerson(f"{repo.name} has no issue #{number}. Check the number.") from None
    if reason := _obstacle(issue):
        raise NeedsPerson(f"#{number} is {reason}. Name an open issue that is not locked.")
    return issue


def _obstacle(issue: Issue) -> str:
    if issue.is_pull:
        return "a pull request"
    return "closed" if not issue.open else "locked" if issue.locked else ""


TRIAGE = Agent(
    NAME,
    "Label new issues, and point out duplicates and missing details.",
    find,
    "agents.triage.work:run",
    picks="issue",
    reads=("issues",),
    writes=("issues",),
    catches_up=True,
    replay_check="agents.triage.work:replay_check",
)
