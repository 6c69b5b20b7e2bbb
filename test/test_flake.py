"""The flake-annotator: one comment for each head of an update."""

import json

import pytest
from support.cases import BUG, INVENTED, open_pull
from support.ticks import killed_tick

MEMORY = pytest.mark.parametrize("memory", [{}, {"AGENTS_DB_URL": "none"}], ids=["memory", "none"])
CLOSURE = "postgresql: 15.6 → 16.2, +812.4 KiB"
BODY = "Closure:\r\n```\r\npostgresql: 15.6 → 16.2, \x1b[31;1m+812.4 KiB\x1b[0m\r\n```\r\n"


def node(letter, **inputs):
    return {"locked": {"rev": letter * 40, "lastModified": 1767225600}, "inputs": inputs}


def lock(inputs=None, **nodes):
    root = {"inputs": inputs or {name: name for name in nodes}}
    return json.dumps({"nodes": nodes | {"root": root}, "root": "root", "version": 7}, indent=2)


def update(repo, files=None, **changes):
    valid = {"branch": "update", "body": BODY, "labels": ["Flake-Update"]}
    return open_pull(repo, files or {"flake.lock": lock(nixpkgs=node("b"))}, **valid | changes)


def judged(quote=CLOSURE, file="body.md"):
    watch = [{"text": "Check the database, @acme/everyone.", "file": file, "quote": quote}]
    return {"answer": {"risk": "high", "summary": "A new major version.", "watch": watch}}


def annotate(world, *args, **env):
    result = world.agent("flake-annotator", *args, **env)
    assert result.code == 0, result
    return result


@MEMORY
@pytest.mark.no_shortcuts
def test_each_head_gets_one_comment_of_its_own(world, memory):
    world.repo.commit({"flake.lock": lock(nixpkgs=node("a"))})
    pull = update(world.repo)
    first_head = pull.head
    world.model.play(judged(), judged("c" * 40, "changes.diff"))
    annotate(world, **memory)
    world.repo.commit({"flake.lock": lock(nixpkgs=node("c"))}, branch="update")
    annotate(world, **memory)
    assert "nothing to do" in annotate(world, AGENTS_DB_URL="none").out
    world.repo.git("update-ref", "refs/heads/update", first_head)
    world.repo.sync_pulls()

    assert "nothing to do" in annotate(world, **memory).out

    first, second = (comment.body for comment in pull.comments)
    assert f"**Risk: high** at `{first_head[:7]}`" in first
    assert f"\n{CLOSURE}\n" in first
    assert "@acme/everyone." not in first
    assert "- `nixpkgs`: aaaaaaa (2026-01-01) → bbbbbbb (2026-01-01)" in first.replace("\\", "")
    assert "c" * 40 in second
    assert world.model.calls == 2


def test_only_open_labelled_pull_requests_are_work_unless_one_is_named(world):
    plain = update(world.repo, branch="plain", labels=[])
    draft = update(world.repo, branch="draft", draft=True)
    closed, locked = update(world.repo, branch="closed"), update(world.repo, branch="locked")
    world.repo.close(closed)
    locked.locked = True
    bump = update(world.repo, labels=["dependencies"], author="dependabot[bot]", body=None)
    world.model.play(judged("b" * 40, "changes.diff") | {"repeat": 2})

    assert "1 posted, 1 waiting" in annotate(world, UPDATE_LABELS="Dependencies").out
    assert [len(p.comments) for p in (plain, draft, closed, locked, bump)] == [0, 0, 0, 0, 1]

    annotate(world, "--pr", plain.number)
    assert (len(plain.comments), world.model.calls) == (1, 2)


def test_inputs_are_listed_by_their_path_even_when_no_answer_holds(world):
    before = lock(
        {"home": "home", "nixpkgs": "nixpkgs_2", "old": "old"},
        home=node("a", nixpkgs="nixpkgs"),
        nixpkgs=node("b"),
        nixpkgs_2=node("c"),
        old=node("d", loop="old"),
    )
    after = lock(home=node("e", nixpkgs=["nixpkgs"]), nixpkgs=node("c"), new=node("f"))
    world.repo.commit({"flake.lock": before, "app.py": BUG, "a/flake.lock": lock(same=node("1"))})
    files = {
        "flake.lock": "\ufeff" + after.replace("\n", "\r\n"),
        "a/flake.lock": None,
        "moved/flake.lock": lock(same=node("1")),
        "broken/flake.lock": "<<<<<<< HEAD\n",
    }
    pull = update(world.repo, files)
    world.model.play(judged(INVENTED), judged(BUG, "repo/app.py"))

    result = annotate(world, MAX_DIFF_BYTES=500)

    body = pull.comments[0].body.replace("\\", "").replace(" (2026-01-01)", "")
    assert [line for line in body.splitlines() if line.startswith("- ")] == [
        "- `home`: aaaaaaa → eeeeeee",
        "- `home/nixpkgs`: bbbbbbb → removed",
        "- `new`: new → fffffff",
        "- `old`: ddddddd → removed",
        "- `old/loop`: ddddddd → removed",
    ]
    assert "must come from body.md or changes.diff" in result.err
    assert "Risk: not judged" in body
    assert "major version" not in body
    assert "`broken/flake.lock` is not a lock file" in body
    assert "The diff of 1 file was too long" in body


@pytest.mark.parametrize(
    ("when", "memory"), [("before", {}), ("after", {"AGENTS_DB_URL": "none"})], ids=str
)
def test_a_kill_at_the_comment_neither_repeats_nor_loses_it(world, when, memory):
    pull = update(world.repo)
    world.model.play(judged())
    killed_tick(world, "POST", "/comments$", when, TICK_AGENTS="flake-annotator", **memory)

    annotate(world, **memory)

    assert (len(pull.comments), world.model.calls) == (1, 1)
