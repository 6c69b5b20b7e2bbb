"""What an agent may ask for, as plain data. Stored effects are part of the memory's format."""

from typing import Any, Literal, cast

from msgspec import Struct, field

from lib.base.conversion import from_plain
from lib.git.writing import Draft
from lib.github.marker import Marker
from lib.memory.lessons import Lesson

THE_ISSUE = "<!--issue-->"
"""In a comment, stands for the issue or pull request that an earlier effect opened."""
THE_REASON = "<!--reason-->"
"""Stands for why a proposal or a re-run was withdrawn."""
STATEMENT_START = "<!-- tick-agents:tried -->"
STATEMENT_END = "<!-- tick-agents:end -->"
"""In the description of our pull request, these two lines enclose what `AmendPull` may replace."""


class _Effect(Struct, frozen=True, tag_field="kind"):
    """The tag names the kind of effect in memory and in `--json`, so it never changes."""


class Label(_Effect, frozen=True, tag="label"):
    """Create this label, unless the repository has it."""

    name: str
    color: str
    description: str


class NewIssue(_Effect, frozen=True, tag="issue"):
    marker: Marker
    title: str
    body: str
    labels: list[str]
    since: str
    """How far back the publisher looks, to see whether the issue is already there."""
    is_report: bool = True
    notice: str = ""
    """What the team's channel is told once this is posted. Empty for nothing."""


class Basis(Struct, frozen=True):
    """What an agent saw of a pull request when it wrote a comment about it."""

    head: str
    marker_data: dict[str, Any]
    """That of the comment which this one replaces. Empty if there was none."""


class FindingState(Struct, frozen=True):
    id: str
    state: str
    """One of `open`, `fixed`, `withdrawn` and `dismissed`."""
    is_news: bool
    """This review raised it, or ended it."""


class Verdicts(Struct, frozen=True):
    """How the findings that a comment has shown stand now, for the scorecard."""

    findings: list[FindingState]
    head: str
    """The commit on which the open ones are known to stand. Empty if it is not yet reviewed."""


class Comment(_Effect, frozen=True, tag="comment"):
    """Post this comment, or edit the one that has the same marker."""

    marker: Marker
    number: int
    """0 for the issue that an earlier effect opened."""
    body: str
    is_report: bool = True
    """A report is signed. Any other comment is posted once and never edited."""
    reply_to: int = 0
    """The first comment of the inline thread that it goes in."""
    notice: str = ""
    """What the team's channel is told once this is posted or edited. Empty for nothing."""
    basis: Basis | None = None
    """If both the head and the comment have changed since, newer work stands there and stays."""
    verdicts: Verdicts | None = None
    stops_work: bool = False
    """It answers a `stop` that has ended the work on an issue."""


class Inline(Struct, frozen=True):
    marker: Marker
    body: str
    path: str
    line: int
    last_line: int
    side: str


class Review(_Effect, frozen=True, tag="review"):
    """Always a plain comment: no effect can approve or merge."""

    marker: Marker
    number: int
    commit: str
    body: str
    body_alone: str
    """The body to post if GitHub refuses the inline comments."""
    comments: list[Inline] = field(default_factory=list)


Conclusion = Literal["", "success", "neutral", "skipped", "cancelled", "failure"]
"""How a check run ended. It is empty while the run is queued."""


class CheckRun(_Effect, frozen=True, tag="check"):
    """Make the check of this name say this about a pull request's head, if we may post checks."""

    number: int
    head: str
    name: str
    conclusion: Conclusion
    title: str
    summary: str
    url: str = ""
    """Where the check's link for more details leads."""


class ResolveThread(_Effect, frozen=True, tag="resolve"):
    """Resolve a review thread, if it is open and we may."""

    number: int
    comment: int
    """The thread's first comment."""


class Recovery(Struct, frozen=True):
    """The end of an outage, for the scorecard."""

    workflow: str
    branch: str
    """Empty for tags."""
    since: str
    passed_at: str


class Restate(_Effect, frozen=True, tag="restate"):
    """Bring the first paragraph and the marker of our issue up to date. The rest of its text stays,
    along with whatever people have added."""

    marker: Marker
    number: int
    text: str
    replaces: list[str]
    """How the paragraph that it takes the place of starts. If there is none, `text` goes first."""
    state: Literal["", "open", "closed"] = ""
    """The same request opens or closes the issue."""
    notice: str = ""
    recoveries: list[Recovery] = field(default_factory=list)


class Assign(_Effect, frozen=True, tag="assign"):
    number: int
    """0 for the issue that an earlier effect opened."""
    login: str


class React(_Effect, frozen=True, tag="eyes"):
    """The reaction that says a comment was seen."""

    path: str


class Relabel(_Effect, frozen=True, tag="relabel"):
    number: int
    add: list[str] = field(default_factory=list)
    remove: list[str] = field(default_factory=list)


class Learn(_Effect, frozen=True, tag="learn"):
    lesson: Lesson


class Retire(_Effect, frozen=True, tag="retire"):
    """Stop using the lesson that came from this source."""

    source: str


class Opening(Struct, frozen=True):
    """A pull request to open."""

    marker: Marker
    base: str
    title: str
    body: str
    draft: bool = False
    """Where GitHub offers no drafts, it is opened as a normal pull request."""


class Guard(Struct, frozen=True):
    """What must still hold at the moment of a push or a re-run."""

    threads: list[int]
    """Each of these must be open, and no trusted person has said `stop` there since `since`."""
    since: str
    after: int = 0
    """Comments up to this id were heard before."""
    label: str = ""
    """The first thread must still have this label."""
    halt: str = ""
    """No open issue may have this label."""
    merged: bool = False
    """The threads are merged pull requests, so they need not be open."""


class Propose(_Effect, frozen=True, tag="propose"):
    """Push a commit that was checked. If that is no longer wanted, `otherwise` ends the subject."""

    branch: str
    tip: str
    """Where the branch must be; empty if it must not exist."""
    draft: Draft
    sha: str
    opening: Opening | None
    guard: Guard
    otherwise: list["Effect"]


class AmendPull(_Effect, frozen=True, tag="amend"):
    """Edit our own pull request, if it is open. What is not given stays as it is."""

    number: int
    title: str = ""
    old_title: str = ""
    """The title changes only while it is still this one, and no person has ever set it."""
    draft: bool | None = None
    """With a statement, it yields to a person who has made it a draft or marked it as ready."""
    statement: str | None = None
    """The new text between the two hidden lines, which are added if they are missing."""
    close: bool = False
    guard: Guard | None = None
    """What must still hold when the title changes."""
    otherwise: list["Effect"] = field(default_factory=list)
    """If the title cannot change, these take the place of the effects that follow."""


class DeployGuard(Struct, frozen=True):
    """What must still hold when a deploy is re-run, besides that its workflow has no newer run."""

    ref: str
    """The name of a branch or a tag, which must still be at `sha`."""
    sha: str
    shared: list[str] = field(default_factory=list)
    """The reusable workflows that it deploys with. No newer run may be of one, or call one."""


class Rerun(_Effect, frozen=True, tag="rerun"):
    """Re-run a run's failed jobs, unless it has a later attempt already, whoever started that."""

    run: int
    attempt: int
    """The attempt that failed."""
    deploy: DeployGuard | None
    """None only for a run that deploys nothing."""
    otherwise: list["Effect"] = field(default_factory=list)
    """If it cannot be re-run, these take the place of the effects that follow. With none, those
    go on."""
    guard: Guard | None = None
    until: str = ""
    """After this time it is no longer wanted."""
    pull: int = 0
    """This pull request must be open, with the run's commit as its head."""


Effect = (
    Label
    | NewIssue
    | Comment
    | Review
    | CheckRun
    | ResolveThread
    | Restate
    | Assign
    | React
    | Relabel
    | Learn
    | Retire
    | Propose
    | AmendPull
    | Rerun
)


def read_effect(stored: dict[str, Any]) -> Effect:
    return from_plain(stored, cast(type[Effect], Effect))
