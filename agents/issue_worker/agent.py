"""Find the labelled issues, in the order in which they are worked on."""

from collections.abc import Callable
from datetime import timedelta

from agents.issue_worker.labels import repository_labels
from lib.base.clock import now, stamp
from lib.base.errors import NeedsPerson, Off
from lib.base.subject import Kind, Subject
from lib.config.policy import Policy
from lib.config.settings import Settings
from lib.github.records import Issue
from lib.repo.repo import Repo
from lib.task.agent import Agent, Urgency, Work

_RECENTLY = timedelta(days=2)
_SECONDS_BESIDES_THE_MODEL = 600
_COMMANDS = 4
"""A run has time for each of the repository's commands to reach its limit once."""
IssueWork = Work[Issue | None]
"""With no issue, the work is to create the labels."""


def worker(
    name: str, summary: str, policy: Callable[[Settings], Policy], run: str
) -> Agent[Issue | None]:
    def seconds(settings: Settings) -> int:
        calls = settings.model.calls_of_an_edit(name, policy(settings).timeout)
        commands = 0 if settings.runner.kind == "none" else _COMMANDS * settings.runner.timeout
        return sum(limit for _, limit in calls) + commands + _SECONDS_BESIDES_THE_MODEL

    return Agent(
        name,
        summary,
        lambda repo, search: _find(policy(search.settings), repo, search.options.only),
        run,
        reads=("issues",),
        writes=("issues",),
        may_write=("pull_requests",),
        pushes=True,
        picks="issue",
        one_step=True,
        operators_only=True,
        seconds=seconds,
    )


def _find(policy: Policy, repo: Repo, only: int | None) -> list[IssueWork]:
    threads = repo.threads
    for issue in threads.labelled(policy.halt) if policy.halt else ():
        raise Off(f"halted: #{issue.number} has the label {policy.halt}")
    labels = dict.fromkeys(
        [policy.go, policy.working, *([] if policy.strict else [policy.blocked])]
    )
    issues = {issue.number: issue for label in labels for issue in threads.labelled(label)}
    closed = threads.labelled(policy.working, "closed", stamp(now() - _RECENTLY))

    def order(issue: Issue) -> tuple[object, ...]:
        """What is under way comes before what is new."""
        return issue.open, policy.go in issue.labels, policy.urgency(issue.labels), issue.number

    found = sorted([*closed, *issues.values()], key=order)
    if only and not (found := [issue for issue in found if issue.number == only]):
        raise NeedsPerson(f"Issue #{only} is not open with the label {policy.go}. Add it.")
    works: list[IssueWork] = [
        Work(
            Subject.of(Kind.ISSUE, issue.number),
            _version(issue, policy, repo),
            issue,
            urgency=Urgency.ASKED,
        )
        for issue in found
    ]
    # Nobody can add the go label until the repository has it.
    if not (policy.strict or only or set(labels) <= repository_labels(repo)):
        works.append(Work(Subject("labels"), stamp(now()), None, urgency=Urgency.ASKED))
    return works


def _version(issue: Issue, policy: Policy, repo: Repo) -> str:
    """A blocked issue may be waiting for a commit on its pull request, so a push changes it too."""
    parts = [stamp(issue.updated_at), issue.state, str(issue.comments), *issue.labels]
    if policy.blocked in issue.labels:
        parts.append(repo.last_push or now().isoformat())
    return " ".join(parts)


ISSUE_WORKER = worker(
    "issue-worker",
    "Take one step from a labelled issue towards a green pull request.",
    lambda settings: settings.work.worker,
    "agents.issue_worker.work:run_as_worker",
)
