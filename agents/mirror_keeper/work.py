"""Propose the change that brings a pull request's mirrors up to date."""

import hashlib

from agents.mirror_keeper.agent import NAME
from lib.base.clock import stamp, today
from lib.base.errors import Wait
from lib.editing.attempt import add_attempts, attempt
from lib.editing.checks import Limits
from lib.editing.copy import Refusal
from lib.editing.job import EditJob
from lib.editing.mirrors import Mirrors
from lib.editing.notes import Note
from lib.editing.opening import Target
from lib.editing.states import UNFINISHED, AttemptData, AttemptState
from lib.effects.kinds import Effect, Guard
from lib.effects.reasons import because
from lib.evidence.diff import file_diffs
from lib.github.marker import Marker
from lib.github.records import Pull
from lib.pulls.heads import MOST_A_DAY
from lib.repo.repo import Repo
from lib.repo.stops import says_stop
from lib.task.agent import Work
from lib.task.task import Task

MOST_FILES, MOST_LINES = 20, 2000
_IN_STEP = "it leaves no mirror behind"


class MirrorData(AttemptData, frozen=True, kw_only=True, omit_defaults=True):
    documents: str = ""
    """A hash of the changes to the documents, which the mirrors are to follow."""
    tries: int = 0
    """How many attempts were made on `day`."""


def run(work: Work[Pull], repo: Repo, task: Task) -> list[Effect]:
    pull, files = work.item, repo.paths(work.item.base_branch)
    mirrors = Mirrors(repo.rules)
    if not any(any(mirrors.of(path, files)) for path in files):
        return because("no document here has a mirror")
    if not repo.trusts(pull.author):
        return because(f"its author, {pull.author}, is not trusted")
    if pull.branch == repo.info.default_branch or pull.branch.startswith("agents/mirror-"):
        return because("it comes from the default branch, or is itself a mirror's")
    marker = Marker(NAME, work.subject)
    earlier = repo.posts.listed_comment(marker, pull.number, pull.created_at)
    was = earlier.marker.read(MirrorData) if earlier else MirrorData()
    fork, head = repo.remote.pull(pull)
    if not fork:
        return because("it shares no history with its base")
    plain = {path for path, mode in head.modes().items() if mode.startswith("100")}
    behind = mirrors.left_behind(head.changed_since(fork), plain)
    is_protected = repo.rules.paths("protected.txt")
    behind = {mirror: document for mirror, document in behind.items() if not is_protected(mirror)}
    diff = "\n".join(f.patch() for f in file_diffs(fork, head, only=lambda p: p in behind.values()))
    documents = hashlib.sha256(diff.encode(errors="replace")).hexdigest()[:12]
    if not behind and not earlier:
        return because(_IN_STEP)
    same = was.documents == documents
    if same and was.state not in UNFINISHED:
        return because("its note here is about the documents as they are now")
    task.admit(pull, needs_model=False)
    note = Note(marker, pull.number, "mirror", data=was).with_data(documents=documents)
    if earlier and same and was.state is AttemptState.CHARGED:
        return [note.died(task, earlier)]

    stem = f"agents/mirror-{pull.number}"
    ours = repo.posts.ours(repo.threads.pulls_from(was.branch or stem))
    last = next((each for post in ours[-1:] if not (each := Pull.read(post.item)).merged), None)
    if not behind:
        if last and last.open:
            return [note.say(task, AttemptState.UNNEEDED, into=f"#{last.number}")]
        return because(_IN_STEP)
    if last and not last.open:
        return [note.say(task, AttemptState.CLOSED, into=f"#{last.number}")]
    if last and last.head not in (was.sha, ours[-1].marker.read(MirrorData).sha):
        return [note.say(task, AttemptState.THEIRS, into=f"#{last.number}")]
    threads = [pull.number, *([last.number] if last else [])]
    if any(says_stop(repo.threads.conversation(n), pull.created_at, 0, repo) for n in threads):
        return because("a maintainer has said `stop`")
    if len(behind) > MOST_FILES:
        too_many = Refusal(f"{len(behind)} mirrors lag behind, and the limit is {MOST_FILES}")
        return [note.say(task, AttemptState.REFUSED, refusals=[too_many])]
    tries = was.tries - (was.state is AttemptState.RETURNED) if was.day == today() else 0
    if tries >= MOST_A_DAY:
        raise Wait(f"it has had its {MOST_A_DAY} for today (UTC)")

    task.admit_edit()
    note = note.with_data(tries=tries + 1)
    task.open_dossier().add("task.md", task.describe(f"{NAME}.task.md", behind=behind))
    task.dossier.add("changes.diff", diff)
    add_attempts(task, [earlier] if earlier else [])
    task.topics.update(behind)
    branch = last.branch if last else repo.remote.free_branch(stem)
    limits = Limits(MOST_FILES, MOST_LINES, only=behind)
    job = EditJob("mirror", head, limits, branch, last.head if last else "")
    target = Target(last.number if last else 0, pull.branch, mirrors=pull.number)
    guard = Guard(threads, stamp(pull.created_at))
    return attempt(job, target, guard, note, repo, task)
