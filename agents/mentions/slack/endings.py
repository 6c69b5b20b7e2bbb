"""Tell a thread of an end that no post of ours records.

A person can close a worked issue, take its labels off, or merge the fix for an outage. GitHub's own
record of that takes the place of our marker, so a run with no memory finds the same news.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta

from agents.deploy_doctor.open_fixes import followed_fix
from agents.issue_worker.markers import QueuedData, round_of
from lib.base.clock import now, parse_time, stamp
from lib.base.errors import Wait
from lib.ci.slack_threads import thread_about
from lib.config.policy import Policy
from lib.editing.attempt import pulls_of
from lib.editing.states import ENDINGS, AttemptState
from lib.github.posts import Post
from lib.github.records import Issue, Json
from lib.memory.outcomes import MERGED
from lib.pulls.steps import is_ending
from lib.repo.repo import Repo
from lib.scorecard.observing import end_of
from lib.slack.records import LONGEST_DELAY, OUTAGE, WORKED_ISSUE, Message, message_id
from lib.task.agent import Search

_ASKS_AGAIN_FOR = timedelta(hours=1)
"""While Slack is down, each tick visits a repository that has changed. After this long, the hourly
visit will do."""


def untold_endings(repo: Repo, search: Search) -> Iterator[Message]:
    """Keep each message before you ask for the next, since its issue is then not read again."""
    if search.options.in_slack is None:
        if not repo.changed_at or repo.changed_at > now() - _ASKS_AGAIN_FOR:
            search.look_again(now())
        return
    threads = search.options.in_slack.get(repo.name.lower(), ())
    oldest, drafts = now() - LONGEST_DELAY, search.memory.drafts
    may_end = any(name.startswith((WORKED_ISSUE, OUTAGE)) for name in threads)
    if not may_end or (repo.changed_at and repo.changed_at < oldest):
        return
    for item in repo.lists.changed_since(oldest).back_to(oldest):
        issue = Issue.read(item)
        if f"{WORKED_ISSUE}{issue.number}" in threads:
            if issue.open and _labels(repo) & set(issue.labels):
                continue
            messages = _ending(issue, item, oldest, repo)
        elif issue.is_pull and not issue.open and followed_fix(issue, repo):
            messages = _merge_of_fix(issue, item, oldest, repo)
        else:
            continue
        name = f"slack ending {issue.number} {repo.login}"
        seen = {"version": [stamp(issue.updated_at), issue.state, issue.comments, *issue.labels]}
        if drafts.read(name) != seen:
            try:
                yield from (each for each in messages if each.thread in threads)
            except Wait:  # a list lags, and that must not hold up a `stop`
                search.look_again(now())
            else:
                drafts.keep(name, seen)


def _merge_of_fix(fix: Issue, item: Json, oldest: datetime, repo: Repo) -> Iterator[Message]:
    state, time = end_of(item)
    if state == MERGED and parse_time(time) >= oldest:
        name, thread = message_id("merged", fix.number), thread_about(fix.number, repo)
        text = f"{repo.name}: {ENDINGS[AttemptState.MERGED]}"
        yield Message(name, thread, text, now().isoformat(), False, fix.url, repo.name, repo.login)


def _ending(issue: Issue, item: Json, oldest: datetime, repo: Repo) -> Iterator[Message]:
    ours = repo.posts.ours(repo.threads.every_comment(issue))
    posts = [p for p in ours if round_of(p).label or p.marker.read(QueuedData).queued]
    if not posts:
        return
    last, work = round_of(posts[-1]), repo.settings.work
    if last.state in ENDINGS or (last.label and not last.state):  # the latter answers a `stop`
        return
    if issue.open:
        # An answer to a question resumes the work, even with no label.
        if last.state is AttemptState.ASKED or not _was_unlabelled(issue, oldest, repo):
            return
        text = "its labels were taken off, so the work ends"
    else:
        if parse_time(item.get("closed_at") or item["updated_at"]) < oldest:
            return
        policy = work.loop if last.label == work.loop.go else work.worker
        if not (text := _after_closing(issue, posts, policy, repo)):
            return
    name, thread = message_id("end", last.go or posts[-1].id), f"{WORKED_ISSUE}{issue.number}"
    text = f"{repo.name}#{issue.number}: {text}"
    yield Message(name, thread, text, now().isoformat(), True, issue.url, repo.name, repo.login)


def _after_closing(issue: Issue, posts: list[Post], policy: Policy, repo: Repo) -> str:
    """Empty if the agent still follows its pull request, and so will tell of that one's end."""
    last = round_of(posts[-1])
    pulls = pulls_of((post for post in posts if round_of(post).go == last.go), repo)
    ends = [end_of(pull.item)[0] for pull in pulls[-1:]]
    goes_on = last.state and not is_ending(last.state, policy)
    if goes_on and policy.working in issue.labels and ends in (["merged"], ["closed"]):
        return ""
    if ends == ["merged"]:
        return ENDINGS[AttemptState.MERGED]
    left = f". My pull request #{pulls[-1].number} is still open" if ends == ["open"] else ""
    return f"the issue was closed, so the work ends{left}"


def _was_unlabelled(issue: Issue, oldest: datetime, repo: Repo) -> bool:
    """Whether a person has lately taken the last label off. When we do, our reply tells of it. With
    a person's token we cannot tell the two apart, and would rather say too much."""
    events = [each for each in repo.threads.events(issue.number) if each.label in _labels(repo)]
    if not events:
        return False
    if (last := events[-1]).kind != "unlabeled":
        raise Wait("the events do not show yet who took the label off")
    is_ours = last.actor.lower() == repo.login.lower() and repo.login.endswith("[bot]")
    return last.time >= oldest and not is_ours


def _labels(repo: Repo) -> set[str]:
    work = repo.settings.work
    return {name for p in (work.worker, work.loop) for name in (p.go, p.working, p.blocked)}
