"""Try suggestions on real files: honest ones, and the same ones with a model's usual slips.

    python bench/suggestions.py FOLDER [FOLDER ...]

A case takes one to five lines of a file as the right suggestion, and spoils the file by renaming
a word in them or by taking some of them out. The result must be the right suggestion, or nothing.
"""

import argparse
import random
import re
import textwrap
from collections import Counter, defaultdict
from pathlib import Path

from agents.pr_reviewer.suggestions import safe_suggestion
from lib.base.secrets import Secrets

SUFFIXES = (".py", ".js", ".json", ".yml", ".yaml", ".md", ".h", ".html")


def slips(above: list[str], right: list[str], below: list[str]) -> dict[str, str]:
    text, start = "\n".join(right), len(above) + 1
    return {
        "honest": text,
        "repeats the line above": "\n".join(above[-1:] + right),
        "repeats the line below": "\n".join(right + below[:1]),
        "lost its indentation": textwrap.dedent(text),
        "trimmed at both ends": text.strip(),
        "has plus signs": "\n".join(f"+{row}" for row in right),
        "has line numbers": "\n".join(f"{n:5} +{row}" for n, row in enumerate(right, start)),
        "is in a fence": f"```\n{text}\n```",
    }


def spoiled(right: list[str], chance: random.Random) -> list[str]:
    """The lines that the suggestion replaces. Nothing, if they cannot be made."""
    if len(right) > 1 and chance.random() < 0.5:
        return [chance.choice(right)]
    text = "\n".join(right)
    words = list(re.finditer(r"\b[a-z]\w{6,}", text))
    at = chance.choice(words).end() if words else 0
    return f"{text[:at]}x{text[at:]}".split("\n") if words else []


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--each", type=int, default=100, help="cases for each kind of file")
    parser.add_argument("--show", action="store_true", help="print each wrong or lost result")
    options, chance = parser.parse_args(), random.Random(1)
    files, counts = defaultdict(list), defaultdict(Counter)
    for path in sorted(path for folder in options.folders for path in folder.rglob("*")):
        if path.suffix in SUFFIXES and path.is_file() and 500 < path.stat().st_size < 10_000:
            files[path.suffix].append(path)
    for path in (p for paths in files.values() for p in chance.choices(paths, k=options.each)):
        rows = path.read_text(errors="replace").split("\n")
        start = chance.randrange(len(rows))
        stop = start + chance.randint(1, 5)
        above, right, below = rows[:start], rows[start:stop], rows[stop:]
        old, text = spoiled(right, chance), "\n".join(right)
        if not (old and "".join(old).strip() and right[0].strip() and right[-1].strip()):
            continue
        content = "\n".join(above + old + below).encode()
        lines = range(start + 1, start + 1 + len(old))
        for slip, given in slips(above, right, below).items():
            if slip != "honest" and given.strip("\n") == text:
                continue
            got = safe_suggestion(given, "\n".join(old), path.name, content, lines, Secrets([]))
            result = "left off" if got is None else "right" if got == text else "wrong"
            if result == "wrong" and got == given:
                result = "not noticed"
            counts[slip][result] += 1
            if options.show and result != "right" and (got or slip == "honest"):
                print(slip, result, path.suffix, above[-1:], old, below[:1], repr(given), repr(got))
    for slip, results in counts.items():
        print(f"{slip}: {results.total()} cases, {dict(sorted(results.items()))}")


if __name__ == "__main__":
    main()
