"""Say so when a deploy passes after an outage, and close its issues where that is wanted."""

from collections.abc import Iterator

from agents.deploy_doctor.agent import NAME
from agents.deploy_doctor.present import Present, reverted_suspects
from agents.deploy_doctor.reports import Reports
from agents.deploy_doctor.reverts import open_revert
from lib.base.subject import Kind, Subject
from lib.ci.outages import History
from lib.ci.reports import comments_about_runs, reports_in
from lib.effects.kinds import Comment, Effect
from lib.github.marker import Marker
from lib.github.runs import Run
from lib.publishing.notices import quoted
from lib.repo.repo import Repo
from lib.task.task import Task


def recovered_issues(green: Run, repo: Repo, task: Task) -> list[Effect]:
    """Bring every issue about this workflow up to date. The pass that ended an outage may be an
    earlier one than `green`."""
    history, effects = History(green, repo), list[Effect]()
    record = Reports(repo)
    threads = [reports_in(issue, repo) for issue in record.unrecovered(green.path)]
    states = [Present.of(each, history, reverted_suspects(each, repo), repo) for each in threads]
    last_of_outage = {state.recovery: state for state in states}
    for present in states:
        first = present.reports[0]
        closes = repo.config.deploy.close_on_pass and first.issue.open
        comments = [*_comments(present, closes and bool(present.recovery), task)]
        effects += comments
        # An issue by the first release that has heard of its pass stays as it is.
        if (run := present.recovery) and (first.data.since or comments):
            is_news = last_of_outage[run] is present and not record.recovered_by(run)
            notice = _notice(run, present.lasted) if is_news else ""
            effects += present.restate("closed" if closes else "", notice)
    return effects


def _comments(present: Present, closes: bool, task: Task) -> Iterator[Comment]:
    """An edit notifies nobody, so an open issue also gets a comment."""
    issue = present.reports[0].issue
    if not issue.open or issue.locked:
        return
    for failure, run in present.ends.values():
        marker = Marker(NAME, Subject.of(Kind.RUN, failure.run_id) / "passed")
        if run and all(post.marker != marker for post in comments_about_runs(issue, present.repo)):
            revert = open_revert(present.suspect, present.repo) if present.recovery else 0
            body = task.render(f"{NAME}.passed.md", run=run, closes=closes, open_revert=revert)
            yield Comment(marker, issue.number, body, is_report=False)


def _notice(run: Run, lasted: str) -> str:
    after = f" after {lasted}" if lasted else ""
    return f"{quoted(run.workflow)} recovered on {quoted(run.branch)} with {run.sha[:7]}{after}"
