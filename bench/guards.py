"""Remove each guard of guards.toml in turn, in a copy of the project, and see its test go red.

It needs the tests' environment: run test/run.sh once. Exits with 1 unless every guard is caught,
and with 2 if nothing could be shown, as when a test is red with every guard in place.
"""

import argparse
import itertools
import os
import re
import shutil
import site
import subprocess
import sys
import sysconfig
import time
import tomllib
import venv
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[1]
GUARDS = ROOT / "bench/guards.toml"
CAUGHT, SURVIVED, BROKEN = "caught", "SURVIVED", "BROKEN"
FOLDERS = (
    "agents",
    "bench",
    "cli",
    "deploy",
    "examples",
    "lib",
    "prompts",
    "rules",
    "sandbox",
    "test",
)
# `agent` words an unforeseen error as one line, which a test need not show. This notes each.
AGENT = """\
#!{python}
import sys
from lib.base import errors

def noted(error, worded=errors.as_failure):
    if not isinstance(error, (errors.Failure, OSError)):
        with open({crashes!r}, "a") as file:
            print(repr(error), file=file)
    return worded(error)

errors.as_failure = noted
from cli.main import main
sys.exit(main())
"""
BY_A_TEST = re.compile(r"^test/\S+:\d+: \w+\s*\Z", re.MULTILINE)
NO_JUDGEMENT = re.compile(
    r"^E +(NameError|ImportError|ModuleNotFoundError|SyntaxError"
    r"|Failed: agent (printed a traceback|was still running))",
    re.MULTILINE,
)


class Unproven(Exception):
    """Why a run says nothing about a guard."""


@dataclass(frozen=True)
class Edit:
    file: str
    text: str
    replacement: str


@dataclass(frozen=True)
class Guard:
    name: str
    serves: str
    test: str
    edits: list[Edit]


def load(path: Path) -> list[Guard]:
    return [
        Guard(
            row["name"],
            row["serves"],
            row["test"],
            [Edit(e["file"], e["text"], e["replacement"]) for e in (row, *row.get("also", ()))],
        )
        for row in tomllib.loads(path.read_text(encoding="utf-8"))["guard"]
    ]


class Copy:
    """The project, with a venv that has our libraries and cannot import the checkout."""

    def __init__(self, folder: Path, source: Path) -> None:
        self.root, self._tmp, self._crashes = folder / "project", folder / "tmp", folder / "crashes"
        self._bin = folder / "venv/bin"
        self._times = itertools.count(1)
        for name in FOLDERS:
            skipped = shutil.ignore_patterns("__pycache__")
            shutil.copytree(source / name, self.root / name, ignore=skipped)
        shutil.copy(source / "pyproject.toml", self.root)
        self._tmp.mkdir()
        (self.root / ".cache").mkdir()
        for download in ROOT.glob(".cache/*"):
            if download.name != "pycache":
                (self.root / ".cache" / download.name).symlink_to(download)
        self._install(folder / "venv")

    def _install(self, prefix: Path) -> None:
        venv.create(prefix, symlinks=True)
        # The .pth files of a folder that a .pth file names are not read: no editable install.
        packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(prefix)}))
        (packages / "copy.pth").write_text("\n".join([str(self.root), *site.getsitepackages()]))
        agent = self._bin / "agent"
        agent.write_text(AGENT.format(python=self._bin / "python", crashes=str(self._crashes)))
        agent.chmod(0o755)
        with self.edited(
            [Edit("lib/base/errors.py", "class Failure(", "exit(77)\nclass Failure(")]
        ):
            if subprocess.run([agent], env={}, capture_output=True).returncode != 77:
                raise Unproven("the copy's `agent` does not run the copy's code")

    @contextmanager
    def edited(self, edits: Sequence[Edit]) -> Iterator[None]:
        before = {edit.file: self._read(edit.file) for edit in edits}
        try:
            for edit in edits:
                text = self._read(edit.file)
                if (times := text.count(edit.text)) != 1:
                    raise Unproven(f"its text occurs {times} times in {edit.file}")
                self._write(edit.file, text.replace(edit.text, edit.replacement))
            yield
        finally:
            for file, text in before.items():
                self._write(file, text)

    def _read(self, file: str) -> str:
        if not (path := (self.root / file).resolve()).is_relative_to(self.root):
            raise Unproven(f"{file} is not in the project")
        if not path.is_file():
            raise Unproven(f"{file} is no file")
        return path.read_text(encoding="utf-8")

    def _write(self, file: str, text: str) -> None:
        (self.root / file).write_text(text, encoding="utf-8")
        # Bytecode is reused while the size and the second match, so each version gets its own.
        os.utime(self.root / file, (second := 10**9 + next(self._times), second))

    def lint(self, files: Sequence[str]) -> None:
        """Some code swallows a NameError, so undefined names are looked for beforehand."""
        if code := [file for file in files if file.endswith(".py")]:
            ruff = [sys.executable, "-m", "ruff", "check", "--isolated", "--no-cache", "--quiet"]
            ruff += ["--select=F821", "--target-version=py311", "--output-format=concise", *code]
            done = subprocess.run(ruff, cwd=self.root, capture_output=True, text=True)
            if done.returncode:
                raise Unproven((done.stdout + done.stderr).partition("\n")[0])

    def failures(self, tests: Sequence[str]) -> list[str]:
        """What each test said that failed by its own judgement. Any other trouble is raised."""
        report = self._tmp / "report.xml"
        report.unlink(missing_ok=True)
        self._crashes.write_text("")
        pytest = [str(self._bin / "python"), "-m", "pytest", "-q", "--tb=long", "--color=no"]
        pytest += [f"--junitxml={report}", f"--basetemp={self._tmp / 'pytest'}", *tests]
        env = {"PATH": os.environ["PATH"], "HOME": str(self._tmp), "TMPDIR": str(self._tmp)}
        env["NO_SHORTCUTS"] = "1"  # in a fork, `agent` above would come too late to note errors
        done = subprocess.run(pytest, cwd=self.root, env=env, capture_output=True, text=True)
        if done.returncode not in (0, 1) or not report.exists():
            said = (done.stderr.strip() or done.stdout.strip()).rpartition("\n")[2]
            raise Unproven(f"pytest exited with {done.returncode}: {said}")
        if crash := self._crashes.read_text():
            raise Unproven(f"agent crashed: {crash.splitlines()[0]}")
        cases = list(ElementTree.parse(report).iter("testcase"))
        if len(cases) < len(tests):
            raise Unproven("a test was left out, since this machine lacks a part that it needs")
        return [said for case in cases for said in _complaints(case)]


def _complaints(case: ElementTree.Element) -> Iterator[str]:
    for outcome in case:
        text, message = outcome.text or "", " ".join(outcome.get("message", "").split())
        said = f"{case.attrib['name']}: {message[:200]}"
        if outcome.tag != "failure" or NO_JUDGEMENT.search(text) or not BY_A_TEST.search(text):
            raise Unproven(f"{outcome.tag} in {said}")
        yield said


def remove(guard: Guard, copy: Copy) -> tuple[str, str]:
    """The verdict, and what it rests on."""
    try:
        with copy.edited(guard.edits):
            copy.lint([edit.file for edit in guard.edits])
            red = copy.failures([guard.test])
            return (CAUGHT, red[0]) if red else (SURVIVED, guard.test)
    except Unproven as reason:
        return BROKEN, str(reason)


def run(guards: Sequence[Guard], jobs: int, folder: Path, verbose: bool) -> Counter[str]:
    tests = list(dict.fromkeys(guard.test for guard in guards))
    copies = [Copy(folder / "0", ROOT)]  # the others come from this one, should the checkout change
    copies += [Copy(folder / str(n), copies[0].root) for n in range(1, min(jobs, len(tests)))]
    idle: SimpleQueue[Copy] = SimpleQueue()
    for copy in copies:
        idle.put(copy)

    def in_an_idle_copy(guard: Guard) -> tuple[str, str]:
        copy = idle.get()
        try:
            return remove(guard, copy)
        finally:
            idle.put(copy)

    verdicts: Counter[str] = Counter()
    with ThreadPoolExecutor(len(copies)) as pool:
        shares = [tests[n :: len(copies)] for n in range(len(copies))]
        if red := [name for names in pool.map(Copy.failures, copies, shares) for name in names]:
            raise Unproven(f"red with every guard in place: {'; '.join(red)}")
        print(f"Green with every guard in place: {len(tests)} named tests", flush=True)
        for guard, (verdict, why) in zip(guards, pool.map(in_an_idle_copy, guards), strict=True):
            verdicts[verdict] += 1
            line = f"{verdict:<9}{guard.serves:<13}{guard.name}"
            print(line if verdict == CAUGHT and not verbose else f"{line} ({why})", flush=True)
    return verdicts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help="part of a guard's name, or what it serves"
    )
    parser.add_argument("--jobs", type=int, default=os.cpu_count() or 1, metavar="N")
    parser.add_argument("--guards", type=Path, default=GUARDS, metavar="FILE")
    parser.add_argument("--verbose", action="store_true", help="say how each test failed")
    args = parser.parse_args()
    known = load(args.guards)
    named = {n: [g for g in known if n in g.name or n == g.serves] for n in args.names or [""]}
    for name, found in named.items():
        if not found:
            parser.error(f"no guard matches {name!r}")
    guards = [guard for guard in known if any(guard in found for found in named.values())]

    started = time.monotonic()
    try:
        with TemporaryDirectory(prefix="guards-") as folder:
            verdicts = run(guards, args.jobs, Path(folder).resolve(), args.verbose)
    except Unproven as reason:
        print(f"No guard was removed: {reason}", file=sys.stderr)
        return 2
    print(
        f"{verdicts[CAUGHT]} of {len(guards)} caught, {verdicts[SURVIVED]} survived, "
        f"{verdicts[BROKEN]} broken, in {time.monotonic() - started:.0f} s"
    )
    return int(verdicts[CAUGHT] < len(guards))


if __name__ == "__main__":
    sys.exit(main())
