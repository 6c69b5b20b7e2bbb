"""What posts have to say today that the first release's templates have no words for.

A copy of such a template in PROMPTS_DIR would leave the post empty or untrue, so ours stands in for
that one post. When a template gains a state or a value that its post needs, add it here.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

Values = Mapping[str, Any]


class Addition(NamedTuple):
    file: str
    word: str
    """A copy that uses this variable or attribute, or this "quoted" text, knows of the addition."""
    is_needed: Callable[[Values], object]


def _when(file: str, name: str, value: str) -> Addition:
    return Addition(file, f'"{value}"', lambda v: v.get(name) == value)


def _given(file: str, name: str) -> Addition:
    return Addition(file, name, lambda v: v.get(name))


def _in_state(word: str, states: tuple[str, ...], holds: Callable[[Values], object]) -> Addition:
    return Addition("_attempt.md", word, lambda v: v["state"] in states and holds(v))


def _has_annotations(values: Values) -> bool:
    return any(job.annotations for job in values["jobs"])


_GONE = Addition("_finding.md", "touch", lambda v: any(f.touch == "gone" for f in v["findings"]))
_OF_A_REPLY = [
    _given("mentions.report.md", "coverage"),
    _given("mentions.report.md", "is_followed"),
    _when("mentions.report.md", "command", "review"),
    _when("mentions.report.md", "command", "stop"),
    Addition(
        "mentions.report.md",
        "takes_commands",
        lambda v: v["command"] and not (v["name"] and v.get("takes_commands", True)),
    ),
]
_OF_AN_ATTEMPT = [
    _when("_attempt.md", "state", "retitled"),
    _when("_attempt.md", "state", "interrupted"),
    _in_state("trial", ("pushed",), lambda v: v.get("trial") and v["trial"].results),
    _in_state("conflicts", ("pushed",), lambda v: v.get("conflicts")),
    _in_state("is_draft", ("green", "pending"), lambda v: v.get("is_draft") or v.get("other_ci")),
    _in_state("is_followed", ("conflict",), lambda v: v.get("is_followed", True)),
    _in_state("again", ("edited",), lambda v: v["again"] == "change"),
    _when("_again.md", "state", "interrupted"),
    *(_when("_again.md", "again", key) for key in ("command", "label", "schedule", "never")),
]
ADDITIONS: dict[str, list[Addition]] = {
    "_attempt.md": _OF_AN_ATTEMPT,
    "_pull.md": [
        Addition("_pull.md", "trial", lambda v: v["result"].trial),
        Addition("_pull.md", "mends", lambda v: v["target"].mends and not v["target"].closes),
    ],
    "deploy-doctor.again.md": [Addition("deploy-doctor.again.md", "annotations", _has_annotations)],
    "deploy-doctor.note.md": [_given("deploy-doctor.note.md", "suspect")],
    "deploy-doctor.passed.md": [
        _given("deploy-doctor.passed.md", "closes"),
        _given("deploy-doctor.passed.md", "open_revert"),
    ],
    "deploy-doctor.report.md": [
        Addition("deploy-doctor.report.md", "annotations", _has_annotations)
    ],
    "mentions.report.md": _OF_A_REPLY,
    "mentions.said.md": [
        Addition(
            "mentions.said.md",
            "on_pull",
            lambda v: v["on_pull"] and v["name"] and v["outcome"] in ("stopped", "started over"),
        )
    ],
    "pr-reviewer.report.md": [
        _given("pr-reviewer.report.md", "is_held"),
        Addition("pr-reviewer.report.md", "headline", lambda v: v["hidden"] and not v["findings"]),
        _GONE,
    ],
}
"""By the template that a post starts from. An addition may be in a file that this includes."""
