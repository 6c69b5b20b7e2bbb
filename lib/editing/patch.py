"""A change that we may not push, as a patch that a person can copy from a comment and apply."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from msgspec import structs

from lib.base.secrets import Secrets
from lib.effects.kinds import Comment
from lib.git.commit import Commit
from lib.task.task import Task

_LONGEST_COMMENT = 60_000
"""This leaves room for the signature and the marker, so that no patch is cut."""
_HUNK_HEADING = re.compile(r"(?m)^(@@ [^@]+ @@).*")
_END = "# End of the patch"
"""A copy may lose its last line end or a last blank line, and git would then refuse it. git
passes over this line."""


@dataclass(frozen=True)
class Patch:
    start: str
    """The commit that it applies to."""
    text: str = ""
    withheld: str = ""
    """Why there is no text: `secret`, `rules`, `characters` or `length`."""


def patch_of(
    start: Commit, changed: Commit, paths: Collection[str], breaks_rules: bool, secrets: Secrets
) -> Patch:
    """`paths` are those that the model edited. git leaves some out of a commit, such as `.git`."""
    data = start.git("diff-tree", "-p", "--no-renames", start.sha, changed.sha)
    # A hunk's heading is a line of the file, which git may have cut in the middle of a secret.
    text = _HUNK_HEADING.sub(r"\1", data.decode(errors="replace"))
    sides = (re.sub(rf"(?m)^(?:{other}.*\n|.)", "", text) for other in (r"\+", "-"))
    if any(secrets.scrub(each) != each for each in (text, *sides)):
        return Patch(start.sha, withheld="secret")
    if breaks_rules or set(paths) != set(changed.changed_since(start)):
        return Patch(start.sha, withheld="rules")
    if "\ufffd" in text or not re.sub("[\n\t]", "", text).isprintable():
        return Patch(start.sha, withheld="characters")
    return Patch(start.sha, text + _END)


def with_patch(comment: Comment, patch: Patch, summary: str, task: Task) -> Comment:
    """Code adds it to the comment, so that a comment from PROMPTS_DIR has it too."""

    def body(shown: Patch) -> str:
        return f"{comment.body}\n\n{task.render('_patch.md', patch=shown, summary=summary)}"

    if len((text := body(patch)).encode()) > _LONGEST_COMMENT and patch.text:
        text = body(Patch(patch.start, withheld="length"))
    return structs.replace(comment, body=text)
