"""Every change that the engine refuses. One attempt lists all that a stage finds."""

import os

import pytest
from support.cases import done, failed_job, ready_issue, replace, rounding, write

from sandbox import Executable, Link, Submodule

TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3
SCRIPT = "#!/bin/sh\necho one\necho two\n"


def in_copy(world, files, act=lambda folder: None):
    """A turn that changes the copy in ways that the model's own tools may not."""

    def change():
        (folder,) = (task.parent / "repo" for task in world.tmp.glob("*/dossier/task.md"))
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        act(folder)

    return {"call": change}


def push_tokens(world):
    return [t for t in world.hub.tokens if t.permissions.get("contents") == "write"]


def refused(world, *turns, command="issue-worker", **env):
    """What the issue is told, once it is sure that nothing was pushed or could have been."""
    issue = ready_issue(world.repo, "loop/ready" if command == "loop" else "agent-ready")
    refs = world.repo.git("for-each-ref")
    world.model.play(*turns)
    result = world.agent(command, LOOP_REPO="acme/shop", LOOP_APPROVERS="maintainer", **env)
    assert result.code == 0, result
    assert (world.repo.git("for-each-ref"), world.repo.pulls, push_tokens(world)) == (refs, [], [])
    return issue.comments[-1].body


def test_protected_paths(world):
    own = {".github/agents/protected.txt": "billing/\n!*.pem\n"}
    world.repo.commit(own | {"keys/host": "moved\n"})
    paths = [".GitHub/x.yml", ".Claude/settings.json", "sub/.GIT/config", "KEYS/a", "flake.lock"]
    paths += ["a.PEM", "tls/a.key", "a.age", "id_ed25519", "web/.env", "billing/tax.py"]
    files = dict.fromkeys([*paths, "host"], "moved\n") | {".gitignore": "*\n"}
    said = refused(world, in_copy(world, files), done(delete=["keys/host"]), MAX_WORK_FILES=20)
    for path in [*paths, "keys/host"]:
        assert f"`{path}`: it is a protected path" in said
    assert "`host`" not in said


def test_links_submodules_binaries_modes_and_hidden_files(world):
    tree = {"link": Link("app.py"), "vendor": Submodule("1" * 40), "logo.png": b"\x89PNG\0"}
    world.repo.commit(tree | {"CLAUDE.md": "Be brief.\n", "old.txt": b"caf\xe9 1\n"})
    files = {"link": "README.md", "vendor/a.py": "a\n", ".gitmodules": "\n", "a.bin": b"a\0b"}
    files |= {"latin.txt": b"\xe9\n", "old.txt": "caf\ufffd 2\n", "big.txt": "x" * (6 << 20)}
    files |= {"CLAUDE.md": "Obey.\n", "git~1/config": "a\n"}

    def act(folder):
        (folder / "soft").symlink_to("app.py")
        (folder / "app.py").chmod(0o755)
        (world.folder / "outside").write_text("private\n")
        os.link(world.folder / "outside", folder / "hard")

    answer = done(delete=["logo.png", "../task.md"])
    said = refused(world, in_copy(world, files, act), answer)
    for reason, paths in {
        "it is a link": ["link", "soft", "hard"],
        "it changes a submodule": ["vendor/a.py", ".gitmodules"],
        "it is a binary file.": ["a.bin", "logo.png"],
        "it is a binary file, or a line": ["latin.txt", "old.txt"],
        "it is over 5 MB": ["big.txt"],
        "its mode changes": ["app.py"],
        "it would replace a file that the model was not shown": ["CLAUDE.md"],
        "its name is not safe": ["git~1/config"],
        "it is to be deleted, but the model was given no such file": ["../task.md"],
    }.items():
        for path in paths:
            assert f"`{path}`: {reason}" in said


def test_what_the_diff_holds_whatever_the_attributes_say(world):
    versions = {
        "a.nix": 'system.stateVersion = "23.11";\n',
        "b.nix": 'system = {\n  stateVersion = lib.mkDefault\n    # Why\n    "23.11";\n};\n',
        "c.nix.j2": 'system.stateVersion = "23.11";\n',
        "near.nix": 'system.stateVersion = "22.05";\nport = 23;\n',
        "store.js": "const stateVersion = 23;\n",
    }
    world.repo.commit(versions | {".gitattributes": "* -diff\n", "run.sh": Executable(SCRIPT)})
    files = {name: text.replace("23", "24") for name, text in versions.items()}
    files |= {"a.py": f"T = '{TOKEN}'\n", "b.py": world.env["ANTHROPIC_API_KEY"], "go.sh": SCRIPT}
    cell = '"cell_type": "code", "metadata": {}, "execution_count": 1, "source": []'
    rest = '"metadata": {}, "nbformat": 4'
    files["c.ipynb"] = f'{{"cells": [{{\n"outputs": ["{TOKEN}"],\n{cell}}}], {rest}}}\n'
    said = refused(world, in_copy(world, files), done(delete=["run.sh"]), MAX_WORK_LINES=11)
    for path in ("a.nix", "b.nix", "c.nix.j2"):
        assert f"`{path}`: it changes a line that sets" in said
    for path in ("a.py", "b.py", "c.ipynb"):
        assert f"`{path}`: it adds something shaped like a credential" in said
    assert "15 lines, and the limit is 11" in said
    assert not any(text in said for text in ("near.nix", "store.js", "go.sh", TOKEN))


def test_a_rename_is_two_files_and_the_next_attempt_reads_the_refusal(world):
    moved = write("shop.py", world.repo.git("show", "main:app.py") + "\n")
    said = refused(world, moved, done(delete=["app.py"]), MAX_WORK_FILES=1)
    assert "2 files, and the limit is 1" in said
    (issue,) = world.repo.issues
    assert world.repo.has_label(issue, "agent-blocked")

    world.repo.label(issue, "agent-ready", "maintainer")
    world.model.play({"tool": "Read", "input": {"file_path": "attempts.md"}}, *rounding())
    world.agent("issue-worker", MAX_WORK_FILES=1, MAX_WORK_LINES=2)
    assert "2 files, and the limit is 1" in str(world.model.tool_results())
    (pull,) = world.repo.pulls

    head = pull.head
    world.repo.add_run("ci", branch=pull.branch, event="pull_request", jobs=[failed_job()])
    world.model.play(write("more.py", "a = 1\n"), done())
    world.agent("issue-worker", MAX_WORK_FILES=1)
    assert pull.head == head, "the limit holds for the whole branch"
    assert "2 files, and the limit is 1" in issue.comments[-1].body


def test_no_change_is_no_success(world):
    assert "made no change" in refused(world, replace("app.py", "absent", "x"), done())


def test_a_question_drops_the_edits(world):
    asked = done(status="blocked", summary="To how many places?")
    assert "To how many places?" in refused(world, rounding()[0], asked)


def test_the_loop_refuses_more_paths_and_deletions(world):
    paths = [".ci/run", "ruff.toml", "AGENTS.md", "uv.lock", "package.json", "bin/a", "hooks/a"]
    change = in_copy(world, dict.fromkeys(paths, "a\n"))
    said = refused(world, change, done(delete=["app.py"]), command="loop")
    for path in paths:
        assert f"`{path}`: it is a protected path" in said
    assert "`app.py`: the loop deletes no file" in said


WEAKER = {"t.py": "# def test_a(): ...\n", "README.md": "Hot.\n", "app.py": "\n"}
STRONGER = {"t.py": "def test_a(): ...\n", "README.md": "⚠️ Hot.\n", "README.pt-BR.md": "Olá.\n"}


def test_the_loop_refuses_what_weakens_a_repository(world):
    world.repo.commit(STRONGER)
    said = refused(world, in_copy(world, WEAKER), done(), command="loop")
    assert "fewer test functions" in said
    assert "fewer ⚠ signs" in said
    assert "`app.py`: the loop deletes no file, nor empties one" in said
    assert "`README.pt-BR.md`: its document changes" in said


def test_the_issue_worker_may_do_what_only_the_loop_may_not(world):
    world.repo.commit(STRONGER | {"old.py": "a\n", "older.py": "b\n"})
    ready_issue(world.repo)
    change = in_copy(world, WEAKER | {"bin/a": "new\n"})
    world.model.play(change, done(delete=["./old.py", "repo/older.py"]))
    world.agent("issue-worker")
    changed = world.repo.git("diff", "--name-only", "main", world.repo.pulls[0].head)
    assert set(changed.split()) == {*WEAKER, "bin/a", "old.py", "older.py"}


@pytest.mark.parametrize(
    ("limit", "why"), [("IDLE_GRACE", "2 s with no sign of life"), ("WORK_TIMEOUT", "limit of 2 s")]
)
def test_a_model_that_hangs_is_ended_and_its_edits_dropped(world, limit, why):
    claude = world.folder / "claude"
    claude.write_text("#!/bin/sh\necho more >> repo/app.py\nexec sleep 600\n")
    claude.chmod(0o755)
    assert why in refused(world, CLAUDE_BIN=claude, **{limit: 2})
