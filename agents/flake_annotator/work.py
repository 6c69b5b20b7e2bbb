"""Say how risky each head of an update's pull request is, and what to watch after it deploys."""

import json
from functools import partial

from lib.base.text import without_colour
from lib.effects.kinds import Comment, Effect
from lib.evidence.quotes import Citation, Rejected
from lib.github.records import Json, Pull
from lib.pulls.heads import ReviewedHead, live_pulls, work_on
from lib.repo.repo import Repo
from lib.task.agent import Agent, Options, Work
from lib.task.task import Task

NAME = "flake-annotator"


def find(repo: Repo, options: Options) -> list[Work[Pull]]:
    if options.only:
        return [work_on(repo.threads.open_pull(options.only))]
    wanted = repo.settings.update_labels
    return [work_on(pull) for pull in live_pulls(repo) if not wanted.isdisjoint(pull.labels)]


def run(work: Work[Pull], repo: Repo, task: Task) -> list[Effect]:
    from agents.flake_annotator.flake import moved_inputs
    from lib.evidence.change import read_change
    from lib.evidence.dossier import Source

    pull = work.item
    reviewed = ReviewedHead.read(NAME, pull, repo, each_head=True)
    if reviewed.is_current:
        return []
    reviewed.check_may_post()
    task.admit(stranger=repo.is_from_stranger(pull))
    fork, head = repo.remote.pull(pull)
    if not fork:
        return [Comment(reviewed.marker(), pull.number, task.render("_unrelated.md"))]
    dossier, budget = task.dossier, task.settings.max_diff_bytes
    change = read_change(fork, head, task.rules, dossier.secrets, budget, with_generated=True)
    moves, unreadable = moved_inputs(change)
    # `nix store diff-closures` colours its output even in a pipe.
    dossier.add("body.md", without_colour(pull.body), Source("the description", pull.url))
    dossier.add("changes.diff", change.diff(), Source("the diff", f"{pull.url}/files"))
    dossier.add_view("inputs.json", json.dumps([vars(move) for move in moves], indent=1))
    dossier.add_tree(head)
    dossier.add_guidance(repo.remote.branch(pull.base_branch) or fork)
    task.topics.update(change.paths, (move.name for move in moves))

    asked = task.ask("watch", partial(check, task))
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
    return [Comment(reviewed.marker(), pull.number, body)]


def check(task: Task, item: Json) -> tuple[Json, Citation]:
    if (cited := task.dossier.check(item)).file not in ("body.md", "changes.diff"):
        raise Rejected("the quote must come from body.md or changes.diff")
    return item, cited


AGENT = Agent(
    NAME,
    "Comment on the risk of each dependency update.",
    find,
    run,
    picks="pr",
    reads=("pull_requests", "contents"),
    writes=("pull_requests",),
    check=check,
)
