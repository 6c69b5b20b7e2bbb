"""All that we know of a review. The comment's marker holds it, so it needs no memory."""

import base64
import json
import zlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import product

from msgspec import UNSET, UnsetType, ValidationError

from agents.pr_reviewer.findings import Finding, State
from agents.pr_reviewer.life import gravest_first
from agents.pr_reviewer.reading import Reading
from lib.base.conversion import from_plain, to_plain
from lib.base.secrets import Secrets
from lib.base.text import clip, one_line
from lib.pulls.heads import HeadData

MOST_CALLS = 4
"""For one change, however large it is."""
_LONGEST_PACKED = 24_000
_LONGEST_UNPACKED = 4 << 20
_MOST_BRIEFS = 20
_MOST_CLOSED = 100


class Progress(StrEnum):
    DONE = "done"
    """The model will read no more of this head."""
    READING = "reading"
    WAITING = "waiting"
    PASSED_OVER = "passed over"
    PAUSED = "paused"
    CLOSED = "closed"
    """The pull request was closed or merged while it waited."""


@dataclass(frozen=True)
class Brief:
    """An open finding, for programs that read our markers."""

    id: str
    file: str
    problem: str
    """Only its first words."""


@dataclass(frozen=True)
class Record:
    reading: Reading | None = None
    """The findings' line numbers are those of its commits."""
    base: str = ""
    """The base branch that was reviewed against."""
    findings: list[Finding] = field(default_factory=list)
    calls: int = 0
    """How many the latest change has had."""
    summary: str = ""
    dropped: int = 0
    undoubted: Reading | None = None
    """If a finding was dropped, the reading less the lines that it may have been about. The review
    of the next push goes on from this one."""
    no_answer: str = ""
    just_closed: list[str] = field(default_factory=list)
    """The ids of the findings that the latest review found fixed or withdrew."""
    notes: list[str] = field(default_factory=list)

    @property
    def open_findings(self) -> list[Finding]:
        return gravest_first([finding for finding in self.findings if finding.is_open])

    def with_states(self, states: dict[str, State]) -> "Record":
        """The summary goes too, since it may speak of one of these findings."""
        findings = [replace(each, state=states.get(each.id, each.state)) for each in self.findings]
        return replace(self, findings=findings, summary="") if states else self

    def without(self, paths: Collection[str]) -> "Record":
        """Forget the open findings in these files. A file that had one is unread again, so that it
        cannot turn green if it comes back into the review."""
        lost = {finding.file for finding in self.open_findings if finding.file in paths}
        if not lost or not self.reading:
            return self
        findings = [each for each in self.findings if not (each.is_open and each.file in lost)]
        reading = self.reading.without(lost)
        undoubted = self.undoubted and self.undoubted.without(lost)
        return replace(self, reading=reading, undoubted=undoubted, findings=findings, summary="")

    def briefs(self, secrets: Secrets) -> list[Brief]:
        def short(text: str, limit: int) -> str:
            text = one_line(secrets.scrub(text), limit)
            is_wide = len(json.dumps(text)) > 3 * limit  # in a marker, an emoji takes 12 characters
            return one_line(text, limit // 4) if is_wide else text

        findings = self.open_findings[:_MOST_BRIEFS]
        return [
            Brief(each.id, short(each.file, 200), short(each.problem, 100)) for each in findings
        ]

    def packed(self, secrets: Secrets) -> str:
        """Secrets are removed first, since nothing could find them in the compressed text."""
        scrubbed = from_plain(_scrub(to_plain(self), secrets), Record)
        texts = (json.dumps(to_plain(each)).encode() for each in scrubbed._ever_smaller())
        packed = (base64.b64encode(zlib.compress(text, 9)).decode() for text in texts)
        return next(text for text in packed if len(text) <= _LONGEST_PACKED)

    def _ever_smaller(self) -> Iterator["Record"]:
        """Give up detail until the record fits a comment. No step can turn a review green."""
        closed = [_in_short(each) for each in self.findings if not each.is_open][-_MOST_CLOSED:]
        yield replace(self, findings=self.open_findings + closed)
        record = replace(self, findings=[*map(_in_short, self.open_findings), *closed])
        yield record
        if self.reading and len(self.reading.paths) > len(record.findings):
            nothing = self.reading.without(self.reading.paths)
            yield (record := replace(record, reading=nothing, undoubted=None))
        while record.findings:
            *kept, last = record.findings
            yield (record := replace(record, findings=kept, dropped=record.dropped + last.is_open))
        yield Record(no_answer="it was too large to keep")


class ReviewData(HeadData, frozen=True, kw_only=True):
    """The marker of the lasting comment. Its `head` is the one that the comment is about."""

    findings: list[Brief] | UnsetType = UNSET
    comment: int | UnsetType = UNSET
    """The id of the latest comment that asked for a review, if one did."""
    base: str = ""
    base_tip: str = ""
    fork: str = ""
    """The merge base. It moves under the same head if the base branch is rewritten."""
    settings: str = ""
    progress: Progress = Progress.DONE
    why: str = ""
    """Why it waits or is passed over."""
    record: str = ""
    """A packed Record. It is empty in a comment by the first release."""

    def unpacked(self) -> Record:
        """A record that a person has mangled by editing our comment counts as never written."""
        try:
            text = zlib.decompressobj().decompress(base64.b64decode(self.record), _LONGEST_UNPACKED)
            return from_plain(json.loads(text), Record)
        except (ValueError, zlib.error, ValidationError):
            return Record()


def _scrub(plain: dict[str, object], secrets: Secrets) -> object:
    """The paths in a reading are keys, which `scrub_data` leaves alone. A path that changes here
    counts as unread."""
    for reading, kind in product((plain["reading"], plain["undoubted"]), ("whole", "partly")):
        if isinstance(reading, dict):
            reading[kind] = {secrets.scrub(path): value for path, value in reading[kind].items()}
    return secrets.scrub_data(plain)


def _in_short(finding: Finding) -> Finding:
    problem, quote = clip(finding.problem, 300), finding.quote[:300]
    return replace(finding, problem=problem, quote=quote, suggestion=None, evidence=())
