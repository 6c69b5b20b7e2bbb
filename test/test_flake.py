"""The flake-annotator: one comment for each head of an update."""

import json

import pytest
from support import locks
from support.cases import BUG, INVENTED, open_pull
from support.scripted_endpoint import calls, use_endpoint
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


def judged(quote=CLOSURE, file="body.md", risk="high"):
    watch = [{"text": "Check the database, @acme/everyone.", "file": file, "quote": quote}]
    return {"answer": {"risk": risk, "summary": "A new major version.", "watch": watch}}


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
        "notes.txt": "A long line.\n" * 50,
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
    assert "The diff of 1 file was too long to read: `notes.txt`." in body


@pytest.mark.parametrize(
    ("when", "memory"), [("before", {}), ("after", {"AGENTS_DB_URL": "none"})], ids=str
)
def test_a_kill_at_the_comment_neither_repeats_nor_loses_it(world, when, memory):
    pull = update(world.repo)
    world.model.play(judged())
    killed_tick(world, "POST", "/comments$", when, TICK_AGENTS="flake-annotator", **memory)

    annotate(world, **memory)

    assert (len(pull.comments), world.model.calls) == (1, 1)


def many(number, version):
    return [f"package-{n} {version} {'a' * 64}" for n in range(number)]


def test_a_lock_file_too_long_for_the_diff_is_judged_from_its_table(world):
    same, sums = many(1000, "1.0"), "go.example/p v1.0.0 h1:a=\ngo.example/q v1.0.0 h1:b=\n"
    flows = [f".github/workflows/{name}.yml" for name in "ab"]
    before = dict.fromkeys(flows, locks.workflow(f"a/b@{'a' * 40} # v4.1.0"))
    before |= {"uv.lock": locks.uv(*same, "web 1.0"), "go.sum": sums}
    world.repo.commit(before | {"api/poetry.lock": locks.poetry("db 1.0", "kept 1.0")})
    after = dict.fromkeys(flows, locks.workflow(f"a/b@{'b' * 40} # v4.2.0"))
    after |= {
        "uv.lock": locks.uv(*same, "web 2.0").replace("whl", "whl?x"),
        "api/poetry.lock": None,
    }
    after |= {"api/uv.lock": locks.uv("db 1.0.1", "kept 1.0")}
    pull = update(world.repo, after | {"go.sum": sums.replace("a=", "c=").replace("/q", "/r")})
    row = "[Major] web: 1.0 → 2.0 in uv.lock"
    world.model.play(judged(row, "versions.md", "low"))

    annotate(world)

    body = pull.comments[0].body
    assert row in world.model.prompts[0]
    assert "package-1" not in world.model.prompts[0]
    assert body.startswith("🟢") and f"\n{row}\n" in body
    assert [line for line in body.splitlines() if line.startswith("- ")] == [
        "- `web` in `uv.lock`: 1.0 → 2.0",
        "- `go.example/p` in `go.sum`: v1.0.0 → v1.0.0; its hash changed",
        f"- `a/b` in `{flows[0]}` and 1 more: v4.1.0 (aaaaaaa) → v4.2.0 (bbbbbbb) †",
        "- `db` in `api/uv.lock`: 1.0 → 1.0.1",
    ]


@pytest.mark.parametrize(
    ("files", "why"),
    [
        ({"yarn.lock": "<<<<<<< HEAD\n"}, "1 file could not be read"),
        ({"composer.lock": "a line\n" * 500}, "not shown the diff of 1 file"),
        ({"uv.lock": locks.uv() + "# no version moves\n" * 500}, "not shown the diff of 1 file"),
    ],
    ids=["unreadable", "another format", "no move"],
)
def test_no_template_shows_green_for_what_the_model_did_not_see(world, tmp_path, files, why):
    (tmp_path / "flake-annotator.report.md").write_text(
        "{{ '🟢' if answer else no_answer }} {{ unreadable + unread }}"
        "{% for move in moves %} {{ move.lock }} {{ move.name }} {{ move.new }}{% endfor %}"
    )
    pull = update(world.repo, files | {"nix/flake.lock": lock(nixpkgs=node("b"))})
    world.model.play(judged(risk="low"))

    annotate(world, MAX_DIFF_BYTES=2000, PROMPTS_DIR=tmp_path)

    body = pull.comments[0].body
    assert "🟢" not in body and why in body
    assert next(iter(files)) in body and "nix/flake.lock nixpkgs bbbbbbb" in body


def test_a_table_too_long_for_the_model_is_cut_with_a_count_and_is_not_green(world):
    world.repo.commit({"Cargo.lock": locks.cargo(*many(2000, "1.0.0"), "zebra 1.0.0")})
    pull = update(world.repo, {"Cargo.lock": locks.cargo(*many(2000, "1.0.1"), "zebra 2.0.0")})
    endpoint = use_endpoint(world)
    endpoint.play(calls(("answer", judged("zebra: 1.0.0 → 2.0.0", "versions.md", "low")["answer"])))

    annotate(world)

    body = pull.comments[0].body
    listed = [line for line in body.splitlines() if line.startswith("- ")]
    assert body.startswith("⚪") and "changes of version" in body
    assert "A new major version." in body
    assert listed[0] == "- `zebra`: 1.0.0 → 2.0.0"
    assert f"And {2001 - len(listed)} more that are not listed" in body


def test_it_answers_to_update_annotator_and_keeps_its_own_name(world):
    both = "update-annotator, flake-annotator"
    world.repo.commit({".github/agents/config.yml": "agents: [Update-Annotator]"})
    pull = update(world.repo)
    world.model.play(judged())
    world.agent("lessons", "add", "--agent", "update-annotator", "Mind the database.")

    tick = world.agent("tick", "--json", TICK_AGENTS=both, UPDATE_ANNOTATOR_MODEL="claude-other")

    assert [each["agent"] for each in json.loads(tick.out)["agents"]] == ["flake-annotator"]
    assert "claude-other" in tick.err
    assert "update-annotator" not in pull.comments[0].body
    assert "flake-annotator: nothing to do" in world.agent("update-annotator").out
    for command in ("lessons", "history"):
        assert "flake-annotator" in world.agent(command, "--agent", "update-annotator").out
