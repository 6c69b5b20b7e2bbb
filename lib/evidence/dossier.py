"""The model's working directory, and the only place that its evidence can come from."""

import json
import posixpath
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote as percent_encode

from lib.base.secrets import Secrets
from lib.base.text import count
from lib.evidence.guidance import INDEX, collect, top_agents_file
from lib.evidence.guidance_choice import Scope
from lib.evidence.guidance_files import GuidanceFiles
from lib.evidence.quotes import MOST_LINES, Citation, Rejected, occurrences, shown, too_short
from lib.evidence.tree import Selection
from lib.git.commit import Commit

_TREE = "repo/"
_BLOCK = 6 << 20  # any file of the tree fits in one block, so we see a secret of many lines whole


@dataclass(frozen=True)
class Source:
    """Where a person can see the original of a file in the dossier, such as a job's log."""

    label: str
    url: str = ""
    first_line: int = 1
    has_line_links: bool = False

    @classmethod
    def in_repository(cls, html_url: str, sha: str, path: str) -> "Source":
        if not html_url:
            return cls(path)
        plain = "?plain=1" if path.lower().endswith((".md", ".markdown", ".rst", ".csv")) else ""
        encoded = percent_encode(path, errors="surrogateescape")
        return cls(path, f"{html_url}/blob/{sha}/{encoded}{plain}", has_line_links=True)

    def link(self, line: int) -> str:
        return f"{self.url}#L{line}" if self.has_line_links else self.url


class Dossier:
    """A temporary folder with all that the model may read for one task."""

    def __init__(self, folder: Path, secrets: Secrets, html_url: str = "") -> None:
        folder.mkdir()
        # This file outranks .gitignore, with which a repository could hide files from the model's
        # Grep.
        (folder / ".rgignore").write_text("!*\n")
        self.folder = folder.resolve()
        self.secrets = secrets
        self.html_url = html_url
        self.notes: list[str] = []
        """Sentences for the report about what was cut or left out."""
        self.sources: dict[str, Source] = {}
        self.views: dict[str, Sequence[str]] = {}
        self.commits: dict[str, str] = {}
        """The commits that the dossier was made from: `tree`, `guidance`, and a diff's `fork`."""
        self.guidance_scope: Scope | None = None
        """What the guidance was chosen for. It is None until the guidance is added."""

    def add(self, name: str, text: str, source: Source | None = None) -> None:
        self.place(name, source).write_bytes(self.secrets.scrub(text).encode())

    def add_json(self, name: str, data: object) -> None:
        """The values are scrubbed first, since JSON's escapes would change a secret's shape."""
        self.add(name, json.dumps(self.secrets.scrub_data(data), indent=1, ensure_ascii=False))

    def place(self, name: str, source: Source | None = None) -> Path:
        """Register an input, and return the path to write it to. The caller must scrub it."""
        self.sources[name] = source or Source(name)
        (self.folder / name).parent.mkdir(exist_ok=True)
        return self.folder / name

    def add_view(self, name: str, text: str, *of: str) -> None:
        """Add a file that is not evidence itself, such as an excerpt of a log.

        If the model quotes it, we look for the quote in the inputs that `of` names.
        """
        self.add(name, text)
        del self.sources[name]
        self.views[name] = of

    def add_tree(self, commit: Commit) -> None:
        if "tree" in self.commits:  # this one takes its place
            shutil.rmtree(self.folder / _TREE, ignore_errors=True)
        self.commits["tree"] = commit.sha
        selection = Selection()
        selection.export(commit, commit.files(), self.folder / _TREE)
        self._note(selection)

    def add_working_files(self, folder: Path, paths: Sequence[str]) -> None:
        selection = Selection()
        selection.copy(folder, paths, self.folder / _TREE)
        self._note(selection)

    def add_guidance(self, found: GuidanceFiles | None, scope: Scope) -> None:
        """Write what the maintainers wrote for agents to `guidance/`. It is never evidence."""
        self.guidance_scope = scope
        if found and found.sha:
            self.commits["guidance"] = found.sha
        guidance = collect(found, scope, self.secrets)
        self.notes += guidance.notes
        if found and (top := top_agents_file(found, self.secrets)):
            guidance.files["guidance/AGENTS.md"] = top
        for name, text in guidance.files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_bytes(text.encode())

    @property
    def has_guidance(self) -> bool:
        return self._is_file(INDEX)

    def main_files(self) -> list[str]:
        """List the files that the model should start from: the inputs and the guidance's index.

        An input that has views, such as a log with its excerpt, is replaced by its first view.
        """
        first = {whole: view for view, of in reversed(self.views.items()) for whole in of}
        names = [first.get(name, name) for name in self.sources]
        names += [view for view, of in self.views.items() if not of]
        return [name for name in dict.fromkeys([*names, INDEX]) if self._is_file(name)]

    def check(self, claim: Mapping[str, Any]) -> Citation:
        """Find a claim's `quote` in its `file`, or raise Rejected."""
        name = posixpath.normpath(claim["file"]).removeprefix(f"{self.folder}/")
        *first, last = self.views.get(name) or [name]
        for whole in first:
            with suppress(Rejected):
                return self._cite(whole, claim["quote"])
        return self._cite(last, claim["quote"])

    def _cite(self, file: str, quote: str) -> Citation:
        name, source = self._resolve(file)
        if too_short(quote):
            raise Rejected("the quote is too short to prove anything; quote the whole line")
        found = None
        for first, lines in _blocks(self.folder / name):
            # In a log we take the last occurrence, which is likelier to explain the failure.
            spans = list(occurrences(lines, quote))
            if spans:
                span = spans[0] if source.has_line_links or name.startswith(_TREE) else spans[-1]
                found = first, lines, span
        if not found:
            too_long = quote.strip().count("\n") >= MOST_LINES
            raise Rejected(
                f"the quote is over {MOST_LINES} lines long; quote the one that matters"
                if too_long
                else "the quote is not in that file"
            )
        first, lines, span = found
        if name.startswith(_TREE):
            lines = self.secrets.scrub("\n".join(lines)).split("\n")
        line = source.first_line + first + span.start
        text = shown(lines[span.start : span.stop], self.secrets.scrub(quote))
        return Citation(name, line, text, source.label, source.link(line))

    def _resolve(self, name: str) -> tuple[str, Source]:
        if name in self.sources:
            return name, self.sources[name]
        for candidate in (name, _TREE + name):
            if candidate.startswith(_TREE) and self._is_file(candidate):
                path = candidate.removeprefix(_TREE)
                return candidate, Source.in_repository(
                    self.html_url, self.commits.get("tree", ""), path
                )
        raise Rejected("that is not a file of the dossier that can be evidence")

    def _is_file(self, name: str) -> bool:
        """Accept only a file's plain path, with no `..` or link, since the path goes into a URL."""
        try:
            path = (self.folder / name).resolve()
            return str(path) == f"{self.folder}/{name}" and path.is_file()
        except (OSError, ValueError):  # no file can have such a name
            return False

    def _note(self, selection: Selection) -> None:
        if selection.too_large:
            self.notes.append(
                f"The model's copy of the repository lacked {count(selection.too_large, 'file')} "
                "over the size limit (5 MB a file, 1 GB in all)."
            )


def _blocks(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Read a file in overlapping blocks of lines, and yield each with the index of its first line.

    Only LF ends a line.
    """
    first, lines = 0, list[str]()
    with path.open(encoding="utf-8", errors="replace", newline="\n") as file:
        while more := file.readlines(_BLOCK):
            first += max(0, len(lines) - MOST_LINES)
            lines = lines[-MOST_LINES:] + [line.removesuffix("\n") for line in more]
            yield first, lines
