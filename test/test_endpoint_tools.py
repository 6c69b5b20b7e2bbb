"""The tools that we serve, on dummy files. No command puts a link in a dossier, so these do."""

import math

import pytest

from lib.model.endpoint.tools import Toolbox
from lib.model.interface import EDITING, READING

HIDDEN = "a dummy that must stay unread"


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "dossier"
    for path in (folder / "repo/.git", tmp_path / "outside"):
        path.mkdir(parents=True)
        (path / "dummy").write_text(HIDDEN)
    (folder / "task.md").write_text("the task\n")
    (folder / "repo/app.py").write_text("".join(f"line {n}\n" for n in range(1, 201)))
    (folder / "repo/file").symlink_to(tmp_path / "outside/dummy")
    (folder / "repo/folder").symlink_to(tmp_path / "outside")
    return folder


@pytest.fixture
def tool(folder):
    def tool(name, allowed=EDITING, ends=math.inf, **arguments):
        return Toolbox(folder, list(allowed), ends).run(name, arguments, 1000)

    return tool


def assert_out_of_reach(tool, path, reason):
    for name in ("read", "search", "list", "edit", "create"):
        said = tool(name, path=path, pattern="dummy", old="dummy", new="x", content="x")
        assert said.startswith("Error") and reason in said, (name, said)


def test_no_path_leads_out(tool, tmp_path):
    for path in ("../outside/dummy", "repo/../../outside", f"{tmp_path}/outside/dummy"):
        assert_out_of_reach(tool, path, "outside the dossier")
    assert (tmp_path / "outside/dummy").read_text() == HIDDEN


def test_no_link_is_followed(tool, tmp_path):
    for path in ("repo/file", "repo/folder", "repo/folder/dummy", "repo/folder/new"):
        assert_out_of_reach(tool, path, "through a link")
    assert [path.read_text() for path in (tmp_path / "outside").iterdir()] == [HIDDEN]


def test_a_git_directory_is_out_of_reach(tool):
    for path in ("repo/.git/dummy", "repo/sub/.GIT/config"):
        assert_out_of_reach(tool, path, "git directory")


def test_a_walk_passes_links_and_git_by(tool):
    assert tool("search", pattern="dummy") == "[Nothing was found.]"
    assert tool("list", pattern="**/*") == "repo/app.py\ntask.md"


def test_only_a_writer_writes_and_only_in_repo(tool, folder):
    for path in ("task.md", "repo/../task.md", "repository/new", "repo"):
        assert "only files under repo/" in tool("create", path=path, content="x")
        assert "only files under repo/" in tool("edit", path=path, old="task", new="x")
    assert "no such tool" in tool("create", READING, path="repo/new", content="x")
    assert "over 5 MB" in tool("create", path="repo/new", content="x" * 6_000_000)
    assert "Error" in tool("create", path="repo/" + "d/" * 450 + "new", content="x")
    assert (folder / "task.md").read_text() == "the task\n"
    assert not (folder / "repo/new").exists()


def test_a_pattern_cannot_hang_a_tool(tool, folder):
    (folder / "repo" / ("a" * 200)).write_text("a" * 100_000 + "!\n")
    assert tool("search", pattern="(a+)+$") == "[Nothing was found.]"
    assert tool("list", pattern="*a" * 100 + "b") == "[Nothing was found.]"
    assert "too complex" in tool("search", pattern="[a-z]{1000}" * 40, path="task.md")
    assert "ran out of time" in tool("search", pattern="line", ends=0)
    for pattern in ("(", r"(a)\1", "a" * 501, "\ud800"):
        assert tool("search", pattern=pattern).startswith("Error")


def test_pages_say_where_to_go_on_and_failures_are_text(tool):
    *rows, more = tool("read", path="repo/app.py").split("\n")
    assert more == f"[There is more. Go on with offset={len(rows) + 1}.]"
    assert tool("read", path="repo/app.py", offset="200") == "200\tline 200"
    assert "Narrow" in tool("search", pattern="line")
    assert "occurs 111 times" in tool("edit", path="repo/app.py", old="line 1", new="")
    for path in ("app.py", "repo", "a\0b", "x" * 300):
        assert tool("read", path=path).startswith("Error")
