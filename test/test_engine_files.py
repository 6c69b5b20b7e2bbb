"""A change fits the repository: modes, line ends, Git LFS, names, and credentials that stay."""

from support.cases import done, ready_issue, replace, write
from support.commands import right_total, with_commands, wrong_total
from test_engine_refusals import TOKEN, in_copy, refused

from sandbox import Executable

LFS = "filter=lfs diff=lfs merge=lfs -text\n"
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a1' * 32}\nsize 81234\n"
PASSWORD = "s3cr3t-Pw9"
ADDRESS = f"DB: postgres://shop:{PASSWORD}@localhost:5432/test\n"


def blob(world, sha, path):
    return world.repo.store.run("cat-file", "blob", f"{sha}:{path}")


def pushed(world, *turns, **env):
    """Return a function that gives the mode and the bytes of a file in the new pull request."""
    issue = ready_issue(world.repo)
    world.model.play(*turns)
    result = world.agent("issue-worker", **{"MAX_WORK_FILES": 20} | env)
    assert (result.code, len(world.repo.pulls)) == (0, 1), issue.comments[-1].body
    head = world.repo.pulls[0].head

    def file(path):
        mode = world.repo.git("ls-tree", head, path)[3:6]
        return mode, blob(world, head, path)

    return file


def test_a_moved_file_keeps_its_mode_its_line_ends_and_its_bom(world):
    world.repo.commit(
        {
            "deploy.sh": Executable("#!/bin/sh\ncd .\n./build --old\n./upload --old\n"),
            "run": Executable("make all\nmake install\n"),
            "tool.py": "print(1)\nprint(2)\n",
            "sourced.sh": "#!/bin/sh\nalias l=ls\n",
            "Old.cs": b"\xef\xbb\xbfclass Old {\r\n  int size;\r\n}\r\n",
        }
    )
    moved = {
        "scripts/deploy.sh": '#!/bin/sh\ncd "$(dirname "$0")"\n../build --old\n../upload --old\n',
        "install": "make -s all\nmake -s install\n",
        "bin/tool": "#!/bin/python\nprint(1)\nprint(2)\n",
        "lib.sh": "#!/bin/sh\nalias l=ls\n",
        "New.cs": "class New {\n  int size;\n  int age;\n}\n",
    }
    answer = done(delete=["deploy.sh", "run", "tool.py", "sourced.sh", "Old.cs"])
    file = pushed(world, *(write(*each) for each in moved.items()), answer)
    assert file("scripts/deploy.sh") == ("755", moved["scripts/deploy.sh"].encode())
    assert [file(path)[0] for path in ("install", "bin/tool", "lib.sh")] == ["755", "755", "644"]
    assert file("New.cs") == (
        "644",
        b"\xef\xbb\xbfclass New {\r\n  int size;\r\n  int age;\r\n}\r\n",
    )


def test_a_new_script_is_executable_and_a_new_file_is_stored_as_git_would(world):
    world.repo.commit({".gitattributes": "*.bat eol=crlf\n*.txt text=auto\nraw.txt -text\n"})
    files = dict.fromkeys(["a.bat", "a.txt", "raw.txt", "a.eml", "sub/a.ini"], "a\r\nb\r\n")
    files |= {"sub/.gitattributes": "*.ini text\n"}
    files |= {"migrate": "#!/bin/sh\necho migrating\n", "lib.rs": "#![no_std]\n"}
    file = pushed(world, in_copy(world, files), done())
    assert (file("migrate")[0], file("lib.rs")[0]) == ("755", "644")
    assert {file(path)[1] for path in ("a.bat", "a.txt", "sub/a.ini")} == {b"a\nb\n"}
    assert {file(path)[1] for path in ("raw.txt", "a.eml")} == {b"a\r\nb\r\n"}


def test_paths_under_lfs_are_refused_even_if_the_change_takes_them_out(world):
    tree = {".gitattributes": f"*.csv {LFS}", "deep/.gitattributes": f"*.svg {LFS}b.csv !filter\n"}
    world.repo.commit(tree | {"prices.csv": POINTER, "gone.csv": POINTER})
    paths = ["prices.csv", "data/new.csv", "deep/er/a.svg"]
    files = dict.fromkeys([*paths, "deep/b.csv", "top.svg", ".gitattributes"], "# a\n")
    said = refused(world, in_copy(world, files), done(delete=["gone.csv"]))
    for path in [*paths, "gone.csv"]:
        assert f"`{path}`: it is stored in Git LFS" in said
    assert "b.csv" not in said and "top.svg" not in said


def test_the_changes_own_attributes_put_nothing_under_lfs(world):
    world.repo.commit({"data/old.csv": "a,b\n"})
    files = {"data/.gitattributes": f"*.csv {LFS}", "data/new.csv": "c,d\n"}
    said = refused(world, in_copy(world, files), done())
    assert "`data/new.csv`: it is stored in Git LFS" in said
    assert "`data/.gitattributes`: it changes which files are stored in Git LFS" in said


def test_names_that_differ_only_in_case_or_unicode_form_are_refused(world):
    old = ["Changelog.md", "Docs/a.md", "caf\u00e9.md", "tools", "Notes.md", "x/a", "X/b"]
    world.repo.commit({path: f"{path}\n" for path in old})
    clashing = ["CHANGELOG.md", "docs/b.md", "cafe\u0301.md", "Tools/a", "one.txt", "ONE.txt"]
    files = dict.fromkeys([*clashing, "NOTES.md", "x/c"], "new\n")
    said = refused(world, in_copy(world, files), done(delete=["Notes.md"]), MAX_WORK_FILES=20)
    assert said.count("differs from another only in letter case") == len(clashing)
    assert "NOTES.md" not in said and "x/c" not in said


def test_code_and_translations_whose_names_start_with_id_can_change(world):
    world.repo.commit({"src/id_generator.py": "START = 1\n", "locale/id_ID/app.po": "a\n"})
    turns = replace("src/id_generator.py", "1", "1000"), replace("locale/id_ID/app.po", "a", "b")
    assert pushed(world, *turns, done())("src/id_generator.py")[1] == b"START = 1000\n"


def test_a_credential_that_stays_is_pushed_and_never_stored(world):
    key = f"-----BEGIN PRIVATE KEY-----\n{'Ab1/' * 16}\n-----END PRIVATE KEY-----"
    old = {
        "compose.yml": f"é: 1\r\n{ADDRESS[:-1]}\r\n",
        "local.yml": "DB: postgres://postgres:postgres@localhost:5432/test\n",
        "key.py": f'KEY = """{key}"""  # 5432\n',
        "two.py": f"A, B = '{TOKEN}', '{TOKEN}'  # 5432\n",
    }
    world.repo.commit(old | {"before.yml": ADDRESS})
    new = {path: "# " + text.replace("5432", "5433") for path, text in old.items()}
    new["after.yml"] = ADDRESS.replace("5432", "5433")
    ready_issue(world.repo)
    world.model.play(in_copy(world, new), done(delete=["before.yml"]))
    world.hub.fault("POST", r"/pulls$", status=502, times=None)
    world.agent("issue-worker", MAX_WORK_FILES=20)

    stored = b"".join(path.read_bytes() for path in (world.folder / "memory").iterdir())
    assert b"5433" in stored
    assert not any(secret.encode() in stored for secret in (PASSWORD, TOKEN, "Ab1/Ab1/"))
    head = world.repo.git("for-each-ref", "--format=%(objectname)", "refs/heads/agent*/**")
    assert {path: blob(world, head, path).decode() for path in new} == new


def test_a_credential_is_not_changed_copied_moved_or_redacted(world):
    lines = "".join(f"line {number}\n" for number in range(9))
    world.repo.commit(dict.fromkeys(["changed", "copied", "redacted", "moved"], ADDRESS + lines))
    files = {
        "changed": ADDRESS.replace(PASSWORD, PASSWORD[:-1]) + lines,
        "copied": ADDRESS + ADDRESS + lines,
        "moved": lines + ADDRESS,
        "redacted": ADDRESS.replace(PASSWORD, "[redacted]") + lines,
    }
    said = refused(world, in_copy(world, files), done())
    for path in ("changed", "copied", "moved"):
        assert f"`{path}`: it adds something shaped like a credential" in said
    assert "`redacted`: it puts the word" in said
    assert PASSWORD[:-1] not in said


def test_a_move_holds_through_a_second_round_and_the_formatter(world, bubblewrap):
    with_commands(world.repo, {"old.sh": Executable("make all\r\nmake install\r\n")})
    first = write("new.sh", "make all\nmake install\n"), write("scratch", "a\n")
    second = write("new.sh", "ninja\n"), write("go.sh", "#!/bin/sh  \n"), right_total()[0]
    answer = done(delete=["old.sh", "scratch"])
    file = pushed(world, *first, wrong_total()[0], answer, *second, answer)
    assert (world.model.calls, world.repo.pulls[0].draft) == (2, False)
    assert (file("new.sh"), file("go.sh")) == (("755", b"ninja\r\n"), ("755", b"#!/bin/sh\n"))


def test_a_formatter_may_touch_a_credentials_line_and_its_crlf_is_stored_as_git_would(
    world, bubblewrap
):
    files = {".gitattributes": "*.cs eol=crlf\n", "a.cs": "int a;\n", "a.yml": ADDRESS}
    format = r"sed -i 's/$/\r/' a.cs && sed -i 's/DB:/db: /' a.yml"
    with_commands(world.repo, files, format=format, test="test $(wc -c < a.cs) = 7")
    file = pushed(world, replace("a.cs", "a;", "b;"), done())
    assert file("a.cs")[1] == b"int b;\n"
    assert file("a.yml")[1].decode() == ADDRESS.replace("DB:", "db: ")
    assert "✅ test" in world.repo.pulls[0].body


def test_a_command_adds_nothing_to_lfs_and_no_name_that_clashes(world, bubblewrap):
    files = {".gitattributes": f"*.csv {LFS}", "a.csv": POINTER, "Yarn.lock": "a\n"}
    with_commands(world.repo, files, lock="echo b > yarn.lock")
    assert "ran, its name, or a folder's, differs" in refused(world, done())
    with_commands(world.repo, format="echo b >> a.csv")
    assert "ran, it is stored in Git LFS" in refused(world, done())
