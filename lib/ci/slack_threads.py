"""Which thread in Slack gets the news of an outage, an issue or a pull request."""

from lib.base.subject import Kind
from lib.ci.reports import FailureData, reports_in
from lib.github.marker import MarkerData
from lib.repo.repo import Repo
from lib.slack.records import OUTAGE, message_id


class Belonging(MarkerData, frozen=True, kw_only=True):
    """The fields by which the markers of several agents say what a post belongs to."""

    go: int = 0
    """Only the notes on a worked issue have this."""
    issue: int = 0
    report: int = 0
    """For a fix: the issue about the failed deploy."""
    recovered: str = ""


def thread_about(number: int, repo: Repo) -> str:
    """The thread for news of an issue or a pull request that is no worked issue's."""
    number = issue_of(number, repo)
    issue = repo.posts.numbered(number)
    if issue and issue.marker.subject.is_a(Kind.RUN):
        return outage_thread(max(reports_in(issue, repo), key=lambda report: report.since).data)
    return f"#{number}"


def issue_of(number: int, repo: Repo) -> int:
    """The issue that our pull request is for. Any other number stands for itself."""
    post = repo.posts.numbered(number)
    belongs = post.marker.read(Belonging) if post else Belonging()
    return belongs.issue or belongs.report or number


def outage_thread(data: FailureData) -> str:
    return f"{OUTAGE}{message_id(data.workflow, '' if data.tag else data.branch, data.since)}"
