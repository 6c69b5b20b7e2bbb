"""The review of one change: what is still unread, and asking the model about the next part."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from agents.pr_reviewer.agent import NAME
from agents.pr_reviewer.dossier import ReviewDossier
from agents.pr_reviewer.findings import Finding, State, Touch, anchor, file_named
from agents.pr_reviewer.life import Judgement, Reported, relocated
from agents.pr_reviewer.parts import Part, next_part
from agents.pr_reviewer.pushes import Push
from agents.pr_reviewer.reading import Reading
from agents.pr_reviewer.record import MOST_CALLS, Record
from lib.base.errors import NeedsPerson
from lib.config.globs import lenient_matcher
from lib.evidence.change import Change, read_change
from lib.evidence.quotes import Rejected
from lib.evidence.verify import Consultation, Fault
from lib.git.commit import Commit
from lib.model.interface import READING
from lib.repo.repo import Repo
from lib.task.asking import Check, ask_with_lessons, room_for_inputs
from lib.task.calls import Inquiry
from lib.task.task import Task

_MOST_COMMITS = 250
_BYTES_HELD = 4_000_000
"""We hold this much of a diff beyond what one review reads. The reviews of later pushes go on."""
_READ_BEFORE = (
    "those lines were reviewed before. If the latest push makes them fail, quote its line and give "
    "these as `evidence`. Otherwise leave the finding out"
)


def change_between(base: Commit, fork: Commit, head: Commit, task: Task) -> Change:
    secrets, skips = task.open_dossier().secrets, lenient_matcher(task.config.review.skip.paths)
    return read_change(
        fork, head, task.rules, secrets, _held(task), is_skipped=skips, attributes_from=base
    )


def replay_check(commits: Mapping[str, str], repo: Repo, task: Task) -> Check[Finding]:
    """A finding is checked against the change, so that is read again."""
    fork, head = repo.remote.commit(commits["fork"]), repo.remote.commit(commits["tree"])
    if not fork or not head:
        raise NeedsPerson("its commits are gone, so findings could not be checked. Name another.")
    # The files that were skipped at the time, whatever config.yml says today.
    unread = json.loads((task.dossier.folder / "not-shown.json").read_bytes())
    skips = set(unread.get("skipped", ())).__contains__
    change = read_change(fork, head, task.rules, task.secrets, _held(task), is_skipped=skips)
    return partial(anchor, change=change, dossier=task.dossier)


def _held(task: Task) -> int:
    return MOST_CALLS * task.settings.max_diff_bytes + _BYTES_HELD


class ChangeReview:
    """It knows nothing of GitHub, so `agent review` uses it too."""

    def __init__(self, base: Commit, fork: Commit, head: Commit, task: Task) -> None:
        self._task = task
        commits = head.log_since(base, _MOST_COMMITS)  # first: a fetch can cut the history
        self.change = change_between(base, fork, head, task)
        self._dossier = ReviewDossier(self.change, base, commits, task)
        self.record = Record(Reading.nothing_of(self.change))
        self._push: Push | None = None
        self._follows_a_push = self._reconsiders = False

    @property
    def reading(self) -> Reading:
        assert self.record.reading
        return self.record.reading

    @property
    def needs_model(self) -> bool:
        """A push that only takes lines out leaves none unread, and can still break the rest."""
        has_lost_lines = self._push and self._push.has_lines and self.change.has_lines_to_read
        return self.record.calls < MOST_CALLS and bool(
            has_lost_lines or self._part.has_changed_lines
        )

    def go_on_from(self, earlier: Record, fetch: Callable[[str], Commit | None]) -> None:
        """Carry over what was read and found in an earlier state of the change."""
        left_out = self.change.unread
        earlier = earlier.without({*left_out.get("skipped", ()), *left_out.get("generated", ())})
        was, now, change, push = earlier.reading, self.reading, self.change, None
        if was and (was.fork, was.head) == (now.fork, now.head):
            self.record = earlier
            return
        undoubted = earlier.undoubted
        if was and (fork := fetch(was.fork)) and (head := fetch(was.head)):
            known = was.paths | {finding.file for finding in earlier.findings}
            self._push = push = Push.between(fork, head, change, known)
            now = push.still_read(was, change)
            undoubted = undoubted and push.still_read(undoubted, change)
            is_same = push.paths.isdisjoint([*was.paths, *(file.path for file in change.read)])
        elif is_same := bool(was and was.digest == now.digest):
            undoubted = undoubted and replace(now, whole=undoubted.whole)
            now = replace(now, whole=was.whole if was else {})
        else:
            undoubted = None
        url = self._task.dossier.html_url
        findings = [relocated(finding, change, push, url) for finding in earlier.findings]
        if was and was.head == now.head:
            # Only the base has changed, so a line that has left the diff was not fixed.
            findings = [
                replace(new, state=State.IN_BASE)
                if new.is_open and new.touch is Touch.GONE and old.touch is not Touch.GONE
                else new
                for old, new in zip(earlier.findings, findings, strict=True)
            ]
        self.record = replace(earlier, reading=now, undoubted=undoubted, findings=findings)
        if not is_same:
            self.record = replace(self.record, reading=undoubted or now, undoubted=None, calls=0)
            self._follows_a_push = True
        if not change.has_lines_to_read:  # no model will be asked whether these are fixed
            gone = [f.id for f in findings if f.is_open and f.touch is Touch.GONE]
            self.record = replace(self.record, just_closed=gone).with_states(
                dict.fromkeys(gone, State.FIXED)
            )

    def start_over(self, reconsider: bool) -> None:
        """Read everything again. With `reconsider`, even an untouched finding may go."""
        self.record = replace(self.record, reading=Reading.nothing_of(self.change), calls=0)
        self._push, self._reconsiders = None, reconsider
        self.__dict__.pop("_part", None)

    def ask_about_next_part(self) -> None:
        part, task, record = self._part, self._task, self.record
        after = self.reading.with_lines(part.lines, self.change)
        must_read = self._dossier.fill(part, after, record, self._push)
        # A second try must leave a call for each part that is still to come.
        has_spare_call = record.calls + 2 + self._parts_after(after) <= MOST_CALLS
        values = {"after_a_push": bool(self._push)}
        inquiry = Inquiry(
            NAME, "findings", [*READING], values, must_read=must_read, most_calls=1 + has_spare_call
        )
        calls_before, room = len(task.calls), room_for_inputs(task)
        asked = ask_with_lessons(task, inquiry, partial(self._check, part))
        if not record.calls:
            record = replace(
                record, summary="", dropped=0, undoubted=None, no_answer="", just_closed=[]
            )
        calls = record.calls + len(task.calls) - calls_before
        record = replace(record, calls=calls, notes=list(task.dossier.notes))
        if asked.readable:
            reading = after if asked.read_whole else self.reading
            self.record = self._judged(replace(record, reading=reading), asked, part)
        elif room_for_inputs(task) < room:  # it was too long, and the next part will be shorter
            self.record = record
        else:  # the next part would most likely fail in the same way
            self.record = replace(record, calls=MOST_CALLS, no_answer=asked.failure)
        self._push = None
        self.__dict__.pop("_part")

    @cached_property
    def _part(self) -> Part:
        # What a push has just changed comes before what earlier reviews had no room for.
        pushed = self._push.paths if self._push else ()
        return self._cut(self.reading, first=pushed)

    def _cut(self, reading: Reading, first: Collection[str] = ()) -> Part:
        if not reading.unread_files(self.change):
            return Part()
        files = sorted(self.change.read, key=lambda file: file.path not in first)
        room = room_for_inputs(self._task) - len(
            self._dossier.pushed_lines(self._push).encode(errors="replace")
        )
        return next_part(files, reading, self._task.settings.max_diff_bytes, room)

    def _parts_after(self, reading: Reading) -> int:
        parts = 0
        while parts < MOST_CALLS and (part := self._cut(reading)).has_changed_lines:
            parts, reading = parts + 1, reading.with_lines(part.lines, self.change)
        return parts

    def _check(self, part: Part, claim: dict[str, Any]) -> Reported:
        finding, push = anchor(claim, self.change, self._task.dossier), self._push
        is_new = self._follows_a_push
        if push:
            written = push.lines_written(finding.file)
            is_new = finding.file in push.paths and (
                finding.file not in push.edits
                or not written.isdisjoint(range(finding.line, finding.last_line + 1))
            )
        reported = Reported(finding, claim.get("id", ""), is_new)
        is_known = any(map(reported.distance_to, self.record.findings))
        if push and part.has_changed_lines and not is_known and not self._was_unread(finding):
            raise Rejected(_READ_BEFORE)
        return reported

    def _was_unread(self, finding: Finding) -> bool:
        file = next(file for file in self.change.read if file.path == finding.file)
        lines, other_side = list(file.lines()), "+" if finding.removed else "-"
        return any(
            finding.line <= lines[index].number(finding.removed) <= finding.last_line
            for index in self.reading.unread_lines(file)
            if lines[index].sign != other_side
        )

    def _judged(self, record: Record, asked: Consultation[Reported], part: Part) -> Record:
        """What was verified in a first answer counts too, unless the second has it again."""
        latest, *before = asked.readable
        assert latest.answer and record.reading
        places = {(each.finding.file, each.finding.line) for each in latest.verified}
        kept = [
            r for c in before for r in c.verified if (r.finding.file, r.finding.line) not in places
        ]
        verdicts = latest.answer.get("earlier")
        left_out = [path for paths in self.change.unread.values() for path in paths]
        judgement = Judgement(
            list(dict.fromkeys(latest.verified + kept)),
            None if verdicts is None else {each["id"]: each["status"] for each in verdicts},
            is_whole=not latest.faults and asked.read_whole,
            unread={*record.reading.unread_files(self.change), *left_out},
            follows_a_push=self._follows_a_push,
            reconsiders=part.lines if self._reconsiders else (),
        )
        findings = judgement.applied_to(record.findings)
        were_open = {finding.id for finding in record.open_findings}
        closed = [f.id for f in findings if f.id in were_open and not f.is_open]
        # A summary may speak of a finding that we do not show, so it is used only if there is none.
        repeats_settled = any(
            r.distance_to(f) for r in judgement.reported for f in findings if not f.is_open
        )
        summary = "" if latest.faults or repeats_settled else latest.answer["summary"]
        return replace(
            record,
            findings=findings,
            summary=record.summary or summary,
            dropped=record.dropped + len(latest.faults),
            undoubted=self._undoubted(record, asked, part),
            just_closed=record.just_closed + closed,
        )

    def _undoubted(
        self, record: Record, asked: Consultation[Reported], part: Part
    ) -> Reading | None:
        """`self.reading` is still the one from before this part."""
        doubted = set(self._files_in_doubt(asked.readable[0].faults, part))
        if not doubted and not record.undoubted:
            return None
        earlier = (record.undoubted or self.reading).without(doubted - part.lines.keys())
        lines = {path: each for path, each in part.lines.items() if path not in doubted}
        return earlier.with_lines(lines, self.change) if asked.read_whole else earlier

    def _files_in_doubt(self, faults: list[Fault], part: Part) -> Iterator[str]:
        """A finding that names no file of the change may be about any that the model was shown."""
        for fault in faults:
            try:
                yield file_named(fault.claim["file"] if fault.claim else "", self.change).path
            except Rejected:
                yield from part.lines
