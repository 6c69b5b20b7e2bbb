"""Judge the risk of one head of an update."""

from collections.abc import Mapping
from functools import partial

from agents.flake_annotator.agent import NAME
from agents.flake_annotator.inputs import add_inputs, read_update
from lib.effects.kinds import Effect
from lib.effects.reasons import because
from lib.evidence.quotes import Citation, Rejected
from lib.github.records import Json, Pull
from lib.model.interface import READING
from lib.pulls.heads import ReviewedHead
from lib.pulls.versions.table import posted_table
from lib.repo.repo import Repo
from lib.task.agent import Work
from lib.task.asking import Check, ask_with_lessons
from lib.task.calls import Inquiry
from lib.task.task import Task


def run(work: Work[Pull], repo: Repo, task: Task) -> list[Effect]:
    pull = work.item
    reviewed = ReviewedHead.read(NAME, pull, repo, each_head=True)
    if reviewed.is_current:
        return because(f"it has commented on {pull.head[:7]}, which is still the head")
    reviewed.check_daily_limit()
    task.admit(pull, stranger=repo.is_from_stranger(pull))
    fork, head = repo.remote.pull(pull)
    if not fork:
        return [reviewed.comment(task.render("_unrelated.md"))]
    change, versions = read_update(fork, head, task)
    task.dossier.add_tree(head)
    task.add_guidance("review", repo.remote.branch(pull.base_branch) or fork, change.all_paths)
    inputs = add_inputs(pull, change, versions, task)
    task.topics.update(change.paths, (move.name for move in inputs.moves))

    inquiry = Inquiry(task.role, "watch", list(READING), {}, must_read=inputs.must_read)
    asked = ask_with_lessons(task, inquiry, partial(check, task))
    answer = asked.accepted.answer if asked.accepted else None
    unseen = inputs.unseen if asked.read_whole else [*inputs.unseen, asked.cut]
    # A low risk is no finding about what the model did not see. No template gets it as `answer`.
    is_withheld = bool(answer and answer["risk"] == "low" and unseen)
    body = task.render(
        f"{NAME}.report.md",
        answer=None if is_withheld else answer,
        partial_answer=answer if is_withheld else None,
        watch=asked.accepted.verified if asked.accepted else [],
        no_answer=asked.failure or "; ".join(unseen),
        unseen="; ".join(unseen),
        head=pull.head,
        versions=posted_table(versions, task),
        moves=versions.moves,
        unreadable=list(versions.unreadable),
        unread=inputs.unread,
    )
    return [reviewed.comment(body)]


def replay_check(commits: Mapping[str, str], repo: Repo, task: Task) -> Check[object]:
    return partial(check, task)


def check(task: Task, item: Json) -> tuple[Json, Citation]:
    if (cited := task.dossier.check(item)).file not in ("body.md", "changes.diff", "versions.md"):
        raise Rejected("the quote must come from body.md or changes.diff, or from versions.md")
    return item, cited
