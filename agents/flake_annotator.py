"""Say how risky each head of an update's pull request is, and what to watch after it deploys."""

import json
from functools import partial

from lib.changes.heads import Followed, live_pulls, work_on
from lib.evidence.quotes import Citation, Rejected
from lib.github.records import Json, Pull
from lib.harness.agent import Agent, Options, Work
from lib.harness.desk import Desk
from lib.harness.repo import Repo
from lib.publishing.effects import Comment, Effect
from lib.text.plain import without_colour

NAME = "flake-annotator"


def find(repo: Repo, options: Options) -> list[Work[Pull]]:
    if options.only:
        return [work_on(repo.threads.open_pull(options.only))]
    wanted = repo.settings.update_labels
    return [work_on(pull) for pull in live_pulls(repo) if not wanted.isdisjoint(pull.labels)]


def run(work: Work[Pull], repo: Repo, desk: Desk) -> list[Effect]:
    from lib.changes.change import read_change
    from lib.changes.flake import moved_inputs
    from lib.evidence.dossier import Source

    pull = work.item
    followed = Followed.read(NAME, pull, repo, each_head=True)
    if followed.is_current:
        return []
    followed.check_may_post()
    desk.admit(stranger=repo.is_from_stranger(pull))
    fork, head = repo.remote.pull(pull)
    if not fork:
        return [Comment(followed.marker(), pull.number, desk.render("_unrelated.md"))]
    dossier, budget = desk.dossier, desk.settings.max_diff_bytes
    change = read_change(fork, head, desk.rules, dossier.secrets, budget, with_generated=True)
    moves, unreadable = moved_inputs(change)
    # `nix store diff-closures` colours its output even in a pipe.
    dossier.add("body.md", without_colour(pull.body), Source("the description", pull.url))
    dossier.add("changes.diff", change.diff(), Source("the diff", f"{pull.url}/files"))
    dossier.add_view("inputs.json", json.dumps([vars(move) for move in moves], indent=1))
    dossier.add_tree(head)
    dossier.add_guidance(repo.remote.branch(pull.base_branch) or fork)
    desk.topics.update(change.paths, (move.name for move in moves))

    asked = desk.ask("watch", partial(check, desk))
    body = desk.render(
        f"{NAME}.report.md",
        answer=asked.accepted.answer if asked.accepted else None,
        watch=asked.accepted.verified if asked.accepted else [],
        no_answer=asked.failure,
        head=pull.head,
        moves=moves,
        unreadable=unreadable,
        unread=change.unread.get("over_budget", []),
    )
    return [Comment(followed.marker(), pull.number, body)]


def check(desk: Desk, item: Json) -> tuple[Json, Citation]:
    if (cited := desk.dossier.check(item)).file not in ("body.md", "changes.diff"):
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
