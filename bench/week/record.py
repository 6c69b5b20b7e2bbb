"""What happened in a week, as far as the repository itself does not keep it. Times are seconds."""

import re
from dataclasses import dataclass, field

from sandbox.records import Comment, Issue, Review, ReviewComment

LINE = re.compile(r"\b(?:value|ratio|edit)_\d+\b")
"""Each line of code defines a name of its own, so the name says which line it is. People write
`value_1`, and `ratio_2` if the line has a bug. The model writes `edit_3`."""
SHARED_FILE = "notes.py"
"""The model edits this file, and so do people at times, which makes for conflicts."""
INVENTED = "this line is in no file at all"


@dataclass
class Run:
    """One run of `agent`."""

    number: int
    command: str
    memory: str
    """Runs with the same text here share a memory. It is empty for none."""
    call_times: list[float] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)
    code: int = 0
    log: str = ""


@dataclass
class Push:
    branch: str
    before: str | None
    after: str | None
    time: float
    run: Run | None
    """None for a person's push."""


@dataclass
class Request:
    """A post by a trusted person that calls for an answer."""

    post: Comment | ReviewComment | Review | Issue
    thread: int
    subject: str
    """How the marker of an answer names it."""
    is_settled: bool = False


@dataclass
class Order:
    """A person tells the agents to push for this issue or pull request, or not to."""

    thread: int
    kind: str
    """`stop`, `close`, `go`, or `change`, which only a `stop` in the same thread takes back."""
    time: float
    post: object = None
    races: Run | None = None
    """A run that may have made its last check just before the order."""


@dataclass
class Record:
    runs: list[Run] = field(default_factory=list)
    pushes: list[Push] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)
    orders: list[Order] = field(default_factory=list)
    read: dict[str, set[str]] = field(default_factory=dict)
    """For the title of each pull request, the lines that the model was given to review."""
    disputed: set[int] = field(default_factory=set)
    """The pull requests in which a person has dismissed a finding or argued with it."""
    cleared: set[int] = field(default_factory=set)
    """The threads in which a person has deleted a post of the agents."""
    config: str = "plain"
