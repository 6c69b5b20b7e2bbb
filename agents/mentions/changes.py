"""The commands that change code, or start and stop the work that does."""

import dataclasses
import re
from collections.abc import Callable
from functools import wraps

from msgspec.structs import replace

from agents.deploy_doctor.fixes import fix
from agents.deploy_doctor.reports import diagnosed_run, reports_on
from agents.issue_worker.labels import worker_labels
from agents.issue_worker.markers import QueuedData, RoundData, round_of
from agents.mentions.mention import Mention
from agents.mentions.thread import add_thread
from lib.base.clock import stamp
from lib.base.errors import Off, Wait
from lib.ci.reruns import deploy_guard, why_no_rerun
from lib.editing.attempt import add_attempts, attempt
from lib.editing.checks import Limits
from lib.editing.job import EditJob
from lib.editing.notes import Note
from lib.editing.opening import Target
from lib.editing.states import AttemptState
from lib.effects.kinds import Effect, Guard, Relabel
from lib.github.records import inline_root
from lib.pulls.updates import merge_cleanly, merge_for, merge_job
from lib.repo.stops import description_says_stop, says_stop

Command = Callable[[Mention], list[Effect]]
_MERGE = re.compile(
    r"(please,? )?(to )?((resolve|fix) (the |these |this )?(merge )?conflicts?( with \S+)?"
    r"|update (the |this )?branch|merge (in )?(the base( branch)?|main|master)( in)?)"
    r"(,? please)?[.!]?",
    re.IGNORECASE,
)


def note_of(mention: Mention) -> Note:
    again = "change" if mention.on_pull else "fix"
    return Note(mention.marker, mention.asked.number, again, mention.asked.inline_root)


def _writing(command: Command) -> Command:
    @wraps(command)
    def run(mention: Mention) -> list[Effect]:
        try:
            mention.repo.check_may_push()
            return command(mention) if mention.issue.open else [mention.say("closed")]
        except Off:
            return [mention.say("cannot push")]

    return run


@_writing
def try_a_fix(mention: Mention) -> list[Effect]:
    if run := diagnosed_run(mention.issue, mention.repo):
        if is_stopped(mention):
            return [mention.say("not begun")]
        _begin(mention)
        return fix(mention.issue, run, note_of(mention), mention.repo, mention.task, mention.asked)
    return [mention.say("nothing to fix")]


@_writing
def change(mention: Mention) -> list[Effect]:
    repo, task, asked = mention.repo, mention.task, mention.asked
    if not mention.on_pull or not mention.request.text:
        return [mention.say("nothing to change")]
    pull = repo.threads.pull(asked.number)
    if pull.from_fork or pull.branch == repo.info.default_branch:
        return [mention.say("fork" if pull.from_fork else "default branch")]
    if is_stopped(mention):
        return [mention.say("not begun")]
    policy = repo.settings.work.worker
    limits = Limits(policy.files, policy.lines)
    guard = Guard([pull.number], stamp(asked.created_at), asked.comment_id)
    merge = None
    if _asks_for_a_merge(mention) and not (merge := merge_for(pull, limits, repo, task)):
        return [mention.reply("_branch.md", state="up to date")]
    if merge and merge.why_not:
        values = {"into": f"#{pull.number}", "files": merge.files, "why": merge.why_not}
        return [note_of(mention).say(task, AttemptState.CONFLICT, is_followed=False, **values)]
    if merge and not merge.files:
        return merge_cleanly(merge, guard, note_of(mention), repo, task)
    _begin(mention)
    add_thread(mention.issue, asked, repo, task, to_edit=True)
    if (head := repo.remote.commit(pull.head)) is None or task.dossier.commits["tree"] != pull.head:
        raise Wait("its head has just moved")
    task.dossier.add("task.md", (task.dossier.folder / "request.md").read_text(encoding="utf-8"))
    add_attempts(task, repo.posts.replies_near(asked))
    job = EditJob("change", head, limits, pull.branch, head.sha)
    if merge:  # the limits hold for our edit alone, since the rest may be a person's work
        job = dataclasses.replace(merge_job(merge, limits, task), fork=None)
    target = Target(pull.number, title=pull.title if repo.posts.marker_of(pull) else "")
    return attempt(job, target, guard, note_of(mention), repo, task)


@_writing
def implement(mention: Mention) -> list[Effect]:
    policy = mention.repo.settings.work.worker
    if mention.on_pull:
        return [mention.say("not an issue")]
    if policy.working in mention.issue.labels:
        return [mention.say("under way")]
    return _queue(mention, policy.go)


def retry(mention: Mention) -> list[Effect]:
    """No edit cures a transient failure. An issue that was given to the issue-worker stays its."""
    reports = [] if mention.on_pull else reports_on(mention.issue, mention.repo)
    latest = max(reports, key=lambda each: (each.run_id, each.data.attempt), default=None)
    if latest and latest.data.verdict == "transient" and not last_label(mention):
        repo, why = mention.repo, "I can no longer read the run"
        if run := diagnosed_run(mention.issue, repo):
            why = why_no_rerun(run, deploy_guard(run, repo), repo)
        return [mention.reply("mentions.no-rerun.md", outcome="transient", why=why)]
    return _start_over(mention)


@_writing
def _start_over(mention: Mention) -> list[Effect]:
    if mention.on_pull:
        return [mention.say("nothing to retry")]
    if label := last_label(mention):
        # A later `stop` has not waited for this request, so it has been obeyed already.
        return [mention.say("not begun")] if is_stopped(mention) else _queue(mention, label)
    return (
        try_a_fix(mention)
        if diagnosed_run(mention.issue, mention.repo)
        else [mention.say("nothing to retry")]
    )


def stop(mention: Mention) -> list[Effect]:
    """Stop the work by taking its labels off. A run that is under way also looks for the word
    itself."""
    work, own = mention.repo.settings.work, mention.repo.posts.marker_of(mention.issue)
    number = own.read(RoundData).issue if own and mention.on_pull else mention.asked.number
    if not number or (mention.on_pull and not own):
        return [mention.say("stopped", label="")]
    steering = {work.worker.go, work.worker.working, work.loop.go}
    labels = sorted(steering & set(mention.repo.threads.issue(number).labels))
    events, us = mention.repo.threads.events(number), mention.repo.login.lower()
    since = (e for e in events if e.time >= mention.asked.created_at and e.actor.lower() == us)
    # A run that was killed before its reply may have taken some off already.
    had = {*labels, *(e.label for e in since if e.kind == "unlabeled")} & steering
    if not had:
        return [mention.say("stopped", label="")]
    go = work.loop.go if work.loop.go in had else work.worker.go
    added = (e for e in events if (e.kind, e.label) == ("labeled", go))
    if labels and any(
        e.time > mention.asked.created_at and mention.repo.trusts(e.actor) for e in added
    ):
        return [mention.say("started over", label=go)]
    marker = mention.marker.holding(RoundData(label=go))
    return [
        Relabel(number, remove=labels),
        replace(mention.say("stopped", label=go), marker=marker, stops_work=True),
    ]


def is_stopped(mention: Mention) -> bool:
    """Whether someone said `stop` after this request. We look before the model is paid."""
    asked, repo, threads = mention.asked, mention.repo, mention.repo.threads
    items = (
        threads.conversation(asked.number) if mention.on_pull else threads.comments(asked.number)
    )
    # Times are whole seconds, so the ids decide between two inline comments.
    later = (
        item
        for item in items
        if not (asked.inline_root and inline_root(item) and item["id"] < asked.id)
    )
    if says_stop(later, asked.created_at, asked.comment_id, repo):
        return True
    return description_says_stop(mention.issue, asked.created_at, repo)


def _asks_for_a_merge(mention: Mention) -> bool:
    """Only a request that is about nothing else counts, since a merge does no other work."""
    return bool(_MERGE.fullmatch(mention.request.text.strip()))


def _begin(mention: Mention) -> None:
    mention.task.admit_edit()
    mention.show_seen()


def last_label(mention: Mention) -> str | None:
    """The go label that this issue was last worked on, queued or stopped under."""
    posts = mention.repo.posts.ours(mention.repo.threads.comments(mention.asked.number))
    labels = (round_of(p).label or p.marker.read(QueuedData).queued for p in reversed(posts))
    return next(filter(None, labels), None)


def _queue(mention: Mention, label: str) -> list[Effect]:
    """Remove the go label and add it again, which starts a round. Our reply records in whose name
    we did so."""
    asked, policy = mention.asked, mention.repo.settings.work.worker
    data = QueuedData(
        queued=label, by=asked.author, time=stamp(asked.created_at), comment=asked.comment_id
    )
    marker = mention.marker.holding(data)
    return [
        *(worker_labels(policy) if label == policy.go else ()),
        Relabel(asked.number, remove=[label] if label in mention.issue.labels else []),
        Relabel(asked.number, add=[label]),
        replace(mention.say("queued", label=label, more=bool(mention.request.text)), marker=marker),
    ]
