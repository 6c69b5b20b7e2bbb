"""What the model is given of the change and of its own earlier reviews."""

from dataclasses import dataclass

from agents.pr_reviewer.findings import Finding, State, Touch
from agents.pr_reviewer.parts import Part, numbered
from agents.pr_reviewer.pushes import Push
from agents.pr_reviewer.reading import Reading, with_unread
from agents.pr_reviewer.record import Record
from lib.evidence.change import Change
from lib.git.commit import Commit
from lib.task.asking import room_for_inputs
from lib.task.task import Task


@dataclass(frozen=True)
class ReviewDossier:
    change: Change
    base: Commit
    """The tip of the base branch, which has the guidance."""
    commits: str
    task: Task

    def fill(self, part: Part, after: Reading, record: Record, push: Push | None) -> list[str]:
        """`after` is what will have been read. Returns the files to send with the question."""
        task, change, dossier = self.task, self.change, self.task.dossier
        dossier.add("changes.diff", text := part.text())
        if (whole := "\n".join(map(numbered, change.read))) != text:
            (dossier.folder / "whole-change.diff").write_text(task.secrets.scrub(whole), "utf-8")
        if pushed := self.pushed_lines(push):
            dossier.add("since-last-review.diff", pushed)
        later = [path for path in after.unread_files(change) if path not in part.lines]
        dossier.add_json("not-shown.json", with_unread(change, later).unread)
        dossier.add_json("earlier-findings.json", [*map(_described, record.open_findings)])
        if settled := [f for f in record.findings if f.state in (State.WITHDRAWN, State.DISMISSED)]:
            dossier.add_json("settled-findings.json", [*map(_described, settled)])
        if "tree" not in dossier.commits:
            dossier.add("commits.txt", self.commits)
            dossier.add_tree(change.head)
            task.add_guidance("review", self.base, change.all_paths)
            dossier.commits["fork"] = change.base.sha
        task.topics.update(part.lines)
        return ["changes.diff", *(["since-last-review.diff"] if pushed else [])]

    def pushed_lines(self, push: Push | None) -> str:
        """What the author did to the files that were read, in at most a third of a call."""
        if not push or not push.has_lines:
            return ""
        text = self.task.secrets.scrub("\n".join(map(numbered, push.edits.values())))
        room = min(room_for_inputs(self.task), self.task.settings.max_diff_bytes) // 3
        kept = text.encode()[:room].decode(errors="ignore")
        return text if kept == text else kept.rpartition("\n")[0] + "\n(The rest is cut.)\n"


def _described(finding: Finding) -> dict[str, object]:
    keys = ("id", "file", "line", "quote", "severity", "problem")
    is_gone = {"its_line_is_gone": True} if finding.touch is Touch.GONE else {}
    return {key: getattr(finding, key) for key in keys} | is_gone
