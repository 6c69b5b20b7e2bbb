"""What the marker of our comment holds, so that nothing is paid for twice even with no memory."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec import field

from lib.base.conversion import to_plain
from lib.evidence.quotes import Citation
from lib.github.marker import MarkerData

_MOST_BYTES = 24_000


@dataclass(frozen=True)
class Diagnosed:
    """The model's verified answer about one way of failing."""

    fingerprint: str
    head: str
    verdict: str
    title: str = ""
    why: str = ""
    what_to_do: str = ""
    no_answer: str = ""
    is_elsewhere: bool = False
    """The model found that the change is not the cause."""
    blamed: Citation | None = None
    """The changed line that is at fault. Its `file` is a path in the repository."""
    is_removed: bool = False
    """The change removes that line."""
    evidence: Sequence[Citation] = ()


class CommentData(MarkerData, frozen=True, kw_only=True, omit_defaults=True):
    head: str = ""
    seen: str = ""
    """A hash of the checks that the comment describes. While it holds, nothing is read again."""
    words: str = ""
    """A hash of the comment's text."""
    waits: str = ""
    """Why a diagnosis that is due has not been made."""
    is_settled: bool = False
    """Nothing more is expected at this head."""
    day: str = ""
    count: int = 0
    """The diagnoses of that day."""
    on_head: int = 0
    """The diagnoses of this head."""
    failed: list[str] = field(default_factory=list)
    """The workflows and other checks that have failed, and have not passed since."""
    ruled: dict[str, list[str]] = field(default_factory=dict)
    """For each failure that a rule has called transient, the attempts in which it first came."""
    not_rerun: list[int] = field(default_factory=list)
    """The runs that GitHub would not re-run."""
    diagnoses: list[Diagnosed] = field(default_factory=list)
    """The latest comes last."""


def that_fit(diagnoses: Sequence[Diagnosed]) -> list[Diagnosed]:
    """The latest ones, as many as leave room in a comment for its text."""
    kept = list(diagnoses)
    while len(kept) > 1 and len(json.dumps([*map(to_plain, kept)])) > _MOST_BYTES:
        del kept[0]
    return kept
