"""The rules about layers that import-linter cannot see."""

import re
from pkgutil import resolve_name

from support import ROOT

from agents import AGENTS


def test_lib_names_no_agent():
    # Some names are ordinary words too. Those count only in quotes or backticks.
    ordinary = ("mentions", "feedback", "loop", "custom")
    names = [f"[\"'`]{name}[\"'`]" if name in ordinary else name for name in AGENTS]
    pattern = re.compile("|".join(names))

    found = [
        f"{path.relative_to(ROOT)}: {match[0]}"
        for path in (ROOT / "lib").rglob("*.py")
        for match in pattern.finditer(path.read_text(encoding="utf-8"))
    ]

    assert found == []


def test_the_functions_that_the_runner_loads_late_are_in_their_agents_own_package():
    for agent in AGENTS.values():
        package = agent.find.__module__.rpartition(".")[0]
        for name in filter(None, (agent.run, agent.replay_check)):
            assert resolve_name(name).__module__.startswith(f"{package}.")
