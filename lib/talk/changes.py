"""The commands that change code, or start and stop the work that does."""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any

from lib.ci.runs import diagnosed_run
from lib.clock import stamp
from lib.editing.attempt import Note, Target, add_attempts, attempt
from lib.editing.checks import Limits
from lib.editing.engine import Job, time_limits
from lib.editing.fixes import fix
from lib.errors import Off, Wait
from lib.github.records import label_names
from lib.labels import worker_labels
from lib.publishing.effects import Effect, Eyes, Guard, Relabel
from lib.talk.call import Call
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
        _begin(call)
        return fix(call.issue, run, note_of(call), call.repo, call.desk, call.asked.id)
    return [call.say("nothing to fix")]


@_writing
def change(call: Call) -> list[Effect]:
    repo, desk, asked = call.repo, call.desk, call.asked
    if not call.on_pull or not call.request.text:
        return [call.say("nothing to change")]
    pull = repo.threads.pull(asked.number)
    if pull.from_fork or pull.branch == repo.info.default_branch:
        return [call.say("fork" if pull.from_fork else "default branch")]
    _begin(call)
    add_thread(call.issue, asked, repo, desk)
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
    if work := _last_note(call):
        return _queue(call, work["label"])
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
    go = work.loop.go if work.loop.go in labels else work.worker.go
    return [Relabel(number, remove=labels), call.say("stopped", label=go if labels else "")]


def _begin(call: Call) -> None:
    call.desk.admit(writes=["contents"], limits=time_limits(call.repo.settings))
    call.desk.claim(Eyes(call.asked.path))


def _last_note(call: Call) -> dict[str, Any] | None:
    posts = call.repo.posts.ours(call.repo.threads.comments(call.asked.number))
    return next((post.marker.data for post in reversed(posts) if "go" in post.marker.data), None)


def _queue(call: Call, label: str) -> list[Effect]:
    """The label is added anew, which starts a round. Our reply says in whose name."""
    asked, policy = call.asked, call.repo.settings.work.worker
    data = {"queued": label, "by": asked.author, "time": stamp(asked.created_at)}
    marker = replace(call.marker, data={**data, "comment": asked.id})
    return [
        *(worker_labels(policy) if label == policy.go else ()),
        Relabel(asked.number, remove=[label] * (label in label_names(call.issue))),
        Relabel(asked.number, add=[label]),
        replace(call.say("queued", label=label), marker=marker),
    ]
