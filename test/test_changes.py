"""Reading a change from real git: its order, its limits, notebooks, pointers and attributes."""

import json
import os
import random
from datetime import UTC, datetime

import pytest
from support.cases import finding, open_pull, review

from lib.base.secrets import Secrets
from lib.config.rules import Rules
from lib.evidence import patches
from lib.evidence.change import FilePlace, read_change
from lib.evidence.diff import file_diffs
from lib.evidence.file_kinds import Role, is_pointer, role_of
from lib.evidence.notebooks import NotebookReader
from lib.git.command import Git
from lib.git.commit import Commit
from sandbox import git as sandbox
from sandbox.git import Link

TOKEN = "ghp_" + "a1B2" * 9
LFS = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'4d' * 32}\nsize 12345\n"
ANNEX = "SHA256E-s9--4d4d.csv"
LONG = "".join(f"line number {number}\n" for number in range(30))
HUGE = "x" * (5 * 2**20 + 1)


@pytest.fixture
def commits(tmp_path):
    """Makes one commit for each dictionary of files, each on top of the one before."""
    store = sandbox.Git(tmp_path / "git", "main")
    git = Git(store.path, {"PATH": os.environ["PATH"]})

    def make(*steps):
        shas = [None]
        for files in steps:
            shas.append(store.commit("refs/heads/main", shas[-1], files, "A", datetime.now(UTC)))
        return [Commit(git, sha) for sha in shas[1:]]

    return make


def read(base, head, budget=20_000_000, **options):
    return read_change(base, head, Rules(), Secrets(Rules().credential_shapes()), budget, **options)


def cell(*source, run=None, shown="", **more):
    outputs = [{"output_type": "stream", "text": [shown, "done"]}] if run else []
    ran = {"execution_count": run, "metadata": {}, "outputs": outputs}
    return {"cell_type": "code", **ran, "source": list(source), **more}


def book(*cells, indent=1, **metadata):
    whole = {"cells": cells, "metadata": metadata, "nbformat": 4}
    return json.dumps(whole, indent=indent, ensure_ascii=False) + "\n"


def changed(file):
    return [line.sign + line.text.strip() for line in file.lines() if line.sign != " "]


def assert_true_lines(file, old, new):
    """Each side of each hunk is an unbroken run of the file's own lines."""
    for hunk in file.hunks:
        for in_old, other_sign, text in ((True, "+", old), (False, "-", new)):
            side = [line for line in hunk.lines if line.sign != other_sign]
            first = side[0].number(in_old) if side else 1
            own = list(enumerate(text.splitlines(), 1))[first - 1 :][: len(side)]
            assert [(line.number(in_old), line.text) for line in side] == own


@pytest.mark.parametrize(
    ("role", "paths"),
    [
        (Role.CODE, "src/pay.py Makefile data/load.py contest.py latest/a.go Audit.java a.ipynb"),
        (Role.CODE, ".github/workflows/test.yml deploy/task.json k8s/app.yaml main.tf.json"),
        (Role.CODE, "db/migrations/1.sql db/migrations/1.xml web/package.json tsconfig.app.json"),
        (Role.CODE, "pom.xml requirements-dev.txt CMakeLists.txt .eslintrc.json"),
        (Role.TEST, "test/a.py Tests/A.cs a_test.go a.spec.ts __tests__/a.js PayTest.java"),
        (Role.PROSE, "README.md docs/guide.rst LICENSE notes.txt"),
        (Role.DATA, "a.json prices.CSV logo.svg fixtures/a.yml tests/__snapshots__/a.snap"),
        (Role.DATA, "pkg/testdata/a.go test/fixtures/package.json test/expected.txt"),
    ],
)
def test_the_role_of_a_path(role, paths):
    assert [path for path in paths.split() if role_of(path) != role] == []


def test_the_budget_goes_to_code_then_tests_then_prose_then_data(commits):
    names = ["a.json", "b.md", "c_test.go", "d.py"]
    base, head = commits({}, dict.fromkeys(names, LONG))

    assert [file.path for file in read(base, head).read] == names[::-1]
    assert read(base, head, budget=1200).unreadable == {"over_budget": ["a.json", "b.md"]}


def test_a_file_of_too_many_lines_is_checked_and_never_built(commits, monkeypatch):
    monkeypatch.setattr(patches, "parse_hunks", lambda patch: pytest.fail("Lines were built."))
    text = "\n" * 150_000 + f"a <<<<<<< b\n<<<<<<<<\n{TOKEN}\r\n>>>>>>>\r\n"
    base, head = commits({"grown.py": "a\n"}, {"grown.py": text, "new.py": text})

    change = read(base, head)

    assert change.unreadable == {"over_budget": ["grown.py", "new.py"]}
    assert change.checks == {
        "credential": [FilePlace("grown.py", 150_003), FilePlace("new.py", 150_003)],
        "conflict": [FilePlace("grown.py", 150_004), FilePlace("new.py", 150_004)],
    }
    assert [file.kind for file in file_diffs(base, head)] == ["too long", "too long"]


def test_the_checks_see_only_the_added_lines_of_an_unread_edit(commits):
    old = f"{TOKEN}\ngone\n<<<<<<< old\n{LONG}end"
    new = f"{TOKEN}\n+1\n\n{LONG}end\n<<<<<<< HEAD\n-\nkey = {TOKEN}"

    change = read(*commits({"a.py": old}, {"a.py": new}), budget=0)

    assert change.checks == {
        "conflict": [FilePlace("a.py", 35)],
        "credential": [FilePlace("a.py", 37)],
    }
    assert change.lines == 9


def test_a_small_edit_of_a_long_file_is_read(commits):
    text = "x\n" * 150_000
    (file,) = read(*commits({"a.py": text}, {"a.py": text + "y\n"})).read

    assert changed(file) == ["+y"]


def test_what_no_model_can_be_shown_is_unreadable_unless_it_is_a_picture_or_goes(commits):
    going = {"gone.bin": b"a\0", "gone.csv": LFS.replace("4d", "5e")}
    before = going | {"from.bin": b"b\0", "from.csv": LFS + "\n", "back.csv": LFS}
    after = dict.fromkeys(before) | {"to.bin": b"b\0", "to.csv": LFS + "\n", "back.csv": "1,2\n"}
    not_text = {
        "big.sql": HUGE,
        "nul.sh": b"#!/bin/sh\n\0\nrm -r x\n",
        "script.png": b"#!/bin/sh\n\0",
        "wide.ps1": "Remove-Item x".encode("utf-16"),
    }
    media = {"film.mp4": HUGE, "font.woff2": b"wOF2\0", "Logo.PNG": b"\x89PNG\0"}
    pointers = {"annex.csv": Link(f"../.git/annex/objects/a/b/{ANNEX}"), "model.py": LFS}

    change = read(*commits(before, after | not_text | media | pointers))

    assert change.unreadable == {"not_text": list(not_text), "stored_elsewhere": list(pointers)}
    assert change.unread == {
        "binary": sorted([*not_text, *media, "gone.bin"]),
        "stored_elsewhere": ["annex.csv", "gone.csv", "model.py"],
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (LFS.replace("\n", "\r\n"), True),
        (LFS.replace("oid", "ext-0-zip sha256:4d\noid"), True),
        (f"/annex/objects/{ANNEX}\n", True),
        (f"A pointer looks like this:\n{LFS}", False),
        (LFS + LONG * 3, False),
        (".git/annex/tmp\n.git/annex/objects/\n", False),
    ],
)
def test_a_pointer_is_known_by_its_content(text, expected):
    assert is_pointer(text.encode()) is expected


def test_a_notebook_that_only_ran_again_has_no_lines_but_its_outputs_are_checked(commits):
    timed = {"execution": {"iopub.status.idle": "12:00"}}
    old = book(cell("a = 1"), cell("b = 2", metadata={"tags": []}), cell(run=1, shown=TOKEN))
    new = book(
        cell("a = 1", run=7, metadata=timed, attachments={"a.png": {"image/png": "iVBO"}}),
        cell("b = 2", run=8, shown=f"key {TOKEN}", metadata={"tags": [], **timed}),
        cell(run=9, shown=TOKEN),
        widgets={"state": {"id": 1}},
    )
    base, head = commits({"a.ipynb": old}, {"a.ipynb": new})

    change = read(base, head)

    assert (change.has_lines_to_read, change.lines, change.unread) == (False, 0, {})
    (place,) = change.checks["credential"]
    assert f"key {TOKEN}" in new.splitlines()[place.line - 1]
    assert [file.hunks for file in file_diffs(base, head)] == [[]]
    assert TOKEN in next(file_diffs(base, head, in_full=True)).patch()


def test_a_notebook_that_outputs_make_larger_than_5_mb_is_read(commits):
    old, new = book(cell("rate = 19")), book(cell("rate = 21", run=1, shown=HUGE))

    (file,) = read(*commits({"a.ipynb": old}, {"a.ipynb": new}), budget=500).read

    assert changed(file) == ['-"rate = 19"', '+"rate = 21"']


def test_the_lines_of_a_notebook_are_the_files_own_and_no_source_is_hidden(commits):
    rng = random.Random(0)

    def version(sources):
        cells = [cell(text, run=rng.choice([None, 1, 2]), shown="PICTURE") for text in sources]
        cells = [dict(rng.sample(list(c.items()), len(c))) for c in cells]
        text = book(*cells, indent=rng.choice([1, 1, 1, "\t"]))
        return rng.choice(["", "\ufeff"]) + text.replace("\n", rng.choice(["\n", "\n", "\r\n"]))

    sources = [f'é "outputs": [{n}' for n in range(6)]
    olds, news = ({f"{n}.ipynb": version(rng.sample(sources, 3)) for n in range(12)} for _ in "ab")
    olds["gone.ipynb"], news["new.ipynb"] = book(cell(LONG, run=1)), book(cell("b", run=1))

    files = list(file_diffs(*commits(olds, news | {"gone.ipynb": None})))

    assert len(files) == 14
    for file in files:
        old, new = olds.get(file.old_path, ""), news.get(file.path, "")
        assert_true_lines(file, old, new)
        assert "PICTURE" not in file.patch()
        for source in (json.dumps(text, ensure_ascii=False) for text in sources):
            assert source in old or source not in new or f"+{source}" in changed(file)


@pytest.mark.parametrize(
    "text",
    [
        '{"cells": [{\n"outputs": [], "source": ["run()"]\n}]}',
        '{"cells": [{\n"source": ["run()"], "outputs": [\n1\n]\n}]}',
        '{"cells": [{\n"outputs": [\n1\n], "source": ["run()"]\n}]}',
        '{"cells": [{\n"source": [\n"\\"outputs\\": [",\n"run()"\n]\n}]}',
        '{"cells": [{\n"metadata": {\n"outputs": "run()"\n}\n}]}',
        book(cell("run()", run=1), indent=None),
    ],
)
def test_a_line_that_holds_anything_but_outputs_is_kept(text):
    assert b"run()" in NotebookReader().read(text.encode()).text


@pytest.mark.parametrize(
    "text",
    ["[]", '{"cells": 1}', '{"cells": []} x', "[" * 100_000, '{"cells": [' + "\n" * 2**22 + "]}"],
    ids=["list", "no cells", "more after it", "too deep", "too many lines"],
)
def test_what_is_no_notebook_or_costs_too_much_is_not_parsed(text):
    assert NotebookReader().read(text.encode()) is None


def test_a_notebook_that_cannot_be_parsed_is_an_ordinary_file(commits):
    broken = "<<<<<<< HEAD\n" + book(cell("a", run=1, shown="PICTURE"))

    change = read(*commits({"a.ipynb": book(cell("a"))}, {"a.ipynb": broken}))

    assert "PICTURE" in change.diff()
    assert change.checks == {"conflict": [FilePlace("a.ipynb", 1)]}


def test_only_the_wanted_paths_are_compared_under_either_name(commits):
    base, head = commits({"old.py": LONG}, {"old.py": None, "new.py": LONG + "x\n", "b.py": "b\n"})

    (file,) = file_diffs(base, head, only="old.py".__eq__)

    assert (file.path, changed(file)) == ("new.py", ["+x"])


def test_attributes_come_from_every_folder_with_gits_precedence(commits):
    attributes = {
        ".gitattributes": "\ufeff*.ts text linguist-generated=true\r\n# *.py linguist-generated\r\n"
        "[attr]made linguist-generated\r\n*.c made\r\nout/ linguist-generated\r\n",
        "api/.gitattributes": "own.ts -linguist-generated\nno.ts linguist-generated=false\n"
        'reset.ts !linguist-generated\n/client.go linguist-generated\n"é b.go" linguist-generated',
    }
    marked = ["a.c", "api/a.ts", "api/client.go", "api/é b.go", "own.ts", "rust/Cargo.lock"]
    plain = ["a.py", "api/no.ts", "api/own.ts", "api/reset.ts", "api/v2/client.go", "out/a.py"]

    change = read(*commits(attributes, dict.fromkeys(marked + plain, "x\n")))

    assert change.unread == {"generated": marked}


def test_attributes_come_from_the_commit_that_is_named_and_never_from_the_head(commits):
    hiding = "* -diff binary filter=lfs linguist-generated\n"
    files = {".gitattributes": hiding, "api/.gitattributes": hiding, "api/a.py": "new\n"}
    base, head = commits({"api/a.py": "old\n"}, files)
    (tip,) = commits({"api/.gitattributes": "a.py linguist-generated\n"})

    assert read(base, head, attributes_from=tip).unread == {"generated": ["api/a.py"]}
    assert read(base, head).unread == {}
    assert "-old\n+new\n" in read(base, head).diff()


def test_a_finding_in_a_notebook_is_posted_on_its_true_line(world):
    old, new = (book(cell(f"rate = {n} / 100", run=n, shown=f"{n}" * 99_000)) for n in (19, 21))
    world.repo.commit({"tax.ipynb": old, "api/.gitattributes": "client.ts linguist-generated\n"})
    pull = open_pull(world.repo, {"tax.ipynb": new, "api/client.ts": "x\n" * 1100})
    world.model.play(review(finding("rate = 21 / 100", "tax.ipynb")))

    assert world.agent("pr-reviewer").code == 0

    (inline,) = pull.review_comments
    assert "rate = 21" in new.splitlines()[inline.line - 1]
    assert "very large" not in pull.comments[0].body
