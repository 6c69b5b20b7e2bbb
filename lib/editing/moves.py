"""Find which new files are deleted ones under another name. The model has no tool that moves."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import PurePosixPath

_LEAST_ALIKE = 0.5
_WORD = re.compile(rb"\w+")


def sources_of(
    added: Mapping[str, bytes], deleted: Mapping[str, bytes], known: Mapping[str, str]
) -> dict[str, str]:
    """Return the old path of each moved file, by its new path.

    A pair has the same name or shares half of its words. git compares whole lines, and so misses a
    short script in which most lines change a little. The likeliest pairs are taken first.
    A pair that is `known` stays one, however much the file has changed since.
    """
    if not deleted:
        return {}
    words = {path: Counter(_WORD.findall(data)) for path, data in {**added, **deleted}.items()}
    pairs = []
    for new in added:
        for old in deleted:
            most = max(words[new].total(), words[old].total(), 1)
            alike = (words[new] & words[old]).total() / most
            if PurePosixPath(new).name == PurePosixPath(old).name:
                alike += _LEAST_ALIKE
            if alike >= _LEAST_ALIKE:
                pairs.append((-alike, new, old))
    sources = {new: old for new, old in known.items() if new in added and old in deleted}
    for _, new, old in sorted(pairs):
        if new not in sources and old not in sources.values():
            sources[new] = old
    return sources
