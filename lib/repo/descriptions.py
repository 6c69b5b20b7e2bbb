"""Find out who named us in a description, and when.

GitHub shows a description under its author's name, although maintainers and Apps can edit it too.
"""

from dataclasses import replace
from itertools import takewhile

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
