"""Say which failed deploys will get no diagnosis, and which reports no fix."""

from collections.abc import Sequence

from msgspec import field

from agents.deploy_doctor.agent import DEPLOY_DOCTOR, LONGEST_WAIT, NAME
from agents.deploy_doctor.open_fixes import follows_fixes
from agents.deploy_doctor.reports import Reports
from lib.base.clock import now, stamp, today
from lib.base.subject import Kind, Subject
from lib.ci.deploys import as_deploys, may_be_failed_deploy
from lib.effects.kinds import Comment, Effect, NewIssue
from lib.github.marker import Marker, MarkerData
from lib.github.posts import Post
from lib.github.records import Issue
from lib.github.runs import Run
from lib.memory.subjects import SubjectRecord
from lib.pulls.expiry import gone_idle
from lib.pulls.live import why_not_recent
from lib.repo.repo import Repo
from lib.task.agent import Work
from lib.task.expiry import GIVEN_UP, Expired, has_outlived, is_owed, public_reason, with_note
from lib.task.task import Task

_TITLE = "Failed deploys that were not diagnosed"
_MOST_IN_A_COMMENT = 300


class ListData(MarkerData, frozen=True, kw_only=True):
    day: str = ""
    runs: list[int] = field(default_factory=list)


def judge(record: SubjectRecord, repo: Repo, task: Task) -> Expired | None:
    subject, days = task.subject, LONGEST_WAIT.days
    if subject.is_a(Kind.PULL) and follows_fixes(repo):
        return gone_idle(DEPLOY_DOCTOR, lambda pull: why_not_recent(pull, repo), record, repo, task)
    if not (subject.is_a(Kind.RUN) or (subject.is_a(Kind.FIX) and follows_fixes(repo))):
        return None
    runs = filter(may_be_failed_deploy, as_deploys([repo.actions.run(subject.number)], repo))
    if not (run := next(runs, None)) or not has_outlived(run.created_at, LONGEST_WAIT, repo):
        return None
    reports = Reports(repo).of_run(run)
    if subject.is_a(Kind.RUN):
        if reports and reports[-1].covers(run):
            return None
        why = f"it was not diagnosed within {days} days"
        return Expired(why, 0, _title(run), run.url, is_listed=True)
    if not reports or not is_owed(DEPLOY_DOCTOR, Work(subject, record.version, run), repo, task):
        return None
    issue, name = Issue.read(reports[-1].issue.item), next(iter(repo.mention_names), "")
    return with_note(f"no fix was tried within {days} days", issue, record, task, "fix", name=name)


def list_all(records: Sequence[SubjectRecord], repo: Repo, task: Task) -> list[Effect]:
    """Runs expire one by one. So a week's go on one issue, and a day's in one comment there."""
    if not repo.info.has_issues:
        return []
    issues = [post for post in repo.posts.labelled("", now() - LONGEST_WAIT) if _is_list(post)]
    issue = issues[-1] if issues else None
    comments = repo.threads.every_comment(Issue.read(issue.item)) if issue else []
    lists = [post for post in repo.posts.ours(comments) if _is_list(post)]
    told = {run for post in lists for run in post.marker.read(ListData).runs}
    runs = sorted({Subject(record.subject).number for record in records} - told)
    if not runs:
        return []
    marker = Marker(NAME, Subject.of(Kind.DAY, today()) / GIVEN_UP / runs[0])
    number = issue.number if issue and issue.open and not issue.locked else 0
    last = lists[-1].marker.read(ListData) if lists else ListData()
    effects: list[Effect] = []
    if not number:
        body = task.render(f"{NAME}.given-up.md", days=LONGEST_WAIT.days, repo=repo.name)
        notice = "failed deploys have waited for too long, and get no diagnosis"
        effects.append(NewIssue(marker, _TITLE, body, [], stamp(now()), False, notice))
    elif last.day == today() and len(last.runs) + len(runs) <= _MOST_IN_A_COMMENT:
        marker, runs = lists[-1].marker, [*last.runs, *runs]
    body = task.render(
        f"{NAME}.given-up-runs.md",
        runs=runs,
        url=repo.info.html_url,
        repo=repo.name,
        reason=public_reason(records[-1]),
    )
    return [*effects, Comment(marker.holding(ListData(day=today(), runs=runs)), number, body)]


def _is_list(post: Post) -> bool:
    subject = post.marker.subject
    return post.marker.agent == NAME and subject.is_a(Kind.DAY) and f"/{GIVEN_UP}/" in subject


def _title(run: Run) -> str:
    return f"{run.workflow} failed on {run.branch or run.sha[:7]}"
