"""The commands that change code, or start and stop the work that does."""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps

from lib.ci.runs import diagnosed_run
from lib.clock import stamp
from lib.editing.attempt import Note, Target, add_attempts, attempt
from lib.editing.checks import Limits
from lib.editing.engine import Job, time_limits
from lib.editing.fixes import fix
from lib.errors import Off, Wait
from lib.github.records import inline_root, label_names
from lib.labels import worker_labels
from lib.publishing.effects import Effect, Eyes, Guard, Relabel
from lib.talk.call import Call
from lib.talk.stops import says_stop
from lib.talk.thread import add_thread

Command = Callable[[Call], list[Effect]]


def note_of(call: Call) -> Note:
    again = "change" if call.on_pull else "fix"
    return Note(call.marker, call.asked.number, again, call.asked.inline_root)


def _writing(command: Command) -> Command:
    @wraps(command)
    def run(call: Call) -> list[Effect]:
        try:
            call.repo.check_may_push()
            return command(call) if call.issue["state"] == "open" else [call.say("closed")]
        except Off:
            return [call.say("cannot push")]

    return run


@_writing
def try_a_fix(call: Call) -> list[Effect]:
    for run in diagnosed_run(call.issue, call.repo):
        if _is_stopped(call):
            return [call.say("not begun")]
        _begin(call)
        return fix(call.issue, run, note_of(call), call.repo, call.desk, call.asked)
    return [call.say("nothing to fix")]


@_writing
def change(call: Call) -> list[Effect]:
    repo, desk, asked = call.repo, call.desk, call.asked
    if not call.on_pull or not call.request.text:
        return [call.say("nothing to change")]
    pull = repo.threads.pull(asked.number)
    if pull.from_fork or pull.branch == repo.info.default_branch:
        return [call.say("fork" if pull.from_fork else "default branch")]
    if _is_stopped(call):
        return [call.say("not begun")]
    _begin(call)
    add_thread(call.issue, asked, repo, desk, to_edit=True)
    if (head := repo.remote.commit(pull.head)) is None or desk.dossier.commits["tree"] != pull.head:
        raise Wait("its head has just moved")
    desk.dossier.add("task.md", (desk.dossier.folder / "request.md").read_text(encoding="utf-8"))
    add_attempts(desk, repo.posts.replies_near(asked))
    policy = repo.settings.work.worker
    job = Job("change", head, Limits(policy.files, policy.lines), pull.branch, head.sha)
    guard = Guard([pull.number], stamp(asked.created_at), 0 if asked.inline_root else asked.id)
    return attempt(job, Target(pull.number), guard, note_of(call), repo, desk)


@_writing
def implement(call: Call) -> list[Effect]:
    policy = call.repo.settings.work.worker
    if call.on_pull:
        return [call.say("not an issue")]
    if policy.working in label_names(call.issue):
        return [call.say("under way")]
    return _queue(call, policy.go)


@_writing
def retry(call: Call) -> list[Effect]:
    if call.on_pull:
        return [call.say("nothing to retry")]
    if label := _last_label(call):
        return _queue(call, label)
    return (
        try_a_fix(call) if diagnosed_run(call.issue, call.repo) else [call.say("nothing to retry")]
    )


def stop(call: Call) -> list[Effect]:
    """Taking the labels off stops the work. A run under way also looks for the word itself."""
    work, own = call.repo.settings.work, call.repo.posts.ours([call.issue])
    number = own[0].marker.data.get("issue") if own and call.on_pull else call.asked.number
    if not number or (call.on_pull and not own):
        return [call.say("stopped", label="")]
    steering = {work.worker.go, work.worker.working, work.loop.go}
    labels = sorted(steering & set(label_names(call.repo.threads.issue(number))))
    events, us = call.repo.threads.events(number), call.repo.access.login.lower()
    since = (e for e in events if e.time >= call.asked.created_at and e.actor.lower() == us)
    # A run that was killed before its reply may have taken some off already.
    had = {*labels, *(e.label for e in since if e.kind == "unlabeled")} & steering
    if not had:
        return [call.say("stopped", label="")]
    go = work.loop.go if work.loop.go in had else work.worker.go
    added = (e for e in events if (e.kind, e.label) == ("labeled", go))
    if labels and any(e.time > call.asked.created_at and call.repo.trusts(e.actor) for e in added):
        return [call.say("started over", label=go)]
    marker = replace(call.marker, data={"label": go})
    return [Relabel(number, remove=labels), replace(call.say("stopped", label=go), marker=marker)]


def _is_stopped(call: Call) -> bool:
    """Before the model is paid. The two kinds of comment are numbered apart."""
    asked, threads = call.asked, call.repo.threads
    items = threads.conversation(asked.number) if call.on_pull else threads.comments(asked.number)
    later = (
        item
        for item in items
        if "submitted_at" not in item and "created_at" in item
        if item["id"] > asked.id or bool(inline_root(item)) != bool(asked.inline_root)
    )
    return says_stop(later, asked.created_at, 0, call.repo)


def _begin(call: Call) -> None:
    call.desk.admit(writes=["contents"], limits=time_limits(call.repo.settings))
    call.desk.claim(Eyes(call.asked.path))


def _last_label(call: Call) -> str | None:
    """The go label that this issue was last worked on, queued or stopped under."""
    posts = call.repo.posts.ours(call.repo.threads.comments(call.asked.number))
    labels = (p.marker.data.get("label") or p.marker.data.get("queued") for p in reversed(posts))
    return next(filter(None, labels), None)


def _queue(call: Call, label: str) -> list[Effect]:
    """The label is added anew, which starts a round. Our reply says in whose name."""
    asked, policy = call.asked, call.repo.settings.work.worker
    data = {"queued": label, "by": asked.author, "time": stamp(asked.created_at)}
    marker = replace(call.marker, data={**data, "comment": asked.id})
    return [
        *(worker_labels(policy) if label == policy.go else ()),
        Relabel(asked.number, remove=[label] * (label in label_names(call.issue))),
        Relabel(asked.number, add=[label]),
        replace(call.say("queued", label=label, more=bool(call.request.text)), marker=marker),
    ]
