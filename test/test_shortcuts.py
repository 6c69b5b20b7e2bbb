"""The two shortcuts that most tests take give the same results as the real programs."""

import re

import pytest
from support import cases
from support.quick_claude import DOLLARS_A_MILLION
from support.world import World

LOG = cases.actions_log(cases.ERROR)
READ = {"tool": "Read", "input": {"file_path": "logs/1.log"}}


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


@pytest.mark.parametrize("first", [READ, cases.diagnosis(verdict="unheard of")])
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
