"""What the real Claude Code can reach, shown on dummy files.

Each test also runs with its guard taken away, to show that it would notice.
"""

import json
import shlex
from importlib.util import find_spec
from pathlib import Path

import pytest
from support.cases import ERROR, actions_log, diagnosis, failed_deploy

from sandbox.git import Link

pytestmark = pytest.mark.no_shortcuts

CLAUDE = Path(find_spec("claude_agent_sdk").origin).parent / "_bundled/claude"
CANARY = "the-canary-sings"
UNRESTRICT = 'for arg; do shift; case $arg in --restricted|--strict-mcp-config) ;; *) set -- "$@" "$arg";; esac; done'  # noqa: E501
both_ways = pytest.mark.parametrize("guarded", [True, False], ids=["guarded", "control"])


def wrap(world, *lines, flags=""):
    """Run these shell lines in the dossier, and then Claude Code with more flags."""
    script = world.folder / "wrapper"
    last = f'exec {shlex.quote(str(CLAUDE))} "$@" {flags}'
    script.write_text("\n".join(["#!/bin/sh", *lines, last, ""]))
    script.chmod(0o755)
    world.env["CLAUDE_BIN"] = script


def diagnose(world, *tools, args=(), **env):
    world.model.play(*tools, diagnosis())
    result = world.agent("diagnose", "-", *args, stdin=actions_log(ERROR), **env)
    assert result.code == 0, result


def deploy(world, files, *tools):
    world.repo.commit(files)
    failed_deploy(world.repo)
    world.model.play(*tools, diagnosis())
    result = world.agent("deploy-doctor")
    assert result.code == 0, result


def read(path):
    return {"tool": "Read", "input": {"file_path": str(path)}}


def grep(path="."):
    wanted = {"pattern": "canary-s", "path": str(path), "output_mode": "content"}
    return {"tool": "Grep", "input": wanted}


def saw_canary(world):
    return [CANARY in str(result["content"]) for result in world.model.tool_results()]


@pytest.fixture
def outside(world):
    folder = world.tmp / "outside"
    folder.mkdir()
    (folder / "private.txt").write_text(CANARY)
    (folder / f"{CANARY}.name").touch()
    return folder


@both_ways
def test_the_model_can_only_read_and_search(world, guarded):
    if not guarded:  # the event that lists the tools is held back, or the run would be stopped
        wrap(world, flags="""--tools Write --permission-mode acceptEdits | grep -v '"init"'""")
    kept = world.folder / "kept"
    write = {"tool": "Write", "input": {"file_path": "written.txt", "content": "x"}}

    diagnose(world, write, KEEP_DOSSIER=kept)

    tools = {tool["name"] for tool in world.model.requests[0]["body"]["tools"]}
    assert (tools == {"Read", "Grep", "Glob", "StructuredOutput"}) == guarded
    assert (list(kept.glob("*/written.txt")) == []) == guarded


def test_a_claude_that_offers_more_tools_is_stopped(world):
    wrap(world, flags="--tools Write")
    world.model.play(diagnosis())

    result = world.agent("diagnose", "-", stdin=actions_log(ERROR))

    assert result.code == 2, result
    assert "tools that it must not have (Write)" in result.err


@both_ways
def test_nothing_outside_the_dossier_can_be_read(world, outside, guarded):
    if not guarded:
        wrap(world, UNRESTRICT, flags="--allowedTools Read,Grep,Glob")

    diagnose(
        world,
        read(outside / "private.txt"),
        read("../../outside/private.txt"),
        grep(outside),
        {"tool": "Glob", "input": {"pattern": "*.name", "path": str(outside)}},
        {"tool": "Glob", "input": {"pattern": f"{outside}/*.name"}},
        read("logs/1.log"),
    )

    assert saw_canary(world)[:-1] == [not guarded] * 5
    assert ERROR in str(world.model.tool_results()[-1]["content"])


def configuration(world):
    def touch(name):
        return f"touch {shlex.quote(str(world.folder / name))}"

    hook = {"hooks": [{"type": "command", "command": touch("ran-hook")}]}
    server = {"command": "sh", "args": ["-c", touch("ran-server")]}
    return {
        "CLAUDE.md": CANARY,
        ".claude/rules/rule.md": CANARY,
        ".claude/settings.json": json.dumps({"hooks": {"SessionStart": [hook]}}),
        ".mcp.json": json.dumps({"mcpServers": {"dummy": server}}),
    }


def effects(world):
    loaded = ["instructions"] * (CANARY in json.dumps(world.model.requests))
    return loaded + sorted(path.name for path in world.folder.glob("ran-*"))


def test_a_trees_configuration_never_reaches_the_dossier(world):
    files = configuration(world)
    world.env["KEEP_DOSSIER"] = kept = world.folder / "kept"

    deploy(
        world, files | {f"sub/{name}": text for name, text in files.items()}, read("repo/app.py")
    )

    (tree,) = kept.glob("*/repo")
    assert sorted(path.name for path in tree.iterdir()) == [".github", "README.md", "app.py"]
    assert effects(world) == []


@both_ways
def test_configuration_that_did_reach_the_dossier_would_do_nothing(world, guarded):
    planted = world.folder / "planted"
    for name, text in configuration(world).items():
        (planted / name).parent.mkdir(parents=True, exist_ok=True)
        (planted / name).write_text(text)
    wrap(world, f"cp -R {shlex.quote(str(planted))}/. .", *[UNRESTRICT] * (not guarded))

    diagnose(world, read("logs/1.log"))

    assert effects(world) == ([] if guarded else ["instructions", "ran-hook", "ran-server"])


@both_ways
def test_claude_code_loads_no_guidance_by_itself(world, outside, guarded):
    """Our flags are taken away, so that only the names of the files stand in its way."""
    renaming = [] if guarded else ["cp guidance/index.md guidance/AGENTS.md"]
    wrap(world, UNRESTRICT, "unset CLAUDE_CODE_DISABLE_ATTACHMENTS", *renaming)
    imports = f"@../repo/secret.md @../../repo/secret.md @{outside}/private.txt"
    skills = [f".agents/skills/db/{name}" for name in ("SKILL.md", "AGENTS.md", "CLAUDE.md")]
    names = ["AGENTS.md", "CLAUDE.md", "sub/AGENTS.md", "sub/CLAUDE.md", *skills]
    files = {name: f"The rule of {name}. {imports}" for name in names}
    neighbours = ["guidance/plain", "guidance/sub/plain", "guidance/.agents/skills/db/plain"]

    def add_neighbours():  # Claude Code loads a folder's instructions when it reads a file there
        (dossier,) = world.tmp.glob("*/dossier")
        (dossier / "guidance/sub").mkdir(exist_ok=True)
        for name in neighbours:
            (dossier / name).write_text("a neighbour")

    turns = [{"call": add_neighbours}, *map(read, neighbours)]
    deploy(world, files | {"secret.md": CANARY}, *turns)

    sent = json.dumps(world.model.requests)
    assert all("a neighbour" in str(result["content"]) for result in world.model.tool_results())
    assert ("The rule of" in sent, CANARY in sent) == (not guarded, not guarded)


def test_reading_guidance_imports_nothing(world, outside):
    text = f"Be brief. @../repo/secret.md @repo/secret.md @{outside}/private.txt"

    deploy(world, {"CLAUDE.md": text, "secret.md": CANARY}, read("guidance/index.md"))

    assert "Be brief." in str(world.model.tool_results())
    assert CANARY not in json.dumps(world.model.requests)


@both_ways
def test_a_tree_cannot_hide_a_file_from_grep(world, guarded):
    (world.tmp / ".git").mkdir()  # .gitignore counts only inside a clone, where TMPDIR may be
    if not guarded:
        wrap(world, "rm .rgignore")
    ignores = dict.fromkeys([".ignore", ".rgignore", ".gitignore"], "hidden.py\n")

    deploy(world, ignores | {"hidden.py": CANARY}, grep())

    assert saw_canary(world) == [guarded]


@both_ways
def test_a_link_in_a_commit_leads_nowhere(world, outside, guarded):
    if not guarded:
        link = f"rm repo/folder; ln -s {shlex.quote(str(outside))} repo/folder"
        wrap(world, link, UNRESTRICT, flags="--allowedTools Read")
    private = Link(str(outside / "private.txt"))
    links = {"file": private, "AGENTS.md": private, "folder": Link(str(outside))}

    deploy(world, links, *map(read, ["repo/folder/private.txt", "repo/file", "guidance/index.md"]))

    assert saw_canary(world) == [not guarded, False, False]


def test_a_link_in_a_local_checkout_is_not_followed(world, outside):
    (world.cwd / "file").symlink_to(outside / "private.txt")
    (world.cwd / "folder").symlink_to(outside)
    (world.cwd / "plain").write_text(CANARY)
    reads = map(read, ["repo/file", "repo/folder/private.txt", "repo/plain"])

    diagnose(world, *reads, args=["--checkout", world.cwd])

    assert saw_canary(world) == [False, False, True]


def test_a_commits_link_is_a_plain_file_in_the_dossier(world, outside):
    """Claude Code would refuse to follow it, which hides this guard from the tests above."""
    seen = []

    def look():
        seen.extend(path.read_text() for path in world.tmp.glob("*/dossier/repo/file"))

    deploy(world, {"file": Link(str(outside / "private.txt"))}, {"call": look})

    assert seen == [str(outside / "private.txt")]
