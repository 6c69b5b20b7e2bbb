"""What people do to branches and pull requests."""

import json
from contextlib import suppress

from sandbox.git import GitError
from sandbox.records import Pull
from week.deploys import DEPLOY_RESULTS, deploy
from week.people import People, act
from week.record import SHARED_FILE

CHANGES = ("line", "bug", "shared", "removal", "docs", "versions")
CONFIG_FILE = ".github/agents/config.yml"
_NOTES = {"notes": {"when": {"command": "notes"}, "prompt": "Write notes."}}
_UNASKED = {
    "watcher": {"when": {"pull_request": [SHARED_FILE]}, "prompt": "Look at it."},
    "mender": {"when": {"label": "mend"}, "prompt": "Mend it.", "writes": "pull_request"},
}
CONFIGS = {
    "plain": {},
    "grouped": {
        "deploy": {"group": True, "close_on_pass": True, "rerun": True},
        "ci": {"rerun_flaky": True},
    },
    "blocking": {"review": {"block": "high"}, "deploy": {"group": True}},
    "own-agents": {"custom": _NOTES | _UNASKED},
    "review-once": {"review": {"when": "open"}, "deploy": {"close_on_pass": True}},
    "skipping": {"review": {"skip": {"paths": [SHARED_FILE]}}, "deploy": {"fix": False}},
    "doctor-only": {"agents": ["deploy-doctor"]},
    "broken": {"review": {"when": "sometimes"}},
}


def _on_open_pulls(*ways: str):
    return lambda p: [(pull.number, way) for pull in p.open_pulls() for way in ways]


def _bases(p: People) -> list[str]:
    stackable = (pull for pull in p.open_pulls() if pull.base == "main" and not pull.fork)
    return ["main", *(pull.branch for pull in stackable)]


@act(lambda p: [(change, base) for base in _bases(p) for change in CHANGES])
def open_pull(p: People, change: str, base: str) -> None:
    branch = f"topic-{next(p.numbers)}"
    p.repo.commit(_files(p, change, base, branch), branch, start=base)
    labels = ["dependencies"] if change == "versions" else []
    p.repo.add_pull(branch, f"Work on {branch}", base=base, labels=labels)


@act(lambda _: [("line",), ("bug",)])
def open_from_fork(p: People, change: str) -> None:
    branch = f"topic-{next(p.numbers)}"
    p.repo.commit(_files(p, change, "main", branch), branch)
    p.repo.add_pull(branch, f"Work on {branch}", author="stranger", fork=True)


@act(_on_open_pulls(*CHANGES))
def push(p: People, number: int, change: str) -> None:
    pull = p.thread(number)
    p.repo.commit(_files(p, change, pull.head, pull.branch), pull.branch)


@act(_on_open_pulls("line", "bug", "shared"))
def amend(p: People, number: int, change: str) -> None:
    """The last commit gives way to another."""
    pull = p.thread(number)
    parent = p.repo.git("rev-parse", f"{pull.head}^")
    p.repo.commit(_files(p, change, parent, pull.branch), pull.branch, start=parent)


def _can_merge(p: People, pull: Pull) -> bool:
    return bool(p.repo.store.merges_cleanly(f"refs/heads/{pull.base}", pull.head))


@act(
    lambda p: [
        (pull.number, method)
        for pull in p.open_pulls()
        if not p.repo.store.contains(pull.head, p.repo.tip(pull.base)) and _can_merge(p, pull)
        for method in ("merge", "rebase")
    ]
)
def update_branch(p: People, number: int, method: str) -> None:
    pull = p.thread(number)
    with suppress(GitError):  # a rebase can conflict where a merge would not
        p.repo.update_branch(pull, method)
    p.repo.git("update-ref", pull.source, pull.head)


@act(
    lambda p: [
        (pull.number, base)
        for pull in p.open_pulls()
        for base in _bases(p)
        if base not in (pull.base, pull.branch)
        and not p.repo.store.contains(p.repo.tip(base), pull.head)
    ]
)
def retarget(p: People, number: int, base: str) -> None:
    p.repo.retarget(p.thread(number), base)


@act(lambda p: [(pull.number,) for pull in p.open_pulls()])
def toggle_draft(p: People, number: int) -> None:
    p.repo.set_draft(pull := p.thread(number), not pull.draft)


@act(
    lambda p: [
        (pull.number, method, result)
        for pull in p.open_pulls()
        if not pull.draft and _can_merge(p, pull)
        for method in ("squash", "merge")
        for result in DEPLOY_RESULTS[:3]
    ]
)
def merge(p: People, number: int, method: str, result: str) -> None:
    """The branch is deleted, so GitHub moves what was stacked on it."""
    p.repo.merge(pull := p.thread(number), method)
    p.order(number, "close")
    for stacked in p.open_pulls():
        if stacked.base == pull.branch:
            p.repo.retarget(stacked, pull.base)
    p.repo.git("update-ref", "-d", pull.source)
    if pull.base == "main":
        deploy(p, result, with_a_push=False)


@act(lambda p: [(thread.number,) for thread in p.repo.threads if thread.state == "open"])
def close(p: People, number: int) -> None:
    p.repo.close(p.thread(number))
    p.order(number, "close")


def _can_reopen(p: People, thread) -> bool:
    if not isinstance(thread, Pull):
        return True
    refs = (thread.source, f"refs/heads/{thread.base}")
    is_taken = any(pull.source == thread.source for pull in p.open_pulls())
    return not thread.merged_at and not is_taken and all(map(p.repo.store.resolve, refs))


@act(lambda p: [(t.number,) for t in p.repo.threads if t.state == "closed" and _can_reopen(p, t)])
def reopen(p: People, number: int) -> None:
    p.repo.reopen(p.thread(number))
    p.repo.sync_pulls()
    p.order(number, "go")


@act(lambda _: [("line",), ("shared",), ("removal",)])
def push_to_main(p: People, change: str) -> None:
    p.repo.commit(_files(p, change, "main", "main"), message="Push to main")


@act(lambda p: [()] if p.repo.store.describe(p.repo.tip()).message == "Push to main" else [])
def rewrite_main(p: People) -> None:
    """The last commit should never have been pushed."""
    parent = p.repo.git("rev-parse", "main^")
    p.repo.commit(_files(p, "line", parent, "main"), start=parent, message="Push to main")


@act(lambda p: [(name,) for name in CONFIGS if not p.rig.starter.is_release])
def configure(p: People, name: str) -> None:
    p.repo.commit({CONFIG_FILE: json.dumps({"custom": _NOTES} | CONFIGS[name])})
    p.record.config = name


def _files(p: People, change: str, start: str, branch: str) -> dict[str, str]:
    """The files of a commit that makes this kind of change on top of `start`."""
    sha = p.repo.tip(start)

    def text(path: str) -> str:
        return p.repo.store.run("show", f"{sha}:{path}", check=False).decode()

    if change == "versions":
        return {"requirements.txt": f"requests==2.{next(p.numbers)}.0\n"}
    own = f"{branch.replace('/', '-')}.py"
    if change == "removal":
        for path in (own, SHARED_FILE):
            if len(lines := text(path).splitlines(keepends=True)) > 1:
                return {path: "".join(lines[:-1])}
    path = {"shared": SHARED_FILE, "docs": "README.md"}.get(change, own)
    return {path: (text(path) or "# Values\n") + p.new_line(has_bug=change == "bug")}
