"""Measure the CPU time and peak memory of preparing a generated change for review.

    python bench/diff_cost.py [NAME ...]

Each change is read in a process of its own, with a budget of 4 MB. The time includes git's, and
the memory is that of the larger process, ours or git's.
"""

import argparse
import base64
import json
import os
import random
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from log_cost import run

from lib.git.command import Git

READ = """
import os, sys
from pathlib import Path
from lib.base.secrets import Secrets
from lib.config.rules import Rules
from lib.evidence.change import read_change
from lib.git.command import Git
from lib.git.commit import Commit
git = Git(Path(sys.argv[1]), {"PATH": os.environ["PATH"]})
base, head = Commit(git, "base"), Commit(git, "head")
change = read_change(base, head, Rules(), Secrets(Rules().credential_shapes()), 4_000_000)
print(len(change.read), len(change.paths))
"""
Files = Iterator[tuple[str, bytes]]


def newlines(files: int, lines: int = 4_900_000) -> Files:
    return ((f"f{n}.py", b"\n" * (lines + n)) for n in range(files))


def code(files: int, rate: int = 1) -> Files:
    for n in range(files):
        rows = (f"price_{n}_{k} = net({k}) * {1 if k % 100 else rate}\n" for k in range(400))
        yield f"f{n}.py", "".join(rows).encode()


def notebook(rate: int) -> Files:
    pictures = (base64.b64encode(random.Random(rate + n).randbytes(150_000)) for n in range(100))
    cells = [
        {
            "cell_type": "code",
            "outputs": [{"data": {"image/png": picture.decode()}}],
            "source": [f"plot({n or rate})"],
        }
        for n, picture in enumerate(pictures)
    ]
    yield "plots.ipynb", json.dumps({"cells": cells}, indent=1).encode()


CHANGES: dict[str, Callable[[], tuple[Files, Files]]] = {
    "one-edit": lambda: (code(1), code(1, rate=2)),
    "300-edits": lambda: (code(300), code(300, rate=2)),
    "newlines": lambda: (code(0), newlines(1)),
    "300-newlines": lambda: (code(0), newlines(300)),
    "300-overwritten": lambda: (code(300), newlines(300)),
    "300-just-under": lambda: (code(300), newlines(300, lines=99_000)),
    "notebook-20": lambda: (notebook(1), notebook(2)),
}


def write(folder: Path, base: Files, head: Files) -> None:
    Git(folder, {"PATH": os.environ["PATH"]}).create()
    command = ["git", f"--git-dir={folder}", "fast-import", "--quiet", "--depth=0"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as git:
        assert git.stdin
        for branch, files in (("base", base), ("head", head)):
            start = f"commit refs/heads/{branch}\ncommitter a <a@example.com> 0 +0000\ndata 0\n"
            git.stdin.write(start.encode())
            for path, data in files:
                git.stdin.write(f"M 100644 inline {path}\ndata {len(data)}\n".encode() + data)


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the cost of reading a change.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of: {', '.join(CHANGES)}")
    names = parser.parse_args().names
    if set(names) - set(CHANGES):
        parser.error(f"give names from: {', '.join(CHANGES)}")
    print("| Change | Files read | CPU | Peak MB |\n|---|---:|---:|---:|")
    for name in names or CHANGES:
        with TemporaryDirectory(prefix="diff-cost-") as folder:
            write(Path(folder) / "git", *CHANGES[name]())
            printed, seconds, peak = run(READ, f"{folder}/git")
        read, files = printed.split()
        print(f"| {name} | {read} of {files} | {seconds:.1f} s | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    main()
