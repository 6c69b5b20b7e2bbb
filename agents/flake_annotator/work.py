"""Judge the risk of one head of an update."""

import json
from collections.abc import Mapping
from functools import partial

from agents.flake_annotator.agent import NAME
from agents.flake_annotator.flake import moved_inputs
from lib.base.text import without_colour
from lib.effects.kinds import Effect
from lib.evidence.change import read_change
from lib.evidence.dossier import Source
from lib.evidence.quotes import Citation, Rejected
from lib.github.records import Json, Pull
from lib.pulls.heads import ReviewedHead
from lib.repo.repo import Repo
from lib.task.agent import Work
from lib.task.asking import Check, ask
from lib.task.task import Task


def run(work: Work[Pull], repo: Repo, task: Task) -> list[Effect]:
    pull = work.item
    reviewed = ReviewedHead.read(NAME, pull, repo, each_head=True)
    if reviewed.is_current:
        return []
    reviewed.check_daily_limit()
    task.admit(pull, stranger=repo.is_from_stranger(pull))
    fork, head = repo.remote.pull(pull)
    if not fork:
        return [reviewed.comment(task.render("_unrelated.md"))]
    dossier, budget = task.open_dossier(), task.settings.max_diff_bytes
    change = read_change(fork, head, task.rules, dossier.secrets, budget, with_generated=True)
    moves, unreadable = moved_inputs(change)
    # `nix store diff-closures` colours its output even in a pipe.
    dossier.add("body.md", without_colour(pull.body), Source("the description", pull.url))
    dossier.add("changes.diff", change.diff(), Source("the diff", f"{pull.url}/files"))
    dossier.add_view("inputs.json", json.dumps([vars(move) for move in moves], indent=1))
    dossier.add_tree(head)
    task.add_guidance("review", repo.remote.branch(pull.base_branch) or fork, change.all_paths)
    task.topics.update(change.paths, (move.name for move in moves))

    asked = ask(task, "watch", partial(check, task))
    body = task.render(
        f"{NAME}.report.md",
        answer=asked.accepted.answer if asked.accepted else None,
        watch=asked.accepted.verified if asked.accepted else [],
        no_answer=asked.failure,
        head=pull.head,
        moves=moves,
        unreadable=unreadable,
        unread=change.unread.get("over_budget", []),
    )
    return [reviewed.comment(body)]


def replay_check(commits: Mapping[str, str], repo: Repo, task: Task) -> Check[object]:
    return partial(check, task)


def check(task: Task, item: Json) -> tuple[Json, Citation]:
    if (cited := task.dossier.check(item)).file not in ("body.md", "changes.diff"):
        raise Rejected("the quote must come from body.md or changes.diff")
    return item, cited
