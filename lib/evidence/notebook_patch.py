"""The change of a notebook without its outputs, in the file's own lines and line numbers."""

from collections.abc import Iterator
from io import BytesIO

from lib.evidence.file_diff import DiffLine, Hunk
from lib.evidence.notebooks import Notebook
from lib.evidence.patches import Patch


class NotebookPatch(Patch):
    def __init__(self, old: Notebook, new: Notebook, kept: Patch) -> None:
        """`kept` compares the lines that we keep, and counts as if there were no others."""
        self._old, self._new, self._kept = old, new, kept
        self.size, self.rows, self.changed = kept.size, kept.rows, kept.changed

    def hunks(self) -> list[Hunk]:
        runs = [run for run in self._runs() if any(line.sign != " " for line in run)]
        return [Hunk(_header(run), run) for run in runs]

    def added(self) -> bytes:
        """The whole new file, outputs included, with each line that the old one has made empty."""
        known = set(self._old.whole.split(b"\n"))
        return b"\n".join(b"" if line in known else line for line in self._new.whole.split(b"\n"))

    def _runs(self) -> Iterator[list[DiffLine]]:
        """Cut the hunks wherever we left lines out, so that no quote can reach across a gap."""
        old_rows, new_rows = (BytesIO(book.text).readlines() for book in (self._old, self._new))
        for hunk in self._kept.hunks():
            run = list[DiffLine]()
            next_old = next_new = 0  # zero until the run has a line of that file
            for line in hunk.lines:
                old, new = _number(self._old, line.old), _number(self._new, line.new)
                in_old, in_new = line.sign != "+", line.sign != "-"
                row = new_rows[line.new - 1] if in_new else old_rows[line.old - 1]
                if in_old and row != old_rows[line.old - 1]:
                    continue  # only its comma changed, so neither text is true of both files
                if (in_old and next_old not in (0, old)) or (in_new and next_new not in (0, new)):
                    yield run
                    run, next_old, next_new = [], 0, 0
                text = row.decode(errors="replace").removesuffix("\n").removesuffix("\r")
                run.append(DiffLine(line.sign, old, new, text, row.endswith(b"\r\n")))
                next_old, next_new = (
                    old + 1 if in_old else next_old,
                    new + 1 if in_new else next_new,
                )
            yield run


def _number(book: Notebook, kept_number: int) -> int:
    """A line that only the other file has may point before our first line, or past our last."""
    if not kept_number or not book.numbers:
        return 0
    return book.numbers[min(kept_number, len(book.numbers)) - 1]


def _header(run: list[DiffLine]) -> str:
    old = [line.old for line in run if line.sign != "+"]
    new = [line.new for line in run if line.sign != "-"]
    old_start = old[0] if old else max(run[0].old - 1, 0)
    new_start = new[0] if new else max(run[0].new - 1, 0)
    return f"@@ -{old_start},{len(old)} +{new_start},{len(new)} @@"
