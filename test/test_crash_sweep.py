"""A sample of bench/crash_sweep.py, proof that its judge can fail, and the faults that it found."""

from importlib import import_module

import pytest
from support import ROOT
from support.benches import in_bench
from support.cases import open_pull, ready_issue, review, rounding
from support.ticks import killed_tick
from test_mentions import answer, mentions, replies

LOST = {"AGENTS_DB_URL": "none"}
MENTIONS = {"TICK_AGENTS": "mentions", "MENTION_NAME": "bot"}


def sweep(*args, sabotage="pass"):
    script = f"import crash_sweep; {sabotage}; raise SystemExit(crash_sweep.main())"
    return in_bench(script, "--jobs=2", *args, timeout=600)


def test_each_agent_command_effect_and_write_has_a_stage(monkeypatch):
    """If this fails, add a stage in bench/sweep/stages, and a row in bench/sweep/coverage.py."""
    monkeypatch.syspath_prepend(ROOT / "bench")
    coverage, stages = import_module("sweep.coverage"), import_module("sweep.stages")

    assert {each for row in coverage.COVERS.values() for each in row} == coverage.all_to_cover()
    assert coverage.COVERS.keys() <= stages.STAGES.keys()


def test_a_seeded_sample_ends_right(postgres_programs):
    done = sweep("--sample=12", "--seed=1", "--logs")
    assert done.returncode == 0, done.stdout + done.stderr
    assert " s: 12 cases" in done.stdout


@pytest.mark.parametrize(
    ("sabotage", "stage", "memory", "said"),
    [
        ("publishing.posting.look_for = lambda *_: None", "triage", "postgres", "extra"),
        (
            "github.threads.Threads.reviews = lib.github.threads.Threads.inline_comments = "
            "lambda *_: []",
            "reviewer-first",
            "wiped",
            "extra inline",
        ),
        ("memory.store.Memory.unpublished = lambda *_: []", "mirror", "postgres", "is lost"),
    ],
)
def test_the_judge_sees_a_mechanism_removed(postgres_programs, sabotage, stage, memory, said):
    module = ".".join(sabotage.split(".")[:2])
    case = [f"--stage={stage}", f"--memory={memory}", "--fault=kill-after"]
    posts = "--request=POST .*(comments|reviews|pulls)$"
    done = sweep(*case, posts, sabotage=f"import lib.{module}; lib.{sabotage}")
    assert (done.returncode, said in done.stdout) == (1, True), done.stdout + done.stderr


@pytest.mark.parametrize(
    ("stage", "reads"), [("reviewer-first", "/reviews$"), ("ci-flake", "/workflows$")]
)
def test_what_a_post_needs_is_read_before_the_model_is_paid(postgres_programs, stage, reads):
    case = [f"--stage={stage}", "--memory=postgres", "--fault=kill-before"]
    done = sweep(*case, f"--request=GET .*{reads}")
    assert done.returncode == 0, done.stdout + done.stderr


def test_an_answer_on_our_pull_request_outlives_a_failure_of_the_last_look(world, pull):
    world.repo.add_comment(pull.number, "Is a migration needed?")
    limit = {"status": 403, "headers": {"Retry-After": "3600"}}
    fails = {"call": lambda: world.hub.fault("GET", "/reviews$", **limit)}
    world.model.play(fails, answer("def total(prices):"))

    assert [world.tick(**MENTIONS).code for _ in range(2)] == [1, 0]
    assert (len(replies(pull.comments)), world.model.calls) == (1, 2)


def test_a_review_on_request_is_not_made_again_for_want_of_its_reply(world):
    pull = open_pull(world.repo)
    world.repo.add_comment(1, "@bot review")
    world.model.play(review(), review())
    killed_tick(world, "POST", "/1/comments", "after", **MENTIONS, **LOST)
    mentions(world, **LOST)
    assert (len(replies(pull.comments)), world.model.calls) == (2, 1)

    world.repo.add_comment(1, "@bot review")
    mentions(world, **LOST)
    assert (len(replies(pull.comments)), world.model.calls) == (3, 2)


def test_a_stop_that_was_killed_still_says_which_label_starts_over(world):
    issue = ready_issue(world.repo, "loop/ready")
    world.repo.add_comment(1, "@bot stop")
    killed_tick(world, "DELETE", "/labels/", "after", **MENTIONS, **LOST)
    mentions(world, **LOST)

    (reply,) = replies(issue.comments)
    assert ("add `loop/ready`" in reply, issue.labels) == (True, [])


def test_the_loop_keeps_an_edit_though_github_fails_as_soon_as_it_is_paid_for(world):
    world.env |= {"LOOP_REPO": "acme/shop", "LOOP_APPROVERS": "maintainer"}
    ready_issue(world.repo, "loop/ready")
    limit = {"status": 403, "headers": {"Retry-After": "3600"}}
    world.model.play({"call": lambda: world.hub.fault("GET", "^/repos/", **limit)}, *rounding())

    assert [world.agent("loop").code for _ in range(2)] == [1, 0]
    assert (len(world.repo.pulls), world.model.calls) == (1, 1)
