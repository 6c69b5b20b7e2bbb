"""Compare a review's findings with those of the review before."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec import UNSET, UnsetType, field

from agents.pr_reviewer.findings import Finding, finding_id
from lib.base.text import one_line
from lib.evidence.change import Change
from lib.github.marker import MarkerData
from lib.pulls.heads import HeadData

_MOST_KEPT = 30


@dataclass(frozen=True)
class Brief:
    """A finding as a marker holds it."""

    id: str
    file: str
    problem: str
    """Only its first words."""


class ReviewData(HeadData, frozen=True, kw_only=True):
    """The marker of the review's lasting comment."""

    findings: list[Brief] | UnsetType = UNSET
    comment: int | UnsetType = UNSET
    """The id of the comment that asked for this review, if one did."""
    skipped: str | UnsetType = UNSET
    """The hash of `review.skip.paths`, if those left the model nothing to read."""


class InlineReviewData(MarkerData, frozen=True, kw_only=True):
    findings: list[str] = field(default_factory=list)
    """The ids of the findings that this review posted inline."""


@dataclass(frozen=True)
class Comparison:
    gone: list[Brief]
    """The line that it quoted is no longer in the diff."""
    withdrawn: list[Brief]
    """The line is still there, and the model read it and did not report it again."""
    standing: list[Brief]
    """For the next review: this one's findings, and earlier ones that it could not judge."""


def compare(
    earlier: Sequence[Brief], findings: Sequence[Finding], change: Change, judged: bool
) -> Comparison:
    """`judged` says that the model's answer was whole, so that its silence means something."""

    def short(text: str, limit: int = 200) -> str:
        text = one_line(change.secrets.scrub(text), limit)
        wide = len(json.dumps(text)) > 3 * limit  # in a marker, an emoji takes twelve characters
        return one_line(text, limit // 4) if wide else text

    briefs = [Brief(f.id, short(f.file), short(f.problem, 100)) for f in findings]
    history = Comparison([], [], briefs)
    reported = {finding.id for finding in findings}
    unread = {short(path) for paths in change.unread.values() for path in paths}
    in_diff = {finding_id(file.path, line) for file in change.read for line in file.lines()}
    for brief in earlier:
        if brief.id in reported:
            continue
        if brief.file not in unread and brief.id not in in_diff:
            history.gone.append(brief)
        elif judged and brief.file not in unread:
            history.withdrawn.append(brief)
        elif len(history.standing) < _MOST_KEPT:
            history.standing.append(brief)
    return history
