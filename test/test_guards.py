"""bench/guards.toml matches the code, and bench/guards.py tells a caught guard from the rest."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

from support import ROOT

GUARDS = tomllib.loads((ROOT / "bench/guards.toml").read_text(encoding="utf-8"))["guard"]
# Its test sees the guard only through `agent`, which must therefore run the copy's code.
(REAL,) = (guard for guard in GUARDS if guard["name"].startswith("a token that is wider"))


def python(*args: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run([sys.executable, *args], cwd=ROOT, capture_output=True, text=True)


def test_each_text_occurs_once_in_its_file() -> None:
    stale = [
        guard["name"]
        for guard in GUARDS
        for edit in (guard, *guard.get("also", ()))
        if (ROOT / edit["file"]).read_text(encoding="utf-8").count(edit["text"]) != 1
    ]
    assert stale == []
    assert len({guard["name"] for guard in GUARDS}) == len(GUARDS)


def test_each_named_test_exists() -> None:
    named = {guard["test"] for guard in GUARDS}
    files = sorted({test.partition("::")[0] for test in named})
    listed = python("-m", "pytest", "--collect-only", "-q", "-p", "no:cacheprovider", *files)
    assert named - set(listed.stdout.splitlines()) == set(), listed.stderr


def test_only_a_tests_own_failure_counts_as_caught(tmp_path: Path) -> None:
    replacements = {
        "real": REAL["replacement"],
        "harmless": f"{REAL['text']}False or ",
        "syntax": "if if ",
        "name": "if nowhere or ",
        "crash": "if 1 / 0 or ",
    }
    rows = []
    for name, replacement in replacements.items():
        guard = REAL | {"name": name, "replacement": replacement}
        rows += ["[[guard]]", *(f"{key} = {json.dumps(value)}" for key, value in guard.items())]
    (tmp_path / "guards.toml").write_text("\n".join(rows))
    before = (ROOT / REAL["file"]).stat().st_mtime_ns

    done = python("bench/guards.py", "--guards", tmp_path / "guards.toml")

    assert done.returncode == 1, done
    _, *lines, total = done.stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["caught", "SURVIVED", *["BROKEN"] * 3], lines
    assert "ZeroDivisionError" in lines[-1]
    assert total.startswith("1 of 5 caught, 1 survived, 3 broken")
    assert (ROOT / REAL["file"]).stat().st_mtime_ns == before
