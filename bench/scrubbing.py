"""Count what scrubbing keeps and what it redacts in a folder of logs (*.log, *.txt, *.gz).

    python bench/scrubbing.py FOLDER

Of each redacted text only the length is printed, after the text that comes before it.
"""

import argparse
import gzip
import re
from collections import Counter
from pathlib import Path

from lib.base.secrets import REDACTED, Secrets
from lib.base.text import printable, without_colour
from lib.config.rules import Rules

KINDS = {
    "commit hashes": re.compile(r"\b[0-9a-f]{40}\b"),
    "store paths": re.compile(r"/nix/store/[0-9a-z]{32}-[\w.+-]+"),
    "checksums": re.compile(r"\b(?:[0-9a-f]{32}){1,4}\b|\bsha(?:1|256|512)-[A-Za-z0-9+/]{27,}=*"),
    "UUIDs": re.compile(r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    paths = sorted(path for path in folder.rglob("*") if path.suffix in (".log", ".txt", ".gz"))
    if not paths:
        parser.error(f"{folder} holds no *.log, *.txt or *.gz")
    secrets = Secrets(Rules().credential_shapes())
    found, kept, redacted = Counter[str](), Counter[str](), Counter[str]()
    size = lines = changed = 0
    for path in paths:
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        text = printable(without_colour(data.decode(errors="replace")))
        scrubbed = secrets.scrub(text)
        size += len(data)
        lines += text.count("\n")
        changed += text != scrubbed
        for kind, pattern in KINDS.items():
            found[kind] += (count := len(pattern.findall(text)))
            kept[kind] += count if text == scrubbed else len(pattern.findall(scrubbed))
        for old, new in zip(text.split("\n"), scrubbed.split("\n"), strict=True):
            if old != new:
                length = len(old) - len(new) + len(REDACTED) * new.count(REDACTED)
                redacted[f"{new.partition(REDACTED)[0][-30:]}<{length} characters>"] += 1
    print(f"{len(paths):,} logs, {size / 1e6:,.0f} MB, {lines:,} lines")
    for kind in KINDS:
        print(f"{kind}: {kept[kind]:,} of {found[kind]:,} kept")
    print(f"redacted: {redacted.total():,} lines in {changed:,} logs")
    for place, count in redacted.most_common():
        print(f"{count:6,}  {place}")


if __name__ == "__main__":
    main()
