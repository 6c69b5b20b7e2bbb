"""Measure the CPU time and peak memory of `agent excerpt` on generated logs.

    python bench/log_cost.py [--repeat N] [NAME ...]

The floor is a Python loop that only reads the lines and strips colour codes. Each time is the
least of the repeats. Every measurement runs in a process of its own.
"""

import argparse
import os
import random
import string
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

MB = 1_000_000
FLOOR = r"""
import re, sys, time
colour = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
start = time.process_time()
with open(sys.argv[1], encoding="utf-8", errors="replace") as file:
    for line in file:
        colour.sub("", line)
print(time.process_time() - start)
"""
HALVES = """
import sys, time
from pathlib import Path
from lib.logs.clean import clean_log
from lib.logs.excerpt import DEFAULT_BYTES, scan
from lib.config.rules import Rules
from lib.base.secrets import Secrets
raw, cleaned = Path(sys.argv[1]), Path(sys.argv[1] + ".cleaned")
secrets = Secrets(Rules().credential_shapes())
start = time.process_time()
clean_log(raw, cleaned, secrets)
middle = time.process_time()
scan(cleaned, Rules()).excerpt(DEFAULT_BYTES).text()
print(middle - start, time.process_time() - middle)
"""
COMMAND = "from cli.main import main; main()"
ENDING = "\nValueError: no such table\n##[error]Process completed with exit code 1.\n"
ORDINARY = (
    "tests/{a}/test_{b}.py::test_{c}_{a}[{n}] \x1b[32mPASSED\x1b[0m\x1b[32m [ 42%]\x1b[0m",
    "\x1b[1m\x1b[32m   Compiling\x1b[0m {a}-{b} v1.{n}.0",
    "[INFO] Downloaded from central: https://repo.example/org/{a}/{b}-{n}.jar (12 kB at 1 MB/s)",
    "gcc -O2 -Wall -DHAVE_CONFIG_H -Iinclude -c src/{a}/{b}.c -o build/{a}/{c}.o",
    "    ✓ {a} keeps the {b} of a {c} ({n} ms)",
    "#{n} sha256:{digest:064x} 3.1MB / 9.4MB done",
    "src/{a}/{B}.java:{n}: warning: [deprecation] {c}() in {B} has been deprecated",
    "##[group]Run make {a}",
    "##[endgroup]",
)


def stamped(number: int, line: str) -> str:
    return f"2026-01-02T03:{number // 60_000 % 60:02}:05.{number % 10**7:07}Z {line}\n"


def vocabulary(rng: random.Random) -> list[str]:
    return ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(3, 9))) for _ in range(5000)]


def actions(rng: random.Random) -> Iterator[str]:
    words = vocabulary(rng)
    for number in count():
        a, b, c = rng.choices(words, k=3)
        (form,) = rng.choices(ORDINARY, (60, 20, 20, 20, 30, 10, 5, 1, 1))
        values = {"B": b.title(), "n": rng.randrange(999), "digest": rng.getrandbits(256)}
        yield stamped(number, form.format(a=a, b=b, c=c, **values))


def unique(rng: random.Random, start: str = "") -> Iterator[str]:
    words = [rng.choice((word, word.title(), word.upper())) for word in vocabulary(rng)]
    for number in count():
        yield stamped(number, start + "{} {}_{} {}-{} {}/{}: {}".format(*rng.choices(words, k=8)))


def single_line(rng: random.Random) -> Iterator[str]:
    return (line.replace("\n", " ") for line in unique(rng))


def progress(rng: random.Random) -> Iterator[str]:
    for number in range(1_000_000):
        yield f"\r\x1b[KDownloading [{'=' * (number // 50_000):20}] {number}/1000000"


LOGS: dict[str, tuple[Callable[[random.Random], Iterator[str]], int]] = {
    "actions-25": (actions, 25 * MB),
    "actions-50": (actions, 50 * MB),
    "actions-100": (actions, 100 * MB),
    "unique-100": (unique, 100 * MB),
    "errors-100": (partial(unique, start="\x1b[31merror\x1b[0m: "), 100 * MB),
    "line-10": (single_line, 10 * MB),
    "line-100": (single_line, 100 * MB),
    "progress": (progress, 100 * MB),
}


def write(path: Path, parts: Iterator[str], size: int) -> None:
    with path.open("wb") as file:
        for part in parts:
            size -= file.write(part.encode())
            if size <= 0:
                break
        file.write(ENDING.encode())


def run(code: str, *arguments: str) -> tuple[str, float, float]:
    """What a Python process printed, its CPU seconds and its peak megabytes."""
    command = [sys.executable, "-c", code, *arguments]
    root = Path(__file__).parent.parent
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8", cwd=root) as process:
        assert process.stdout
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("A measured process failed; its message is above.")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return printed, usage.ru_utime + usage.ru_stime, peak / MB


def measure(path: str) -> tuple[float, ...]:
    floor, floor_process, _ = run(FLOOR, path)
    cleaning, ranking = map(float, run(HALVES, path)[0].split())
    _, command, peak = run(COMMAND, "excerpt", path)
    return float(floor), cleaning, ranking, floor_process, command, peak


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the cost of `agent excerpt`.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of: {', '.join(LOGS)}")
    parser.add_argument("--repeat", type=int, default=3, metavar="N")
    options = parser.parse_args()
    if options.repeat < 1 or set(options.names) - set(LOGS):
        parser.error(f"give a --repeat of 1 or more, and names from: {', '.join(LOGS)}")
    print("| Log | MB | Floor | Cleaning | Ranking | Floor process | Command | Peak MB |")
    print("|---|" + "---:|" * 7)
    for name in options.names or LOGS:
        with TemporaryDirectory(prefix="log-cost-") as folder:
            path = Path(folder) / "raw.log"
            generate, size = LOGS[name]
            write(path, generate(random.Random(0)), size)
            runs = [measure(str(path)) for _ in range(options.repeat)]
            floor, cleaning, ranking, process, command, _ = map(min, zip(*runs, strict=True))
            print(
                f"| {name} | {path.stat().st_size / MB:.0f} | {floor:.3f} s "
                f"| {cleaning / floor:.1f}x | {ranking / floor:.1f}x | {process:.2f} s "
                f"| {command:.2f} s, {command / process:.1f}x | {max(r[-1] for r in runs):.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
