"""The two shortcuts that most tests take give the same results as the real programs."""

import re
import signal

import pytest
from support import cases
from support.quick_claude import DOLLARS_A_MILLION
from support.quick_tools import QuickTools
from support.world import World

LOG = cases.actions_log(cases.ERROR)
GREP = {"tool": "Grep", "input": {"pattern": "KeyError"}}


@pytest.fixture
def worlds(tmp_path, shared_forks):
    with World(tmp_path / "quick", shared_forks) as quick, World(tmp_path / "real") as real:
        yield quick, real


def ran_the_binary(world):
    return ["user-agent" in request["headers"] for request in world.model.requests]


def without_noise(data):
    """Leaves out times, and the last digits of a cost."""
    if isinstance(data, dict):
        return {key: without_noise(value) for key, value in data.items() if key != "seconds"}
    if isinstance(data, str):
        return re.sub(r"[\d.]+ s\b", "", data)
    return round(data, 12) if isinstance(data, float) else data


@pytest.mark.parametrize("model", DOLLARS_A_MILLION)
def test_a_plain_answer_is_asked_for_and_reported_alike(worlds, model):
    def seen(world):
        world.model.play(cases.diagnosis(why="It reads 'é' and \"✅\".\nThen it stops."))
        result = world.agent("diagnose", "--json", stdin=LOG, DEPLOY_DOCTOR_MODEL=model)
        assert result.code == 0, result
        ((path, headers, body),) = (request.values() for request in world.model.requests)
        tools = [tool["name"] for tool in body["tools"]], body["tools"][-1]["input_schema"]
        asked = path, headers["x-api-key"], body["model"], tools, world.model.prompts
        return without_noise(result.json), asked, body["system"][-1]["text"]

    (*quick, rules), (*real, system) = map(seen, worlds)

    assert quick == real
    assert rules and system.endswith(rules)
    assert [*map(ran_the_binary, worlds)] == [[False], [True]]


def read(path):
    return {"tool": "Read", "input": {"file_path": path}}


def test_plain_tools_make_the_same_commit_and_say_the_same(worlds):
    def seen(world):
        world.repo.commit({"old.txt": "one\ntwo\n", "bare.txt": "a\n\nb", "c.nix": "x\ny\n"})
        cases.ready_issue(world.repo)
        world.model.play(
            read("repo/README.md"),
            read("repo/bare.txt"),
            cases.write("new/deep/a.py", "a = 1\n\n"),
            cases.write("old.txt", "three"),
            cases.replace("c.nix", "x\n", "$& \\1\n"),
            *cases.rounding(),
        )
        result = world.agent("issue-worker")
        assert result.code == 0, result
        report = without_noise(world.agent("history", "--json").json["reports"][0])
        usage = [report[name] for name in ("turns", "input_tokens", "output_tokens", "cost_usd")]
        tree = world.repo.git("ls-tree", "-r", world.repo.pulls[0].head)
        return tree, usage, world.model.calls, [r["content"] for r in world.model.tool_results()]

    (*quick, brief), (*real, full) = map(seen, worlds)

    assert quick == real
    assert brief[:2] == full[:2]
    assert all(whole.startswith(start) for start, whole in zip(brief, full, strict=True))
    assert [*map(ran_the_binary, worlds)] == [[False] * 7, [True] * 7]


@pytest.mark.parametrize(
    "turn",
    [
        *map(read, ["/etc/a.txt", "../a.txt", "repo/missing.py", "repo/link.py", "repo/dos.txt"]),
        *(cases.write(path, "x") for path in ("../a.py", ".git/a.py", "link.py", "a.py/b.py")),
        {"tool": "Write", "input": {"file_path": "task.md", "content": "x"}},
        *(cases.write("b.py", text) for text in ("é", "a \n", "a ")),
        *(cases.replace("a.py", *change) for change in ("xy", "zy", "11", ("1", ""))),
    ],
)
def test_an_unusual_use_of_a_tool_is_not_plain(tmp_path, turn):
    (repo := tmp_path / "repo").mkdir()
    (repo / "a.py").write_text("x = x + 1\n")
    (repo / "dos.txt").write_bytes(b"a\r\n")
    (repo / "link.py").symlink_to("a.py")
    flags = {"--tools": "Read,Write,Edit", "--allowedTools": "Edit(./repo/**)", "--max-turns": "9"}
    tools = QuickTools(tmp_path, flags)

    assert not tools.plan(turn)
    assert tools.plan(cases.replace("a.py", "1", "2"))


@pytest.mark.real_claude
def test_a_marked_test_gets_the_real_binary_for_a_plain_answer(world):
    world.model.play(cases.diagnosis())

    assert world.agent("diagnose", stdin=LOG).code == 0
    assert ran_the_binary(world) == [True]


@pytest.mark.parametrize("first", [GREP, cases.diagnosis(verdict="unheard of")])
def test_any_other_turn_goes_to_the_real_binary(worlds, first):
    quick, _ = worlds
    quick.model.play(first, cases.diagnosis())

    assert quick.agent("diagnose", stdin=LOG).code == 0
    assert ran_the_binary(quick) == [True, True]
    assert quick.model.prompts[0].startswith("Diagnose")


def test_a_fork_has_its_own_variables_folder_input_and_exit_code(worlds):
    def seen(world):
        (world.cwd / "a.log").write_text(LOG)
        results = [
            world.agent("tick", REPO="no repository"),
            world.agent("tick"),
            world.agent("tick", REPO=None),
            world.agent("excerpt", "a.log"),
            world.agent("excerpt", "a.log", cwd=world.home),
            world.agent("excerpt", "-", stdin=b"\xff\r\n" * 50_000 + LOG.encode()),
        ]
        return [(result.code, result.out, result.err) for result in results]

    quick, real = map(seen, worlds)

    assert quick == real
    assert [code for code, *_ in quick] == [2, 0, 2, 0, 2, 0]


def test_a_fork_can_be_killed_and_the_next_one_runs(worlds):
    quick, _ = worlds
    (killer := quick.folder / "killer").write_text("#!/bin/sh\nkill -9 $PPID\n")
    killer.chmod(0o755)

    assert quick.agent("diagnose", stdin=LOG, CLAUDE_BIN=killer).code == -9
    assert quick.tick().code == 0


def test_forks_run_side_by_side_and_take_signals(worlds):
    def seen(world):
        watches = [world.start("watch", "--json", AGENTS_DB_URL="none") for _ in range(2)]
        assert [watch.stdout.readline() for watch in watches] == ["{\n"] * 2
        assert [watch.poll() for watch in watches] == [None] * 2
        watches[0].terminate()
        watches[1].kill()
        return [world.finish(watch).code for watch in watches]

    assert [*map(seen, worlds)] == [[0, -signal.SIGKILL]] * 2
