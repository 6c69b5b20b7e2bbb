"""Say so if work has grown too old. Only someone who asked for it gets a note."""

from dataclasses import replace

from agents.custom.posts import not_run
from agents.custom.triggers import LONGEST_WAIT
from lib.base.subject import Kind
from lib.editing.notes import state_of
from lib.editing.states import UNFINISHED
from lib.github.records import last_added
from lib.memory.subjects import SubjectRecord
from lib.pulls.live import IDLE, why_not_live
from lib.pulls.requests import replies_to
from lib.repo.repo import Repo
from lib.repo.stops import command_in
from lib.task.agent import LONGEST_WAIT_FOR_A_REPLY
from lib.task.expiry import Expired, has_outlived, waiting_remark, with_note
from lib.task.task import Task


def judge(record: SubjectRecord, repo: Repo, task: Task) -> Expired | None:
    subject = task.subject
    name = "".join(subject.split("/")[2:3])
    if not name or subject.endswith("/by-hand"):
        return None
    if not subject.is_a(Kind.PULL) and not subject.is_a(Kind.ISSUE):
        return _of_a_command(name, record, repo, task)
    if not (agent := repo.config.custom.get(name)):
        return None
    thread = repo.threads.thread(subject.number)
    if agent.when.pull_request is not None or subject.endswith("/follow"):
        is_idle = thread.is_pull and why_not_live(repo.threads.pull(thread.number), repo) == IDLE
        return Expired(IDLE, thread.number, thread.title, thread.url) if is_idle else None
    why, label = f"{name} did not run within {LONGEST_WAIT.days} days", agent.when.label.lower()
    added = (
        last_added(repo.threads.events(thread.number), label) if label in thread.labels else None
    )
    if not thread.open or not has_outlived(
        added.time if added else thread.created_at, LONGEST_WAIT, repo
    ):
        return None
    if added:
        return with_note(why, thread, record, task, "label", name=name)
    return None if label else Expired(why, thread.number, thread.title, thread.url)


def _of_a_command(agent: str, record: SubjectRecord, repo: Repo, task: Task) -> Expired | None:
    asked = waiting_remark(record, repo, task)
    if not asked:
        return None
    # Once it is edited, `mentions` hears it anew.
    is_unchanged = asked.version == record.version_of_work
    is_lost = is_unchanged and command_in(asked.body, repo) not in repo.config.commands
    if not is_lost and not has_outlived(asked.created_at, LONGEST_WAIT_FOR_A_REPLY, repo):
        return None
    replies = replies_to(asked, repo.posts.replies_near(asked))
    if not repo.trusts(asked.author) or any(state_of(post) not in UNFINISHED for post in replies):
        return None
    thread, name = repo.threads.thread(asked.number), next(iter(repo.mention_names), "")
    if is_lost:
        notes = [] if thread.locked else [not_run(agent, asked, "gone", task)]
        return Expired(
            f"{agent} no longer has that command", thread.number, thread.title, asked.url, notes
        )
    why, place = f"{asked.author} got no answer within a day", asked.inline_root
    expired = with_note(why, thread, record, task, "mentions", place, asked=asked, name=name)
    return replace(expired, url=asked.url)
