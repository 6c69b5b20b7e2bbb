"""`--help`, `--version` and shell completion."""

import re
from importlib.metadata import version

from agents import AGENTS


def completions(world, line):
    words = {"COMP_WORDS": line, "COMP_CWORD": line.count(" ")}
    result = world.agent(_AGENT_COMPLETE="bash_complete", **words)
    assert (result.code, result.err) == (0, ""), result
    return re.findall(r"plain,(.*)", result.out)


def test_help_puts_each_command_in_one_group(world):
    result = world.agent("--help")

    groups = {
        title: re.findall(r"(?m)^  ([a-z][a-z-]+)  +\S", body)
        for title, body in re.findall(r"(?m)^(\w.*):\n((?:  .*\n)+)", result.out)
    }
    names = [name for agent in AGENTS.values() for name in (agent.name, agent.alias) if name]
    assert (groups["Run"], groups["Run one agent"]) == (["tick", "watch"], [*dict.fromkeys(names)])
    assert groups["Set up and look after"] == ["setup", "check", "status", "scorecard"]
    assert [name for names in groups.values() for name in names] == completions(world, "agent ")
    assert "..." not in result.out.partition("Run:")[2]


def test_the_version_and_an_unknown_command(world):
    assert world.agent("--version").out == f"agent, version {version('tick-agents')}\n"
    unknown = world.agent("tik")
    assert unknown.code == 2 and "No such command" in unknown.err


def test_completion_knows_commands_and_options_and_runs_nothing(world):
    assert completions(world, "agent deploy") == ["deploy-doctor"]
    assert completions(world, "agent lessons add --en") == ["--env-file"]
    assert completions(world, "agent tick --env-file missing --dr") == ["--dry-run"]
    assert (
        "file,"
        in world.agent(
            _AGENT_COMPLETE="bash_complete", COMP_WORDS="agent tick --env-file ", COMP_CWORD=3
        ).out
    )
    for shell in ("zsh", "fish"):
        assert "_agent_completion" in world.agent(_AGENT_COMPLETE=f"{shell}_source").out
    assert world.hub.requests == []
