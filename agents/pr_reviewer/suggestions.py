"""Try a suggestion on its file, so that one click cannot break the code."""

import re
from collections import Counter

from agents.pr_reviewer.suggestion_indent import indented
from agents.pr_reviewer.suggestion_marks import without_marks
from agents.pr_reviewer.suggestion_site import CLOSER, Site, brackets, indent_of
from lib.base.secrets import REDACTED, Secrets
from lib.evidence.quotes import squeeze, too_short

_UNREADABLE = re.compile("[\x00\ufffd\ud800-\udfff]")
# A comment that stands for code, such as `// ... rest unchanged`. A click would delete that code.
_ELISION = re.compile(r"\s*(#|//|/\*|<!--|--)\s*(\.\.\.|…|\(?(rest of|existing code)\b)", re.I)


def safe_suggestion(
    suggestion: str, quote: str, path: str, content: bytes, lines: range, secrets: Secrets
) -> str | None:
    """Return the suggestion, mended where that is certain, or None to leave it off.

    `content` is the head's file, and one click replaces its `lines`, which count from 1. The result
    has LF between its lines and none at its end.
    """
    site = Site.of(path, content, lines)
    text = suggestion.removeprefix("\ufeff").replace("\r\n", "\n").removesuffix("\n")
    if not site or _UNREADABLE.search(text + "".join(site.old)) or REDACTED in secrets.scrub(text):
        return None
    rows = text.removesuffix("\r").split("\n")
    # Each step returns no rows if it sees a fault that it cannot mend.
    for mend in (without_marks, _without_lines_above, indented, _without_lines_below):
        rows = mend(rows, site)
        if not squeeze("".join(rows)):
            return None
    text, old = "\n".join(rows), "\n".join(site.old)
    is_safe = (
        text != old
        and REDACTED not in secrets.scrub(text)
        and _keeps_the_rest(text, secrets.scrub(old), quote)
        and not any(_ELISION.match(row) and row not in site.old for row in rows)
        and not _echoes_neighbours(rows, site)
        and site.survives(rows)
    )
    return text if is_safe else None


def _keeps_the_rest(text: str, old: str, quote: str) -> bool:
    """A click replaces whole lines, so the parts of them that the quote left out must stay."""
    before, _, after = squeeze(old).partition(squeeze(quote) or " ")
    return before in squeeze(text) and after in squeeze(text)


def _without_lines_above(rows: list[str], site: Site) -> list[str]:
    """Drop the first rows if they are the lines before the replaced ones."""
    for size in range(min(len(rows), len(site.above)), 0, -1):
        repeated = site.above[-size:]
        if not _read_alike(rows[:size], repeated) or not _adds(rows, repeated, site):
            continue
        lost = "" if indent_of(rows[0]) else indent_of(repeated[0])
        for whole in (rows, [lost + rows[0], *rows[1:]], [row and lost + row for row in rows]):
            if _same(whole[:size], repeated):
                is_opener = any(brackets(repeated).values())
                if (
                    is_opener
                    and brackets(rows) == brackets(site.old)
                    and not _ends_below(whole, site)
                ):
                    return rows  # it opens a block of its own, and closes it too
                return whole[size:]
    return rows


def _ends_below(rows: list[str], site: Site) -> bool:
    sizes = range(1, min(len(rows), len(site.below)) + 1)
    return any(_same(rows[-size:], site.below[:size]) for size in sizes)


def _without_lines_below(rows: list[str], site: Site) -> list[str]:
    """Drop the last rows if they are the lines after the replaced ones."""
    for size in range(min(len(rows), len(site.below)), 0, -1):
        kept, repeated = rows[:-size], site.below[:size]
        if not _same(rows[-size:], repeated) or not _adds(rows, repeated, site):
            continue
        if any(brackets(repeated).values()):
            is_needed = brackets(rows) == brackets(site.old)
        else:
            is_needed = _closes_its_own_block(kept, repeated[0], site)
        if not is_needed:
            return kept
    return rows


def _closes_its_own_block(kept: list[str], row: str, site: Site) -> bool:
    """Whether a row such as `end` or `</div>` belongs to a block that the suggestion opens."""

    def level_with_it(rows: list[str]) -> int:
        return sum(bool(other.strip()) and indent_of(other) == indent_of(row) for other in rows)

    return bool(CLOSER.match(row)) and level_with_it(kept) > level_with_it(site.old)


def _echoes_neighbours(rows: list[str], site: Site) -> bool:
    """Whether it rewrites or moves nearby lines. They would stay, and so be there twice."""
    reach = len(rows) - len(site.old)
    fresh = [row for row in rows if row.strip() and row not in site.old]
    telling = [row for row in fresh if not too_short(row) and not CLOSER.match(row)]
    if reach <= 0 or not telling:
        return False
    above, below = site.above[-reach:], site.below[:reach]
    return (
        (rows[0] in telling and rows[0].strip() in map(str.strip, above))
        or (rows[-1] in telling and rows[-1] in below)
        or all(row in above + below for row in fresh)
    )


def _adds(rows: list[str], repeated: list[str], site: Site) -> bool:
    """False if the repeated rows are blank, or if the replaced lines held them as well."""
    added = Counter(map(str.strip, rows)) - Counter(map(str.strip, site.old))
    return any(row.strip() in added for row in repeated if row.strip())


def _read_alike(rows: list[str], others: list[str]) -> bool:
    return all(a.strip() == b.strip() for a, b in zip(rows, others, strict=True))


def _same(rows: list[str], others: list[str]) -> bool:
    return all(a.rstrip() == b.rstrip() for a, b in zip(rows, others, strict=True))
