"""When a pull request changes a document and not its mirror, propose the mirror's change to it."""

import hashlib

from lib.base.clock import now, stamp, today
from lib.base.errors import Wait
from lib.effects.kinds import Effect, Guard
from lib.github.marker import Marker
from lib.github.records import Pull
from lib.pulls.heads import MOST_A_DAY, live_pulls, work_on
from lib.repo.repo import Repo
from lib.repo.stops import says_stop
from lib.task.agent import Agent, Options, Work
from lib.task.task import Task

NAME = "mirror-keeper"
MOST_FILES, MOST_LINES = 20, 2000


def find(repo: Repo, options: Options) -> list[Work[Pull]]:
    repo.check_may_push()
    pulls = [repo.threads.open_pull(options.only)] if options.only else live_pulls(repo)
    if not repo.memory.lasts and not options.only:  # or each would be fetched at every tick
        pulls = [pull for pull in pulls if pull.updated_at >= now() - repo.settings.lookback]
    return [work_on(pull) for pull in pulls if not pull.from_fork]


def run(work: Work[Pull], repo: Repo, task: Task) -> list[Effect]:
    from lib.editing.attempt import CHARGED, RETURNED, Note, Target, add_attempts, attempt
    from lib.editing.checks import Limits
    from lib.editing.copy import Refusal
    from lib.editing.engine import EditJob, time_limits
    from lib.editing.mirrors import Mirrors
    from lib.evidence.diff import file_diffs

    pull, files = work.item, repo.paths(work.item.base_branch)
    mirrors = Mirrors(repo.rules)
    if not any(any(mirrors.of(path, files)) for path in files) or not repo.trusts(pull.author):
        return []
    if pull.branch == repo.info.default_branch or pull.branch.startswith("agents/mirror-"):
        return []
    marker = Marker(NAME, work.subject)
    earlier = repo.posts.listed_comment(marker, pull.number, pull.created_at)
    was = earlier.marker.data if earlier else {}
    fork, head = repo.remote.pull(pull)
    if not fork:
        return []
    plain = {path for path, mode in head.modes().items() if mode.startswith("100")}
    behind = mirrors.left_behind(head.changed_since(fork), plain)
    is_protected = repo.rules.paths("protected.txt")
    behind = {mirror: document for mirror, document in behind.items() if not is_protected(mirror)}
    diff = "\n".join(f.patch() for f in file_diffs(fork, head) if f.path in behind.values())
    documents = hashlib.sha256(diff.encode(errors="replace")).hexdigest()[:12]
    if not behind and not earlier:
        return []
    same = was.get("documents") == documents
    if same and was["state"] not in (CHARGED, RETURNED):
        return []
    if pull.locked:
        raise Wait("its conversation is locked; unlock it to get a mirror")
    if earlier and same and was["state"] == CHARGED:
        return [Note(marker, pull.number, "mirror").died(task, earlier)]

    data = {**was, "documents": documents}
    note = Note(Marker(NAME, work.subject, data), pull.number, "mirror")
    stem = f"agents/mirror-{pull.number}"
    ours = repo.posts.ours(repo.threads.pulls_from(was.get("branch", stem)))
    last = next((each for post in ours[-1:] if not (each := Pull.read(post.item)).merged), None)
    if not behind:
        return [note.say(task, "unneeded", into=f"#{last.number}")] if last and last.open else []
    if last and (not last.open or last.head not in (was.get("sha"), ours[-1].marker.data["sha"])):
        return [note.say(task, "theirs" if last.open else "closed", into=f"#{last.number}")]
    threads = [pull.number, *([last.number] if last else [])]
    if any(says_stop(repo.threads.comments(n), pull.created_at, 0, repo) for n in threads):
        return []
    if len(behind) > MOST_FILES:
        too_many = Refusal(f"{len(behind)} mirrors lag behind, and the limit is {MOST_FILES}")
        return [note.say(task, "refused", refusals=[too_many])]
    tries = was["tries"] - (was["state"] == RETURNED) if was.get("day") == today() else 0
    if tries >= MOST_A_DAY:
        raise Wait(f"it has had its {MOST_A_DAY} for today (UTC)")

    task.admit(writes=["contents"], limits=time_limits(repo.settings))
    data["tries"] = tries + 1
    task.dossier.add("task.md", task.describe(f"{NAME}.task.md", behind=behind))
    task.dossier.add("changes.diff", diff)
    add_attempts(task, [earlier] if earlier else [])
    task.topics.update(behind)
    branch = last.branch if last else repo.remote.free_branch(stem)
    limits = Limits(MOST_FILES, MOST_LINES, only=behind)
    job = EditJob("mirror", head, limits, branch, last.head if last else "")
    target = Target(last.number if last else 0, pull.branch, mirrors=pull.number)
    guard = Guard(threads, stamp(pull.created_at))
    return attempt(job, target, guard, note, repo, task)


AGENT = Agent(
    NAME,
    "Keep a document's mirror in step with each pull request.",
    find,
    run,
    picks="pr",
    reads=(),
    writes=("pull_requests",),
)
