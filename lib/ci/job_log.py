"""Add one job's log to the dossier: the whole log to search, and its excerpt and tail to read."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from lib.ci.transient import TransientRules
from lib.config.rules import Rules
from lib.evidence.dossier import Dossier, Source
from lib.evidence.quotes import Citation
from lib.logs.clean import clean_log
from lib.logs.excerpt import DEFAULT_BYTES, scan
from lib.logs.fingerprint import fingerprint
from lib.logs.telling import stated_failures

_SHOWN_BYTES = 3000
_LONGEST_LINE = 400
_ENDING_LINES = 30
_RUNNERS_LAST_WORDS = "Cleaning up orphan processes"


@dataclass(frozen=True)
class JobLog:
    number: int
    fingerprint: str
    transient: Citation | None
    telling: Citation | None
    """The one line that says most about the failure."""
    passages: list[Citation]
    """A shorter excerpt for people, as runs of lines with no gap in them."""
    hints: Sequence[int] = ()
    """The numbers, in the dossier's file, of lines that can mean a passing fault or a real one."""
    is_vague: bool = False
    """No line says what went wrong, so quite another job can end in the same words."""


class LogReader:
    """Reads a log first and adds it later, so the caller can leave out one that repeats another."""

    def __init__(self, dossier: Dossier, raw: Path, rules: Rules) -> None:
        self._dossier = dossier
        self._path = dossier.folder.with_name("cleaned")
        self._cleaned = clean_log(raw, self._path, dossier.secrets)
        self._scan = scan(self._path, rules)
        self._excerpt = self._scan.excerpt()
        self.is_blank = self._cleaned.is_blank
        self.fingerprint = fingerprint(self._scan, rules)
        self._transient = TransientRules(rules)
        ending = deque(self._lines(), maxlen=_ENDING_LINES)
        self.is_whole = _RUNNERS_LAST_WORDS in ending
        """False if the runner may have gone away before the job's end."""
        failing = (line.text for line in self._excerpt.lines if line.in_failing_step)
        self.lost_runner = self._transient.tell_of_lost_runner([*failing, *ending])

    def add(self, number: int, label: str, url: str, tail: int, green: Path | None) -> JobLog:
        """Add the log to the dossier.

        `green` is the raw log of the same job in a run that passed.
        """
        dossier, name = self._dossier, f"logs/{number}.log"
        source = Source(label, url, self._cleaned.first_line)

        def cite(line: int, text: str) -> Citation:
            return Citation(name, source.first_line + line - 1, text, label, url)

        passing = None
        if green:
            passing = dossier.folder.with_name("cleaned-green")
            clean_log(green, passing, dossier.secrets)
        excerpt = self._scan.excerpt(DEFAULT_BYTES, passing) if passing else self._excerpt
        shown = self._scan.excerpt(_SHOWN_BYTES, passing)
        cause = self._transient.cause(self._excerpt, self._lines())
        ending = "\n".join(deque(self._lines(), maxlen=tail)) + "\n"
        self._path.rename(dossier.place(name, source))
        dossier.add_view(f"excerpts/{number}.txt", excerpt.text(), name)
        dossier.add_view(f"tails/{number}.txt", ending, name)
        if self._cleaned.note:
            dossier.notes.append(f"{label}: {self._cleaned.note}")
        runs = groupby(enumerate(shown.lines), key=lambda pair: pair[1].number - pair[0])
        passages = [
            cite(lines[0].number, text)
            for lines in ([line for _, line in run] for _, run in runs)
            if (text := "\n".join(line.text for line in lines)).strip()
        ]
        best = self._scan.telling_line()
        telling = cite(best.number, best.text[:_LONGEST_LINE]) if best else None
        transient, hints = cite(*cause) if cause else None, self._transient.hints(self._excerpt)
        is_vague = not transient and not stated_failures(self._scan.log)
        return JobLog(number, self.fingerprint, transient, telling, passages, hints, is_vague)

    def _lines(self) -> Iterator[str]:
        with self._path.open(encoding="utf-8", newline="\n") as file:
            for line in file:
                yield line[:-1]
