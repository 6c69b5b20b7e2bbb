"""Which lessons an agent is shown: the most relevant and the latest, within a budget."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import zip_longest

from lib.memory.lessons import Kept

_MOST = 20
_MOST_CHARACTERS = 12_000


def without_comments(kept: Kept) -> Kept:
    """Leave out the post that was called wrong, unless it is a pull request. A comment or an issue
    of ours may quote a stranger."""
    is_a_pull = re.search(r"/pull/[0-9]+\Z", kept.lesson.url)
    return kept if is_a_pull else replace(kept, lesson=replace(kept.lesson, about=""))


def choose(active: Sequence[Kept], agent: str, topics: Collection[str]) -> list[dict[str, str]]:
    """Choose from the `active` lessons, which are ordered latest first.

    We take a relevant lesson and a recent one in turn, so that neither kind crowds out the other.
    """
    latest = [kept for kept in active if kept.lesson.agent in ("", agent)]
    shared = {kept.id: len(set(kept.lesson.topics).intersection(topics)) for kept in latest}
    relevant = sorted((k for k in latest if shared[k.id]), key=lambda kept: -shared[kept.id])
    in_turn = {kept.id: kept for pair in zip_longest(relevant, latest) for kept in pair if kept}
    chosen: list[dict[str, str]] = []
    room = _MOST_CHARACTERS
    for kept in in_turn.values():
        lesson = kept.lesson
        size = len(lesson.text) + len(lesson.about)
        if size <= room and len(chosen) < _MOST:
            room -= size
            about = {"we_had_written": lesson.about} if lesson.about else {}
            said = lesson.text or "That was wrong. (No reason was given.)"
            chosen.append({"date": kept.created_at[:10], **about, "lesson": said})
    return chosen
