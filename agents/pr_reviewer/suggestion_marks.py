"""Take off what a model copied along with the code: a fence, line numbers and a diff's signs.

Each function returns no rows if it sees marks that it cannot take off with certainty.
"""

import re

from agents.pr_reviewer.suggestion_site import Site, filled, indent_of
from lib.evidence.quotes import squeeze

_FENCE = re.compile(r"\s*(`{3,}|~{3}(?!~))\s*([\w+#.-]*)\s*$")
_HEADER = re.compile(r"@@( .*)?$|(---|\+\+\+) (a/|b/|/dev/null)|diff --git |\\ No newline")
# A row of our numbered diff, or of a file as the model's Read tool shows it.
_NUMBERED = re.compile(r"(?P<number> *\d{1,7})(?: (?P<sign>[-+ ])|[\t→]| ?$)(?P<text>.*)")
_NUMBER_WIDTH = 5
_BULLET = re.compile(r"[-+*] \S")


def without_marks(rows: list[str], site: Site) -> list[str]:
    for strip in (_without_fence, _without_numbers, _without_signs):
        rows = strip(rows, site) if filled(rows) else []
    return rows


def _without_fence(rows: list[str], site: Site) -> list[str]:
    fences = [(at, found) for at, row in enumerate(rows) if (found := _FENCE.match(row))]
    if not fences:
        is_span = len(rows) == 1 and re.fullmatch(r"\s*`[^`]+`\s*", rows[0])
        was_text = site.is_prose or site.old[0].lstrip().startswith(("`", '"', "'"))
        return [] if is_span and not was_text else rows
    (first, opening), (last, closing) = fences[0], fences[-1]
    inner = rows[first + 1 : last]
    is_around = first < last and not closing[2] and not filled(rows[:first] + rows[last + 1 :])
    if is_around and opening[2] == "suggestion":
        return inner
    had = sum(bool(_FENCE.match(row)) for row in site.old)
    if had:
        return (
            rows
            if len(fences) % 2 == had % 2 or _is_open(site.above + site.old + site.below)
            else []
        )
    if not is_around:
        return rows if len(fences) % 2 == 0 and (site.is_prose or site.parses(rows)) else []
    if not site.is_prose or _is_open(site.above) or opening[2] in ("markdown", "md"):
        return inner
    # In a document, putting a command in a block of code can be the very change that is meant.
    is_meant = opening[2] not in ("", "diff") or squeeze("".join(inner)) == squeeze(
        "".join(site.old)
    )
    return rows if is_meant else []


def _is_open(rows: list[str]) -> bool:
    """Whether these rows end inside a fenced block."""
    return sum(row.lstrip().startswith(("```", "~~~")) for row in rows) % 2 == 1


def _without_numbers(rows: list[str], site: Site) -> list[str]:
    """Turn numbered rows into those of a plain diff, or into plain text if none has a sign."""
    found = [_NUMBERED.fullmatch(row) for row in filled(rows) if not _HEADER.match(row)]
    numbered = [row for row in found if row]
    with_text = [row for row in numbered if row["text"].strip()]
    if not with_text:
        return rows
    first, start = with_text[0], len(site.above) + 1
    # If the file's own lines start with a number, only a second one can be ours.
    own = next(filter(None, map(_NUMBERED.fullmatch, site.old)), None)
    if own and (_NUMBERED.fullmatch(own["text"]) or not _NUMBERED.fullmatch(first["text"])):
        return rows
    is_near = start - len(rows) <= int(first["number"]) < start + len(site.old) + len(rows)
    is_padded = len(first["number"]) >= _NUMBER_WIDTH
    fits = indent_of(first["text"]) in map(indent_of, filled(site.above[-len(rows) :] + site.old))
    if not fits and indent_of(first[0]) == indent_of(site.old[0]) and first["text"][1:2].strip():
        return rows  # a sum, such as `1 + a`
    if is_near + is_padded + fits < 2:
        return [] if int(first["number"]) == start else rows
    if len(numbered) < len(found):
        return []
    if any(row["sign"] == "-" for row in numbered):
        return _new_side([(row["sign"] or " ") + row["text"] for row in numbered], site)
    return [row["text"] for row in numbered]


def _without_signs(rows: list[str], site: Site) -> list[str]:
    if site.path.suffix in (".diff", ".patch") or any(row.startswith("+") for row in site.old):
        return rows
    body = [row for row in rows if row in site.old or not _HEADER.match(row)]
    plus = [row for row in body if row.startswith("+")]
    minus = [row for row in body if row.startswith("-") and row not in site.old]
    old = filled(site.old) or [""]
    has_lists = site.is_prose or site.path.suffix in (".yml", ".yaml")
    was_list = bool(_BULLET.match(old[0].lstrip()))
    if not plus:
        for row in minus:
            is_item = (has_lists or was_list) and _BULLET.match(row)
            is_removal = squeeze(row[1:]) in map(squeeze, old)
            if not is_item and (is_removal or "" != indent_of(row[1:]) == indent_of(old[0])):
                return []
        return rows if body == rows else []
    if not minus and all(map(_BULLET.match, plus)) and (site.is_prose or was_list):
        same_words = squeeze("".join(row.lstrip("+") for row in body)) == squeeze("".join(old))
        return rows if was_list or same_words or not body[0].startswith("+") else []
    if any(row[:1] not in ("", " ", "+", "-") for row in body):
        return rows if any(row.startswith("+") for row in site.nearby) else []
    if not minus and any(re.match(r"\+(\d|[-=+]{2})", row) for row in plus):
        return []  # a telephone number, or the border of a table
    return _new_side(body, site)


def _new_side(diff: list[str], site: Site) -> list[str]:
    """Apply a diff. If it removes or keeps any line, it must account for all the replaced ones."""
    old = {squeeze(row): row for row in filled(site.old)}
    removed = filled([row[1:] for row in diff if row.startswith("-")])
    kept = filled([row[1:] for row in diff if row.startswith(" ")])
    if any(squeeze(row) not in old for row in removed):
        return []
    if (removed or kept) and not old.keys() <= set(map(squeeze, removed + kept)):
        return []
    # Some write `- old` and `+ new`, with a space after the sign.
    is_spaced = bool(removed) and all(row == " " + old[squeeze(row)] for row in removed)
    rows = [row[1:] for row in diff if not row.startswith("-")]
    return [row.removeprefix(" ") for row in rows] if is_spaced else rows
