"""What the engine pushes, what its pull request says, and the checker."""

import random

import pytest
from support.cases import INVENTED, done, open_pull, ready_issue, replace, rounding, write
from support.ticks import killed_tick, sql

from lib.editing.lines import splices
from sandbox import Executable

CHECKED = {"CHECKER_MODEL": "claude-checker"}
PASS = {"answer": {"verdict": "pass"}}
PUSH = "service=git-receive-pack"


def step(world, *turns, args=(), code=0, **env):
    world.model.play(*turns)
    result = world.agent("issue-worker", *args, **env)
    assert result.code == code, result
    return result


def push_tokens(world):
    return [t for t in world.hub.tokens if t.permissions.get("contents") == "write"]


def objection(quote="round(sum(prices), 2)", verdict="fail"):
    claim = {"file": "repo/app.py", "quote": quote, "problem": "Floats round badly."}
    return {"answer": {"verdict": verdict, "objections": [claim]}}


def test_only_the_models_own_lines_are_pushed(world):
    repo = world.repo
    old = {"mixed.txt": b"\xef\xbb\xbfone\r\nunix\ntwo\r\nend", "dos.txt": b"one\r\ntwo\r\n"}
    tree = {".gitattributes": "* text eol=lf\n", ".gitignore": "*.txt\n", "CLAUDE.md": "Hidden.\n"}
    repo.commit(old | tree | {".claude/a": "a\n", "run.sh": Executable("echo two\n")})
    ready_issue(repo)
    early = []
    step(
        world,
        replace("mixed.txt", "two", "2"),
        {"tool": "Read", "input": {"file_path": "repo/dos.txt"}},
        write("dos.txt", "one\n1.5\ntwo\n"),
        replace("run.sh", "two", "2"),
        write("new.txt", "new\n"),
        {"call": lambda: early.extend(push_tokens(world))},
        done(),
    )
    head = repo.pulls[0].head
    new = {name: text.replace(b"two", b"2") for name, text in old.items()}
    new |= {"dos.txt": b"one\r\n1.5\r\ntwo\r\n", "new.txt": b"new\n", "run.sh": b"echo 2\n"}
    assert repo.git("diff", "--name-only", "main", head).split() == sorted(new)
    assert {name: repo.store.run("cat-file", "blob", f"{head}:{name}") for name in new} == new
    assert repo.git("ls-tree", head, "run.sh").startswith("100755")
    assert "[bot]" in repo.git("log", "-1", "--format=%an", head)
    assert (early, len(push_tokens(world))) == ([], 1)


@pytest.mark.parametrize("seed", range(40))
def test_untouched_lines_keep_their_bytes(seed):
    """The file is written anew as a model would: with no CR, no BOM and no invalid byte."""
    chance = random.Random(seed)
    old, seen, expected = [chance.choice([b"", b"\xef\xbb\xbf"])], [], []
    expected += old
    for n in range(chance.choice([1, 5, 300])):
        for text in (b"line %d" % n, chance.choice([b"", b"}", b"caf\xe9"])):
            end = chance.choice([b"\n", b"\r\n"])
            old.append(text + end)
            if text.startswith(b"line") and chance.random() < 0.3:
                text = text.upper()
            seen.append(text.decode(errors="replace").encode() + b"\n")
            expected.append(text + end)
    data = b"".join(old)
    for start, end, text in reversed(splices(data, b"".join(seen))):
        data = data[:start] + text.encode() + data[end:]
    assert data == b"".join(expected)


def test_the_model_has_file_tools_for_the_copy_alone(world):
    ready_issue(world.repo)
    outside = world.folder / "outside"
    paths = ["notes.md", "repo/../notes.md", str(outside)]
    tries = [{"tool": "Write", "input": {"file_path": path, "content": "x"}} for path in paths]
    tries.append(replace("../protected.txt", "flake.lock", "nothing"))
    found = []
    look = {"call": lambda: found.extend([*world.tmp.rglob("notes.md"), *world.tmp.rglob(".git")])}
    step(world, *tries, look, *rounding())
    assert [r.get("is_error") for r in world.model.tool_results()[:4]] == [True] * 4
    assert (found, outside.exists(), len(world.repo.pulls)) == ([], False, 1)
    tools = {tool["name"] for tool in world.model.requests[0]["body"]["tools"]}
    assert tools == {"Read", "Grep", "Glob", "Edit", "Write", "NotebookEdit", "StructuredOutput"}


def test_the_pull_request_in_two_languages_closes_only_its_issue(world):
    other, issue = world.repo.add_issue("Other"), ready_issue(world.repo)
    closing = f"Fixes #{other.number}"
    answer = done(
        title=f"Arredonda [skip ci] {closing}",
        summary=f"Arredonda o total. {closing}",
        translations=[{"language": "en", "summary": f"Rounds the total. {closing}"}],
    )
    step(world, rounding()[0], answer, PR_LANGUAGES="pt-BR,en")
    (pull,) = world.repo.pulls
    parts = ["Arredonda o", "nenhum teste", "Rounds the", "no tests", f"Closes #{issue.number}"]
    assert sorted(parts, key=pull.body.index) == parts
    for text in (pull.title, pull.body, world.repo.git("log", "-1", "--format=%B", pull.head)):
        assert closing not in text
        assert "[skip ci]" not in text
    assert "claude-sonnet" not in pull.body
    assert "claude-sonnet" in issue.comments[-1].body


def test_a_dry_run_shows_the_change_and_writes_nothing(world):
    ready_issue(world.repo)
    refs = world.repo.git("for-each-ref")
    assert "round(sum(prices), 2)" in step(world, *rounding(), args=["--dry-run"]).out
    assert (world.hub.writes(), push_tokens(world)) == ([], [])
    assert world.repo.git("for-each-ref") == refs


def test_the_checkers_objection_is_the_next_task_and_its_pass_pushes(world):
    issue = ready_issue(world.repo)
    step(world, *rounding(), objection(), **CHECKED)
    assert (world.repo.pulls, push_tokens(world)) == ([], [])
    assert "Floats round badly." in issue.comments[-1].body
    asked = world.model.requests[-1]["body"]
    assert asked["model"] == "claude-checker"
    assert {"Edit", "Write"}.isdisjoint(tool["name"] for tool in asked["tools"])

    told, diff = (
        {"tool": "Read", "input": {"file_path": name}} for name in ("attempts.md", "proposed.diff")
    )
    step(world, told, *rounding(), diff, PASS, **CHECKED)
    assert "Floats round badly." in str(world.model.tool_results())
    assert "+    return round(" in str(world.model.tool_results())
    assert len(world.repo.pulls) == 1


@pytest.mark.parametrize(
    ("turns", "code"),
    [
        pytest.param([objection(INVENTED), PASS], 0, id="invented"),
        pytest.param([objection(verdict="pass")], 0, id="pass-but"),
        pytest.param([{"answer": {"verdict": "fail"}}], 0, id="no-reason"),
        pytest.param([{"text": "Looks fine.", "repeat": "forever"}], 0, id="no-answer"),
        pytest.param([], 1, id="outage"),
    ],
)
def test_only_an_explicit_pass_passes(world, turns, code):
    issue = ready_issue(world.repo)
    step(world, *rounding(), *turns, code=code, AGENTS_DB_URL="none", **CHECKED)
    assert (world.repo.pulls, push_tokens(world)) == ([], [])
    assert "Nothing was pushed: a second model" in issue.comments[-1].body
    assert INVENTED not in issue.comments[-1].body


def killed_at(world, method, path, when="before"):
    """Leaves a change that is checked and stored, and returns its issue."""
    issue = ready_issue(world.repo)
    world.model.play(*rounding())
    killed_tick(world, method, path, when, command="issue-worker")
    return issue


def test_a_stored_change_that_was_altered_is_not_pushed(world):
    issue = killed_at(world, "GET", PUSH)
    refs = world.repo.git("for-each-ref")
    alter = "UPDATE subjects SET effects = replace(effects, 'prices), 2)', 'prices), 0)')"
    sql(world.env["AGENTS_DB_URL"], alter)
    step(world)
    assert world.repo.git("for-each-ref") == refs
    assert "not the one that was checked" in issue.comments[-1].body


def test_a_stored_change_is_not_pushed_to_what_became_the_default_branch(world):
    repo = world.repo
    pull = open_pull(repo)
    before = pull.head
    repo.add_comment(pull.number, "@tick-agents change the name")
    world.model.play(write("more.py", "MORE = 1\n"), done())
    killed_tick(world, "GET", PUSH, "before", command="mentions")
    repo.default_branch = pull.branch
    assert world.agent("mentions").code == 0
    assert repo.tip(pull.branch) == before
    assert "the default branch" in pull.comments[-1].body


def test_a_branch_that_appears_just_before_the_push_is_not_overwritten(world):
    issue, theirs = ready_issue(world.repo), []

    def commit():
        theirs.append(world.repo.commit({"theirs.txt": "mine\n"}, "agents/issue-1"))

    world.hub.fault("GET", PUSH, None, call=commit)
    step(world, *rounding())
    assert ([world.repo.tip("agents/issue-1")], world.repo.pulls) == (theirs, [])
    assert "refused the push" in issue.comments[-1].body


def test_a_pull_request_that_was_closed_after_a_kill_is_not_opened_again(world):
    killed_at(world, "POST", "/pulls$", "after")
    world.repo.close(world.repo.pulls[0])
    step(world)
    assert len(world.repo.pulls) == 1
