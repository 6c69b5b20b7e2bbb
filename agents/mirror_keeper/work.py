"""Propose the change that brings a pull request's mirrors up to date."""

import hashlib
from dataclasses import replace

from agents.mirror_keeper.agent import AS_A_DRAFT, NAME
from agents.mirror_keeper.choice import branch_for, open_mirror_of
from agents.mirror_keeper.own_pull import LIMITS, OwnPull
from lib.base.clock import stamp, today
from lib.base.errors import Wait
from lib.editing.attempt import add_attempts, attempt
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
from lib.github.posts import Post
from lib.github.records import Pull
from lib.publishing.proposals import BASE_REWRITTEN, BRANCH_MOVED
from lib.pulls.heads import MOST_A_DAY
from lib.pulls.live import recent_pulls
from lib.pulls.rewrites import closing, say_rewritten, why_closed
from lib.pulls.updates import merge_cleanly
from lib.repo.repo import Repo
from lib.repo.stops import description_says_stop, says_stop
from lib.task.agent import Work
from lib.task.task import Task

_KEPT_UP_TO_DATE = (AttemptState.PUSHED, AttemptState.UPDATED, AttemptState.BEHIND)
_IN_STEP = "it leaves no mirror out of date"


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
        return because("it comes from the default branch, or is itself an update of a mirror")
    marker = Marker(NAME, work.subject)
    earlier = repo.posts.listed_comment(marker, pull.number, pull.created_at)
    was = earlier.marker.read(MirrorData) if earlier else MirrorData()
    listed = open_mirror_of(pull, recent_pulls(repo), repo)
    branch = listed.branch if listed else was.branch
    own = OwnPull.latest(branch, was, repo) if branch else None
    if own and was.branch not in ("", branch) and own.is_replaced:  # a person has reopened it
        own = OwnPull.latest(was.branch, was, repo)
    if own and own.pull.open and own.pull.base_branch != pull.branch and not own.is_replaced:
        return because(f"a person has given #{own.pull.number} another base, so it is theirs")
    note = Note(marker, pull.number, "mirror", data=was)
    if own and own.is_base_rewritten:
        return _close(own, pull, note, repo, task)
    if work.version.startswith(AS_A_DRAFT):
        return because("it is a draft")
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
    same, merge = was.documents == documents, None
    if earlier and same and not _is_owed_an_attempt(earlier, was):
        is_kept = own and own.pull.open and was.state in _KEPT_UP_TO_DATE
        if not (merge := own.needed_merge(pull, task) if own and is_kept else None):
            return because("its note here is about the documents as they are now")
    task.admit(pull, needs_model=False)
    note = note.with_data(documents=documents)
    if earlier and same and was.state is AttemptState.CHARGED:
        return [note.died(task, earlier)]

    own = own if branch else OwnPull.latest(branch_for(pull), was, repo)
    last = own.pull if own and not own.is_replaced else None
    if not behind:
        if last and last.open:
            return [note.say(task, AttemptState.UNNEEDED, into=f"#{last.number}")]
        return because(_IN_STEP)
    if last and not last.open:
        return [note.say(task, AttemptState.CLOSED, into=f"#{last.number}")]
    if own and (own.is_theirs if last else was.state is AttemptState.THEIRS):
        return [note.say(task, AttemptState.THEIRS, into=f"#{own.pull.number}")]
    if _is_stopped(pull, own, repo):
        return because("a maintainer has said `stop`")
    guard = Guard([pull.number, *([last.number] if last else [])], stamp(pull.created_at))
    # A conflict needs no merge of its own: each of our commits merges the branch beneath it in.
    if merge and not merge.files and not merge.why_not:
        return merge_cleanly(merge, guard, note, repo, task)
    if len(behind) > LIMITS.files:
        too_many = Refusal(f"{len(behind)} mirrors lag behind, and the limit is {LIMITS.files}")
        return [note.say(task, AttemptState.REFUSED, refusals=[too_many])]
    tries = was.tries - (was.state is AttemptState.RETURNED) if was.day == today() else 0
    if tries >= MOST_A_DAY:
        raise Wait(f"it has had its {MOST_A_DAY} attempts for today (UTC)")

    task.admit_edit()
    note = note.with_data(tries=tries + 1)
    task.open_dossier().add("task.md", task.describe(f"{NAME}.task.md", behind=behind))
    task.dossier.add("changes.diff", diff)
    add_attempts(task, [earlier] if earlier else [])
    task.topics.update(behind)
    branch = last.branch if last else repo.remote.free_branch(branch_for(pull))
    job = EditJob("mirror", head, replace(LIMITS, only=behind), branch, last.head if last else "")
    target = Target(last.number if last else 0, pull.branch, mirrors=pull.number)
    return attempt(job, target, guard, note if last else note.with_data(sha=""), repo, task)


def _is_owed_an_attempt(note: Post, was: MirrorData) -> bool:
    """Whether the mirrors are still to be written, although the documents have not changed."""
    has_lost_a_race = any(why in note.item["body"] for why in (BASE_REWRITTEN, BRANCH_MOVED))
    is_withdrawn = was.state is AttemptState.WITHDRAWN and has_lost_a_race
    return is_withdrawn or was.state in (*UNFINISHED, AttemptState.REWRITTEN)


def _close(own: OwnPull, pull: Pull, note: Note, repo: Repo, task: Task) -> list[Effect]:
    """The next step makes the mirrors afresh, unless we were told to leave them."""
    goes_on = note.data.state is not AttemptState.THEIRS and not _is_stopped(pull, own, repo)
    task.has_next_step = goes_on
    told = [say_rewritten(note, own.pull, True, task)] if goes_on and not pull.locked else []
    return [why_closed(own.pull, goes_on, task), *told, closing(own.pull)]


def _is_stopped(pull: Pull, own: OwnPull | None, repo: Repo) -> bool:
    if own and description_says_stop(own.pull, pull.created_at, repo):
        return True
    threads = [pull.number, *([own.pull.number] if own else [])]
    return any(says_stop(repo.threads.conversation(n), pull.created_at, 0, repo) for n in threads)
