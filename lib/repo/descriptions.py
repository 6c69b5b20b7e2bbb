"""Find out who wrote to us in a description, and when.

GitHub shows a description under its author's name, although maintainers and Apps can edit it too.
"""

import re
from dataclasses import replace
from difflib import get_close_matches
from itertools import pairwise, takewhile

from lib.github.edits import Revision, revisions
from lib.github.records import Issue, Pull
from lib.repo.repo import Repo
from lib.repo.request import name_pattern


def mention_in_description(thread: Issue | Pull, repo: Repo) -> Revision | None:
    """The description as trusted people wrote it, with who added the mention and when.

    What comes after an untrusted edit, such as a bot's summary, is left out. The result is None if
    that edit or a later one changed the lines that name us.
    """
    if not repo.trusts(thread.author):
        return None
    name = name_pattern(repo.mention_names)

    def naming(revision: Revision) -> list[str]:
        return [line.strip() for line in revision.body.splitlines() if name.search(line)]

    history = revisions(repo.client, repo.name, thread)
    present = naming(history[-1])
    trusted = takewhile(lambda revision: repo.trusts(revision.editor), history)
    same = list(takewhile(lambda revision: naming(revision) == present, reversed([*trusted])))
    return replace(same[-1], body=same[0].body) if present and same else None


def added_to_ours(pull: Issue | Pull, repo: Repo) -> dict[int, Revision]:
    """What trusted people have added to the description of our own pull request, by the number of
    the edit. Lines that have since been taken out are left out."""
    history = revisions(repo.client, repo.name, pull)
    present, found = _lines(history[-1].body), {}
    for number, (before, after) in enumerate(pairwise(history), start=1):
        if before.body and after.editor.lower() != repo.login.lower() and repo.trusts(after.editor):
            old = _lines(before.body)
            new = (line for line in _lines(after.body) if line not in old and line in present)
            if added := "\n".join(filter(None, (_new_part(line, old) for line in new))):
                found[number] = replace(after, body=added)
    return found


def _lines(body: str) -> list[str]:
    """Ticking a box changes no line."""
    return [line.rstrip() for line in re.sub(r"\[[xX]\]", "[ ]", body).splitlines() if line.strip()]


def _new_part(line: str, old: list[str]) -> str:
    """Whoever only rewords a line has not written it."""
    if start := max(filter(line.startswith, old), key=len, default=""):
        return line.removeprefix(start).strip()
    return "" if get_close_matches(line, old, n=1, cutoff=0.8) else line
