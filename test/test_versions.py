"""The table of versions: each format, the order of versions, and files that cannot be read."""

import json
from itertools import pairwise

import pytest
from support import locks

from lib.base.text import decoded
from lib.pulls.versions.formats import format_of
from lib.pulls.versions.moves import compare
from lib.pulls.versions.numbers import number
from lib.pulls.versions.pins import Unreadable
from lib.pulls.versions.reading import pins_in

A, B = "a" * 40, "b" * 40
CI = ".github/workflows/ci.yml"
FORMATS = [
    ("package-lock.json", locks.npm),
    ("web/npm-shrinkwrap.json", locks.npm_1),
    ("pnpm-lock.yaml", locks.pnpm),
    ("pnpm-lock.yaml", locks.pnpm_6),
    ("pnpm-lock.yaml", locks.pnpm_5),
    ("yarn.lock", locks.yarn),
    ("yarn.lock", locks.berry),
    ("uv.lock", locks.uv),
    ("poetry.lock", locks.poetry),
    ("Cargo.lock", locks.cargo),
    ("Gemfile.lock", locks.bundler),
]


def moves(path, old, new):
    sides = (pins_in(format_of(path), decoded(text.encode()), "it") for text in (old, new))
    return [
        "; ".join([f"{move.kind.name} {move.name}: {move.old} > {move.new}", *move.notes])
        for move in compare(path, *sides)
    ]


@pytest.mark.parametrize(("path", "lock"), FORMATS)
def test_each_format_shows_each_kind_of_move(path, lock):
    same = ["@s/same 1.0.0", "two 1.0.0"]
    old = lock(*same, "@s/a 1.9.0", "b 0.1.0", "c 2.0.0", "d 1.0.0", "e 1.0.0", "f 1.0.0")
    new = lock(
        *(*same, "@s/a 2.0.0", "b 0.2.0", "c 1.10.0", "d 1.0.0 bbbb"),
        *("e 1.0.0 aaaa other.example", "g 1.0.0", "two 2.0.0"),
    )

    found = moves(path, old, "\ufeff" + new.replace("\n", "\r\n"))

    assert "now from https://other.example" in found[4]
    assert [line.partition("; was")[0] for line in found] == [
        "MAJOR @s/a: 1.9.0 > 2.0.0",
        "BEFORE_1 b: 0.1.0 > 0.2.0",
        "DOWNGRADE c: 2.0.0 > 1.10.0",
        "CONTENTS d: 1.0.0 > 1.0.0; its hash changed",
        "SOURCE e: 1.0.0 > 1.0.0",
        "REMOVED f: 1.0.0 > ",
        "ADDED g:  > 1.0.0",
        "MAJOR two: 1.0.0 > 2.0.0; still has 1.0.0",
    ]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("1.9.0", "1.10.0", ["MINOR p: 1.9.0 > 1.10.0"]),
        ("0.0.1", "0.0.2", ["BEFORE_1 p: 0.0.1 > 0.0.2"]),
        ("0.9.0", "1.0.0", ["MAJOR p: 0.9.0 > 1.0.0"]),
        ("2025.1", "2026.1", ["UNORDERED p: 2025.1 > 2026.1"]),
        ("1.0.0 2.0.0", "1.0.1 2.1.0", ["MINOR p: 2.0.0 > 2.1.0", "PATCH p: 1.0.0 > 1.0.1"]),
        ("3.1.1 3.1.1 2.0.0", "3.1.5 3.1.5 3.1.5 2.0.0", ["PATCH p: 3.1.1 > 3.1.5"]),
        ("7.5.0 7.6.0", "7.7.0", ["MINOR p: 7.6.0 > 7.7.0", "MINOR p: 7.5.0 > 7.7.0"]),
        ("0.14.0", "0.10.0 0.14.0", ["ADDED p:  > 0.10.0; still has 0.14.0"]),
        ("1.0.0 2.0.0", "2.0.0", ["REMOVED p: 1.0.0 > ; still has 2.0.0"]),
        ("1.0.0 2.0.0", "1.0.0", ["REMOVED p: 2.0.0 > ; still has 1.0.0"]),
        (
            "1.7.2 1.7.3",
            "2.0.1",
            ["MAJOR p: 1.7.3 > 2.0.1", "REMOVED p: 1.7.2 > ; still has 2.0.1"],
        ),
        ("1.0.0 5.0.0", "2.0.0 5.0.0", ["MAJOR p: 1.0.0 > 2.0.0"]),
        ("1.0.0 2.0.0", "2.0.0 1.0.0", []),
    ],
)
def test_old_versions_are_paired_with_new_ones(old, new, expected):
    sides = (locks.npm(*(f"p {version}" for version in side.split())) for side in (old, new))
    assert moves("package-lock.json", *sides) == expected


def test_versions_are_in_the_order_of_their_releases():
    order = "1.0.dev1 1.0a2 1.0.0-beta.2 1.0.0-beta.10 1.0rc1 v1 1.0.post1 1.0.0.1 1.10 1!0.1"
    assert all(number(low) < number(high) for low, high in pairwise(order.split()))
    assert number("1.0+cpu") == number("1.0.0")
    assert [number(each) for each in ("main", "", "12ab34c", "9" * 5000)] == [None] * 4


def in_npm(version):
    folders = {"node_modules/p": {"version": "1.0.0"}, "a": {"dependencies": {"p": "*"}}}
    folders |= {"a/node_modules/p": {"version": version}} if version != "1.0.0" else {}
    return locks.npm("p 2.0.0", folders=folders)


def in_pnpm(version):
    importer = f"importers:\n  a:\n    dependencies:\n      p:\n        version: {version}(q@1)\n"
    return locks.pnpm("p 1.0.0", "p 2.0.0") + importer


def in_berry(version):
    return locks.berry("p 1.0.0", "p 2.0.0") + (
        '"a@workspace:a":\n  version: 0.0.0-use.local\n  resolution: "a@workspace:a"\n'
        f'  dependencies:\n    p: "npm:^{version}"\n'
    )


def in_cargo(version):
    own = f'[[package]]\nname = "a"\nversion = "{version}"\ndependencies = ["p {version}"]\n'
    return locks.cargo("p 1.0.0", "p 2.0.0") + own


def in_uv(version):
    return locks.uv("p 1.0.0", "p 2.0.0") + (
        '[[package]]\nname = "a"\nsource = { editable = "a" }\n'
        f'dependencies = [{{ name = "p", version = "{version}" }}]\n'
    )


@pytest.mark.parametrize(
    ("path", "lock"),
    [
        ("package-lock.json", in_npm),
        ("pnpm-lock.yaml", in_pnpm),
        ("yarn.lock", in_berry),
        ("Cargo.lock", in_cargo),
        ("uv.lock", in_uv),
    ],
)
def test_a_workspace_moves_between_two_versions_that_both_stay(path, lock):
    assert moves(path, lock("1.0.0"), lock("2.0.0")) == ["MAJOR p: 1.0.0 > 2.0.0; still has 1.0.0"]


GIT = "https://me:secret@git.example/acme/p"


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (
            "package-lock.json",
            locks.npm(folders={"node_modules/p": {"version": "1.0", "resolved": f"{GIT}#SHA"}}),
        ),
        (
            "pnpm-lock.yaml",
            f"lockfileVersion: '9.0'\npackages:\n  p@git+{GIT}#SHA:\n    version: 1.0\n"
            f"    resolution: {{commit: SHA, repo: {GIT}, type: git}}\n",
        ),
        ("yarn.lock", f'"p@{GIT}":\n  version "1.0"\n  resolved "{GIT}/tar.gz/SHA"\n'),
        ("yarn.lock", f'{locks.berry()}p@x:\n  version: 1.0\n  resolution: "p@{GIT}#commit=SHA"'),
        (
            "uv.lock",
            f'version = 1\n[[package]]\nname = "p"\nversion = "1.0"\nsource.git = "{GIT}?a=b#SHA"',
        ),
        (
            "poetry.lock",
            '[metadata]\n[[package]]\nname = "P"\nversion = "1.0"\n[package.source]\n'
            f'type = "git"\nurl = "{GIT}"\nresolved_reference = "SHA"',
        ),
        ("Cargo.lock", f'[[package]]\nname = "p"\nversion = "1.0"\nsource = "git+{GIT}?a=b#SHA"'),
        ("gems.locked", f"GIT\n  remote: {GIT}\n  revision: SHA\n  specs:\n    p (1.0)\n"),
    ],
    ids=lambda value: value[:15],
)
def test_a_package_from_git_shows_its_commit_and_never_its_login(path, text):
    old, new = text.replace("SHA", A), text.replace("SHA", B)
    assert moves(path, old, new) == ["CONTENTS p: 1.0 (aaaaaaa) > 1.0 (bbbbbbb)"]
    (forked,) = moves(path, old, new.replace("acme", "fork"))
    assert forked.endswith("https://git.example/acme/p, now from https://git.example/fork/p")


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("package-lock.json", locks.npm_1("p 1.0.0"), locks.npm("p 1.0.0")),
        (
            "package-lock.json",
            locks.npm("p 1.0.0", "q 1.0.0"),
            locks.npm("p 1.0.0", "q 1.0.0").replace("resolved", "x", 1),
        ),
        ("pnpm-lock.yaml", locks.pnpm_5("a_b 1.0.0"), locks.pnpm("a_b 1.0.0")),
        ("yarn.lock", locks.yarn("p 1.0.0"), locks.yarn("p 1.0.0").replace('"p@^', '"q@npm:p@^')),
        (
            "yarn.lock",
            locks.berry("p 1.0.0"),
            locks.berry("p 1.0.0") + '"p@patch:x":\n  version: 1.0.0\n'
            '  resolution: "p@patch:p@npm%3A1.0.0#optional!builtin<compat/p>::hash=abc123"\n',
        ),
    ],
    ids=["a newer format", "no URL", "peers", "an alias", "a built-in patch"],
)
def test_another_way_to_write_the_same_thing_is_no_move(path, old, new):
    assert moves(path, old, new) == []


def test_a_swap_that_keeps_the_version_shows():
    old = locks.npm("p 1.0.0", "p 1.0.0")

    def swapped(this, that):
        return moves("package-lock.json", old, old.replace(this, that, 1))[0]

    assert swapped("/p/-/p-", "/q/-/q-").endswith(f"from https://{locks.HOST}/q/-/q-1.0.0.tgz")
    assert swapped("aaaa", "bbbb").endswith("its hash changed")
    assert "hash was removed" in moves("package-lock.json", old, old.replace("integrity", "x"))[0]


def test_a_new_cache_key_is_no_change_of_contents():
    old, new = locks.berry("p 1.0.0", cache="8"), locks.berry("p 1.0.0 bbbb")
    assert moves("yarn.lock", old, new)[0].startswith("RESTATED")


def test_both_documents_of_a_pnpm_lock_are_read():
    old = f"---\n{locks.pnpm('pnpm 11.0.0')}\n---\n{locks.pnpm('p 1.0.0')}"
    found = moves("pnpm-lock.yaml", old, old.replace("1.0.0", "1.0.1"))
    assert found == ["PATCH p: 1.0.0 > 1.0.1", "PATCH pnpm: 11.0.0 > 11.0.1"]


def test_go_follows_a_major_version_in_the_path_and_a_replacement():
    old = """module go.example/shop
go 1.22
require go.example/db v1.9.0
require (
\tgo.example/log v1.0.0 // indirect
\tgo.example/x v0.0.0-20250101000000-aaaaaaaaaaaa
)
exclude go.example/db v1.0.0
"""
    new = old.replace("db v1.9.0", "db/v2 v2.0.0").replace("2025", "2026").replace("22", "23.0")
    new += "replace go.example/log => fork.example/log v1.0.0\n"

    assert [line.partition(":")[0] for line in moves("go.mod", old, new)] == [
        "MINOR go",
        "MAJOR go.example/db",
        "SOURCE go.example/log",
        "UNORDERED go.example/x",
    ]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("a/b@v4", "'A/b@v5'", "MAJOR a/b: v4 > v5"),
        ("a/b@v4.1.0", "a/b@v4", "UNORDERED a/b: v4.1.0 > v4"),
        ("a/b@v4", "a/b@main", "UNORDERED a/b: v4 > main"),
        (f"a/b@{A} # v4.1", f"a/b@{B} # tag=v5.0", "MAJOR a/b: v4.1 (aaaaaaa) > v5.0 (bbbbbbb)"),
        (f"a/b@{A} # v4.1", f"a/b@{B} # v4.1", "CONTENTS a/b: v4.1 (aaaaaaa) > v4.1 (bbbbbbb)"),
        (f"a/b@{A}", f"a/b@{B} # see issue 12", "UNORDERED a/b: aaaaaaa > bbbbbbb"),
        ("a/b@v4", f"a/b@{A} # v4", "RESTATED a/b: v4 > v4 (aaaaaaa)"),
        (
            f"a/b@{A} # v4",
            f"a/b@{A} # v5",
            "RESTATED a/b: v4 (aaaaaaa) > v5 (aaaaaaa); the commit is the same",
        ),
        ("docker://db:15", "docker://db:16", "MAJOR db: 15 > 16"),
    ],
)
def test_actions(old, new, expected):
    assert moves(CI, locks.workflow(old, "./own"), locks.workflow(new)) == [expected]


def test_a_flake_input_that_goes_back_or_changes_its_owner_stands_out():
    def flake(rev, day, owner="acme"):
        locked = {"type": "github", "owner": owner, "repo": "p", "rev": rev, "lastModified": day}
        nodes = {"root": {"inputs": {"p": "p"}}, "p": {"locked": locked}}
        return json.dumps({"root": "root", "nodes": nodes})

    old = flake(A, 10**9)
    assert moves("flake.lock", old, flake(B, 10**8))[0].startswith("DOWNGRADE")
    assert moves("flake.lock", old, flake(B, 10**9, "fork"))[0].startswith("SOURCE")


@pytest.mark.parametrize("path", sorted({*dict(FORMATS), "go.mod", "go.sum", "flake.lock", CI}))
def test_what_is_no_lock_file_is_never_taken_for_an_empty_one(path):
    for text in ("<html>Not found</html>", "[" * 100_000, "a." * 100_000 + "a = 1", "[1]"):
        with pytest.raises(Unreadable, match="not in a known form"):
            moves(path, text, text)
    with pytest.raises(Unreadable, match="LFS"):
        moves(path, "version https://git-lfs.example/spec/v1\n", "")


def test_a_version_that_is_not_text_is_unreadable():
    with pytest.raises(Unreadable):
        moves("uv.lock", locks.uv(), locks.uv("p 1").replace('"1"', "1"))


def test_a_flake_input_that_moves_to_another_branch_says_so():
    def lock(rev, ref):
        node = {"locked": {"rev": rev, "lastModified": 1767225600}, "original": {"ref": ref}}
        return json.dumps({"root": "root", "nodes": {"root": {"inputs": {"n": "n"}}, "n": node}})

    (move,) = moves("flake.lock", lock(A, "nixos-25.05"), lock(B, "nixos-25.11"))
    assert move.endswith("; was on nixos-25.05, now on nixos-25.11")
