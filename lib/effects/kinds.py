"""What an agent may ask for, as plain data. Stored effects are part of the memory's format."""

import re
from dataclasses import asdict, dataclass, field, replace
from typing import Any, get_args

from lib.base.markdown import defuse, fit
from lib.base.secrets import Secrets
from lib.base.text import one_line
from lib.git.writing import Draft
from lib.github.marker import Marker
from lib.memory.lessons import Lesson

THE_ISSUE = "<!--issue-->"
"""In a comment, stands for the issue or pull request that an earlier effect opened."""
THE_REASON = "<!--reason-->"
"""Stands for why a proposal was withdrawn."""

_LONGEST_BODY = 65_000  # GitHub's limit is 65,536
_LONGEST_TITLE = 240
_SEAL = re.compile(r"\n\s*(?:<sub>.*\n\s*)?<!-- tick-agents[^>]*>[ \t]*")


@dataclass(frozen=True)
class Label:
    """Create it unless the repository has it."""

    name: str
    color: str
    description: str


@dataclass(frozen=True)
class NewIssue:
    marker: Marker
    title: str
    body: str
    labels: list[str]
    since: str
    """If it exists, it was opened after this time."""
    is_report: bool = True


@dataclass(frozen=True)
class Comment:
    """Post it, or edit the one with this marker."""

    marker: Marker
    number: int
    """0 for the issue that an earlier effect opened."""
    body: str
    is_report: bool = True
    """A report is signed. Any other comment is posted once and never edited."""
    reply_to: int = 0
    """The first comment of the inline thread that it goes in."""


@dataclass(frozen=True)
class Inline:
    marker: Marker
    body: str
    path: str
    line: int
    last_line: int
    side: str


@dataclass(frozen=True)
class Review:
    """Always a plain comment: no effect can approve or merge."""

    marker: Marker
    number: int
    commit: str
    body: str
    body_alone: str
    """The body to post if GitHub refuses the inline comments."""
    comments: list[Inline] = field(default_factory=list)


@dataclass(frozen=True)
class React:
    """The reaction that says a comment was seen."""

    path: str


@dataclass(frozen=True)
class Relabel:
    number: int
    add: list[str] = field(default_factory=list)
    remove: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Learn:
    lesson: Lesson


@dataclass(frozen=True)
class Retire:
    """The lesson from this source."""

    source: str


@dataclass(frozen=True)
class Opening:
    """A pull request to open."""

    marker: Marker
    base: str
    title: str
    body: str


@dataclass(frozen=True)
class Guard:
    """What must still hold at the moment of a push."""

    threads: list[int]
    """Each is open, and no trusted person has said `stop` there since `since`."""
    since: str
    after: int = 0
    """Comments up to this id were heard before."""
    label: str = ""
    """The first thread has it."""
    halt: str = ""
    """No open issue has it."""


@dataclass(frozen=True)
class Propose:
    """Push a commit that was checked. If that is no longer wanted, `otherwise` ends the subject."""

    branch: str
    tip: str
    """Where the branch must be; empty if it must not exist."""
    draft: Draft
    sha: str
    opening: Opening | None
    guard: Guard
    otherwise: list["Effect"]


Effect = Label | NewIssue | Comment | Review | React | Relabel | Learn | Retire | Propose
_NAMES = {kind: kind.__name__.lower().removeprefix("new") for kind in get_args(Effect)}
_KINDS: dict[str, type[Effect]] = {name: kind for kind, name in _NAMES.items()}


def seal(effect: Effect, secrets: Secrets, signature: str) -> Effect:
    """Make the text final: scrubbed, short enough, signed, and with the marker last."""

    def final(body: str, marker: Marker, signed: bool = False) -> str:
        end = "\n\n".join(["", *[secrets.scrub(signature)] * signed, marker.line()])
        return fit(secrets.scrub_markdown(body).strip(), _LONGEST_BODY - len(end)) + end

    match effect:
        case Propose():
            opening = effect.opening and replace(
                effect.opening,
                title=final_title(effect.opening.title, secrets),
                body=final(effect.opening.body, effect.opening.marker),
            )
            otherwise = [seal(each, secrets, signature) for each in effect.otherwise]
            return replace(effect, opening=opening, otherwise=otherwise)
        case NewIssue():
            title = final_title(effect.title, secrets)
            return replace(
                effect, title=title, body=final(effect.body, effect.marker, effect.is_report)
            )
        case Comment():
            return replace(effect, body=final(effect.body, effect.marker, effect.is_report))
        case Learn():
            return Learn(Lesson(**secrets.scrub_data(asdict(effect.lesson))))
        case Review():
            return replace(
                effect,
                body=final(effect.body, effect.marker),
                body_alone=final(effect.body_alone, effect.marker),
                comments=[replace(c, body=final(c.body, c.marker)) for c in effect.comments],
            )
    return effect


def unsealed(body: str) -> str:
    """A post's words, without its signature and marker."""
    return _SEAL.sub("\n", body).rstrip()


def final_title(text: str, secrets: Secrets) -> str:
    return one_line(defuse(one_line(secrets.scrub(text), 1000)), _LONGEST_TITLE)


def filled(body: str, placeholder: str, text: str) -> str:
    """A template puts its placeholder before any fence, so a quote keeps a look-alike."""
    start, fence, rest = body.partition("\n```")
    return start.replace(placeholder, text, 1) + fence + rest


def to_data(effect: Effect) -> dict[str, Any]:
    data = {"kind": _NAMES[type(effect)], **asdict(effect)}
    if isinstance(effect, Propose):
        data["otherwise"] = [*map(to_data, effect.otherwise)]
    return data


def from_data(data: dict[str, Any]) -> Effect:
    fields = _with_marker(data)
    if "comments" in fields:
        fields["comments"] = [Inline(**_with_marker(inline)) for inline in fields["comments"]]
    if "lesson" in fields:
        fields["lesson"] = Lesson(**fields["lesson"])
    if "draft" in fields:
        fields["draft"], fields["guard"] = Draft.read(fields["draft"]), Guard(**fields["guard"])
        fields["opening"] = fields["opening"] and Opening(**_with_marker(fields["opening"]))
        fields["otherwise"] = [*map(from_data, fields["otherwise"])]
    return _KINDS[fields.pop("kind")](**fields)


def text_of(effect: Effect, lead: str = "") -> str:
    """For a dry run and for the history."""
    match effect:
        case Label():
            what = f"create the label {effect.name}, if it is missing"
        case NewIssue():
            what = f"open an issue: {effect.title}\n\n{effect.body}\n"
        case Comment():
            where = f"#{effect.number}" if effect.number else "the new issue"
            what = f"comment on {where}\n\n{filled(effect.body, THE_ISSUE, '(the new one)')}\n"
        case Review():
            inline = (f"\n--- on {c.path} line {c.line}\n\n{c.body}\n" for c in effect.comments)
            what = f"review #{effect.number}\n\n{effect.body}\n{''.join(inline)}"
        case Propose():
            what = f"push {effect.sha[:7]} to {effect.branch}\n\n{effect.draft.describe()}"
            if new := effect.opening:
                what += (
                    f"\n--- and open a pull request into {new.base}: {new.title}\n\n{new.body}\n"
                )
        case React():
            what = f"react to {effect.path}"
        case Relabel():
            changes = [*(f"+{name}" for name in effect.add), *(f"-{n}" for n in effect.remove)]
            what = f"label #{effect.number}: {' '.join(changes)}"
        case Learn():
            what = f"keep a lesson for {effect.lesson.agent or 'every agent'}: {effect.lesson.text}"
        case Retire():
            what = f"retire the lesson from {effect.source}"
    return f"--- {lead}{what}"


def _with_marker(data: dict[str, Any]) -> dict[str, Any]:
    return {key: Marker(**value) if key == "marker" else value for key, value in data.items()}
