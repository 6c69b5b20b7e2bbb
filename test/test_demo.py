"""`agent demo` needs no account, and touches none of the user's own."""

import re

import pytest
from support import bubblewrap as bwrap
from support.cases import write

from sandbox import recorded

pytestmark = pytest.mark.no_shortcuts


@pytest.mark.usefixtures("bubblewrap")
def test_the_demo_catches_an_invented_quote_and_shows_each_agent_at_work(world):
    result = world.agent("demo", CLAUDE_BIN="no-such-program")

    assert result.code == 0, result
    scenes = result.out.split("\n===== ")
    introduction, first, second, mention, updated, fixed, disagreed, thumb, *later = scenes
    bystander, revert, recovered, again, checks, digest, labelled, red, green, merged, tested = (
        later
    )
    assert "recorded" in introduction
    assert "rejected evidence 1: the quote is not in that file" in result.err
    assert recorded.INVENTED not in first
    assert "contains null values" in first
    assert "```suggestion" in first
    assert "0 writes, 0 model calls" in second
    assert "is this ready?" in mention
    assert "Not yet. `discounted` returns the discount" in mention
    assert ("0 model calls" in updated, "🔴 **2 findings**" in updated) == (True, True)
    assert ("🟠 **1 finding**" in fixed, "Fixed as of" in fixed) == (True, True)
    assert "I withdraw this finding" in disagreed and "now resolved" in disagreed
    assert "<sub>pr-reviewer · no model call" in disagreed
    assert "✅ **No problems found**" in disagreed and "success: No problems found" in disagreed
    assert "now has it as a lesson" in thumb and "<!--" not in result.out
    assert "lessons.json" not in first + second + mention + thumb
    dossier = again.partition("In the model's dossier: lessons.json")[2].split("\n----- ")[0]
    assert "We never give money columns a default." in dossier
    assert "**Suspect:** #1" in first and "already broken" in bystander
    assert "0 model calls" in bystander and "which reverts #1" in revert
    assert "Issue #3 (closed)" in recovered and "✅ **Recovered**" in recovered
    assert "Backfill `currency`" in again
    assert "Flaky" in checks and "This change" in checks and "1 model call." in checks
    assert "/var/lib/postgresql 91% full" in digest
    assert "🟠 **warn**" in digest
    assert re.search(r"Pull request #\d+: Add a cart's mean price", labelled)
    assert "An empty cart divided by zero." in red
    assert "have passed" in green and "is merged" in merged
    assert "2 model calls" in tested and "✅ test, `sh test/price.sh`: passed." in tested
    assert "expected 10.05, got 10.5" in result.err
    assert (world.hub.requests, world.model.calls) == ([], 0)
    assert not (world.folder / "memory").exists()
    assert [*world.tmp.iterdir(), *world.home.iterdir()] == []


@pytest.mark.usefixtures("bubblewrap")
def test_the_live_demo_asks_claude_code(world):
    answers = {agent: iter(each) for agent, each in recorded.ANSWERS.items()}
    next(answers["deploy-doctor"])  # the one with the invented quote
    order = "deploy-doctor pr-reviewer mentions pr-reviewer mentions deploy-doctor ci-doctor"
    order += " health-digest"
    turns = [{"answer": next(answers[agent])} for agent in order.split()]
    turns[1]["answer"] = turns[1]["answer"] | {"summary": "Asked live."}
    world.model.play(*turns)
    for files, answer in zip(recorded.EDITS, recorded.ANSWERS["issue-worker"], strict=True):
        world.model.play(*(write(*file) for file in files.items()), {"answer": answer})

    result = world.agent("demo", "--live", "--json")

    calls = [tick["model_calls"] for tick in result.json["ticks"]]
    assert calls == [2, 0, 1, 0, 1, 1, 0, 0, 0, 0, 1, 1, 1, 1, 1, 0, 0, 2]
    assert "have passed" in result.out
    assert any("Asked live." in post["body"] for post in result.json["posts"])


def test_where_bubblewrap_does_not_work_the_demo_leaves_one_scene_out_and_says_why(world):
    result = world.agent("demo", PATH=bwrap.path_with_one_that_refuses(world))

    assert result.code == 0, result
    assert result.out.count("This scene is left out") == 1
    assert "I ran this repository's commands" not in result.out


def test_the_live_demo_says_how_to_get_a_credential(world):
    result = world.agent("demo", "--live", ANTHROPIC_API_KEY=None)

    assert result.code == 2
    assert "claude setup-token" in result.err
