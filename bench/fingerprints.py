"""Measure how often fingerprints collide and split: python bench/fingerprints.py FOLDER

FOLDER is as for bench/recall.py. Two logs of one project have the same cause if their labelled
lines have the same words, and different causes if each has a word that the other lacks. Other pairs
are left out. Each log is also compared with copies of itself that bench/log_changes.py has changed.
"""

import argparse
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from random import Random

from log_changes import CHANGES
from recall import Case, clean, held_out, read_cases

from lib.config.rules import Rules
from lib.logs.excerpt import scan
from lib.logs.fingerprint import fingerprint

_NO_CAUSE = re.compile(r"The command .* exited with \d+\.")
_GROUPS = ("tuned on", "held out", "Actions only", "all")
_ACTIONS = ("logdx", "cidiff-actions")

Outcome = tuple[str, Case, bool]
"""What was tried, on which case, and whether the fingerprint was wrong."""


def cause_words(case: Case) -> set[str]:
    """There are none if the label says only that the command failed."""
    text = " ".join(line for line in case.cause if not _NO_CAUSE.fullmatch(line))
    return set(re.findall(r"[^\W\d]{2,}", re.sub(r"/tmp/\S+|\b[0-9a-f]{7,}\b", "", text)))


def fingerprints(case: Case, rules: Rules) -> dict[str, str]:
    """The log's own under "", and one for each change that finds something to change in it."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "cleaned.log"
        clean(case, log, rules)
        text = log.read_bytes().decode()
        found = {"": fingerprint(scan(log, rules), rules)}
        for name, change in CHANGES.items():
            if (changed := change(text, Random(case.log.name))) != text:
                log.write_bytes(changed.encode())
                found[name] = fingerprint(scan(log, rules), rules)
    return found


def outcomes(cases: list[Case], found: list[dict[str, str]]) -> Iterator[Outcome]:
    known = [(case, cause_words(case), each[""]) for case, each in zip(cases, found, strict=True)]
    for (one, words, name), (other, other_words, other_name) in combinations(known, 2):
        if one.project != other.project or not words:
            continue
        if words == other_words:
            yield "real repeats split", one, name != other_name
        elif words - other_words and other_words - words:
            yield "different causes collide", one, name == other_name
    for change in CHANGES:
        for case, each in zip(cases, found, strict=True):
            if change in each:
                yield f"split by {change}", case, each[change] != each[""]


def report(cases: list[Case], found: list[dict[str, str]]) -> None:
    held = held_out(cases)
    table: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for what, case, is_wrong in outcomes(cases, found):
        groups = ["all", "held out" if case.project in held else "tuned on"]
        for group in groups + (["Actions only"] if case.set in _ACTIONS else []):
            table[what][group].append(is_wrong)
    print(f"{'':34}", *(f"{group:>16}" for group in _GROUPS))
    for what, row in table.items():
        print(f"{what:34}", *(f"{_share(row[group]):>16}" for group in _GROUPS))


def _share(wrong: list[bool]) -> str:
    return f"{sum(wrong)}/{len(wrong)} {sum(wrong) / len(wrong):6.1%}" if wrong else "-"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    if not (folder / "cases.jsonl").is_file():
        parser.error(f"{folder} has no cases.jsonl. Name the folder of the labelled logs.")
    cases, rules = read_cases(folder), Rules()
    report(cases, [fingerprints(case, rules) for case in cases])


if __name__ == "__main__":
    main()
