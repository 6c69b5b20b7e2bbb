"""What the engine is asked to change, and what comes of it."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from lib.editing.checks import Limits
from lib.editing.copy import Refusal
from lib.editing.merging import BaseMerge
from lib.editing.patch import Patch
from lib.editing.states import AttemptState
from lib.editing.trial import Trial
from lib.evidence.quotes import Citation
from lib.git.commit import Commit
from lib.git.writing import Draft


@dataclass(frozen=True)
class EditJob:
    kind: str
    """Which part of the prompt applies: `issue`, `fix`, `change`, `mirror`, `merge` or `own`."""
    start: Commit
    """The commit in the dossier's `repo/`."""
    limits: Limits
    branch: str
    tip: str = ""
    """The commit that the branch points to. It is empty if the branch is new."""
    fork: Commit | None = None
    """The branch's merge base. If it is given, the limits hold for the whole branch."""
    seconds: int = 0
    merge: BaseMerge | None = None
    """If it is given, `start` is what git made of this merge, conflict markers and all."""
    shared: Collection[str] = ()
    """The files that others have changed on the branch. Only our edit of them counts as size."""
    baseline: Commit | None = None
    """Where to try a command that fails, if not on the code `without` the change."""

    @property
    def without(self) -> Commit:
        """The code without the change."""
        return self.merge.base if self.merge else self.fork or self.start


@dataclass(frozen=True)
class Result:
    state: AttemptState
    answer: dict[str, Any] = field(default_factory=dict)
    refusals: list[Refusal] = field(default_factory=list)
    is_for_a_command: bool = False
    """Whether the refusals are about what `lock` or `format` changed."""
    objections: list[tuple[str, Citation]] = field(default_factory=list)
    why: str = ""
    draft: Draft | None = None
    sha: str = ""
    patch: Patch | None = None
    """For a fix that was refused for a protected path."""
    trial: Trial | None = None
    """None unless the repository's commands were to be run."""
