"""Read, Write and Edit for the quick stand-in for Claude Code, where nothing about them is unusual.

Whatever Claude Code might refuse, mend or shorten is left to the real binary: a hidden or odd name,
a link, a write outside repo/, a long text, or one that is not plain ASCII with Unix line ends.
"""

import re
from pathlib import Path

_PATH = re.compile(r"(?!.*CLAUDE)(\w[\w-]*/)*\w[\w-]*\.(py|md|txt|log|diff|nix)", re.ASCII)
_TEXT = re.compile(r"(?s)(?!.* (\n|$))[ -~\n]{1,8000}")  # it drops spaces at the end of a line
_FIELDS = {
    "Read": {"file_path"},
    "Write": {"file_path", "content"},
    "Edit": {"file_path", "old_string", "new_string"},
}


class QuickTools:
    """The tools of one run in `folder`. No file changes before `write_files`."""

    def __init__(self, folder, flags):
        self._folder, self._flags = Path(folder), flags
        self._written, self._seen = {}, set()
        self.results = []

    def plan(self, turn):
        """Note what this turn would do and say. Returns False if the real binary is needed."""
        tool, given = turn["tool"], turn["input"]
        if not (self._is_allowed(tool, given) and (said := self._result(tool, **given))):
            return False
        self._seen.add(given["file_path"])
        self.results.append(said)
        return True

    def write_files(self):
        for name, text in self._written.items():
            (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self._folder / name).write_text(text)

    def _is_allowed(self, tool, given):
        may_edit = self._flags.get("--allowedTools") == "Edit(./repo/**)"
        return (
            tool in self._flags["--tools"].split(",")
            and given.keys() == _FIELDS.get(tool)
            and all(map(_is_plain, given.values()))
            and _PATH.fullmatch(given["file_path"])
            and (tool == "Read" or (may_edit and given["file_path"].startswith("repo/")))
            and len(self.results) + 2 < int(self._flags["--max-turns"])
        )

    def _result(self, tool, file_path, content="", old_string="", new_string=""):
        file = self._folder / file_path
        if (
            file_path in self._seen
            or file.resolve() != file
            or any(map(Path.is_file, file.parents))
        ):
            return None
        if tool == "Write" and not file.exists():
            self._written[file_path] = content
            return f"File created successfully at: {file_path}"
        if not (file.is_file() and _is_plain(text := file.read_bytes().decode("latin-1"))):
            return None
        if tool == "Read":
            return "\n".join(f"{n}\t{line}" for n, line in enumerate(text.split("\n"), 1))
        if tool == "Edit" and (text.count(old_string) != 1 or old_string == new_string):
            return None
        self._written[file_path] = content or text.replace(old_string, new_string)
        return f"The file {file_path} has been updated successfully."


def _is_plain(text):
    return isinstance(text, str) and _TEXT.fullmatch(text) and text.strip()
