"""Give a suggestion back the indentation that it lost, and leave a deliberate change of it alone.

Each function returns no rows if it cannot tell which of the two it sees.
"""

import re
from collections import Counter
from itertools import pairwise

from agents.pr_reviewer.suggestion_site import CLOSER, Site, filled, indent_of

_OPENER = re.compile(r"([:{(\[]|\b(do|then)|<\w[^<>]*(?<!/)>)\s*$")
_DIRECTIVE = re.compile(r"#\s*(if|ifn?def|define|undef|include|pragma)\b")
# Indenting a string that runs over several lines would change its value.
_LONG_STRING = re.compile(r"\"\"\"|'''|<<[-~]?['\"]?[A-Z]|^[^`]*`[^`]*$")


def indented(rows: list[str], site: Site) -> list[str]:
    old, new = filled(site.old), filled(rows)
    if not old:
        return rows
    if list(map(str.strip, old)) == list(map(str.strip, new)):
        # White space is all that changes, so that is the point, unless it was simply lost.
        is_lost = indent_of(old[0]) and not indent_of(new[0]) and not _OPENER.search(new[0])
        return [] if is_lost and not _could_be_meant(new[0], indent_of(old[0]), site) else rows
    if not (rows := _in_the_files_style(rows, site)):
        return []
    first = filled(rows)[0]
    was, now = indent_of(old[0]), indent_of(first)
    is_recipe = site.is_makefile and now.startswith("\t")
    if was == now or is_recipe or (_DIRECTIVE.match(first) and site.parses(rows) is None):
        return rows
    parses, follows_on = site.parses(rows), _follows_on(was, site)
    if parses is not False and not _looks_trimmed(filled(rows), site):
        if old[0] in rows and (now or not follows_on):
            return rows  # the replaced line is still there, and stands where it stood
        if _could_be_meant(first, was, site):
            return rows if now else []  # a dedent to the margin looks exactly like a loss
    starts_earlier = old[0].strip() in map(str.strip, new[1:])
    is_odd = abs(len(now) - len(was)) == 1 and "\t" not in now + was
    if not follows_on and (starts_earlier or (now and not is_odd and parses is not False)):
        return []
    return _restored(rows, was, now, site)


def _looks_trimmed(rows: list[str], site: Site) -> bool:
    """Whether the first row is at the margin, and the second is deeper than it could lead to."""
    if len(rows) < 2 or indent_of(rows[0]) or site.is_prose:
        return False
    is_inside = bool(indent_of(next(filter(str.strip, reversed(site.above)), "")))
    deepest = _step(site) if _OPENER.search(rows[0]) else ""
    return is_inside and len(indent_of(rows[1])) > len(deepest)


def _follows_on(indent: str, site: Site) -> bool:
    """Whether the line above the replaced ones shows that the next has this indentation."""
    before = next(filter(str.strip, reversed(site.above)), "")
    return indent == indent_of(before) + (_step(site) if _OPENER.search(before) else "")


def _could_be_meant(first: str, was: str, site: Site) -> bool:
    """Whether a line with this indentation makes sense between its neighbours."""
    now = indent_of(first)
    above = filled(site.above[-200:]) or [""]
    before, after = above[-1], next(filter(str.strip, site.below), "")
    if len(now) > len(was):
        opens = bool(_OPENER.search(before)) and len(indent_of(before)) >= len(was)
        return opens or (now in map(indent_of, above) and len(now) <= len(indent_of(before)))
    if site.is_makefile or now not in map(indent_of, above):
        return False
    if len(indent_of(before)) < len(was) and _OPENER.search(before):
        return len(now) > len(indent_of(before))  # it is the first line of its block
    if CLOSER.match(after) and not CLOSER.match(first):
        return len(indent_of(after)) < len(now)
    return len(indent_of(after)) <= len(now) or bool(now and _OPENER.search(first))


def _restored(rows: list[str], was: str, now: str, site: Site) -> list[str]:
    """Either every row moved, or only the first, as when a text is trimmed at both ends."""
    at = next(index for index, row in enumerate(rows) if row.strip())
    first, rest = rows[at], filled(rows[at + 1 :])
    first_only = [*rows[:at], was + first.lstrip(" \t"), *rows[at + 1 :]]
    every = [was + row.removeprefix(now) if row.strip() else row for row in rows]
    if not rest:
        return first_only
    old = filled(site.old)
    if not all(row.startswith(was) for row in old):  # the replaced lines leave their block
        return first_only if indent_of(rest[-1]) == indent_of(old[-1]) else []
    if not all(row.startswith(now) for row in rest) or any(map(_LONG_STRING.search, rows)):
        every = []
    if not all(row.startswith(was) for row in rest):
        first_only = []
    second, step = indent_of(rest[0]), _step(site)
    if second == now:
        return every
    if _OPENER.search(first) and second in (now + step, was + step):
        return every if second == now + step else first_only
    parsing = [reading for reading in (every, first_only) if reading and site.parses(reading)]
    if len(parsing) == 1 and site.path.suffix in (".py", ".yml", ".yaml") and second in (was, step):
        return parsing[0]
    return first_only if second == was and first.rstrip().endswith((";", ",")) else []


def _in_the_files_style(rows: list[str], site: Site) -> list[str]:
    """Turn spaces into tabs, or tabs into spaces, where the file indents with only the other."""
    used = {row[0] for row in filled(site.old) + site.nearby if re.match(r"\t|  ", row)}
    was = indent_of(filled(site.old)[0])
    if site.is_makefile:
        used = {"\t"} if was.startswith("\t") else set()
    if used == {" "} and not site.is_prose:
        return [indent_of(row).replace("\t", _step(site)) + row.lstrip(" \t") for row in rows]
    widths = [len(indent_of(row)) for row in filled(rows) if row.startswith("  ")]
    if used != {"\t"} or not widths or site.is_prose:
        return rows
    first = indent_of(filled(rows)[0])
    width = len(first) // len(was) if was and first.startswith("  ") else min(widths)
    if width not in (2, 4, 8) or any(each % width for each in widths):
        return []
    return [re.sub(r"^ {2,}", lambda run: "\t" * (len(run[0]) // width), row) for row in rows]


def _step(site: Site) -> str:
    """The white space by which this part of the file most often goes one level deeper."""
    indents = map(indent_of, filled(site.above[-200:] + site.old + site.below[:200]))
    steps = Counter(b.removeprefix(a) for a, b in pairwise(indents) if b != a and b.startswith(a))
    return steps.most_common(1)[0][0] if steps else "    "
