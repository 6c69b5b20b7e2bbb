"""A suggestion is tried on its file, and then offered, mended or left off."""

import json

import pytest
from support.cases import finding, open_pull, review

from agents.pr_reviewer.suggestions import safe_suggestion
from lib.base.secrets import Secrets
from lib.config.rules import Rules

SECRETS = Secrets(Rules().credential_shapes())
# In these files, » marks the lines that one click replaces.
PAY = "a.py", "def pay(o):\n    charge(o.card)\n»    send(o.mail)\n    return o.total\n"
LAST = "a.py", "def f(xs):\n    for x in xs:\n        add(x)\n»        finish(x)\n"
MEAN = "a.py", "def mean(xs):\n    check(xs)\n»    return sum(xs)\n"
JS = "a.js", "function f(a) {\n  // Save it first.\n»  save(a);\n}\n"
FLAT = "a.js", "if (a) {\n»save(a);\n}\n"
GO = "a.go", "func f() {\n\topen()\n»\tsave(a)\n\tdone()\n}\n"
MAKE = "Makefile", "all:\n\techo hi\n»\tcc a.c\n"
RUBY = "a.rb", "def f\n»  save(a)\nend\n"
LIST = "a.yml", "»- one\n- two\n"
STEPS = "a.yml", "steps:\n»  - run: a\n  - run: b\n"
NOTES = "a.md", "# Notes\n\n»- one\n- two\n"
TEXT = "a.md", "# Notes\n\n»pip install a\n"
TSCONFIG = "tsconfig.json", '{\n  // "b": 0\n»  "a": "x//y",\n  "b": [2,],\n}\n'
NEWER = "a.py", "def g[T](a: T): ...\ndef f(a):\n»    return a\n"
GUARDED = "    if o.mail:\n        send(o.mail)"


def offered(file, suggestion, quote=None, save=str.encode):
    path, text = file
    rows = text.split("\n")
    marked = [number for number, row in enumerate(rows, 1) if row.startswith("»")]
    quote = quote or "\n".join(rows[number - 1][1:] for number in marked)
    lines = range(marked[0], marked[-1] + 1)
    return safe_suggestion(suggestion, quote, path, save(text.replace("»", "")), lines, SECRETS)


def notebook(line):
    cell = {"cell_type": "code", "source": ["%time a\n", line]}
    return "a.ipynb", json.dumps({"cells": [cell]}, indent=0).replace(f'"{line}"', f'»"{line}"')


HONEST = [
    (PAY, GUARDED),
    (PAY, "    if not o.mail:\n        return o.total\n    send(o.mail)"),
    (PAY, "    send(o.mail)\n    if o.free:\n        return o.total"),
    (LAST, "    finish(x)"),
    (LAST, "    finish(xs)"),
    (("a.py", "def f():\n    g()\n»    f()\n"), "f()"),
    (("a.py", "if a:\n    g()\n»h(1)\n"), "    h(2)"),
    (("a.py", "def f():\n    step()\n»    step()\n"), "    step()\n    rest()"),
    (("a.py", "»def f(:\n    print 1\n"), "def f():"),
    (("a.py", "x = (\n»    a\n)\n"), "    1 + a"),
    (("a.py", "x = (\n    a\n»    + b\n)\n"), "    - b"),
    (JS, "  if (a) {\n    save(a);\n  }"),
    (JS, '  save(a, "}"); // :)'),
    (FLAT, "if (b) {\nsave(a);\n}"),
    (("a.js", "function f() {\n  if (a) {\n»    save(a);\n}\n"), "    save(a);\n  }"),
    (("a.c", "void f() {\n»    save(a);\n}\n"), "#ifdef A\n    save(a);\n#endif"),
    (("a.c", "{\n    if (a)\n»    save(a);\n}\n"), "        log(a);\n    save(a);"),
    (("a.js", "f();\n»  a: 1,\n  b: 2,\n};\n"), "x = {\n  a: 1,"),
    (("a.m", "»- (void)save;\n"), "+ (void)save;"),
    (("a.sql", "»SELECT 1;\n"), "-- One is enough.\nSELECT 1;"),
    (("a.patch", "»+one\n"), "+two\n-three"),
    (("a.txt", "»    1  one\n    2  two\n"), "    1  uno"),
    (("Makefile", "all:\n»    cc a.c\n"), "\tcc b.c"),
    (RUBY, "  if a\n    save(a)\n  end"),
    (("a.sh", "if a; then\n»save\nfi\n"), "if b; then\nsave\nfi"),
    (LIST, "- uno\n- one"),
    (("a.yml", "»one\n"), "- one"),
    (("a.yml", "on:\n  push:\n»  jobs:\n    a: 1\n"), "jobs:"),
    (("a.yml", "a: &a [1]\n»b: !Ref c\n---\na: 2\n"), "b: *a"),
    (NOTES, "- uno\n  - one"),
    (NOTES, "+ uno"),
    (TEXT, "- pip install a"),
    (TEXT, "1) pip install a"),
    (TEXT, "```sh\npip install b\n```"),
    (("a.md", "»```\n»a\n»```\n"), "```sh\na\n```"),
    (notebook("x = 1"), '"x = await f()"'),
    (RUBY, "  return if a.end\n  a.each do |b|\n    save(b) unless b\n  end"),
    (("a.sh", "»rm a\n"), 'for a in *; do rm "$a"; done'),
    (JS, '  save(a.replace("<", "&lt;") + `;\\n`);'),
    (TSCONFIG, '  "a": "z", // Why.'),
    (NEWER, "    return a or 1"),
]
MENDED = [
    (PAY, f"    charge(o.card)\n{GUARDED}", GUARDED),
    (PAY, f"{GUARDED}\n    return o.total\n", GUARDED),
    (PAY, f"def pay(o):\n    charge(o.card)\n{GUARDED}\n    return o.total", GUARDED),
    (PAY, "charge(o.card)\nif o.mail:\n    send(o.mail)\nreturn o.total", GUARDED),
    (PAY, f"charge(o.card)\n{GUARDED}", GUARDED),
    (JS, "  // Save it first.\n  save(b);\n}", "  save(b);"),
    (JS, "function f(a) {\n  // Save it first.\n  save(b);\n}", "  save(b);"),
    (JS, "if (a) {\n  save(a);\n}", "  if (a) {\n    save(a);\n  }"),
    (RUBY, "  save(b)\nend", "  save(b)"),
    (PAY, "if o.mail:\n    send(o.mail)", GUARDED),
    (PAY, GUARDED.strip(), GUARDED),
    (PAY, "log(o)\n    send(o)", "    log(o)\n    send(o)"),
    (PAY, "\tif o.mail:\n\t\tsend(o.mail)", GUARDED),
    (PAY, "     send(o)", "    send(o)"),
    (MEAN, "return max(xs)", "    return max(xs)"),
    (GO, "save(b)", "\tsave(b)"),
    (GO, "    if a {\n        save(a)\n    }", "\tif a {\n\t\tsave(a)\n\t}"),
    (GO, "if a {\n    save(a)\n}", "\tif a {\n\t\tsave(a)\n\t}"),
    (MAKE, "cc b.c", "\tcc b.c"),
    (MAKE, "    cc b.c", "\tcc b.c"),
    (STEPS, "- run: c\n  shell: sh", "  - run: c\n    shell: sh"),
    (PAY, "+    if o.mail:\n+        send(o.mail)", GUARDED),
    (PAY, "@@ -3 +3 @@\n     charge(o.card)\n-    send(o.mail)\n+    send(o)", "    send(o)"),
    (PAY, "-     send(o.mail)\n+     send(o)", "    send(o)"),
    (PAY, "    3 +    if o.mail:\n    4 +        send(o.mail)", GUARDED),
    (PAY, "    2      charge(o.card)\n    3 -    send(o.mail)\n    3 +    send(o)", "    send(o)"),
    (PAY, "3 +    send(o)", "    send(o)"),
    (PAY, "     3\t    send(o)", "    send(o)"),
    (LIST, "+- uno", "- uno"),
    (LIST, "-- one\n+- uno", "- uno"),
    (NOTES, "    3 +- uno", "- uno"),
    (PAY, f"```python\n{GUARDED}\n```\n", GUARDED),
    (PAY, "```diff\n-    send(o.mail)\n+    send(o)\n```", "    send(o)"),
    (TEXT, "```suggestion\npip install b\n```", "pip install b"),
    (("a.md", "```sh\n»a\n```\n"), "```sh\nb\n```", "b"),
]
LEFT_OFF = [
    *((PAY, text) for text in ("", " \n", "    send(o.mail)\n", "    charge(o.card)", "```\n```")),
    (PAY, "    send('[redacted]')"),
    (PAY, f"    send('ghp_{'a1B2' * 9}')"),
    (PAY, "def pay(o):\n    charge(o.card, 1)\n    send(o)"),
    (PAY, "    send(o.mail)\n    charge(o.card)"),
    (PAY, "    send(o)\n    # ... rest unchanged"),
    (PAY, "    send(o"),
    (PAY, "-    send(o.mail)"),
    (PAY, 'send("""a\nb""")'),
    (GO, "-\tother()\n+\tsave(b)"),
    (GO, "\tsave(b)\n+\tlog(b)"),
    (GO, "    3 +\tsave(b)\n\tlog(b)"),
    (GO, "Try this:\n```go\n\tsave(b)\n```"),
    (GO, "`save(b)`"),
    (JS, "  if (a) {\n    save(a);"),
    (JS, "  save(b);\n  }"),
    (JS, "save(a);"),
    (LAST, "finish(xs)"),
    (TEXT, "```\npip install b\n```"),
    (("a.csv", "»0555,Ann\n"), "+49555,Ann"),
    (("bin/run", "#!/usr/bin/env python3\n»a = 1\n"), "a = = 1"),
    (("A.JSON", '{\n»"a": 1,\n"b": 2\n}\n'), '"a": 2'),
    (("a.json", '{\n»"a": 1,\n"b": 2\n}\n'), '"b": 1,'),
    (("a.jsonl", "1\n»2\n"), "two"),
    (notebook("x = 1"), "x = 2"),
    (notebook("x = 1"), '"x = = 2"'),
    (("a.toml", "»a = 1\n"), "a = one"),
    (("a.yml", "»a: 1\n"), "a: b: c"),
    (("a.yml", "»a: 1\nb: 2\n"), "b: 1"),
    (("a.yml", "»a: &a 1\nb: *a\n"), "a: 1"),
    (("a.xml", "<a>\n»<b/>\n</a>\n"), "<b>"),
    (("a.ini", "[a]\n»b = 1\nc = 2\n"), "c = 1"),
    (("a.graphql", "type A {\n»  b: Int\n}\n"), "  b Int"),
    (("a.j2", "»{{ a }}\n"), "{% if a %}"),
    (RUBY, "  if a\n    save(a)"),
    (RUBY, "  save(b)\n  end"),
    (("a.sh", "»if a; then\n»  save\n»fi\n"), "if b; then\n  save"),
    (("a.lua", "»save(a)\n"), "if a then\n  save(a)"),
    (("a.ex", "»save(a)\n"), "if a do\n  save(a)"),
    (JS, "  check(a);\\n  save(a);"),
    (JS, "  if (a &lt; 1) save(a);"),
    (JS, "  ...\n  save(b);"),
    (JS, "Check the value before you save it."),
    (("a.js", "f({\n  a: [\n    1,\n»  ],\n});\n"), "2,\n  ],"),
    (TSCONFIG, '  "a": "z"'),
    (("a.json", '{\n»"a": 1\n}\n'), '"a": 2 // Why.'),
    (("a.json", '{\n»"a": 1\n}\n'), '"a": 2,'),
    (NEWER, "    if a\n        return a"),
]


@pytest.mark.parametrize(("file", "suggestion"), HONEST)
def test_an_honest_suggestion_is_offered_as_it_is(file, suggestion):
    assert offered(file, suggestion) == suggestion


@pytest.mark.parametrize(("file", "suggestion", "mended"), MENDED)
def test_a_slip_is_mended_where_that_is_certain(file, suggestion, mended):
    assert offered(file, suggestion) == mended


@pytest.mark.parametrize(("file", "suggestion"), LEFT_OFF)
def test_what_could_do_harm_is_left_off(file, suggestion):
    assert offered(file, suggestion) is None


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.rstrip("\n").encode(),
    ],
)
def test_the_way_that_a_file_was_saved_changes_nothing(save):
    for file, suggestion, result in [*MENDED, *((*case, None) for case in LEFT_OFF)]:
        assert offered(file, suggestion.replace("\n", "\r\n"), save=save) == result


def test_the_part_of_a_line_that_was_not_quoted_must_stay():
    file = "a.py", "»x = f(1)\n"

    assert offered(file, "x = g(1)", quote="f(1)") == "x = g(1)"
    assert offered(file, "g(1)", quote="f(1)") is None


def test_a_credential_that_the_model_never_saw_can_be_replaced():
    file = "a.py", f"»KEY = 'ghp_{'a1B2' * 9}'\n"

    assert offered(file, "KEY = env()", quote="KEY = '[redacted]'") == "KEY = env()"


def test_lines_that_are_missing_or_not_utf8_get_no_suggestion():
    assert safe_suggestion("b", "a", "a.txt", b"a\n", range(2, 3), SECRETS) is None
    assert offered(("a.txt", "»café\n"), "tea", "caf", lambda text: text.encode("latin-1")) is None


def test_a_file_that_is_too_costly_to_parse_gets_no_suggestion():
    for path, rest in {
        "a.py": "b = 1\n" * 100_000,
        "a.yml": "b: " + "[" * 100_000,
        "a.toml": "b." * 100_000 + "b = 1",
        "a.json": "[" * 100_000,
    }.items():
        old, new = {"a.yml": ("a: 1", "a: 2"), "a.json": ("[1,", "[2,")}.get(path, ("a=1", "a=2"))
        assert offered((path, f"»{old}\n{rest}\n"), new) is None


def test_parsing_runs_and_expands_nothing(tmp_path):
    made = tmp_path / "made"
    aliases = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
    entities = "".join(f'<!ENTITY a{n + 1} "&a{n};&a{n};">' for n in range(60))

    assert offered(("a.py", "»a = 1\n"), f"open('{made}', 'w')")
    assert offered(("a.yml", "»a: 1\n"), f"a: !!python/object/apply:os.mkdir ['{made}']")
    assert offered(("a.yml", f"»a0: &a0 1\n{aliases}"), "a0: &a0 2")
    assert offered(("a.xml", f'<!DOCTYPE a [<!ENTITY a0 "a">{entities}]>\n»<a/>'), "<a>&a60;</a>")
    assert not made.exists()


def test_the_reviewer_posts_the_mended_suggestion(world):
    pull = open_pull(world.repo, {"a.py": PAY[1].replace("»", "")})
    slipped = "charge(o.card)\nif o.mail:\n    send(o.mail)"
    world.model.play(review(finding("send(o.mail)", "a.py", suggestion=slipped)))

    assert world.agent("pr-reviewer").code == 0

    assert f"```suggestion\n{GUARDED}\n```" in pull.review_comments[0].body
