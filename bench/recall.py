"""Measure how many labelled cause lines the excerpt holds: python bench/recall.py FOLDER

FOLDER/cases.jsonl has one object a line: `log` (a file in FOLDER, perhaps gzipped), `set`,
`project` and `cause` (the lines that explain the failure).
"""

import argparse
import gzip
import hashlib
import json
import re
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from lib.base.secrets import Secrets
from lib.config.rules import Rules
from lib.logs.clean import clean_log
from lib.logs.excerpt import DEFAULT_BYTES, scan

_ALARM = re.compile("error|fail", re.IGNORECASE)
_SHORTEST = 3
"""A labelled line as short as `}` is found anywhere."""


@dataclass(frozen=True)
class Case:
    log: Path
    set: str
    project: str
    cause: list[str]


@dataclass(frozen=True)
class Result:
    recall: float
    size: int
    has_any: bool


def read_cases(folder: Path) -> list[Case]:
    rows = map(json.loads, (folder / "cases.jsonl").read_bytes().splitlines())
    return [Case(folder / row["log"], row["set"], row["project"], row["cause"]) for row in rows]


def held_out(cases: list[Case]) -> set[str]:
    """The quarter of each set's projects whose names have the lowest hashes."""
    held: set[str] = set()
    for name in {case.set for case in cases}:
        projects = {case.project for case in cases if case.set == name}
        ranked = sorted(projects, key=lambda project: hashlib.sha256(project.encode()).digest())
        held.update(ranked[: round(len(ranked) / 4)])
    return held


def clean(case: Case, target: Path, rules: Rules) -> None:
    data = case.log.read_bytes()
    raw = target.with_suffix(".raw")
    raw.write_bytes(gzip.decompress(data) if case.log.suffix == ".gz" else data)
    clean_log(raw, target, Secrets(rules.credential_shapes()))


def measure(case: Case, max_bytes: int, rules: Rules) -> dict[str, Result]:
    with tempfile.TemporaryDirectory() as folder:
        cleaned = Path(folder) / "cleaned.log"
        clean(case, cleaned, rules)
        scanned = scan(cleaned, rules)
        excerpt, telling = scanned.excerpt(max_bytes).text(), scanned.telling_line()
        lines = [line.decode() for line in cleaned.read_bytes().splitlines(keepends=True)]
    hits = [index for index, line in enumerate(lines) if _ALARM.search(line)]
    near = sorted({i for hit in hits for i in range(max(hit - 3, 0), min(hit + 4, len(lines)))})
    texts = {
        "excerpt": excerpt,
        "the one telling line": telling.text if telling else "",
        "last 400 lines": "".join(lines[-400:]),
        f"last {max_bytes} bytes": _end(lines, max_bytes),
        "grep -C3": _end((lines[index] for index in near), max_bytes),
    }
    worded = [line for line in case.cause if len(line) > _SHORTEST]
    return {
        method: Result(
            mean(line in text for line in case.cause),
            len(text.encode()),
            any(line in text for line in worded),
        )
        for method, text in texts.items()
    }


def _end(lines: Iterable[str], size: int) -> str:
    return "".join(lines).encode()[-size:].decode(errors="ignore")


def _report(title: str, results: list[dict[str, Result]]) -> None:
    heads = f"{'recall':>8}{'every line':>12}{'bytes':>8}{'any line':>10}"
    print(f"\n{f'{title} ({len(results)} cases)':36}{heads}")
    for method in results[0]:
        column = [result[method] for result in results]
        print(
            f"  {method:34}{mean(one.recall for one in column):8.1%}"
            f"{mean(one.recall == 1 for one in column):12.1%}"
            f"{mean(one.size for one in column):8,.0f}"
            f"{mean(one.has_any for one in column):10.1%}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--max-bytes", type=int, default=DEFAULT_BYTES)
    options = parser.parse_args()
    cases, rules = read_cases(options.folder), Rules()
    held = held_out(cases)
    groups: dict[str, list[dict[str, Result]]] = {
        title: []
        for title in [*sorted({case.set for case in cases}), "tuned on", "held out", "all"]
    }
    for case in cases:
        result = measure(case, options.max_bytes, rules)
        for title in (case.set, "held out" if case.project in held else "tuned on", "all"):
            groups[title].append(result)
    for title, results in groups.items():
        if results:
            _report(title, results)


if __name__ == "__main__":
    main()
